"""Named toolkits. They go through the planner, so that there is one way to choose nvcc."""

import os

from cudaup.errors import NvccMissingError, RefusedError
from cudaup.inventory.machine import Machine
from cudaup.inventory.python_env import running_python
from cudaup.model.choice import parse_choice
from cudaup.model.toolkit import Toolkit
from cudaup.nvcc.compiler import Compiler
from cudaup.nvcc.job import Job, StrPath
from cudaup.nvcc.targets import Targets
from cudaup.plan.complaints import about_missing
from cudaup.plan.planner import Planner


def compiler_of(machine: Machine, toolkit: StrPath | Toolkit, job: Job) -> Compiler:
    """The nvcc, and the environment, of `cudaup run --toolkit ... -- nvcc ...`."""
    planner = _planner(machine, toolkit, job.targets, ("nvcc", *job.flags))
    named = [each for each in planner.candidates.named if "nvcc" in each.components]
    if not named:
        raise NvccMissingError(
            f"{planner.candidates.named[0]} has no nvcc\n"
            "Name another toolkit. NVIDIA's wheels have no nvcc before CUDA 13."
        )
    try:
        planned = machine._replace(environ=planner.plan().environ())
        if path := planned.which("nvcc"):
            return Compiler(path, planned)
        doubt = f"the plan puts no nvcc of {named[0]} on PATH"
    except RefusedError as refusal:
        doubt = str(refusal)
    # The class of a failure comes from a real attempt, never from a prediction.
    folder = os.path.join(planner.scene.roots.root(named[0]), "bin")
    return Compiler(os.path.join(folder, machine.program("nvcc")), machine, (doubt,))


def toolkits_named(machine: Machine, spec: str) -> list[Toolkit]:
    """The best toolkit of each version that `spec` admits, oldest first."""
    best: dict[tuple[int, ...], Toolkit] = {}
    named = _planner(machine, spec).candidates.named
    for toolkit in sorted(named, key=lambda each: "nvcc" not in each.components):
        best.setdefault(toolkit.version or (), toolkit)
    return [best[version] for version in sorted(best)]


def toolkit_of(compiler: Compiler) -> Toolkit:
    from cudaup.inventory.inventory import Inventory
    from cudaup.inventory.probe_cache import ProbeCache

    inventory = Inventory(compiler.machine, ProbeCache(compiler.machine), running_python())
    found = inventory.toolkit_at(inventory.trace(compiler.path).root)
    if found and "nvcc" in found.components:
        return found
    return inventory.identify("nvcc", compiler.path)[0]


def _planner(
    machine: Machine,
    toolkit: StrPath | Toolkit,
    targets: Targets = (),
    command: tuple[str, ...] = (),
) -> Planner:
    """Raises RefusedError if there is no such toolkit."""
    if isinstance(toolkit, Toolkit):
        toolkit = toolkit.root
    choice = parse_choice(
        machine.environ,
        arch=None if isinstance(targets, str) else list(map(str, targets)) or None,
        toolkit=os.path.abspath(toolkit) if isinstance(toolkit, os.PathLike) else str(toolkit),
        consumers="nvcc",
        strict=False,
        exact=False,
    )
    planner = Planner(machine, choice, command, running_python())
    if not planner.candidates.named:
        advice = about_missing(planner.scene, planner.candidates, planner.outcomes)
        raise RefusedError(advice.replace("add --install, or ", ""))  # a build has no such flag
    return planner
