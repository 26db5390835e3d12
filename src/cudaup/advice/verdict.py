"""From a planner's decisions to a Plan with its warnings and notes, or to a refusal."""

from collections.abc import Collection, Iterator, Sequence

from cudaup.advice import remarks
from cudaup.advice.reader import Caller, Reader
from cudaup.advice.words import about_unfit, why_chosen
from cudaup.consumers.base.role import Prediction
from cudaup.consumers.lookup import built_frameworks
from cudaup.errors import RefusedError
from cudaup.model.arch import join_archs
from cudaup.model.catalog import is_known
from cudaup.model.edits import Edit
from cudaup.model.fix import Message
from cudaup.model.problem import Code, Problem
from cudaup.model.text import listing
from cudaup.plan.participants import Decision
from cudaup.plan.planner import Planner
from cudaup.plan.ranking import compiler_mix
from cudaup.plan.result import Assignment, Plan


def plan_from(planner: Planner, reader: Reader, extra: Sequence[Edit] = ()) -> Plan:
    """Raises RefusedError. The `extra` edits come after the planner's."""
    context, candidates = planner.context, planner.candidates
    if candidates.spec and not candidates.named:
        from cudaup.advice.shortfalls import missing_toolkit

        raise missing_toolkit(context, candidates, planner.decisions, reader)
    warnings, main = _warnings(planner, reader), candidates.main
    return Plan(
        archs=tuple(map(str, context.target.archs)),
        driver=context.target.driver,
        toolkit=main,
        reason=why_chosen(candidates, main, reader) if main else None,
        consumers=tuple(
            assignment_of(planner, decision, prediction, reader)
            for decision, prediction in planner.predictions()
            if decision.participant.reportable or decision.served_by
        ),
        warnings={message: reader.message(message) for message in warnings},
        notes=tuple(_notes(planner, reader)),
        start=planner.start,
        base=planner.draft.base,
        edits=(*planner.draft.edits, *extra),
    )


def assignment_of(
    planner: Planner, decision: Decision, prediction: Prediction, reader: Reader
) -> Assignment:
    role, before = decision.participant[:2]
    tools, toolkit = prediction.tools, prediction.toolkit
    changed = tools != before.tools or prediction.problem != before.problem
    if changed and toolkit:
        was = f"; without the plan, {before.problem}" if before.problem else ""
        reason = why_chosen(planner.candidates, toolkit, reader) + was
    else:
        reason = f"its own choice ({prediction.source})"
    if planner.exact and role in planner.exact.roles:
        changed = True
        if libdevice := planner.exact.reference.libdevice:
            tools = {**tools, "libdevice": libdevice}
    problem = role.limit or prediction.problem
    detail = problem.detail if problem else None
    return Assignment(
        role.consumer, role.part, role.version, toolkit, tools, reason, changed, detail
    )


def _warnings(planner: Planner, reader: Reader) -> list[Message]:
    """Refuse if a required role falls short, or under `strict` if any does or there is a doubt."""
    strict = planner.choice.strict
    short = [d.participant.role for d in planner.decisions if d.falls_short(planner.candidates)]
    unfit, is_short = _unfit_builds(planner), any(not role.is_best_effort for role in short)
    doubts = [*_as_one(unfit.values()), *_doubts(planner, reader, has_shortfall=is_short)]
    fatal = list(doubts) if strict else []
    if short:
        from cudaup.advice.shortfalls import shortfalls_of

        shortfalls = shortfalls_of(planner, hopeless=set(unfit))
        fatal += [shortfall.full() for shortfall in shortfalls if shortfall.fatal]
        doubts += [shortfall.brief() for shortfall in shortfalls]
    nvcc_is_reported = not fatal and any(role.consumer == "nvcc" for role in short)
    said = list(_remarks(planner, reader, nvcc_is_reported))
    if _is_held_back_by_target(planner):
        said += remarks.about_listed_target(planner, reader)
    if fatal:
        notes = (remark._replace(text=f"Note: {remark.text}") for remark in dict.fromkeys(said))
        raise RefusedError(messages=(*fatal, *notes))
    return said + doubts


def _is_held_back_by_target(planner: Planner) -> bool:
    """Whether the named toolkit or a role falls short for want of an architecture."""
    candidates = planner.candidates
    short = (decision for decision in planner.decisions if decision.falls_short(candidates))
    obstacles: list[object] = [*map(candidates.ranking.unfitness, candidates.named[:1])]
    for decision in short:
        obstacles += [decision.participant.role.limit, *(why for _, why in decision.losers)]
    codes = (Code.ARCH_TOO_NEW, Code.ARCH_DROPPED)
    return any(isinstance(obstacle, Problem) and obstacle.code in codes for obstacle in obstacles)


def _unfit_builds(planner: Planner) -> dict[str, Problem]:
    """By consumer. Nothing is imported for it unless a framework is installed."""
    context = planner.context
    if not (names := built_frameworks(context)):
        return {}
    from cudaup.plan.builds import failing_builds

    if not (failures := failing_builds(context, names, planner.inputs.listed)):
        return {}
    from cudaup.advice.coverage import problem_of

    return {f.build.consumer: problem_of(f, context.target.driver) for f in failures}


def _as_one(problems: Collection[Problem]) -> list[Message]:
    fixes = tuple(problem.fix for problem in problems if problem.fix)
    text = "; ".join(problem.detail for problem in problems)
    return [Message(text, fixes[0], fixes[1:])] if problems else []


def _doubts(planner: Planner, reader: Reader, has_shortfall: bool) -> Iterator[Message]:
    """What makes the plan unsure as a whole."""
    context, candidates = planner.context, planner.candidates
    target, main, python = context.target, candidates.main, context.inventory.python
    assumptions = (decision.participant.role.assumption for decision in planner.decisions)
    yield from map(Message, dict.fromkeys(filter(None, assumptions)))
    if python.problem:
        yield Message(f"cannot inspect {python.executable}, which {python.problem}")
    if not target.archs:
        by_option = "" if reader.caller is Caller.PYTEST else f"give {reader.option('arch')} or "
        yield Message(f"the target is unknown ({target.source}); {by_option}set CUDAUP_ARCH")
    unknown = [
        arch
        for arch in (() if main else target.archs)
        if not is_known(arch)
        and not any(str(arch) in toolkit.archs for toolkit in candidates.ranked)
    ]
    if unknown:
        from cudaup.advice.fixes import unknown_arch_fix

        yield Message(f"unknown architecture {join_archs(unknown)}", unknown_arch_fix(unknown))
    unfit = candidates.spec and main and (candidates.ranking.unfitness(main) or compiler_mix(main))
    if main and unfit and not has_shortfall:
        from cudaup.advice.fixes import other_toolkit_fix

        yield Message(about_unfit(main, unfit), other_toolkit_fix(context, candidates))
    yield from remarks.about_libraries(planner, reader)
    yield from remarks.about_the_leaders_parts(planner)
    if planner.exact:
        from cudaup.advice import exactness

        yield from exactness.doubts(planner.exact, reader)


def _remarks(planner: Planner, reader: Reader, nvcc_is_reported: bool) -> Iterator[Message]:
    yield from remarks.about_inputs(planner.inputs)
    yield from planner.leader.remarks() if planner.leader else ()
    if planner.undo_remark:
        yield Message(planner.undo_remark)
    if planner.exact:
        from cudaup.advice import exactness

        yield from exactness.remarks(
            planner.exact, planner.context.inventory.python.executable, reader
        )
    yield from map(Message, remarks.about_toolkits(planner, nvcc_is_reported))
    yield from map(Message, remarks.about_launcher(planner.context))
    yield from map(Message, remarks.about_fall_backs(planner))
    yield from remarks.about_command(planner)


def _notes(planner: Planner, reader: Reader) -> Iterator[str]:
    yield from remarks.about_splits(planner)
    yield from remarks.about_host_compiler(planner)
    yield from remarks.about_arch_lists(planner)
    if planner.libraries and planner.libraries.links:
        yield f"making {listing(sorted(planner.libraries.links))} loadable"
    if planner.exact:
        from cudaup.advice import exactness

        yield from exactness.notes(planner.exact, reader)
    elif planner.undoes_exact:
        yield "the earlier plan's --exact is undone; CUDAUP_EXACT=1 would keep it"
