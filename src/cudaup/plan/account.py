"""A plan's decisions in words, for `-v`."""

from collections.abc import Iterator

from cudaup.model.arch import listed
from cudaup.plan.planner import Planner
from cudaup.plan.result import differences


def decisions(planner: Planner) -> Iterator[str]:
    target, candidates = planner.scene.target, planner.candidates
    driver = f"CUDA {target.driver}" if target.driver else "unknown"
    yield f"target: {listed(target.archs) or 'unknown'} ({target.source}); driver: {driver}"
    for place in planner.scene.inventory.skipped:
        yield f"skipped {place.path} ({place.found_by}): {place.problem}"
    for number, toolkit in enumerate(candidates.ranked, 1):
        unfit = "private" if toolkit.private else candidates.ranking.unfitness(toolkit)
        yield f"candidate {number}: {toolkit}{f' ({unfit})' if unfit else ''}"
    main = candidates.main
    yield f"main toolkit: {f'{main} ({candidates.reason(main)})' if main else 'none'}"
    for outcome, use in planner.uses():
        role = outcome.party.role
        yield from (f"{role}: passed over {toolkit}: {why}" for toolkit, why in outcome.losers)
        reason = planner.assignment(outcome, use).reason
        yield f"{role}: {use.problem or f'uses {use.toolkit}: {reason}'}"
    for name, value in differences(planner.draft.base, planner.draft.environ).items():
        yield f"unset {name}" if value is None else f"set {name}={value}"
