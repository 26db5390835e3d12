"""What a test cluster's hosts have: real Triton 3.4 and CUDA 12.9, and a stand-in for a GPU."""

import hashlib
import json
import re
import subprocess
from importlib.metadata import requires
from pathlib import Path

import cudaup
from support import toolchains
from support.clusters import RAY
from support.machine import link
from support.waiting import wait_until

_DRIVER_SOURCE = Path(__file__).parents[1] / "programs/fake_libcuda.c"
_DRIVERS = {"H100": [], "B300": ["-DARCH=103", '-DNAME="NVIDIA B300"'], "hung": ["-DHANGS"]}
TRITON_JOB = Path(__file__).parents[2] / "examples/triton_dot.py"


def ray_environment():
    """It has what cudaup needs, and no cudaup, so that each host can have one or not."""
    needs = [line for line in requires("cudaup") if not re.search(r"\bextra ==", line)]
    digest = hashlib.sha256(" ".join([RAY, *needs]).encode()).hexdigest()[:8]
    return toolchains.environment(f"ray-{digest}", RAY, *needs)


class Nodes:
    """All hosts have the same variables. They differ in what is on their own disks."""

    def __init__(self, network):
        self.network, self.venv, local = network, ray_environment(), network.local
        self.environ = {
            "PATH": f"{self.venv}/bin:/usr/bin:/bin",
            "HOME": str(network.folder / "home"),
            "PYTHONPATH": f"{local}/site:{toolchains.triton('3.4.0')}",
            "PYTHONPYCACHEPREFIX": str(network.folder / "bytecode"),
            "LD_LIBRARY_PATH": f"{local}/lib",
            "CUDAUP_PATH": str(toolchains.cuda_site("12.9.1")),
            "CUDAUP_NO_SYSTEM": "1",
        }
        self.cudaup = [self.venv / "bin/python", "-m", "cudaup"]
        for name, flags in _DRIVERS.items():
            command = ["gcc", "-shared", "-fPIC", *flags, _DRIVER_SOURCE]
            subprocess.run([*command, "-o", network.folder / f"{name}.so"], check=True)
        self.reset()

    def reset(self):
        self.equip("login", gpu=None)
        for node in ("n1", "n2"):
            self.equip(node)

    def equip(self, host, gpu="H100", has_cudaup=True):
        disk = self.network.disk(host)
        driver, package = disk / "lib/libcuda.so.1", disk / "site/cudaup"
        for path in (driver, package):
            path.unlink(missing_ok=True)
        if gpu:
            link(driver, self.network.folder / f"{gpu}.so")
        if has_cudaup:
            link(package, Path(cudaup.__file__).parent)

    def run(self, *command, cwd=None, **variables):
        """On the login host."""
        return self.network.run(command, {**self.environ, **variables}, cwd=cwd)

    def outcome_with_n2_hung(self, *command):
        """A hang takes the whole time-out, so it grows only while n1 is too slow for it as well."""
        self.equip("n2", gpu="hung")
        for seconds in (5, 15, 40):
            result = self.run(*self.doctor, f"--timeout={seconds}", *command)
            wait_until(lambda: not self.network.processes("ask_driver.py"))
            if result.stdout and outcome(result)[1]["n1"] != "hung":
                break
        return outcome(result)


def outcome(result):
    """The exit status, each node's state, and the nodes of each error and warning."""
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    found = {f["code"]: f["nodes"] for f in report["findings"] if f["severity"] != "info"}
    return result.returncode, {node["name"]: node["state"] for node in report["nodes"]}, found


JUDGED = {"n1": "judged", "n2": "judged"}
ODD_AND_HUNG = (1, {"n1": "judged", "n2": "hung"}, {"arch-too-new": ["n1"], "node-hung": ["n2"]})
