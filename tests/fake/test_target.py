"""GPU and driver detection, through the real pynvml and ctypes, against stand-in libraries."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.saved_plans import Kernel

SOURCE = Path(__file__).parents[1] / "programs/fake_driver.cpp"


@pytest.fixture(scope="module")
def drivers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drivers")
    for name, level in (("host", 12080), ("compat", 13000)):
        (folder / name).mkdir()
        flags = ["-shared", "-fPIC", f"-DLEVEL={level}", "-o", folder / name / "libcuda.so.1"]
        subprocess.run(["c++", SOURCE, *flags], check=True)
    shutil.copy(folder / "host/libcuda.so.1", folder / "host/libnvidia-ml.so.1")
    return folder


@pytest.fixture
def gpus(machine, drivers):
    del machine.environ["CUDA_VISIBLE_DEVICES"]
    machine.set(LD_LIBRARY_PATH=drivers / "host", CUDA_DEVICE_ORDER="PCI_BUS_ID")
    return machine


def report(machine, *flags):
    return machine.spawn("env", "--json", *flags).json


def test_all_gpus_and_the_driver(gpus):
    gpus.set(TORCH_CUDA_ARCH_LIST="7.5")
    assert report(gpus)["target"] == {"archs": ["sm_80", "sm_90", "sm_103"], "driver": "12.8"}
    assert report(gpus, "--arch", "75", "--driver", "12.2")["target"] == {
        "archs": ["sm_75"],
        "driver": "12.2",
    }


def test_the_gpus_and_the_driver_outrank_an_earlier_plans_flags(gpus):
    gpus.set(**report(gpus, "--arch", "75", "--driver", "12.2")["set"])
    assert report(gpus)["target"] == {"archs": ["sm_80", "sm_90", "sm_103"], "driver": "12.8"}


VISIBLE = {
    "1": ["sm_103"],
    "2, 0": ["sm_80", "sm_90"],
    "0,7,1": ["sm_90"],
    "GPU-bbbb": ["sm_103"],
    "GPU-aaaa1111,2": ["sm_80", "sm_90"],
    "MIG-dddd4444": ["sm_80"],
    "MIG-GPU-cccc3333/1/0": ["sm_80"],
    "GPU-": [],
    "-1": [],
    "": [],
}
PLAN_EACH = """
import cudaup, json, os, sys
plans = {s: cudaup.resolve(environ={**os.environ, "CUDA_VISIBLE_DEVICES": s}) for s in sys.argv[1:]}
print(json.dumps({s: [p.archs, "selects no GPU" in str(p.warnings)] for s, p in plans.items()}))
"""


def test_cuda_visible_devices(gpus):
    found = gpus.spawn(*VISIBLE, program=[sys.executable, "-c", PLAN_EACH]).json
    assert found == {selection: [archs, not archs] for selection, archs in VISIBLE.items()}


def test_a_gpu_that_a_cgroup_denies_has_no_index(gpus):
    gpus.set(FAKE_DENIED_GPU=0, CUDA_VISIBLE_DEVICES=0)
    assert report(gpus)["target"]["archs"] == ["sm_103"]


def test_indices_among_unlike_gpus_are_ambiguous(gpus):
    del gpus.environ["CUDA_DEVICE_ORDER"]
    gpus.set(CUDA_VISIBLE_DEVICES=1)
    assert "CUDA_DEVICE_ORDER" in report(gpus)["warnings"][0]


def test_a_compat_package_counts(gpus, drivers):
    gpus.set(LD_LIBRARY_PATH=f"{drivers}/compat:{drivers}/host")
    assert report(gpus)["target"]["driver"] == "13.0"


def test_a_failing_nvml_is_named(gpus):
    gpus.set(FAKE_NVML_ERROR=18)
    [warning] = report(gpus)["warnings"]
    assert "NVML failed" in warning
    assert "mismatch" in warning


def test_build_lists_stand_in_for_gpus(machine):
    machine.set(TORCH_CUDA_ARCH_LIST="nonsense", CUDAARCHS="90a-real")
    plan = machine.plan()
    assert plan.archs == ("sm_90a",)
    assert "TORCH_CUDA_ARCH_LIST is ignored" in plan.warnings[0]


def test_doctor_asks_nvml_once(machine, monkeypatch):
    kernel = Kernel(machine, monkeypatch)
    assert machine.doctor()["target"]["archs"] == ["sm_90"]
    assert kernel.queries == 1
