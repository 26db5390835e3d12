"""Running the user's command under one toolkit's plan, apart from the other toolkits."""

import contextlib
import hashlib
import os
import select
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

from cudaup.advice.reader import Audience
from cudaup.advice.verdict import plan_from
from cudaup.consumers.base.caches import caches_apart
from cudaup.each.first_error import first_error_in
from cudaup.each.logs import Logs
from cudaup.each.tee import Tee
from cudaup.errors import RefusedError
from cudaup.model.choice import Choice
from cudaup.model.fix import Fix
from cudaup.model.spec import Spec
from cudaup.model.toolkit import Toolkit
from cudaup.plan.applied import undo_plan
from cudaup.plan.planner import Planner
from cudaup.plan.result import Plan
from cudaup.planning import planner_for
from cudaup.selection.row_notes import FOLDER_VARIABLE, RowNote, notes_of
from cudaup.selection.selector import ROW_VARIABLE
from cudaup.system.claims import claim
from cudaup.system.commands import call
from cudaup.system.folders import work_folders
from cudaup.system.launch import StartError
from cudaup.system.machine import Machine
from cudaup.system.writing import scratch_beside

_CODE_MAKERS = ("nvcc", "ptxas", "cicc", "libnvvm", "libdevice")


class Trial(NamedTuple):
    """With no `exit_status` the command was not started, and `problem` says why."""

    toolkit: Toolkit
    exit_status: int | None
    seconds: float = 0.0
    problem: str | None = None
    # The consumers that the plan could not move to this toolkit, with what they used.
    elsewhere: tuple[tuple[str, str], ...] = ()
    # Why the toolkit does not suit the target or the driver.
    unfit: str | None = None
    log: str | None = None
    first_error: str | None = None
    # What each `cudaup check` that the command ran has said.
    notes: Sequence[RowNote] = ()

    @property
    def check_status(self) -> int | None:
        """The exit status, if it is one that a `cudaup check` gave."""
        is_checks = any(note.exit_status == self.exit_status for note in self.notes)
        return self.exit_status if is_checks else None

    @property
    def failed_files(self) -> set[str]:
        return {name for note in self.notes for name in note.failed}

    @property
    def unsupported_files(self) -> set[str]:
        return {name for note in self.notes for name in note.unsupported}


class Job(NamedTuple):
    """`stdout` is the descriptor for the command's output, or None for cudaup's own."""

    command: Sequence[str]
    stdout: int | None
    logs: Logs | None


class RowPlan(NamedTuple):
    """The plan for one toolkit, with what its Trial will say of that plan."""

    toolkit: Toolkit
    plan: Plan
    elsewhere: tuple[tuple[str, str], ...]
    unfit: str | None


def toolkit_id(toolkit: Toolkit) -> str:
    """A folder name. Build folders record the compiler's path, so the root counts too."""
    builds = sorted({part.version for part in toolkit.parts(_CODE_MAKERS).values() if part.version})
    digest = hashlib.sha256(ascii([toolkit.root, builds]).encode()).hexdigest()
    return f"{toolkit.version or 'unknown'}-{digest[:6]}"


def plan_for(
    machine: Machine,
    choice: Choice,
    toolkit: Toolkit,
    command: Sequence[str],
    audience: Audience,
) -> RowPlan:
    """The row's variables go beneath the plan, where a nested plan does not undo them."""
    base, _ = undo_plan(machine.environ)
    name = toolkit_id(toolkit)
    unplanned = machine._replace(environ=base)
    caches = caches_apart(unplanned, _writable_home(unplanned, name), name)
    environ = {**base, **caches, "CUDAUP_TOOLKIT": toolkit.root, ROW_VARIABLE: name}
    named = choice._replace(toolkit=Spec(toolkit.root))
    planner = planner_for(machine._replace(environ=environ), named, command, report=audience.report)
    plan = plan_from(planner, audience.reader)
    unfit = plan.toolkit and planner.candidates.ranking.unfitness(plan.toolkit)
    return RowPlan(toolkit, plan, _elsewhere(planner, plan, toolkit), str(unfit) if unfit else None)


def _elsewhere(planner: Planner, plan: Plan, toolkit: Toolkit) -> tuple[tuple[str, str], ...]:
    """The consumers that use another toolkit. Those that --for leaves out are meant to."""
    participants = [decision.participant for decision in planner.decisions]
    if planner.choice.consumers:
        participants = [participant for participant in participants if not participant.bystander]
    wanted = {participant.role.consumer for participant in participants}
    strays = dict.fromkeys(
        (assignment.consumer, str(assignment.toolkit.version or assignment.toolkit.root))
        for assignment in plan.consumers
        if assignment.consumer in wanted and not assignment.problem
        if assignment.toolkit and assignment.toolkit.root != toolkit.root
    )
    return tuple(strays)


def _writable_home(machine: Machine, name: str) -> str:
    for parent in work_folders(machine, "each"):
        with contextlib.suppress(OSError):
            claim(parent, name)
            os.makedirs(home := os.path.join(parent, name), exist_ok=True)
            if os.access(home, os.W_OK):
                return home
    raise RefusedError(
        "there is no folder to keep its JIT caches in",
        fix=Fix("set CUDAUP_CACHE_DIR to a writable one"),
    )


def run_trial(
    machine: Machine, row: RowPlan, job: Job, notes_folder: str, audience: Audience
) -> Trial:
    toolkit, plan, elsewhere, unfit = row
    name = toolkit_id(toolkit)
    planned = machine._replace(environ={**plan.environ(), FOLDER_VARIABLE: notes_folder})
    if job.logs:
        trial = _run_with_a_log(planned, toolkit, job, _writable_home(machine, name), audience)
    else:
        trial = _run(planned, toolkit, job)
    if trial.exit_status and _is_closed(job.stdout or 1):
        raise BrokenPipeError
    notes = notes_of(notes_folder, name)
    trial = trial._replace(elsewhere=elsewhere, unfit=unfit, notes=notes)
    if trial.check_status:
        said = (note.first_error for note in notes if note.exit_status == trial.exit_status)
        return trial._replace(first_error=next(said))
    return trial


def _run(planned: Machine, toolkit: Toolkit, job: Job) -> Trial:
    start, problem = time.monotonic(), None
    try:
        status = call(planned, job.command, job.stdout)
    except StartError as error:
        status, problem = error.status, str(error)
    return Trial(toolkit, status, time.monotonic() - start, problem)


def _run_with_a_log(
    planned: Machine, toolkit: Toolkit, job: Job, home: str, audience: Audience
) -> Trial:
    """A run that is interrupted keeps its log too."""
    assert job.logs
    tee, log = Tee(scratch := scratch_beside(os.path.join(home, "log"))), None
    try:
        with tee.copying(job.stdout or 1):
            trial = _run(planned, toolkit, job)
        if trial.exit_status and not tee.failure:
            trial = trial._replace(first_error=first_error_in(scratch))
    finally:
        try:
            log = job.logs.keep(scratch, home)
        except OSError as error:
            tee.failure = tee.failure or error
        with contextlib.suppress(OSError):
            os.unlink(scratch)
        if tee.failure:
            audience.warn(f"cannot keep all of this row's log: {tee.failure.strerror}")
    return trial._replace(log=log)


def _is_closed(descriptor: int) -> bool:
    """Whether this is a pipe whose reader has gone."""
    if sys.platform == "win32":
        return False
    poll = select.poll()
    poll.register(descriptor, select.POLLERR)
    return any(events & select.POLLERR for _, events in poll.poll(0))
