"""Saved plans and the hook, where the GPU and the kernel's driver are real."""

import json
import os
import sys
import sysconfig
import venv
from pathlib import Path

from support.machine import CUDAUP, write

from cudaup.saved.evidence import gpu_identity

EXAMPLES = Path(__file__).parents[2] / "examples"
PROGRAMS = Path(__file__).parents[1] / "programs"


def test_the_kernel_tells_of_the_gpus_and_the_driver(call):
    query = ("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")
    drivers = call(*query).stdout.split()
    devices, boot, version, *_ = gpu_identity("")
    assert len(devices) == len(drivers) and boot
    assert drivers[0] in version.decode()
    assert gpu_identity("") == gpu_identity("")


def test_a_saved_plan_is_the_fresh_one_and_follows_the_visible_gpus(call):
    def run(**variables):
        """Whether it planned, and the job's variables."""
        done = call(
            sys.executable, "-X", "importtime", *CUDAUP[1:], "run", "--", "env", **variables
        )
        return "cudaup.plan.planner" in done.stderr, sorted(done.stdout.splitlines())

    run()  # a plan that makes overlays is not saved
    _, fresh = run()
    assert run() == (False, fresh)
    assert run(SLURM_JOB_ID="7") == (False, sorted([*fresh, "SLURM_JOB_ID=7"]))
    assert run(CUDA_VISIBLE_DEVICES="")[0]
    assert run() == (False, fresh)


def test_a_hooked_python_with_a_bare_environment_runs_on_the_gpu(call, old_ptxas, tmp_path):
    """A service's unit holds an old export, of a ptxas that does not know this GPU."""
    venv.create(tmp_path / "env", symlinks=True)
    [site] = tmp_path.glob("env/lib/*/site-packages")
    write(site / "frameworks.pth", f"{sysconfig.get_path('purelib')}\n{EXAMPLES}\n")
    python = tmp_path / "env/bin/python"
    unit = [f"TRITON_PTXAS{kind}_PATH={old_ptxas}" for kind in ("", "_BLACKWELL")]
    unit += [f"HOME={tmp_path}"]
    unit += ["PATH=/usr/bin:/bin", f"LD_LIBRARY_PATH={os.environ.get('LD_LIBRARY_PATH', '')}"]
    job = ("env", "-i", "-C", "/", *unit, python, PROGRAMS / "gpu_job.py")
    failed = call(*job, status=1)
    assert "is not defined" in failed.stdout + failed.stderr
    call(*CUDAUP, "hook", "install", "--python", python)
    assert json.loads(call(*job).stdout)["inductor"]
    status = json.loads(call(*CUDAUP, "hook", "status", "--python", python, "--json").stdout)
    assert status["state"] == "active"
