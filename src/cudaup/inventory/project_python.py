"""A project's `.venv`, which is the Python to judge when no environment is active.

A folder is data, so neither its interpreter nor its `.pth` files are run. The compilers inside it
are asked for their versions, and so it counts only if this user has made it in this place.
"""

import os
import sys
from typing import NamedTuple

from cudaup.inventory.python_env import PythonEnv, python_on_path
from cudaup.inventory.venv_files import paths_named_in, pth_files, venv_settings
from cudaup.model.pin import OWN_FILE, PYPROJECT
from cudaup.system import reads
from cudaup.system.files import Listings, folders_up, read_start
from cudaup.system.machine import Machine
from cudaup.system.reads import absolute, names_in_folder, resolved

_PROJECT_MARKS = (PYPROJECT, OWN_FILE, ".git", "requirements.txt", "setup.py")


class ProjectVenv(NamedTuple):
    folder: str
    # Either the environment, or why it is left alone.
    python: PythonEnv | None
    objection: str = ""


def project_venv(machine: Machine, frameworks: list[str]) -> ProjectVenv | None:
    """`frameworks` are the packages that show an environment to be a job's."""
    folder = _nearest_venv()
    if not folder or _has_active_environment(machine, frameworks):
        return None
    if objection := _objection(machine, folder):
        return ProjectVenv(folder, None, objection)
    return ProjectVenv(folder, _described(machine, folder))


def _nearest_venv() -> str | None:
    for height, folder in enumerate(folders_up()):
        names = names_in_folder(folder)
        is_project = not height or not set(names).isdisjoint(_PROJECT_MARKS)
        if is_project and reads.isfile(os.path.join(folder, ".venv", "pyvenv.cfg")):
            return os.path.join(folder, ".venv")
        if ".git" in names:
            break
    return None


def _has_active_environment(machine: Machine, frameworks: list[str]) -> bool:
    environ = machine.environ
    # conda activates its base environment in every shell.
    is_conda = environ.get("CONDA_PREFIX") and environ.get("CONDA_DEFAULT_ENV") != "base"
    if environ.get("VIRTUAL_ENV") or is_conda:
        return True
    prefix = os.path.dirname(os.path.dirname(python_on_path(machine)))
    if not reads.isfile(os.path.join(prefix, "pyvenv.cfg")):
        return False
    # pipx and uvx put cudaup's own environment on PATH, and no job runs there.
    sites = sites_of(prefix)
    has_framework = any(reads.isdir(f"{site}/{name}") for site in sites for name in frameworks)
    return has_framework or resolved(prefix) != resolved(sys.prefix)


def _objection(machine: Machine, folder: str) -> str:
    from cudaup.system.project_links import came_with_project

    if reads.is_another_users(folder):
        return "it is another user's"
    scripts = os.path.join(folder, "Scripts" if machine.windows else "bin")
    activation = read_start(os.path.join(scripts, "activate"))
    if folder not in activation and resolved(folder) not in activation:
        return "it was not made in this place"
    if came_with_project(folder):
        return "git does not show it to be untracked"
    return ""


def _described(machine: Machine, folder: str) -> PythonEnv:
    settings, sites = venv_settings(folder), sites_of(folder)
    if settings.get("include-system-site-packages", "true").lower() == "true":
        home = settings.get("home", "")
        base = home if machine.windows else os.path.dirname(home)
        below = [os.path.relpath(site, folder) for site in sites]
        places = [os.path.join(base, place) for place in below]
        # Debian's Python keeps its packages elsewhere.
        places += [f"{base}/local/{place.replace('site-', 'dist-')}" for place in below]
        sites += filter(reads.isdir, [*places, f"{base}/lib/python3/dist-packages"])
    path = list(map(absolute, machine.search_folders("PYTHONPATH")))
    for site in sites:
        path.append(site)
        for file in pth_files(site):
            path += filter(reads.isdir, map(absolute, paths_named_in(file)))
    program = ("Scripts", "python.exe") if machine.windows else ("bin", "python")
    executable = os.path.join(folder, *program)
    return PythonEnv(executable, tuple(dict.fromkeys(path)), folder, sites=tuple(sites))


def sites_of(prefix: str) -> list[str]:
    folders = [
        *Listings().paths(os.path.join(prefix, "lib"), "python"),
        os.path.join(prefix, "Lib"),
    ]
    return list(filter(reads.isdir, (os.path.join(folder, "site-packages") for folder in folders)))
