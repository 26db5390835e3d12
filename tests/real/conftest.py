import os
import shutil
from pathlib import Path

import pytest
from support import toolchains
from support.machine import FakeMachine, link


class Workbench(FakeMachine):
    """An empty machine with the real host tools, and none of this machine's CUDA."""

    def __init__(self, root):
        super().__init__(root)
        (self.bin / "gcc").unlink()
        for name in ("gcc", "g++", "as", "ld", "ar", "sh", "rm", "uname"):
            link(self.bin / name, shutil.which(name))
        (root / "tmp").mkdir()
        self.python = link(self.bin / "python", toolchains.python())
        self.set(TRITON_ALWAYS_COMPILE=1, CUDA_TILE_CACHE_DIR="off")
        # Real frameworks see the real loader. Any driver that this machine has must not count.
        self.set(_CUDAUP_SYSROOT="", CUDAUP_DRIVER="99.0")
        self.use()

    def use(self, *sites):
        """Make these packages importable."""
        examples = Path(__file__).parents[2] / "examples"
        self.set(PYTHONPATH=":".join(map(str, [*sites, examples])))

    def use_inductor(self, *sites):
        """For the CPU, Inductor runs g++, and hashes its headers with openssl."""
        self.use(*sites)
        link(self.bin / "openssl", toolchains.python().with_name("openssl"))

    def connect(self):
        """Take the user's own index, proxy and certificate settings."""
        self.allow_downloads()
        settings = ("PIP_", "UV_", "SSL_", "REQUESTS_", "HTTP", "NO_PROXY", "XDG_CONFIG")
        self.set(UV_CACHE_DIR=toolchains.FOLDER / "uv-cache")
        self.set(**{k: v for k, v in os.environ.items() if k.upper().startswith(settings)})
        self.set(HOME=Path.home(), CUDAUP_HOME=self.root / "store", CUDAUP_PACKAGES="")
        self.set(CUDAUP_CACHE_DIR=self.root / "cache", TRITON_CACHE_DIR=self.root / "triton")

    def offer(self, *releases):
        for release in releases:
            self.search(toolchains.cuda_site(release))

    def bare(self, *command):
        return self.spawn(*command, program=[], cwd=self.root)

    def run(self, choice, *command):
        return self.spawn("run", *choice.split(), "--", *command, cwd=self.root)


@pytest.fixture
def bench(tmp_path):
    return Workbench(tmp_path.resolve())
