import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest
from support.machine import CUDAUP, script

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def call(tmp_path):
    """Runs a command in an empty folder, with a store and caches of its own."""
    if not (shutil.which("nvidia-smi") and find_spec("torch") and find_spec("triton")):
        pytest.skip("needs an NVIDIA GPU, with PyTorch and Triton installed")

    def call(*command, status=0, **variables):
        environ = {
            # With this variable, Inductor keeps its cubins outside its own cache.
            **{name: value for name, value in os.environ.items() if name != "TRITON_CACHE_DIR"},
            "CUDAUP_HOME": tmp_path / "store",
            "CUDAUP_CACHE_DIR": tmp_path / "cache",
            "TRITON_HOME": tmp_path,
            "TORCHINDUCTOR_CACHE_DIR": tmp_path / "inductor",
            "TORCH_EXTENSIONS_DIR": tmp_path / "extensions",
            "PYTHONPATH": os.pathsep.join(filter(None, (str(EXAMPLES), os.getenv("PYTHONPATH")))),
            **variables,
        }
        done = subprocess.run(command, env=environ, capture_output=True, text=True, cwd=tmp_path)
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    return call


@pytest.fixture
def old_ptxas(call, tmp_path):
    """A real ptxas that, like an old one, does not know this GPU."""
    real = call(*CUDAUP, "which", "ptxas").stdout.strip()
    query = ("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader")
    arch = "sm_" + call(*query).stdout.split()[0].replace(".", "")
    body = f"""case "$*" in
--help) {real} --help | sed "s/'{arch}[af]*'//g";;
*{arch}*) echo "Value '{arch}' is not defined" >&2; exit 255;;
*) exec {real} "$@";;
esac"""
    # Outside a toolkit's folder, it would be taken for a wrapper of the real one.
    (tmp_path / "old/nvvm").mkdir(parents=True)
    return script(tmp_path / "old/bin/ptxas", body)
