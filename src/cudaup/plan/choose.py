"""Giving each role a toolkit. docs/choosing.md states the rules that this follows."""

import os
from collections.abc import Iterator

from cudaup.consumers import CONSUMERS, nvcc_use, roles_of
from cudaup.consumers.role import Role, Scene, Use, same_series
from cudaup.light_typing import NamedTuple
from cudaup.model.choice import PINNED, PINNED_VARIABLE
from cudaup.model.edits import Edit
from cudaup.model.toolkit import Toolkit
from cudaup.plan.candidates import Candidates
from cudaup.plan.draft import Clash, Draft, Promise
from cudaup.plan.overlay import OverlayError
from cudaup.plan.ranking import compiler_mix


class Party(NamedTuple):
    """A role, and how much the plan owes it."""

    role: Role
    # What it would use with no plan.
    before: Use
    required: bool
    # Left out by --for: it is not served, but neither is it broken.
    bystander: bool
    # The one toolkit that it can use, when the command names its program by path.
    bound_to: Toolkit | None

    @property
    def matters(self) -> bool:
        """Whether failing it is worth a word."""
        if self.bystander:
            return self.worked
        return (
            self.required or self.worked or (self.role.installed and not self.role.general_purpose)
        )

    @property
    def worked(self) -> bool:
        limit = self.role.limit
        return not self.before.problem and not (limit and not limit.partial)


class Outcome(NamedTuple):
    party: Party
    served_by: Toolkit | None
    # Why each toolkit that was tried lost.
    losers: list[tuple[Toolkit, str]]


def find_parties(
    scene: Scene, candidates: Candidates, listed: frozenset[str], of_command: str | None
) -> list[Party]:
    """`listed` is what --for names, and `of_command` the consumer that the command is."""
    parties = []
    for name in CONSUMERS:
        required = name in listed or name == of_command
        bound_to = candidates.of_command if name == of_command else None
        for role in roles_of(name, scene, required):
            before = role.predict(scene.machine.environ)
            bystander = not required and (bool(listed) or role.only_if_required)
            parties.append(Party(role, before, required, bystander, bound_to))
    return parties


def choose(
    scene: Scene, candidates: Candidates, parties: list[Party]
) -> tuple[Draft, list[Outcome]]:
    draft = _groundwork(scene, candidates, parties)
    outcomes = {}
    # Whoever is served earlier wins a clash: the required, then those that already work.
    for party in sorted(parties, key=lambda each: (not each.required, not each.worked)):
        draft, outcome = _serve(draft, party, candidates)
        if party.matters and not party.bystander and not outcome.served_by and _clashed(outcome):
            # Better that others move to a toolkit that also works than that this one fails.
            relaxed, second = _serve(draft.relaxed(candidates.named), party, candidates)
            draft, outcome = (relaxed, second) if second.served_by else (draft, outcome)
        outcomes[party.role] = outcome
    final = []
    for party in parties:
        use, outcome = party.role.predict(draft.environ), outcomes[party.role]
        if edits := party.role.cache_edits(party.before, use):
            draft = draft.after(edits)
        final.append(outcome._replace(served_by=outcome.served_by and use.toolkit))
    return draft, final


def _clashed(outcome: Outcome) -> bool:
    return any(isinstance(reason, Clash) for _, reason in outcome.losers)


def _groundwork(scene: Scene, candidates: Candidates, parties: list[Party]) -> Draft:
    """The edits that belong to no single consumer."""
    base, main, spec = scene.machine.environ, candidates.main, candidates.spec
    edits = [Edit(name, None) for name in candidates.dead_hints]
    if spec:
        edits.append(Edit("CUDAUP_TOOLKIT", spec.text))
        if candidates.named_by == PINNED:
            edits.append(Edit(PINNED_VARIABLE, spec.text))
    if scene.target.is_given:
        archs = scene.target.archs
        lists = {
            "TORCH_CUDA_ARCH_LIST": ";".join(arch.dotted for arch in archs),
            "CUDAARCHS": ";".join(f"{arch.number}{arch.suffix}" for arch in archs),
        }
        for party in parties:
            lists.update(party.role.arch_lists())
        edits += [Edit(name, value) for name, value in lists.items() if not base.get(name)]

    compiler = next(party for party in parties if party.role.consumer == "nvcc")
    foremost: tuple[Edit, ...] = ()
    if main and (spec or not compiler.worked):
        try:
            foremost = (scene.first_on_path(_programs(scene, main, whole=bool(spec))),)
            if spec and main.working("nvcc") and not compiler.bystander:
                edits += nvcc_use.root_edits(scene, main)
        except OverlayError as error:
            if spec:
                raise OverlayError(f"the named toolkit, {main}, {error}") from None
            candidates.remarks.append(f"{main} is not put on PATH: it {error}")
    return Draft(base, base, foremost=foremost).after(edits)


def _programs(scene: Scene, toolkit: Toolkit, whole: bool) -> str:
    """The folder to put on PATH. Of a mixed toolkit, only ptxas is safe to offer unasked."""
    ptxas = toolkit.working("ptxas")
    if ptxas and (toolkit.private or (not whole and compiler_mix(toolkit))):
        return scene.roots.alone(ptxas)
    return os.path.join(scene.roots.root(toolkit), "bin")


def _serve(draft: Draft, party: Party, candidates: Candidates) -> tuple[Draft, Outcome]:
    losers: dict[str, tuple[Toolkit, str]] = {}
    promised, clash = {each.toolkit.root for each in draft.promises}, ""
    for toolkit, steer in _options(party, candidates):
        promise = Promise(party.role, toolkit, may_move=party.bystander)
        # Two roles that clash need one variable, so only the other's toolkit can still do.
        known = steer and (
            party.role.objection(toolkit) or (toolkit.root not in promised and clash)
        )
        if known:
            losers.setdefault(toolkit.root, (toolkit, known))
            continue
        try:
            result = draft.promising(promise, steer)
            hindered = isinstance(result, str) and not isinstance(result, Clash)
            if hindered and draft.foremost and not candidates.spec:
                # A main toolkit that nobody named gives way on PATH to one that serves.
                result = draft._replace(foremost=()).promising(promise, steer)
        except OverlayError as error:
            result = str(error)
        if not isinstance(result, str):
            return result, Outcome(party, toolkit, list(losers.values()))
        losers.setdefault(toolkit.root, (toolkit, result))
        if isinstance(result, Clash) and not any(each.may_move for each in draft.promises):
            clash = result
    return draft, Outcome(party, None, list(losers.values()))


def _options(party: Party, candidates: Candidates) -> Iterator[tuple[Toolkit, bool]]:
    """The toolkits to try, in order, each with whether to steer even if it is in use already."""
    role, own = party.role, party.before.toolkit
    if role.limit and not role.limit.partial:
        return
    if party.bound_to:
        if not candidates.spec or party.bound_to.root in [each.root for each in candidates.named]:
            in_use = party.worked and own and own.root == party.bound_to.root
            yield party.bound_to, bool(candidates.spec or not in_use)
        return
    if not party.bystander:
        # Where steering would clash, the named toolkit may be in use without it.
        named = [*_with_all_parts(party, candidates.named), *candidates.named]
        yield from ((toolkit, steer) for toolkit in named for steer in (True, False))
    if candidates.spec and (party.required or not party.matters) and role.steerable:
        return
    if not party.bystander:
        usual = [own] if own and party.worked else [candidates.main] if candidates.main else []
        yield from ((twin, True) for twin in _with_all_parts(party, [*usual, *candidates.ranked]))
    if own and party.worked:
        yield own, False
    elif own and role.prefers_own_toolkit and not party.bystander:
        yield own, True
    if party.matters or not party.bystander:
        for toolkit in sorted(candidates.ranked, key=lambda each: each is not candidates.main):
            if party.matters or role.installed or not toolkit.private:
                yield toolkit, True


def _with_all_parts(party: Party, toolkits: list[Toolkit]) -> list[Toolkit]:
    """If the first toolkit lacks parts that the role needs: its stored twins that have them."""
    role = party.role
    if not (role.needs and role.fetchable and party.matters and toolkits):
        return []
    first, *others = toolkits
    twins = [each for each in others if each.origin == "store" and same_series(each, first)]
    if not twins:
        return []
    from cudaup.consumers.needs import parts_lacking

    return [t for t in twins if not parts_lacking(role, t)] if parts_lacking(role, first) else []
