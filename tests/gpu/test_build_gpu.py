"""What the plugin builds, run on the machine's own GPU with its own toolkit."""

import shutil

import pytest
from support.builds import PLUGIN, copy_programs

pytest_plugins = ["pytester"]
pytestmark = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs an NVIDIA GPU")

TESTS = """
import ctypes, subprocess
import pytest

pytestmark = pytest.mark.cuda_gpu

@pytest.mark.parametrize("arch", [None, "native", "all"])
def test_the_linked_program(cuda_build, arch):
    rdc = cuda_build("scale.cu", kind="rdc", arch=arch)
    library = cuda_build(["shift.cu", "square.cu"], kind="library", arch=arch)
    program = cuda_build(["main.cu", rdc, library], kind="executable", arch=arch)
    printed = subprocess.check_output([program], text=True)
    assert list(map(int, printed.split())) == [(3 * x + 7) ** 2 for x in range(4)]

@pytest.mark.parametrize("kind", ["ptx", "cubin", "fatbin"])
def test_the_driver_loads_what_is_built_by_default(cuda_build, kind):
    image = cuda_build("kernel.cu", kind=kind).read_bytes()
    driver = ctypes.CDLL("libcuda.so.1")
    context, module, function = (ctypes.c_void_p() for _ in range(3))
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    assert driver.cuModuleLoadData(ctypes.byref(module), image) == 0
    assert driver.cuModuleGetFunction(ctypes.byref(function), module, b"fill") == 0

@pytest.mark.cuda_gpu("sm_50")
def test_another_gpu():
    raise AssertionError
"""


def test_what_is_built_runs_and_gives_the_right_result(pytester, monkeypatch, tmp_path):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("CUDAUP_HOME", str(tmp_path / "store"))
    monkeypatch.setenv("CUDAUP_CACHE_DIR", str(tmp_path / "cache"))
    copy_programs(pytester.path)
    pytester.makepyfile(TESTS)
    result = pytester.runpytest_subprocess(*PLUGIN, "-rs", "--cuda-activate", "--cuda-require")
    result.assert_outcomes(passed=6, skipped=1)
