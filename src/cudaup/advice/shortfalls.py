"""What a plan could not do, in words. Imported only when there is something to say."""

from typing import NamedTuple

from cudaup.advice.fixes import fix_for, install_fix, lacks_nvcc
from cudaup.advice.missing import FIX_FOR_A_PATH, why_missing
from cudaup.advice.reader import Reader
from cudaup.advice.words import clause, name_of_spec, phrase
from cudaup.consumers.base.nvcc import nvcc_fix
from cudaup.consumers.base.role import Context, Prediction, Role
from cudaup.errors import RefusedError
from cudaup.model.arch import join_archs
from cudaup.model.fix import SYNC, Fix, Message
from cudaup.model.request import Request
from cudaup.model.source import TOOLKIT_OPTION
from cudaup.model.text import legible, listing
from cudaup.plan.candidates import Candidates
from cudaup.plan.downloads import best_release
from cudaup.plan.participants import Decision
from cudaup.plan.planner import Planner


class Shortfall(NamedTuple):
    """A warning of one line. In a refusal, the `details` follow it."""

    subject: str
    text: str
    fixes: tuple[Fix, ...]
    details: tuple[str, ...]
    fatal: bool

    def brief(self) -> Message:
        return Message(f"{self.subject}: {self.text}", self.fixes[0], self.fixes[1:])

    def full(self) -> Message:
        brief = self.brief()
        return brief._replace(text="\n  ".join([brief.text, *self.details]), in_full=True)


def shortfalls_of(planner: Planner, hopeless: set[str]) -> list[Shortfall]:
    """Consumers that share a cause share a shortfall, and no consumer has two of its own.

    A toolkit would not help the `hopeless` consumers, so they have one only if they are required.
    """
    roles = [d.participant.role for d in planner.decisions if d.participant.reportable]
    by_cause: dict[tuple[str, tuple[Fix, ...]], list[tuple[Role, Shortfall]]] = {}
    for decision, prediction in planner.predictions():
        participant = decision.participant
        is_worth_saying = participant.required or participant.role.consumer not in hopeless
        if is_worth_saying and decision.falls_short(planner.candidates):
            shortfall = _shortfall(planner, decision, prediction, roles)
            cause = (shortfall.text, shortfall.fixes)
            by_cause.setdefault(cause, []).append((decision.participant.role, shortfall))
    by_consumer: dict[str, Shortfall] = {}
    for alike in by_cause.values():
        role, shortfall = alike[0]
        shortfall = shortfall._replace(
            subject=listing((other.subject for _, other in alike), at_most=len(alike)),
            fatal=any(other.fatal for _, other in alike),
        )
        first = by_consumer.setdefault(role.consumer, shortfall)
        if first is not shortfall:
            by_consumer[role.consumer] = first._replace(
                text=f"{first.text}. Also {shortfall.subject}: {shortfall.text}",
                fixes=(*first.fixes, *shortfall.fixes),
                details=(*first.details, *shortfall.details),
                fatal=first.fatal or shortfall.fatal,
            )
    return list(by_consumer.values())


def _shortfall(
    planner: Planner, decision: Decision, after: Prediction, roles: list[Role]
) -> Shortfall:
    context, candidates = planner.context, planner.candidates
    (role, before, required, bystander, bound_to), served_by, losers = decision
    fatal = (required or planner.choice.strict) and not role.is_best_effort
    if role.limit:
        assert role.limit.fix
        return Shortfall(str(role), role.limit.detail, (role.limit.fix,), (), fatal)
    if bound_to:
        reason = phrase(losers[0][1]) if losers else f"it is not {name_of_spec(candidates)}"
        text = f"the command belongs to {bound_to}, which cannot serve: {reason}"
        fix = Fix("call the program by its name alone, so that cudaup can choose it")
        return Shortfall(str(role), text, (fix,), (), fatal)
    if candidates.spec and not bystander:
        text = f"cannot use {name_of_spec(candidates)}, as {clause(losers[0][1])}"
        if served_by:
            text += f"; it uses {served_by} instead"
    else:
        archs, problem = context.target.archs, after.problem or before.problem
        text = f"cannot compile{f' for {join_archs(archs)}' if archs else ''}, "
        text += f"as {clause(problem) if problem else 'its toolkit is unfit'}"
        if not role.steerable:
            text += ", and it cannot be steered away from its installed packages"
        else:
            text += ", and no toolkit here serves it" if losers else ", and no toolkit is here"
    details = tuple(f"{toolkit}: {phrase(obstacle)}" for toolkit, obstacle in losers)
    return Shortfall(str(role), text, (fix_for(context, candidates, role, roles),), details, fatal)


def missing_toolkit(
    context: Context, candidates: Candidates, decisions: list[Decision], reader: Reader
) -> RefusedError:
    """The refusal for a named toolkit that matches nothing."""
    spec, is_default = candidates.spec, candidates.named_by != TOOLKIT_OPTION
    assert spec
    text = why_missing(context.inventory, spec)
    if spec.is_path:
        undo = Fix("CUDAUP_TOOLKIT names it; unset that, or run `cudaup env --undo`")
        return RefusedError(text, fix=undo if is_default else FIX_FOR_A_PATH)
    if is_default:
        source = candidates.named_in or reader.source(candidates.named_by)
        text += f"\nIt is named by {legible(source)}."
    if candidates.lock_problem:
        return RefusedError(text, fix=Fix(steps=(SYNC,), or_install=True))
    offer = best_release(context, candidates, ())
    for role in (d.participant.role for d in decisions if d.participant.required):
        if offer and lacks_nvcc(role, offer) and (fix := nvcc_fix(role, offer.version)):
            return RefusedError(text, fix=fix)
    return RefusedError(text, fix=install_fix(Request(spec)))
