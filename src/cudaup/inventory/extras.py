"""Whether cudaup's `conda` extra is at hand, on which a CUDA 12 nvcc depends."""

import sys
from collections.abc import Iterable

from cudaup.model.fault import Remedy
from cudaup.model.request import install_command
from cudaup.model.shell import quoted
from cudaup.model.version import Version
from cudaup.system.machine import Machine


def can_use_conda(machine: Machine) -> bool:
    return not machine.is_set("CUDAUP_NO_CONDA") and _is_installed("rattler")


def how_to_get_conda(machine: Machine) -> str:
    """The command that makes `can_use_conda` true."""
    if _is_installed("rattler"):
        return "unset CUDAUP_NO_CONDA"
    python = quoted(sys.executable)
    installer = (
        f"{python} -m pip install" if _is_installed("pip") else f"uv pip install -p {python}"
    )
    return f"{installer} py-rattler pyyaml"


def _is_installed(module: str) -> bool:
    from importlib.util import find_spec

    return find_spec(module) is not None


def conda_remedy(machine: Machine, release: Version, parts: Iterable[str] = ()) -> Remedy:
    """The way to the nvcc of a CUDA 12 release, while `can_use_conda` is false."""
    return Remedy(
        "NVIDIA's wheels have no nvcc before CUDA 13, so add cudaup's `conda` extra",
        f"{how_to_get_conda(machine)} && {install_command(str(release), parts)}",
    )
