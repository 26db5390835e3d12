"""What doctor says of the driver, through the real ctypes, against stand-ins for libcuda."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support import stacks
from support.binaries import fatbin
from support.machine import findings, write

PROGRAMS = Path(__file__).parents[1] / "programs"


@pytest.fixture(scope="module")
def drivers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drivers")
    builds = {
        "host/libcuda.so.1": ["gcc", PROGRAMS / "fake_libcuda.c"],
        "stubs/libcuda.so.1": ["gcc", "-DSTUB", PROGRAMS / "fake_libcuda.c"],
        "nvml/libnvidia-ml.so.1": ["c++", "-DLEVEL=13000", PROGRAMS / "fake_driver.cpp"],
    }
    for name, command in builds.items():
        (folder / name).parent.mkdir()
        subprocess.run([*command, "-shared", "-fPIC", "-o", folder / name], check=True)
    shutil.copytree(folder / "host", folder / "compat")
    return folder


@pytest.fixture
def gpu(machine, drivers):
    """A machine with libcuda and no NVML."""
    if shutil.which("nvidia-smi"):
        pytest.skip("this machine's own NVML would answer")
    del machine.environ["CUDA_VISIBLE_DEVICES"]
    machine.set(LD_LIBRARY_PATH=drivers / "host")
    machine.bare_python()
    return machine


def doctor(machine, *flags):
    return json.loads(machine.spawn("doctor", "--json", *flags).stdout)


def test_libcuda_answers_where_there_is_no_nvml(gpu):
    report = doctor(gpu)
    assert report["gpus"] == [{"name": "NVIDIA H100", "arch": "sm_90"}]
    assert (report["target"], report["findings"]) == ({"archs": ["sm_90"], "driver": "13.0"}, [])
    gpu.set(CUDA_VISIBLE_DEVICES="GPU-aaaa")
    assert gpu.spawn("env", "--json").json["target"]["archs"] == ["sm_90"]


def test_libcuda_answers_where_nvml_knows_no_capability(gpu, drivers):
    gpu.set(LD_LIBRARY_PATH=f"{drivers}/host:{drivers}/nvml", FAKE_NO_CAPABILITY=1)
    assert gpu.spawn("env", "--json").json["target"]["archs"] == ["sm_90"]


@pytest.mark.parametrize(
    ("folder", "status", "code", "said"),
    [
        ("host", 803, "driver-not-working", "kernel module and its libraries are of different"),
        ("compat", 803, "driver-not-working", "cuda-compat package that does not fit"),
        ("compat", 804, "driver-not-working", "which this GPU does not support"),
        ("host", 802, "driver-not-working", "fabric is not ready"),
        ("host", 999, "driver-not-working", "fails to start, with error 999"),
        ("host", 100, "gpu-not-exposed", "finds no GPU"),
        ("stubs", 0, "gpu-not-exposed", "the toolkit's stub"),
    ],
)
def test_a_driver_that_does_not_start(gpu, drivers, folder, status, code, said):
    stacks.torch(gpu)
    gpu.set(FAKE_INIT=status, LD_LIBRARY_PATH=f"{drivers / folder}:{drivers / 'host'}")
    first = doctor(gpu)["findings"][0]
    assert (first["severity"], first["code"], said in first["message"]) == ("error", code, True)
    if folder != "host":
        assert first["fix"] == f"export LD_LIBRARY_PATH={drivers / 'host'}"


def test_a_compat_package_that_works_is_no_fault(gpu, drivers):
    write(gpu.root / "proc/driver/nvidia/version", "NVRM version: Kernel Module  535.54.03  Tue")
    gpu.set(LD_LIBRARY_PATH=f"{drivers}/compat:{drivers}/host")
    assert doctor(gpu)["findings"] == []


def test_nvml_of_another_release_than_the_kernel_module(gpu, drivers):
    write(gpu.root / "proc/driver/nvidia/version", "NVRM version: Kernel Module  535.54.03  Tue")
    gpu.set(LD_LIBRARY_PATH=f"{drivers}/host:{drivers}/nvml", FAKE_NVML_ERROR=18, FAKE_INIT=100)
    finding = findings(doctor(gpu), "error")["driver-not-working"]
    assert "the kernel module is 535.54.03" in finding["evidence"]


def test_no_driver_is_a_fault_only_without_a_named_target(machine):
    assert findings(machine.doctor()) == {}
    stacks.torch(machine)
    assert (
        "this machine has no NVIDIA driver"
        in findings(machine.doctor())["gpu-not-exposed"]["message"]
    )
    write(machine.root / ".dockerenv")
    write(machine.root / "proc/driver/nvidia/version", "NVRM version: Kernel Module  580.65.06")
    machine.set(TORCH_CUDA_ARCH_LIST="9.0")  # as NVIDIA's images do
    assert "--gpus all" in findings(machine.doctor(), "error")["gpu-not-exposed"]["fix"]
    assert findings(machine.doctor("--arch", "90")) == {}


@pytest.mark.parametrize(
    ("arch", "too_old", "first"),
    [("B200", "12.4", "12.8"), ("GB10", "12.8", "12.9"), ("H100", "11.7", "11.8")],
)
def test_a_driver_that_predates_the_gpu(machine, arch, too_old, first):
    report = machine.doctor("--arch", arch, "--driver", too_old)
    assert first in findings(report, "error")["driver-not-working"]["fix"]
    assert findings(machine.doctor("--arch", arch, "--driver", first)) == {}


def test_verify_hands_prebuilt_kernels_to_the_driver(gpu):
    path = stacks.add_on(gpu, "ops", code=fatbin("80"))
    assert "prediction-wrong" in findings(doctor(gpu, "--verify"))
    gpu.set(FAKE_LOAD=209)
    [finding] = doctor(gpu, "--verify")["findings"]
    assert finding["code"] == "no-kernel-image"
    assert f"the driver refuses {path} with error 209" in finding["evidence"]
    stacks.add_on(gpu, "ops", code=fatbin("90"))
    assert list(findings(doctor(gpu, "--verify"))) == ["verify-failed"]
