"""Which installable releases would serve the roles that nothing here serves."""

from collections.abc import Sequence

from cudaup.consumers.needs import parts_for, parts_lacking
from cudaup.consumers.ptxas_role import PtxasRole
from cudaup.consumers.role import Role, Scene, same_series
from cudaup.inventory.extras import can_use_conda
from cudaup.inventory.stored import is_in_own_store, is_minimal
from cudaup.model.catalog import installable, is_known
from cudaup.model.parts import COMPILERS
from cudaup.model.request import Request
from cudaup.model.spec import Spec, parse_spec
from cudaup.model.toolkit import Toolkit
from cudaup.plan.candidates import Candidates
from cudaup.plan.choose import Outcome
from cudaup.plan.verdict import falls_short


def best_release(scene: Scene, candidates: Candidates, roles: Sequence[Role]) -> Toolkit | None:
    """The best release for the first role; among those, PyTorch's, or one that serves most."""
    spec, ranking = candidates.spec, candidates.ranking
    # Fetching again what the store holds cannot help.
    stored = [each for each in scene.inventory.toolkits if each.origin == "store"]
    held = stored if not spec or candidates.named else []
    offers = (
        offer
        for offer in ranking.ordered(installable(can_use_conda(scene.machine)))
        if not any(_holds(each, offer, roles) for each in held)
        if not spec or _is_named(scene, offer, candidates)
        if not (roles[0].objection(offer) if roles else ranking.unfitness(offer))
    )
    if len(roles) < 2:
        return next(offers, None)
    # A second download is better than kernels from another release than PyTorch's.
    return min(
        offers,
        key=lambda o: (not ranking.is_torchs(o), sum(bool(role.objection(o)) for role in roles)),
        default=None,
    )


def _holds(stored: Toolkit, offer: Toolkit, roles: Sequence[Role]) -> bool:
    programs = {"nvcc", "tileiras", "headers"}.intersection(offer.components)
    enough = programs <= set(stored.components) or (bool(roles) and _need_only_ptxas(roles[:1]))
    return same_series(stored, offer) and enough


def _is_named(scene: Scene, offer: Toolkit, candidates: Candidates) -> bool:
    spec = candidates.spec
    assert spec
    if spec.is_path:  # a stored toolkit can gain the compilers that it lacks
        own = (each for each in candidates.named if is_in_own_store(scene.machine, each.root))
        # CUDA 12's nvcc comes as another toolkit, at another path.
        return any(each.release == offer.release and (each.release or ()) >= (13,) for each in own)
    return spec.admits(offer.version, offer.release)


def _need_only_ptxas(roles: Sequence[Role]) -> bool:
    return all(isinstance(role, PtxasRole) for role in roles)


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
    # Where no consumer shows itself, the command is some build that wants a whole toolkit.
    main = candidates.main
    needs_main = candidates.spec or not any(each.party.matters for each in planned)
    # A row of `each` names its toolkit by path, and under --for lit a lone ptxas is all it needs.
    by_path = candidates.spec and candidates.spec.is_path
    stays = candidates.is_locked or (by_path and _need_only_ptxas([e.party.role for e in planned]))
    lacks_main = needs_main and (not main or (is_minimal(main) and not stays))
    releases = _releases_for(scene, candidates, unserved) if unserved or lacks_main else []
    return releases + _missing_parts(scene, candidates, planned)


def _releases_for(scene: Scene, candidates: Candidates, unserved: Sequence[Role]) -> list[Request]:
    """With no role to serve, that is a main toolkit."""
    spec = candidates.spec
    wanting = [role for role in unserved if role.steerable]
    requests = []
    if not unserved and (offer := best_release(scene, candidates, ())):
        requests.append(Request(request_for(offer, spec)))
    while wanting:
        if offer := best_release(scene, candidates, wanting):
            served = [role for role in wanting if not role.objection(offer)]
            minimal = not spec and _need_only_ptxas(served)
            parts = parts_for(served) | _compilers_for(served, offer)
            requests.append(Request(request_for(offer, spec), parts, minimal))
        wanting = [role for role in wanting[1:] if not offer or role.objection(offer)]
    if requests:
        return requests
    if spec:
        return [] if candidates.named or spec.is_path else [Request(spec)]
    return [] if all(map(is_known, scene.target.archs)) else [Request(newer_than_known())]


def _compilers_for(roles: Sequence[Role], offer: Toolkit) -> set[str]:
    def without(name: str) -> Toolkit:
        return offer._replace(components={k: v for k, v in offer.components.items() if k != name})

    return {name for name in COMPILERS if any(role.objection(without(name)) for role in roles)}


def _missing_parts(scene: Scene, candidates: Candidates, planned: list[Outcome]) -> list[Request]:
    """A stored toolkit gains them. Any other is left as it is, and gets a stored twin."""
    wanted: dict[Spec, frozenset[str]] = {}
    for party, toolkit, _ in planned:
        role = party.role
        if not toolkit or not party.matters or not role.fetchable or party.bound_to:
            continue
        parts = parts_lacking(role, toolkit)
        if not parts:
            continue
        if is_in_own_store(scene.machine, toolkit.root):
            spec = Spec(toolkit.root)
        else:
            offers = installable(can_use_conda(scene.machine))
            twins = (o for o in offers if same_series(o, toolkit) and not role.objection(o))
            twin = next(twins, None)
            if not twin or (candidates.spec and candidates.spec.is_path):
                continue
            spec, parts = request_for(twin, candidates.spec), parts_for([role]) | {"nvcc"}
        wanted[spec] = wanted.get(spec, frozenset()) | parts
    return [Request(spec, parts, minimal=True) for spec, parts in wanted.items()]


def request_for(offer: Toolkit, spec: Spec | None) -> Spec:
    """Ask for a series, not a patch, so that an index that lacks the newest patch still serves."""
    assert offer.version
    if spec and spec.is_path:
        return spec
    series = parse_spec(str(offer.version.series))
    exact = [clause for clause in (spec.clauses if spec else ()) if len(clause.bound) > 2]
    if not exact:
        return series
    pinned = [str(clause.bound) for clause in exact if clause.comparison == "=="]
    return parse_spec(",".join(pinned or [series.text, *(f"{c}{bound}" for c, bound in exact)]))


def newer_than_known() -> Spec:
    return parse_spec(f">{max(offer.version.series for offer in installable() if offer.version)}")
