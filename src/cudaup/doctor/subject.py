"""Which Python `doctor` and `audit` judge when the user names none."""

from typing import NamedTuple

from cudaup.consumers import framework_packages
from cudaup.inventory.project_python import project_venv
from cudaup.inventory.python_env import PythonEnv
from cudaup.model.choice import Choice
from cudaup.system.machine import Machine


class Subject(NamedTuple):
    # None leaves it to --python or PATH.
    python: PythonEnv | None = None
    not_judged: tuple[str, ...] = ()


def default_subject(machine: Machine, choice: Choice) -> Subject:
    venv = None if choice.python is not None else project_venv(machine, framework_packages())
    if not venv or venv.python:
        return Subject(venv.python if venv else None)
    return Subject(None, (f"{venv.folder}, as {venv.objection}; --python names it all the same",))
