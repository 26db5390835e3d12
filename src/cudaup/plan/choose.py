"""Giving each role a toolkit. docs/choosing.md states the rules that this follows.

The roles are served one by one. Each tries toolkits in order until a draft of the environment makes
it work, while every role that was served earlier still does.

Take a B300, with nvcc 13.0 on PATH, the 12.9 wheels, and Triton 3.4:

1. 13.0 is the main toolkit, since it is hinted and knows sm_103.
2. nvcc already works, so it goes first. It is promised 13.0, and nothing is edited.
3. Triton does not work: its own ptxas 12.8 does not know sm_103a. It objects to 13.0, which is too
   new for it. For 12.9 it sets TRITON_PTXAS_PATH.
4. Under that edit Triton predicts 12.9, and nvcc still predicts 13.0, so the draft is kept. Had
   nvcc moved, and had steering it back moved Triton, 12.9 would have been ruled out as a clash.
"""

import os
from collections.abc import Iterator
from typing import NamedTuple

from cudaup.consumers.base import nvcc as nvcc_rules
from cudaup.consumers.base.role import Context, Importance, same_series
from cudaup.model.choice import PINNED_VARIABLE
from cudaup.model.edits import Edit
from cudaup.model.problem import Code, Problem
from cudaup.model.source import PINNED
from cudaup.model.toolkit import Origin, Toolkit
from cudaup.overlays.roots import OverlayError
from cudaup.plan.candidates import Candidates
from cudaup.plan.draft import Clash, Draft, Obstacle, Promise
from cudaup.plan.participants import Decision, Participant, precedence
from cudaup.plan.ranking import compiler_mix


class Chosen(NamedTuple):
    draft: Draft
    decisions: list[Decision]
    # Why the main toolkit could not be put on PATH.
    off_path: Problem | None


def choose(context: Context, candidates: Candidates, participants: list[Participant]) -> Chosen:
    draft, off_path = _groundwork(context, candidates, participants)
    by_role = {}
    for participant in sorted(participants, key=precedence):
        draft, decision = _serve(draft, participant, candidates)
        clashed = any(isinstance(obstacle, Clash) for _, obstacle in decision.losers)
        if clashed and participant.reportable and not (participant.bystander or decision.served_by):
            # Try again with the earlier roles free to move to any toolkit that works for them.
            relaxed, second = _serve(draft.relaxed(candidates.named), participant, candidates)
            if second.served_by:
                draft, decision = relaxed, second
        by_role[participant.role] = decision
    decisions = []
    for role, decision in ((p.role, by_role[p.role]) for p in participants):
        prediction = role.predict(draft.environ)
        if edits := role.cache_edits(decision.participant.before, prediction):
            draft = draft.after(edits)
        decisions.append(decision._replace(served_by=decision.served_by and prediction.toolkit))
    return Chosen(draft, decisions, off_path)


def _groundwork(
    context: Context, candidates: Candidates, participants: list[Participant]
) -> tuple[Draft, Problem | None]:
    """Make the edits that belong to no single consumer."""
    base, main, spec = context.machine.environ, candidates.main, candidates.spec
    edits = [Edit(name, None) for name, hint in candidates.ignored.items() if hint.is_dead]
    if spec:
        edits.append(Edit("CUDAUP_TOOLKIT", spec.text))
        if candidates.named_by == PINNED:
            edits.append(Edit(PINNED_VARIABLE, spec.text))

    compiler = next(
        participant for participant in participants if participant.role.consumer == "nvcc"
    )
    foremost: tuple[Edit, ...] = ()
    off_path = None
    if main and (spec or not compiler.worked_before):
        try:
            foremost = (context.first_on_path(_programs(context, main, whole=bool(spec))),)
            if spec and main.working("nvcc") and not compiler.bystander:
                edits += nvcc_rules.root_edits(context, main)
        except OverlayError as error:
            if spec:
                raise OverlayError(f"the named toolkit, {main}, {error}") from None
            off_path = _without_overlay(error)
    return Draft(base, base, foremost=foremost).after(edits), off_path


def _programs(context: Context, toolkit: Toolkit, whole: bool) -> str:
    """The folder to put on PATH. Of a mixed toolkit, only ptxas is safe to offer unasked."""
    ptxas = toolkit.working("ptxas")
    if ptxas and (toolkit.private or (not whole and compiler_mix(toolkit))):
        return context.roots.alone(ptxas)
    return os.path.join(context.roots.root(toolkit), "bin")


def _serve(
    draft: Draft, participant: Participant, candidates: Candidates
) -> tuple[Draft, Decision]:
    """Promise the role the first toolkit that works for it, or else leave the draft as it is."""
    role = participant.role
    losers: dict[str, tuple[Toolkit, Obstacle]] = {}
    promised = {promise.toolkit.root for promise in draft.promises}
    clash: Clash | None = None
    for toolkit, steer in _options(participant, candidates):
        # After a clash, two roles are known to share a variable. Only a toolkit that is already
        # promised can serve both, so the others need no trial.
        known = steer and (role.objection(toolkit) or (toolkit.root not in promised and clash))
        promise = Promise(role, toolkit, may_move=participant.bystander)
        result = known or _attempt(draft, promise, steer, main_may_yield=not candidates.spec)
        if isinstance(result, Draft):
            return result, Decision(participant, toolkit, list(losers.values()))
        if isinstance(result, Clash) and not any(earlier.may_move for earlier in draft.promises):
            clash = result
        losers.setdefault(toolkit.root, (toolkit, result))
    return draft, Decision(participant, None, list(losers.values()))


def _attempt(draft: Draft, promise: Promise, steer: bool, main_may_yield: bool) -> Draft | Obstacle:
    try:
        result = draft.promising(promise, steer)
        # A role that is served last may need the earlier ones to follow it off the main toolkit.
        is_final = isinstance(result, Draft if promise.role.is_best_effort else Draft | Clash)
        if main_may_yield and draft.foremost and not is_final:
            # A main toolkit that nobody named gives up its first place on PATH.
            return draft._replace(foremost=()).promising(promise, steer)
    except OverlayError as error:
        return _without_overlay(error)
    return result


def _without_overlay(error: OverlayError) -> Problem:
    return Problem(Code.TOOLKIT_INCOMPLETE, str(error), is_predicate=True)


def _options(participant: Participant, candidates: Candidates) -> Iterator[tuple[Toolkit, bool]]:
    """The toolkits to try, in order, each with whether to steer even if it is in use already."""
    role, own = participant.role, participant.before.toolkit
    if participant.is_beyond_help:
        return
    if participant.bound_to:
        named_roots = [toolkit.root for toolkit in candidates.named]
        if not candidates.spec or participant.bound_to.root in named_roots:
            in_use = participant.worked_before and own and own.root == participant.bound_to.root
            yield participant.bound_to, bool(candidates.spec or not in_use)
        return
    if not participant.bystander:
        # If steering to a named toolkit clashes, the role may be using it already.
        named = [*_with_all_parts(participant, candidates.named), *candidates.named]
        yield from ((toolkit, steer) for toolkit in named for steer in (True, False))
    if candidates.spec and (participant.required or not participant.reportable) and role.steerable:
        return
    if not participant.bystander:
        usual = own if participant.worked_before and own else candidates.main
        toolkits = [usual, *candidates.ranked] if usual else candidates.ranked
        yield from ((twin, True) for twin in _with_all_parts(participant, toolkits))
    if own and participant.worked_before:
        yield own, False
    elif own and role.prefers_own_toolkit and not participant.bystander:
        yield own, True
    if participant.reportable or not participant.bystander:
        for toolkit in sorted(candidates.ranked, key=lambda other: other is not candidates.main):
            if (
                participant.reportable
                or role.importance is not Importance.ABSENT
                or not toolkit.private
            ):
                yield toolkit, True


def _with_all_parts(participant: Participant, toolkits: list[Toolkit]) -> list[Toolkit]:
    """If the first toolkit lacks parts for the role, return stored ones of its series with them."""
    role = participant.role
    if not (role.needs and role.fetchable and participant.reportable and toolkits):
        return []
    first, *others = toolkits
    twins = [
        toolkit
        for toolkit in others
        if toolkit.kind is Origin.STORE and same_series(toolkit, first)
    ]
    if not twins:
        return []
    from cudaup.consumers.base.needs import parts_lacking

    return [t for t in twins if not parts_lacking(role, t)] if parts_lacking(role, first) else []
