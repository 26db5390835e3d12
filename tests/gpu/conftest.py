import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def call(tmp_path):
    """Runs a command in an empty folder, with a store and caches of its own."""
    if not (shutil.which("nvidia-smi") and find_spec("torch") and find_spec("triton")):
        pytest.skip("needs an NVIDIA GPU, with PyTorch and Triton installed")

    def call(*command, status=0, **variables):
        environ = {
            **os.environ,
            "CUDAUP_HOME": tmp_path / "store",
            "CUDAUP_CACHE_DIR": tmp_path / "cache",
            "TRITON_CACHE_DIR": tmp_path / "triton",
            "TORCHINDUCTOR_CACHE_DIR": tmp_path / "inductor",
            "TORCH_EXTENSIONS_DIR": tmp_path / "extensions",
            "PYTHONPATH": os.pathsep.join(filter(None, (str(EXAMPLES), os.getenv("PYTHONPATH")))),
            **variables,
        }
        done = subprocess.run(command, env=environ, capture_output=True, text=True, cwd=tmp_path)
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    return call
