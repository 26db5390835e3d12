"""Ctrl-C during a download through py-rattler, in a Python that lives on, as a notebook does."""

import signal
import subprocess
import sys

from support.index import serving

NOTEBOOK = """
import cudaup
try:
    cudaup.resolve(arch="90", toolkit="12.9", consumers="nvcc", install=True)
except KeyboardInterrupt:
    print("interrupted", flush=True)
    input()
"""


def test_ctrl_c_ends_the_download(offline, index):
    (offline.root / "tmp").mkdir()
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with serving(index) as server:
        offline.set(CUDAUP_PACKAGES="", CUDAUP_CONDA_CHANNEL=f"{server.url}/conda-forge")
        server.fault, server.victim = "stall", "nvcc-tools"
        command = [sys.executable, "-c", NOTEBOOK]
        with subprocess.Popen(command, env=offline.hermetic(), **streams) as job:
            assert server.stalled.wait(120)
            job.send_signal(signal.SIGINT)
            assert job.stdout.readline() == "interrupted\n"
            assert server.abandoned.wait(20)
            job.communicate("\n")
    assert (job.returncode, offline.roots()) == (0, [])
