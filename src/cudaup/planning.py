"""Planning with `--install`: the one step that the command line and the Python API share."""

from collections.abc import Callable, Sequence

from cudaup.inventory.machine import Machine
from cudaup.inventory.python_env import PythonEnv
from cudaup.model.choice import Choice
from cudaup.plan.planner import Planner


def planner_for(
    machine: Machine,
    choice: Choice,
    command: Sequence[str] = (),
    python: PythonEnv | None = None,
    report: Callable[[str], None] | None = None,
) -> Planner:
    planner = Planner(machine, choice, command, python)
    lacking = planner.lacks() if choice.install else []
    if not lacking:
        return planner
    from cudaup.store.install import install

    for request in lacking:
        install(machine, request, report)
    return Planner(machine, choice, command, python)
