"""Named toolkits. They go through the planner, so that there is one way to choose nvcc."""

import os
from collections.abc import Callable

from cudaup.errors import NvccMissingError, RefusedError
from cudaup.inventory.extras import can_use_conda, conda_remedy
from cudaup.inventory.missing import why_missing
from cudaup.inventory.python_env import running_python
from cudaup.model.catalog import installable
from cudaup.model.choice import StrPath, parse_choice, spec_text
from cudaup.model.toolkit import Toolkit
from cudaup.model.version import Version
from cudaup.nvcc.compiler import Compiler
from cudaup.nvcc.job import Job
from cudaup.nvcc.targets import Targets
from cudaup.plan.complaints import about_missing, install_advice
from cudaup.plan.planner import Planner
from cudaup.plan.shopping import best_release
from cudaup.planning import planner_for
from cudaup.system.machine import Machine


def compiler_of(
    machine: Machine,
    toolkit: StrPath | Toolkit,
    job: Job,
    install: bool | None = None,
    report: Callable[[str], None] | None = None,
) -> Compiler:
    """The nvcc, and the environment, of `cudaup run --toolkit ... -- nvcc ...`.

    `install` is None where the user has no such flag.
    """
    planner = _planner(machine, toolkit, job.targets, ("nvcc", *job.flags), install, report)
    named = [each for each in planner.candidates.named if "nvcc" in each.components]
    if not named:
        raise lacking_nvcc(machine, planner.candidates.named[0])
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


def lacking_nvcc(machine: Machine, toolkit: Toolkit) -> NvccMissingError:
    return NvccMissingError(f"{toolkit} has no nvcc\nFix: {_how_to_get(machine, toolkit.version)}")


def toolkits_named(machine: Machine, spec: str) -> list[Toolkit]:
    """The best toolkit of each version that `spec` admits, oldest first.

    Those with no nvcc count only if it admits no other.
    """
    best: dict[tuple[int, ...], Toolkit] = {}
    named = _planner(machine, spec).candidates.named
    for toolkit in [each for each in named if "nvcc" in each.components] or named:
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
    install: bool | None = None,
    report: Callable[[str], None] | None = None,
) -> Planner:
    """Raises RefusedError if there is no such toolkit."""
    choice = parse_choice(
        machine.environ,
        arch=None if isinstance(targets, str) else list(map(str, targets)) or None,
        toolkit=spec_text(toolkit),
        consumers="nvcc",
        install=bool(install),
        strict=False,
        exact=False,
    )
    planner = planner_for(machine, choice, command, running_python(), report)
    scene, candidates, spec = planner.scene, planner.candidates, choice.toolkit
    if candidates.named:
        return planner
    assert spec
    if install is not None or spec.is_path:
        raise RefusedError(about_missing(scene, candidates, planner.outcomes))
    offer, remedy = best_release(scene, candidates, ()), install_advice(spec)
    advice = _how_to_get(machine, offer.version) if offer else remedy.command or remedy
    raise RefusedError(f"{why_missing(scene.inventory, spec)}\nFix: {advice}")


def _how_to_get(machine: Machine, version: Version | None) -> str:
    """The way to an nvcc of this version's series."""
    series = version.series if version else None
    able = [o.version.series for o in installable(True) if o.version and "nvcc" in o.components]
    if not series or (series < (13,) and series not in able):
        return "name another toolkit, as cudaup cannot fetch an nvcc of this release"
    if series >= (13,) or can_use_conda(machine):
        return f"cudaup install {series}"
    return conda_remedy(machine, series)
