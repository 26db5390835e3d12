"""Warnings that `strict` leaves as warnings, since the plan itself is sound, and a plan's notes."""

from collections.abc import Iterator

from cudaup.advice.reader import Reader
from cudaup.advice.words import clause, phrase
from cudaup.consumers.base.host import HOST_COMPILER_CODES
from cudaup.consumers.base.role import Context
from cudaup.model.fix import SYNC, Fix, Message, Option, by_steps
from cudaup.model.source import SourceKind
from cudaup.model.target import BUILD_LISTS
from cudaup.model.text import listing
from cudaup.model.toolkit import Defect, Toolkit
from cudaup.plan.candidates import Candidates
from cudaup.plan.inputs import PlanInputs
from cudaup.plan.planner import Planner
from cudaup.plan.ranking import Hint, compiler_mix, miscompiles

# Programs that start the real command in another environment, or on another machine.
_LAUNCHERS = ("srun", "sbatch", "salloc", "docker", "podman", "apptainer", "singularity", "ssh")
_LAUNCHERS_WITH_RUN = ("uv", "conda", "mamba", "micromamba", "pixi", "poetry", "pdm", "hatch")


def about_inputs(inputs: PlanInputs) -> Iterator[Message]:
    yield from map(Message, inputs.target_remarks)
    if inputs.candidates.lock_problem:
        yield Message(inputs.candidates.lock_problem, by_steps(SYNC))
    for entry in inputs.unexamined:
        yield Message(f"{entry.path} {entry.problem}")
    for name, reason in inputs.idle.items():
        yield Message(f"{name} needs no toolkit of its own, as {reason}")


def about_toolkits(planner: Planner, nvcc_is_reported: bool) -> Iterator[str]:
    """`nvcc_is_reported`: another warning says what is wrong with the nvcc on PATH."""
    candidates, environ = planner.candidates, planner.context.machine.environ
    main = candidates.main
    for name, ignored in candidates.ignored.items():
        yield f"{name}={environ[name]!r} {ignored.reason}; ignoring it"
    skipped = _skipped_hints(candidates)
    for hints in skipped.values():
        if not nvcc_is_reported or hints[0].source.kind is not SourceKind.NVCC_ON_PATH:
            toolkit, names = hints[0].toolkit, " and ".join(str(hint.source) for hint in hints)
            yield f"skipping {names} ({toolkit}): {_why_skipped(candidates, toolkit)}"
    if planner.off_path:
        yield f"{main} is not put on PATH: {clause(planner.off_path)}"
    if main and miscompiles(main):
        yield f"{main} is known to miscompile; prefer a later patch release"
    for toolkit in candidates.ranked:
        stalled = [part for part in toolkit.components.values() if part.defect is Defect.TIMED_OUT]
        if stalled and toolkit.root not in skipped:
            yield f"in {toolkit.root}, {stalled[0].failure}"


def _skipped_hints(candidates: Candidates) -> dict[str, list[Hint]]:
    """The hints that lost to the main toolkit, by their toolkit's root."""
    skipped: dict[str, list[Hint]] = {}
    for hint in () if candidates.spec else candidates.ranking.hints:
        if candidates.main and hint.toolkit.root == candidates.main.root:
            break
        if hint.source.kind is not SourceKind.COMMAND:
            skipped.setdefault(hint.toolkit.root, []).append(hint)
    return skipped


def _why_skipped(candidates: Candidates, toolkit: Toolkit) -> str:
    if reason := candidates.ranking.unfitness(toolkit) or compiler_mix(toolkit):
        return str(reason)
    return "this build is known to miscompile" if miscompiles(toolkit) else "is private"


def about_libraries(planner: Planner, reader: Reader) -> Iterator[Message]:
    """Unlike the others here, these are refused under `strict`."""
    libraries = planner.libraries
    if planner.choice.libs and not libraries:
        option = reader.option("libs")
        yield Message(f"{option} does nothing on Windows; put the folder of the DLLs on PATH")
    if libraries and libraries.missing:
        needers = listing(needer for needer, _ in libraries.missing.values())
        steps = () if planner.choice.install else tuple(libraries.requests())
        fix = Fix(steps=steps, or_install=True) if steps else Fix("install it by other means")
        yield Message(f"{needers} cannot load {listing(libraries.missing)}, which is not here", fix)
    for build in planner.exposed:
        yield Message(
            f"the plan needs {build.fails_under}, under which {build} raises an error "
            "instead of using the CPU if its CUDA libraries do not load"
        )


def about_the_leaders_parts(planner: Planner) -> Iterator[Message]:
    """Also refused under `strict`: unlike a library, the command is sure to compile."""
    for participant, toolkit, _ in planner.decisions:
        if participant.role.leads and toolkit:
            from cudaup.consumers.base.needs import parts_lacking

            if parts := parts_lacking(participant.role, toolkit):
                fix = Fix("let cudaup fetch what is lacking", options=(Option("install"),))
                yield Message(
                    f"{participant.role} needs {listing(sorted(parts))}, which {toolkit} lacks", fix
                )


def about_launcher(context: Context) -> Iterator[str]:
    words = context.command
    name = context.machine.program_name(words[0]) if words else ""
    if name in _LAUNCHERS or (name in _LAUNCHERS_WITH_RUN and "run" in words[1:]):
        launcher = name if name in _LAUNCHERS else f"{name} run"
        yield (
            f"{launcher} starts the job in an environment that this plan has not seen; "
            f"cudaup belongs inside: {launcher} ... cudaup run -- CMD"
        )


def about_fall_backs(planner: Planner) -> Iterator[str]:
    """A consumer falls back from its variable to its bundle without a word."""
    environ = planner.context.machine.environ
    for decision, prediction in planner.predictions():
        name, source = decision.participant.role.variable, prediction.source
        if source.kind is SourceKind.BUNDLE and name in environ:
            yield f"{name}={environ[name]!r} is not a working ptxas; {source.name} uses its own"


def about_command(planner: Planner) -> Iterator[Message]:
    for decision in planner.decisions:
        role = decision.participant.role
        for problem in role.cautions(planner.draft.environ):
            yield Message(f"{role.consumer}: {problem}", problem.fix)


def about_listed_target(planner: Planner, reader: Reader) -> Iterator[Message]:
    """For a plan that falls short. The user may not know of a list that conda or an image set."""
    source = planner.context.target.source
    if source.variable in BUILD_LISTS:
        yield Message(
            f"the target comes from {source}, as no GPU is visible; "
            f"{reader.option('arch')} names another"
        )


def about_arch_lists(planner: Planner) -> Iterator[str]:
    for name, value, reason in planner.arch_lists:
        if reason:
            yield f"setting {name}={value}, as the inherited list {reason}"


def about_splits(planner: Planner) -> list[str]:
    """A note for each consumer that was moved to a toolkit other than the main one."""
    main = planner.candidates.main
    moved: dict[str, list[str]] = {}
    for decision, prediction in planner.predictions():
        participant, toolkit, losers = decision
        role, before = participant.role, participant.before
        if not main or not toolkit or toolkit.root == main.root or prediction.tools == before.tools:
            continue
        obstacle = next((obstacle for loser, obstacle in losers if loser.root == main.root), None)
        is_news = not role.importance.is_general_purpose and not decision.falls_short(
            planner.candidates
        )
        if obstacle and is_news:
            text = f"{toolkit}, not the main toolkit {main.version} ({phrase(obstacle)})"
            moved.setdefault(text, []).append(str(role))
    return [f"{' and '.join(dict.fromkeys(roles))}: using {text}" for text, roles in moved.items()]


def about_host_compiler(planner: Planner) -> list[str]:
    for decision, prediction in planner.predictions():
        role, before = decision.participant[:2]
        problem = next((p for p in before.problems if p.code in HOST_COMPILER_CODES), None)
        old, new = before.tools.get("host-compiler"), prediction.tools.get("host-compiler")
        if problem and new and new != old:
            return [f"{role} gets the host compiler {new.path}, as {problem}"]
    return []
