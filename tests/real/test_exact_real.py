import json
from pathlib import Path

import pytest
from support import toolchains
from support.machine import write

import cudaup

PROGRAMS = Path(__file__).parents[1] / "programs"
SOURCE = Path(cudaup.__file__).parents[1]
KERNEL = ("python", PROGRAMS / "math_kernel.py")
EXACT = "--arch 90 --for triton --exact --strict"


def libdevice(release):
    return toolchains.cuda(release) / "nvvm/libdevice/libdevice.10.bc"


def reference(bench, release):
    """What Triton emits when it is told in code, with no cudaup."""
    options = {"enable_fp_fusion": False, "enable_reflect_ftz": False}
    options["extern_libs"] = {"libdevice": str(libdevice(release))}
    return bench.bare(*KERNEL, json.dumps(options)).json


def test_triton_emits_the_code_of_pytorchs_release_though_another_is_named(bench):
    bench.torch(cuda="13.0")
    bench.use(toolchains.triton("3.6.0"), bench.site)
    bench.offer("12.9.1", "13.0.2", "13.4.2")
    expected = reference(bench, "13.0.2")
    assert expected != reference(bench, "13.4.2")
    assert bench.run("--arch 90 --for triton", *KERNEL).json != expected
    assert bench.run(f"{EXACT} --toolkit 13.4", *KERNEL).json == expected
    child = "import subprocess, sys; subprocess.run([sys.executable, sys.argv[1]])"
    assert bench.run(EXACT, "python", "-c", child, KERNEL[1]).json == expected


@pytest.mark.parametrize("version", ["3.1.0", "3.4.0", "3.9.0"])
def test_ftz_and_fusion_are_off_in_each_triton_and_its_cache_keeps_them_apart(bench, version):
    bench.use(toolchains.triton(version))
    bench.offer("12.4.1")
    del bench.environ["TRITON_ALWAYS_COMPILE"]
    # Only FTZ then differs, which before 3.6 is not in Triton's cache key.
    bench.set(TRITON_LIBDEVICE_PATH=libdevice("12.4.1"), TRITON_DEFAULT_FP_FUSION=0)
    before = bench.bare(*KERNEL).json
    assert before["flushes"]
    bench.set(TRITON_DEFAULT_FP_FUSION=1)
    exact = bench.run(EXACT, *KERNEL).json
    assert (exact["flushes"], exact["fuses"]) == (False, False)


def test_a_kernels_own_options_win(bench):
    bench.use(toolchains.triton("3.6.0"))
    bench.offer("13.0.2")
    own = bench.run(EXACT, *KERNEL, '{"enable_fp_fusion": true, "enable_reflect_ftz": true}').json
    assert own["flushes"] and own["fuses"]


@pytest.mark.parametrize("how", ["run", "activate"])
def test_inductor_and_its_workers(bench, how):
    own = write(bench.root / "own/sitecustomize.py", f"open({str(bench.log)!r}, 'a').write('.')")
    bench.use(toolchains.triton("3.6.0"), toolchains.torch(), PROGRAMS, SOURCE)
    bench.offer("13.0.2")
    expected = {**reference(bench, "13.0.2"), "inductor": [True, True, True]}
    bench.set(PYTHONPATH=f"{own.parent}:{bench.environ['PYTHONPATH']}")
    bench.set(TORCHINDUCTOR_COMPILE_THREADS=2, TORCH_COMPILE_CACHE_KEY_TAG="mine")
    job = ("python", PROGRAMS / "exact_processes.py")
    report = (bench.run(EXACT, *job) if how == "run" else bench.bare(*job, how)).json
    assert report["here"] == report["worker"] == expected
    assert report["tag"].startswith("mine+cudaup-exact-")
    assert len(bench.log.read_text()) >= 2


def test_activate_says_when_it_is_too_late_and_can_be_taken_back(bench):
    bench.use(toolchains.triton("3.6.0"), toolchains.torch(), PROGRAMS, SOURCE)  # for filelock
    bench.offer("13.0.2")
    code = """if True:
        import cudaup, json, math_kernel
        def compiled(exact):
            cudaup.activate(arch="90", consumers="triton", exact=exact)
            return math_kernel.describe()
        print(json.dumps([compiled(False), compiled(True), compiled(False)]))"""
    result = bench.bare("python", "-c", code)
    before, exact, after = result.json
    assert "comes too late for triton: it has already compiled" in result.stderr
    assert before == after and before["flushes"] and before["fuses"]
    assert not exact["flushes"] and not exact["fuses"]
