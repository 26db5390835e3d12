"""Everything that is known before anything is chosen. Planning and doctor both start here."""

from collections.abc import Sequence
from typing import NamedTuple

from cudaup.consumers import clues, consumer_run_by, framework_packages
from cudaup.consumers.base.role import Context
from cudaup.consumers.lookup import also_served, check_names, expand, take_inventory, why_idle
from cudaup.inventory.installers import Installer, installer_of
from cudaup.inventory.probe_cache import ProbeCache
from cudaup.inventory.python_env import PythonEnv
from cudaup.inventory.relative_entries import Unexamined, trusting_command, unexamined
from cudaup.inventory.target import find_target
from cudaup.model.choice import Choice
from cudaup.model.nvcc_options import values
from cudaup.model.source import PINNED
from cudaup.model.spec import Spec
from cudaup.model.target import Target
from cudaup.overlays.roots import Overlays
from cudaup.plan.candidates import Candidates, find_candidates
from cudaup.plan.participants import Participant, find_participants
from cudaup.system import reads
from cudaup.system.folders import expand_home
from cudaup.system.machine import Machine


class PlanInputs(NamedTuple):
    context: Context
    candidates: Candidates
    participants: list[Participant]
    target_remarks: list[str]
    unexamined: list[Unexamined]
    # The consumers that --for lists but that have no role, each with the reason.
    idle: dict[str, str]
    # The consumers that --for lists, with those of its groups.
    listed: frozenset[str]


def gather_inputs(
    machine: Machine,
    choice: Choice,
    command: Sequence[str] = (),
    python: PythonEnv | None = None,
    earlier: Target | None = None,
) -> PlanInputs:
    check_names(choice.consumers)
    machine = trusting_command(machine, command)
    spec = choice.toolkit
    if spec and spec.is_path:
        spec = Spec(expand_home(machine, spec.text))
    cache = ProbeCache(machine)
    target, remarks = find_target(machine, choice, cache, earlier)
    entry = lock_problem = None
    if choice.pin:
        from cudaup.inventory.lock import find_locked

        entry, lock_problem, _ = find_locked(machine, choice)
    given = python or choice.python
    if given is None and (installer := installer_of(machine, command)):
        given = _python_for(machine, installer)
    inventory = take_inventory(machine, cache, given, command)
    inventory.lend_libraries()
    context = Context(
        inventory,
        target,
        Overlays(inventory),
        tuple(command),
        choice.libs,
        choice.index_answer,
        choice.consumers,
    )
    spec = Spec(entry.path) if entry else spec
    candidates = find_candidates(context, spec, choice.hints)._replace(
        named_by=choice.named_by,
        is_locked=bool(entry),
        named_in=choice.pin.path if choice.pin and choice.named_by == PINNED else None,
        lock_problem=lock_problem,
    )
    of_command = consumer_run_by(machine.program_name(command[0])) if command else None
    listed = expand(context, choice.consumers)
    participants = find_participants(
        context, candidates, listed, also_served(choice.consumers), of_command
    )
    roleless = sorted(listed.difference(participant.role.consumer for participant in participants))
    idle = {name: reason for name in roleless if (reason := why_idle(name, context))}
    left_out = list(unexamined(machine, inventory.python.executable, clues()))
    return PlanInputs(context, candidates, participants, remarks, left_out, idle, listed)


def _python_for(machine: Machine, installer: Installer) -> PythonEnv | str | None:
    """The environment that an installer is told to fill, or that uv finds in the project."""
    named = list(filter(None, values(installer.arguments, ("--python", "-p"))))
    # For a project, that option names only the interpreter that its .venv is made from.
    if named and not installer.takes_the_project:
        return named[-1] if reads.exists(reads.absolute(named[-1])) else None
    if not installer.is_uv or "--system" in installer.arguments:
        return None
    from cudaup.inventory.project_python import project_venv

    venv = project_venv(machine, framework_packages())
    return venv.python if venv else None
