"""The finding about a plan that came from another machine, as srun brings one from a login node."""

import os
from collections.abc import Iterator, Sequence

from cudaup.doctor.observation import Observation, Severity
from cudaup.errors import BadInputError
from cudaup.inventory.gpu import Gpu
from cudaup.model.arch import Arch, in_order, join_archs, parse_build_list
from cudaup.model.coverage import Device, verdict_on_unit
from cudaup.model.environ import Environ
from cudaup.model.fix import Replan, by_steps
from cudaup.model.gpu_code import Entry, EntryKind
from cudaup.model.problem import Code, Problem
from cudaup.model.target import BUILD_LISTS
from cudaup.plan.applied import VARIABLE, made_elsewhere, undo_plan
from cudaup.plan.participants import Participant
from cudaup.plan.result import differences
from cudaup.system import reads
from cudaup.system.machine import Machine


def observe(
    machine: Machine, gpus: Sequence[Gpu], participants: Sequence[Participant]
) -> Iterator[Observation]:
    if not (origin := made_elsewhere(machine.environ)):
        return
    base, _ = undo_plan(machine.environ)
    planned = {name: value for name, value in differences(base, machine.environ).items() if value}
    misfits = [*_other_gpus(planned, gpus), *_absent_paths(machine, planned, base)]
    # The other rules say what is wrong with each of these.
    misfits += dict.fromkeys(
        f"{participant.role} fails under it"
        for participant in participants
        if not participant.worked_before and participant.role.variable in planned
    )
    verdict = "does not fit this one" if misfits else "happens to fit this one"
    text = (
        f"the plan in effect was made on another machine, and {verdict}; "
        "cudaup belongs inside the launcher, as in `srun cudaup run -- CMD`"
    )
    yield Observation(
        Problem(Code.INHERITED_PLAN, text, VARIABLE, fix=by_steps(Replan())),
        Severity.WARNING if misfits else Severity.INFO,
        (f"{VARIABLE} has host={origin}", *misfits),
    )


def _other_gpus(planned: dict[str, str], gpus: Sequence[Gpu]) -> Iterator[str]:
    for name in filter(planned.__contains__, BUILD_LISTS):
        try:
            built = parse_build_list(planned[name])
        except BadInputError:  # the user has changed it since
            continue
        unserved = in_order(gpu.arch for gpu in gpus if not _has_code_for(gpu.arch, built))
        if built and unserved:
            yield f"{name}={planned[name]} builds no machine code for {join_archs(unserved)}"


def _has_code_for(gpu: Arch, built: Sequence[Arch]) -> bool:
    unit = tuple(Entry(EntryKind.CUBIN, arch) for arch in built)
    return verdict_on_unit(unit, Device(gpu, None)).runs.is_served


def _absent_paths(machine: Machine, planned: dict[str, str], base: Environ) -> Iterator[str]:
    for name, value in planned.items():
        own = machine.entries(base.get(name))
        for path in machine.entries(value):
            if os.path.isabs(path) and path not in own and not reads.exists(path):
                yield f"{name} names {path}, which is not here"
