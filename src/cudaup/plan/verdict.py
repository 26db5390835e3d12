"""Deciding what a plan's shortcomings amount to: a note, a warning or a refusal."""

from cudaup.consumers.role import Scene, Use
from cudaup.consumers.triton import BUNDLED
from cudaup.errors import RefusedError
from cudaup.model.arch import listed
from cudaup.model.catalog import is_known
from cudaup.model.toolkit import TIMED_OUT, Toolkit
from cudaup.plan.candidates import NVCC_ON_PATH, Candidates, skipping
from cudaup.plan.choose import Outcome
from cudaup.plan.ranking import compiler_mix, miscompiles

# Programs that start the real command in another environment, or on another machine.
_LAUNCHERS = ("srun", "sbatch", "salloc", "docker", "podman", "apptainer", "singularity", "ssh")
_LAUNCHERS_WITH_RUN = ("uv", "conda", "mamba", "micromamba", "pixi", "poetry", "pdm", "hatch")


def falls_short(outcome: Outcome, candidates: Candidates) -> bool:
    party, toolkit, _ = outcome
    if not party.matters:
        return False
    if toolkit is None or party.role.limit:
        return True
    if not candidates.spec or party.bystander:
        return False
    return not any(party.role.counts_as(toolkit, each) for each in candidates.named)


def judge(
    scene: Scene,
    candidates: Candidates,
    uses: list[tuple[Outcome, Use]],
    strict: bool,
    remarks: list[str],
    other_doubts: list[str],
) -> tuple[list[str], list[str]]:
    """Return the warnings and the notes, or refuse."""
    failures = [(outcome, use) for outcome, use in uses if falls_short(outcome, candidates)]
    doubts = _doubts(scene, candidates, uses, explained=bool(failures)) + other_doubts
    fatal = list(doubts) if strict else []
    if failures:
        from cudaup.plan.complaints import about_role, merged

        roles = [outcome.party.role for outcome, _ in uses if outcome.party.matters]
        complaints = merged(
            [
                (o.party.role.consumer, about_role(scene, candidates, o, use, roles))
                for o, use in failures
            ]
        )
        fatal += [each.full() for each in complaints if each.fatal or strict]
        doubts += [each.brief() for each in complaints]
    remarks = [
        *remarks,
        *candidates.remarks,
        *_remarks(scene, candidates),
        *_passed_over(scene, uses),
    ]
    if fatal:
        raise RefusedError("\n".join([*fatal, *(f"Note: {remark}" for remark in remarks)]))
    if any(outcome.party.role.consumer == "nvcc" for outcome, _ in failures):
        # Its own warning has said what is wrong with that nvcc.
        remarks = [each for each in remarks if not each.startswith(skipping([NVCC_ON_PATH]))]
    return remarks + doubts, _splits(candidates, uses) + _host_changes(uses)


def about_unfit(named: Toolkit, reason: str) -> str:
    return f"the named toolkit, {named}, is unfit: {reason}"


def _doubts(
    scene: Scene, candidates: Candidates, uses: list[tuple[Outcome, Use]], explained: bool
) -> list[str]:
    """What makes the plan unsure as a whole. `explained`: a consumer's warning says enough."""
    target, main, python = scene.target, candidates.main, scene.inventory.python
    doubts = list(dict.fromkeys(filter(None, (o.party.role.assumption for o, _ in uses))))
    if python.problem:
        doubts.append(f"cannot inspect {python.executable}, which {python.problem}")
    if not target.archs:
        doubts.append(f"the target is unknown ({target.source}); give --arch or set CUDAUP_ARCH")
    unknown = [
        arch
        for arch in (() if main else target.archs)
        if not is_known(arch) and not any(str(arch) in each.archs for each in candidates.ranked)
    ]
    if unknown:
        from cudaup.plan.complaints import unknown_arch_advice

        advice = unknown_arch_advice(unknown)
        doubts.append(f"unknown architecture {listed(unknown)}. Fix: {advice}")
    unfit = candidates.spec and main and (candidates.ranking.unfitness(main) or compiler_mix(main))
    if main and unfit and not explained:
        from cudaup.plan.complaints import other_toolkit_advice

        doubts.append(f"{about_unfit(main, unfit)}. Fix: {other_toolkit_advice(scene, candidates)}")
    return doubts


def _passed_over(scene: Scene, uses: list[tuple[Outcome, Use]]) -> list[str]:
    """Triton falls back to its bundle without a word, so say it for Triton."""
    remarks = []
    for outcome, use in uses:
        name = outcome.party.role.variable
        if use.why == BUNDLED and name in scene.machine.environ:
            value = scene.machine.environ[name]
            remarks.append(f"{name}={value!r} is not a working ptxas; Triton uses its own")
    return list(dict.fromkeys(remarks))


def _remarks(scene: Scene, candidates: Candidates) -> list[str]:
    """Warnings that --strict leaves as warnings, since the plan itself is sound."""
    remarks = []
    if candidates.main and miscompiles(candidates.main):
        remarks.append(f"{candidates.main} is known to miscompile; prefer a later patch release")
    for toolkit in candidates.ranked:
        parts = toolkit.components.values()
        stalled = [each for each in parts if each.problem and each.problem.startswith(TIMED_OUT)]
        if stalled and not any(toolkit.root in remark for remark in candidates.remarks):
            remarks.append(f"in {toolkit.root}, {stalled[0].fault}")
    words = scene.command
    name = scene.machine.program_name(words[0]) if words else ""
    if name in _LAUNCHERS or (name in _LAUNCHERS_WITH_RUN and "run" in words[1:]):
        launcher = name if name in _LAUNCHERS else f"{name} run"
        remarks.append(
            f"{launcher} starts the job in an environment that this plan has not seen; "
            f"cudaup belongs inside: {launcher} ... cudaup run -- CMD"
        )
    return remarks


def _splits(candidates: Candidates, uses: list[tuple[Outcome, Use]]) -> list[str]:
    """A note for each consumer that was moved to a toolkit other than the main one."""
    main = candidates.main
    moved: dict[str, list[str]] = {}
    for outcome, use in uses:
        party, toolkit, losers = outcome
        if not main or not toolkit or toolkit.root == main.root or use.tools == party.before.tools:
            continue
        reason = next((reason for loser, reason in losers if loser.root == main.root), None)
        if reason and not party.role.general_purpose and not falls_short(outcome, candidates):
            text = f"{toolkit}, not the main toolkit {main.version} ({reason})"
            moved.setdefault(text, []).append(str(party.role))
    return [f"{' and '.join(dict.fromkeys(roles))}: using {text}" for text, roles in moved.items()]


def _host_changes(uses: list[tuple[Outcome, Use]]) -> list[str]:
    notes = []
    for outcome, use in uses:
        before = outcome.party.before
        fault = next((each for each in before.faults if each.code.startswith("host-")), None)
        old, new = (each.tools.get("host-compiler") for each in (before, use))
        if fault and new and new != old:
            notes.append(f"{outcome.party.role} gets the host compiler {new.path}, as {fault}")
    return notes[:1]
