"""What keeps a Python environment's packages, and so must be the one to change them."""

import os
from enum import Enum

from cudaup.inventory.python_env import PythonEnv
from cudaup.inventory.venv_files import venv_settings
from cudaup.system import reads
from cudaup.system.files import folders_up, read_start
from cudaup.system.machine import Machine
from cudaup.system.reads import resolved


class ProjectTool(Enum):
    """A tool that makes the environment from a lock, and would undo any other change."""

    UV = "uv.lock"
    POETRY = "poetry.lock"
    PIXI = "pixi.lock"


def project_tool(machine: Machine, python: PythonEnv) -> ProjectTool | None:
    prefix = python.prefix or ""
    parent, name = os.path.split(prefix)
    if f"{os.sep}.pixi{os.sep}envs{os.sep}" in prefix:
        return ProjectTool.PIXI
    beside = [parent] if name == ".venv" else []
    places = {ProjectTool.UV: beside, ProjectTool.POETRY: beside}
    # These two can keep the environment outside the project.
    if resolved(machine.environ.get("UV_PROJECT_ENVIRONMENT") or "/") == resolved(prefix):
        places[ProjectTool.UV] = list(folders_up())
    if "pypoetry" in prefix:
        places[ProjectTool.POETRY] = list(folders_up())
    for tool, folders in places.items():
        if any(reads.isfile(os.path.join(folder, tool.value)) for folder in folders):
            return tool
    return None


def is_by_uv(machine: Machine, python: PythonEnv) -> bool:
    """Whether to install with uv: it has made the environment, or there is no pip in it."""
    has_pip = python.locate("pip") is not None
    is_uvs = bool(python.prefix and "uv" in venv_settings(python.prefix))
    return (is_uvs or not has_pip) and bool(machine.which("uv"))


def is_externally_managed(python: PythonEnv) -> bool:
    """A system's Python says so in its standard library, which a virtual environment ignores."""
    if reads.isfile(f"{python.prefix}/pyvenv.cfg"):
        return False
    return any(reads.isfile(os.path.join(entry, "EXTERNALLY-MANAGED")) for entry in python.path)


def is_from_conda(record: str) -> bool:
    """`record` is a dist-info folder."""
    return bool(record) and read_start(os.path.join(record, "INSTALLER")).strip() == "conda"


def backup_folder(python: PythonEnv) -> str | None:
    """Where `cudaup fix` keeps the former packages: beside them, so that hard links will do."""
    return os.path.join(os.path.dirname(python.sites[0]), ".cudaup-fix") if python.sites else None


def has_unfinished_fix(python: PythonEnv) -> bool:
    return reads.isfile(f"{backup_folder(python)}/journal.json")
