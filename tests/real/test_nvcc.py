import os
import shutil
from pathlib import Path

import pytest
from support import toolchains
from support.machine import link, real, script, write

SAXPY = Path(__file__).parents[2] / "examples/saxpy.cu"
LINK = ("nvcc", "-arch=sm_90", "-cudart", "shared", SAXPY, "-o", "saxpy")
COMPILE = ("nvcc", "-arch=sm_90", "-cubin", SAXPY, "-o", "saxpy.cubin")


def assert_built(result):
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("release", ["13.0.2", "13.4.2"])
def test_a_wheels_nvcc_links_the_shared_runtime(bench, release):
    folder = toolchains.cuda(release) / "bin"
    bench.put_on_path(folder)
    assert "cannot find -lcud" in bench.bare(*LINK).stderr
    for nvcc in ("nvcc", folder / "nvcc"):
        assert_built(bench.run("--arch sm_90", nvcc, *LINK[1:]))
        assert b"libcudart.so.13" in (bench.root / "saxpy").read_bytes()
        (bench.root / "saxpy").unlink()


@pytest.mark.parametrize("series", ["12.4", "12.8"])
def test_a_conda_prefix_becomes_a_standard_root(bench, series):
    prefix = toolchains.conda_cuda(series)
    write(bench.root / "host.cpp", "#include <cuda_runtime.h>\nint main() { cudaFree(0); }")
    build = ("sh", "-c", 'g++ host.cpp -I"$CUDA_HOME/include" -L"$CUDA_HOME/lib64" -lcudart')
    bench.set(CUDA_HOME=prefix)
    assert bench.bare(*build).returncode != 0
    assert_built(bench.run("--arch sm_90", *build))
    assert_built(bench.run("--arch sm_90", *LINK))


def test_a_lone_link(bench):
    link(bench.bin / "nvcc", toolchains.cuda("13.4.2") / "bin/nvcc")
    assert "cuda_runtime.h: No such file" in bench.bare(*COMPILE).stderr
    assert_built(bench.run("--arch sm_90", *COMPILE))


@pytest.mark.parametrize("series", ["12.4", "12.8"])
def test_a_host_compiler_that_is_too_new(bench, series):
    bench.put_on_path(toolchains.conda_cuda(series) / "bin")
    link(bench.bin / "g++-1", real(bench.bin / "g++"))
    for name in ("gcc", "g++"):
        compiler = real(bench.bin / name)
        (bench.bin / name).unlink()
        script(bench.bin / name, f'exec {compiler} -U__GNUC__ -D__GNUC__=17 "$@"')
    assert "unsupported GNU version" in bench.bare(*LINK).stderr
    assert_built(bench.run("--arch sm_90", *LINK))


def test_a_mixed_wheel_folder_gives_way(bench):
    mixed = bench.root / "mixed/nvidia/cu13"
    shutil.copytree(toolchains.cuda("13.0.2"), mixed, copy_function=os.symlink)
    for name in ("bin/nvcc", "nvvm/bin/cicc"):
        (mixed / name).unlink()
    shutil.copy(toolchains.cuda("13.0.2") / "bin/nvcc", mixed / "bin")
    link(mixed / "nvvm/bin/cicc", toolchains.cuda("13.4.2") / "nvvm/bin/cicc")
    bench.put_on_path(mixed / "bin")
    assert bench.bare(*COMPILE).returncode != 0
    assert "mixes nvcc 13.0.88 with cicc 13.4.92" in bench.run("--arch sm_90", *COMPILE).stderr
    bench.offer("13.0.2")
    assert_built(bench.run("--arch sm_90", *COMPILE))


def test_cpp_extension_finds_a_root_that_links(bench):
    bench.use(toolchains.torch())
    root = toolchains.cuda("13.0.2")
    script(bench.bin / "nvcc", f'exec {root}/bin/nvcc "$@"')
    ask = ("python", "-c", "import torch.utils.cpp_extension as e; print(e._find_cuda_home())")
    assert bench.bare(*ask).stdout.strip() == str(bench.root)
    found = Path(bench.run("--arch sm_90", *ask).stdout.strip())
    assert real(found / "lib64/libcudart.so") == root / "lib/libcudart.so.13"


def test_lits_ptxas_assembles_as_lit_calls_it(bench):
    bench.offer("12.9.1", "13.4.2")
    write(
        bench.root / "k.ptx", ".version 7.0\n.target sm_60\n.address_size 64\n.entry k() { ret; }\n"
    )
    verify = ("sh", "-c", "$LLVM_PTXAS_EXECUTABLE -arch=sm_60 -c - < k.ptx")
    assert_built(bench.run("--arch sm_60 --for lit", *verify))
    bench.set(LLVM_PTXAS_EXECUTABLE=toolchains.cuda("13.4.2") / "bin/ptxas")
    assert "'sm_60' is not defined" in bench.bare(*verify).stderr
    assert_built(bench.run("--arch sm_60 --for lit", *verify))


def test_nvcc_never_sees_a_folder_name_that_its_shell_would_run(bench):
    odd = bench.root / '$(touch ran)"'
    shutil.copytree(toolchains.cuda_site("13.0.2"), odd / "site", copy_function=os.symlink)
    bench.search(odd / "site")
    bench.set(CUDAUP_HOME=odd / "store")
    link(bench.bin / "touch", shutil.which("touch"))
    write(bench.root / "k.cu", "__global__ void k() {}")
    result = bench.run("--arch 90", "nvcc", "-cubin", "k.cu")
    assert (result.returncode, (bench.root / "ran").exists()) == (0, False), result.stderr
