"""Which installable releases would serve the roles that nothing here serves."""

from collections.abc import Sequence

from cudaup.consumers.role import Role, Scene
from cudaup.model.catalog import installable, is_known
from cudaup.model.request import Request
from cudaup.model.spec import Spec, parse_spec
from cudaup.model.toolkit import Toolkit
from cudaup.plan.candidates import Candidates
from cudaup.plan.choose import Outcome
from cudaup.plan.verdict import falls_short


def best_release(scene: Scene, candidates: Candidates, roles: Sequence[Role]) -> Toolkit | None:
    """The best release for the first role; among those, one that serves most of the others."""
    spec, ranking = candidates.spec, candidates.ranking
    # Fetching again what the store holds cannot help.
    stored = [each.version for each in scene.inventory.toolkits if each.origin == "store"]
    held = {version.series for version in stored if version and (not spec or candidates.named)}
    offers = (
        offer
        for offer in ranking.ordered(installable())
        if offer.version and offer.version.series not in held
        if not spec or (not spec.is_path and spec.admits(offer.version, offer.release))
        if not (roles[0].objection(offer) if roles else ranking.unfitness(offer))
    )
    if len(roles) < 2:
        return next(offers, None)
    return min(offers, key=lambda o: sum(bool(role.objection(o)) for role in roles), default=None)


def shopping_list(scene: Scene, candidates: Candidates, outcomes: list[Outcome]) -> list[Request]:
    """What `--install` fetches."""
    planned = [each for each in outcomes if not each.party.bystander]
    unserved = [
        each.party.role
        for each in sorted(planned, key=lambda each: not each.party.required)
        if falls_short(each, candidates) and not each.party.bound_to
        if each.party.role.fetchable
        if not each.party.role.limit or (each.party.role.limit.partial and not each.served_by)
    ]
    # Where no consumer shows itself, the command is some build that wants a toolkit.
    needs_main = candidates.spec or not any(each.party.matters for each in planned)
    if unserved or (needs_main and not candidates.main):
        return [Request(spec) for spec in _releases_for(scene, candidates, unserved)]
    return []


def _releases_for(scene: Scene, candidates: Candidates, unserved: Sequence[Role]) -> list[Spec]:
    """With no role to serve, that is a main toolkit."""
    spec = candidates.spec
    wanting = [role for role in unserved if role.steerable]
    if spec and spec.is_path:
        return []
    offers = []
    if not unserved and (offer := best_release(scene, candidates, ())):
        offers.append(offer)
    while wanting:
        if offer := best_release(scene, candidates, wanting):
            offers.append(offer)
        wanting = [role for role in wanting[1:] if not offer or role.objection(offer)]
    if offers:
        return [request_for(offer, spec) for offer in offers]
    if spec:
        return [] if candidates.named else [spec]
    return [] if all(map(is_known, scene.target.archs)) else [newer_than_known()]


def request_for(offer: Toolkit, spec: Spec | None) -> Spec:
    """Ask for a series, not a patch, so that an index that lacks the newest patch still serves."""
    assert offer.version
    series = parse_spec(str(offer.version.series))
    exact = [clause for clause in (spec.clauses if spec else ()) if len(clause.bound) > 2]
    if not exact:
        return series
    pinned = [str(clause.bound) for clause in exact if clause.comparison == "=="]
    return parse_spec(",".join(pinned or [series.text, *(f"{c}{bound}" for c, bound in exact)]))


def newer_than_known() -> Spec:
    return parse_spec(f">{max(offer.version.series for offer in installable() if offer.version)}")
