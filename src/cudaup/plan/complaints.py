"""Putting into words what a plan could not do. Imported only when there is something to say."""

from cudaup.consumers.needs import parts_for
from cudaup.consumers.nvcc_use import nvcc_remedy
from cudaup.consumers.role import Role, Scene, Use, absence
from cudaup.inventory.extras import can_use_conda, how_to_get_conda
from cudaup.inventory.missing import FIX_FOR_A_PATH, why_missing
from cudaup.light_typing import NamedTuple
from cudaup.model.arch import Arch, listed
from cudaup.model.catalog import is_known
from cudaup.model.choice import PINNED, TOOLKIT_FLAG
from cudaup.model.fault import Remedy, with_subject
from cudaup.model.pin import SYNC
from cudaup.model.request import install_command
from cudaup.model.spec import Spec
from cudaup.model.toolkit import Toolkit
from cudaup.plan.candidates import Candidates
from cudaup.plan.choose import Outcome
from cudaup.plan.ranking import compiler_mix
from cudaup.plan.shopping import best_release, newer_than_known, request_for


class Complaint(NamedTuple):
    """A warning of one line; in a refusal, the `details` follow."""

    subject: str
    problem: str
    remedy: str
    details: tuple[str, ...] = ()
    fatal: bool = False

    def brief(self) -> str:
        return f"{self.subject}: {self.problem}. Fix: {self.remedy}"

    def full(self) -> str:
        details = (f"  {line}" for line in self.details)
        return "\n".join([f"{self.subject}: {self.problem}", *details, f"Fix: {self.remedy}"])


def about_role(
    scene: Scene, candidates: Candidates, outcome: Outcome, after: Use, roles: list[Role]
) -> Complaint:
    """For a role that is not served, is served only in part, or is not on the named toolkit.

    `roles` are all that take part, whom the advice must not let down.
    """
    party, served_by, losers = outcome
    role, spec = party.role, candidates.spec
    details = tuple(f"{toolkit}: {reason}" for toolkit, reason in losers)
    if role.limit:
        return Complaint(str(role), role.limit.problem, role.limit.remedy, (), party.required)
    if party.bound_to:
        reason = losers[0][1] if losers else f"it is not {candidates.name}"
        problem = f"the command belongs to {party.bound_to}, which cannot serve: {reason}"
        advice = "call the program by its name alone, so that cudaup can choose it"
        return Complaint(str(role), problem, advice, (), party.required)
    if spec and not party.bystander:
        problem = f"cannot use {candidates.name}, as {with_subject(losers[0][1])}"
        if served_by:
            problem += f"; it uses {served_by} instead"
    else:
        archs = scene.target.archs
        problem = f"cannot compile{f' for {listed(archs)}' if archs else ''}, "
        fault = after.problem or party.before.problem
        problem += f"as {fault.clause if fault else 'its toolkit is unfit'}"
        if not role.steerable:
            problem += ", and it cannot be steered away from its installed packages"
        else:
            problem += ", and no toolkit here serves it" if losers else ", and no toolkit is here"
    remedy = remedy_for(scene, candidates, role, roles)
    return Complaint(str(role), problem, remedy, details, party.required)


def about_missing(scene: Scene, candidates: Candidates, outcomes: list[Outcome]) -> str:
    """For a named toolkit that matches nothing."""
    spec = candidates.spec
    assert spec
    message = why_missing(scene.inventory, spec)
    if spec.is_path and candidates.named_by != TOOLKIT_FLAG:
        return f"{message}\nFix: CUDAUP_TOOLKIT names it; unset that, or run `cudaup env --undo`"
    if spec.is_path:
        return f"{message}\n{FIX_FOR_A_PATH}"
    if candidates.named_by != TOOLKIT_FLAG:
        message += f"\nIt is named by {candidates.named_in or candidates.named_by}."
    if candidates.needs_sync:
        return f"{message}\nFix: add --install, or run: {SYNC}"
    offer = best_release(scene, candidates, ())
    for role in (each.party.role for each in outcomes if each.party.required):
        lacks_nvcc = offer and role.objection(offer) == absence("nvcc")
        if offer and lacks_nvcc and (remedy := nvcc_remedy(role, offer.version)):
            return f"{message}\nFix: {remedy}"
    return f"{message}\nFix: {install_advice(spec)}"


def other_toolkit_advice(scene: Scene, candidates: Candidates) -> Remedy:
    """For a named toolkit that cannot be the main one."""
    for toolkit in candidates.ranked:
        unfit = toolkit.private or candidates.ranking.unfitness(toolkit) or compiler_mix(toolkit)
        if toolkit.version and not unfit:
            return _naming(toolkit)
    if offer := best_release(scene, candidates._replace(spec=None), ()):
        series = request_for(offer, None)
        if candidates.named_by == PINNED:
            return Remedy("pin a release that suits", f"cudaup pin {series} && {SYNC}")
        return Remedy(f"name a release that suits, with --install --toolkit {series}")
    return Remedy("ask for other architectures, or upgrade the driver")


def _naming(toolkit: Toolkit) -> Remedy:
    return Remedy(f"name a toolkit that suits, with --toolkit {toolkit.version}")


def merged(complaints: list[tuple[str, Complaint]]) -> list[Complaint]:
    """One complaint for consumers that share a cause, and no consumer left with two of its own."""
    by_cause: dict[tuple[str, str], list[tuple[str, Complaint]]] = {}
    for consumer, complaint in complaints:
        by_cause.setdefault((complaint.problem, complaint.remedy), []).append((consumer, complaint))
    by_consumer: dict[str, Complaint] = {}
    for (consumer, complaint), *others in by_cause.values():
        alike = [complaint, *(other for _, other in others)]
        complaint = complaint._replace(
            subject=" and ".join(dict.fromkeys(each.subject for each in alike)),
            fatal=any(each.fatal for each in alike),
        )
        first = by_consumer.setdefault(consumer, complaint)
        if first is not complaint:
            by_consumer[consumer] = first._replace(
                problem=f"{first.problem}. Also {complaint.subject}: {complaint.problem}",
                remedy="; ".join(dict.fromkeys([first.remedy, complaint.remedy])),
                details=(*first.details, *complaint.details),
                fatal=first.fatal or complaint.fatal,
            )
    return list(by_consumer.values())


def install_advice(spec: Spec, parts: frozenset[str] = frozenset()) -> Remedy:
    if reason := spec.why_impossible:
        return Remedy(f"name another release, as no CUDA {spec} exists; {reason}")
    return Remedy("add --install, or run", install_command(spec.text, parts))


def unknown_arch_advice(archs: list[Arch]) -> Remedy:
    if any(is_known(Arch(arch.number)) or arch.number < 90 for arch in archs):
        return Remedy("check the name")
    return Remedy(
        "check the name; for a GPU newer than cudaup", f"cudaup install '{newer_than_known()}'"
    )


def remedy_for(scene: Scene, candidates: Candidates, role: Role, roles: list[Role]) -> Remedy:
    offer = best_release(scene, candidates, [role])
    if offer:
        wanted = request_for(offer, candidates.spec)
        return role.remedy(offer.version) or install_advice(wanted, parts_for([role]))
    named = candidates.main if candidates.spec and not role.steerable else None
    if named and (aligning := role.remedy(named.version)):
        return aligning
    spec = candidates.spec
    main = candidates.main if spec else None
    replaceable = main and (main.origin == "store" or not (spec and spec.is_path))
    if main and replaceable and role.objection(main) == absence("nvcc"):
        if candidates.is_locked:
            extra = "" if can_use_conda(scene.machine) else f"{how_to_get_conda(scene.machine)} && "
            command = f"{extra}cudaup lock --upgrade && cudaup sync"
            return Remedy("the lock has no nvcc, so lock again with the `conda` extra", command)
        if advice := nvcc_remedy(role, main.version):
            return advice
    if candidates.spec and role.steerable:
        for toolkit in candidates.ranked:
            free = not toolkit.private and toolkit not in candidates.named
            if free and toolkit.version and not any(each.objection(toolkit) for each in roles):
                return _naming(toolkit)
        unnamed = candidates._replace(spec=None)
        if best_release(scene, unnamed, [role]) or not all(map(role.objection, candidates.ranked)):
            return Remedy(
                "name no toolkit, or a wider range, so that each consumer can have its own"
            )
    target = scene.target
    if unknown := [arch for arch in target.archs if not is_known(arch)]:
        return unknown_arch_advice(unknown)
    if main and candidates.ranking.unfitness(main):  # nothing that is added to it can help
        return other_toolkit_advice(scene, candidates)
    if advice := role.remedy(None):
        return advice
    if target.driver:
        return Remedy(
            f"upgrade the driver (now CUDA {target.driver}), or ask for other architectures"
        )
    return Remedy("ask for other architectures; no one CUDA release serves these")
