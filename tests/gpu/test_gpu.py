"""With the machine's own GPU, toolkit, PyTorch and Triton."""

import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from support.machine import CUDAUP

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / "tests/programs"


def smi(call, field):
    return call("nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader").stdout.split()[0]


def plan(call, *flags, **variables):
    return json.loads(call(*CUDAUP, "env", "--json", *flags, **variables).stdout)


def test_the_gpu_and_the_driver_are_detected(call):
    arch = "sm_" + smi(call, "compute_cap").replace(".", "")
    for selection in ("0", smi(call, "uuid"), smi(call, "uuid")[:12]):
        report = plan(call, CUDA_VISIBLE_DEVICES=selection)
        assert report["target"]["archs"] == [arch]
        assert report["warnings"] == []
    assert f"CUDA Version: {report['target']['driver']}" in call("nvidia-smi").stdout
    hidden = plan(call, CUDA_VISIBLE_DEVICES="", TORCH_CUDA_ARCH_LIST="", CUDAARCHS="")
    assert hidden["target"]["archs"] == []


def test_planning_does_not_initialise_cuda(call):
    code = "import cudaup, ctypes; cudaup.activate(); c = ctypes.c_int()\n"
    code += "print(ctypes.CDLL('libcuda.so.1').cuDeviceGetCount(ctypes.byref(c)))"
    assert call(sys.executable, "-c", code).stdout == "3\n"  # CUDA_ERROR_NOT_INITIALIZED


def test_triton_and_torch_compile_give_right_results(call):
    done = call(*CUDAUP, "run", "--strict", "--", sys.executable, PROGRAMS / "gpu_job.py")
    assert json.loads(done.stdout)["inductor"]


def test_a_stale_export_fails_without_cudaup_and_not_with_it(call, old_ptxas):
    stale = {"TRITON_PTXAS_PATH": old_ptxas, "TRITON_PTXAS_BLACKWELL_PATH": old_ptxas}
    job = (sys.executable, PROGRAMS / "gpu_job.py")
    failed = call(*job, status=None, **stale)
    assert "is not defined" in failed.stdout + failed.stderr
    call(*CUDAUP, "run", "--", *job, **stale)


def test_a_named_toolkit_assembles_for_triton_and_inductor(call):
    main = plan(call)["toolkit"]
    job = (sys.executable, PROGRAMS / "gpu_job.py")
    done = call(*CUDAUP, "run", "--strict", "--toolkit", main["root"], "--", *job)
    expected = [main["version"] if main["version"] >= "13" else "unstamped"]
    assert json.loads(done.stdout) == {"triton": expected, "inductor": expected}


def test_nvcc_and_cpp_extension_under_a_dead_cuda_home(call, tmp_path):
    build = ("nvcc", "-arch=native", ROOT / "examples/saxpy.cu", "-o", "saxpy")
    call(*CUDAUP, "run", "--", *build, CUDA_HOME="/gone")
    assert call(tmp_path / "saxpy").stdout == "y[255] = 765\n"
    job = (sys.executable, PROGRAMS / "gpu_extension.py", PROGRAMS / "twice.cu")
    assert call(*job, status=None, CUDA_HOME="/gone").returncode != 0
    assert "[0.0, 2.0, 4.0, 6.0]" in call(*CUDAUP, "run", "--", *job, CUDA_HOME="/gone").stdout


def test_doctor_verify_runs_each_framework_with_no_false_alarm(call):
    report = json.loads(call(*CUDAUP, "doctor", "--verify", "--json", status=None).stdout)
    assert [each for each in report["findings"] if each["severity"] != "info"] == []
    outcomes = {each["name"]: each["verified"]["outcome"] for each in report["consumers"]}
    packages = {"triton": "triton", "torch": "torch", "jax": "jax_plugins"}
    packages.update(numba="numba_cuda", cupy="cupy")
    installed = [name for name, package in packages.items() if find_spec(package)]
    assert {name: outcomes[name] for name in installed} == dict.fromkeys(installed, "ran")


def test_a_relative_library_path_loads_nothing_from_the_working_folder(call, tmp_path):
    planted = tmp_path / "planted.c"
    planted.write_text(
        '#include <stdio.h>\n__attribute__((constructor)) void f() { fopen("ran", "w"); }'
    )
    call("gcc", "-shared", "-fPIC", planted, "-o", "libnvidia-ml.so.1")
    path = f".:{os.environ.get('LD_LIBRARY_PATH', '')}"
    plan = json.loads(call(*CUDAUP, "env", "--json", LD_LIBRARY_PATH=path).stdout)
    assert plan["target"] == json.loads(call(*CUDAUP, "env", "--json").stdout)["target"]
    assert plan["target"]["archs"] and not (tmp_path / "ran").exists()
    call(
        sys.executable,
        "-c",
        "import ctypes; ctypes.CDLL('libnvidia-ml.so.1')",
        LD_LIBRARY_PATH=path,
    )
    assert (tmp_path / "ran").exists()


def test_a_cold_plan_finds_the_gpu_under_a_memory_limit(call):
    limited = call("sh", "-c", 'ulimit -v 600000; exec "$@"', "sh", *CUDAUP, "env", "--json")
    assert json.loads(limited.stdout) == json.loads(call(*CUDAUP, "env", "--json").stdout)
    assert json.loads(limited.stdout)["target"]["archs"]
