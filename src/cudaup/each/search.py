"""What `cudaup bisect` does: trying releases until it has found where the result changes."""

from typing import NamedTuple

from cudaup.each.bisection import Change, find_change
from cudaup.each.caveats import caveats_of_search
from cudaup.each.line import Line
from cudaup.each.repeater import Repeater
from cudaup.errors import BadInputError, InstallError, RefusedError, headline
from cudaup.model.fix import Fix
from cudaup.model.spec import Spec
from cudaup.model.toolkit import Toolkit
from cudaup.model.version import Version
from cudaup.selection.fetching import fetch
from cudaup.selection.offers import offers
from cudaup.selection.row_notes import SKIPPED


class Search(NamedTuple):
    # Every release that was tried, oldest first, and those of them that passed or failed.
    lines: list[Line]
    judged: list[Line]
    # From the last release before the change to the first after it. Empty if nothing changes.
    span: list[Line]
    unfetched: int
    caveats: list[str]


def search(repeater: Repeater) -> Search:
    audience = repeater.audience
    candidates = _candidates(repeater)
    tried: dict[int, Line] = {}

    def attempt(position: int) -> int | None:
        if position not in tried:
            tried[position] = run(position)
        line = tried[position]
        return line.trial.exit_status if line.trial and line.status != "skipped" else None

    def run(position: int) -> Line:
        build, candidate = candidates[position]
        try:
            if isinstance(candidate, Spec):
                candidate = fetch(repeater.machine, candidate, repeater.minimal, audience.report)
        except InstallError as error:
            audience.warn(audience.reader.error(error))
            return Line(build, "skipped", problem=headline(error))
        line = repeater.run(candidate, f"step {len(tried) + 1}")
        assert line.trial
        if line.status == "fail" and line.problem:
            raise BadInputError("the command cannot be started, so there is nothing to compare")
        return line._replace(status="skipped") if line.trial.exit_status == SKIPPED else line

    def at_hand(position: int) -> bool:
        return position in tried or isinstance(candidates[position][1], Toolkit)

    def look() -> Change | None:
        if change := find_change(len(candidates), attempt, at_hand):
            return change
        for position in _tried_too_early(tried):
            tried[position] = run(position)
        return find_change(len(candidates), attempt, at_hand)

    with repeater.series():
        while change := look():
            hollow = [
                at for at, other in (change, change[::-1]) if _evaded(tried[at], tried[other])
            ]
            if not hollow:
                break
            problem = "it does not support the files that fail"
            tried[hollow[0]] = tried[hollow[0]]._replace(status="skipped", problem=problem)
    lines = [tried[position] for position in sorted(tried)]
    judged = [line for line in lines if line.status in ("pass", "fail")]
    span = [tried[at] for at in range(change.before, change.after + 1)] if change else []
    compared = [span[0], span[-1]] if span else judged
    caveats = (
        [] if repeater.runs_ptxas else caveats_of_search(compared, bool(span), repeater.minimal)
    )
    return Search(lines, judged, span, len(candidates) - len(tried), caveats)


def _tried_too_early(tried: dict[int, Line]) -> list[int]:
    """The rows whose `check --fail-on` lacked a result that an older row may have given since."""
    order = list(tried)
    return sorted(
        position
        for turn, (position, line) in enumerate(tried.items())
        if line.status == "pass"
        and line.trial
        and any(note.is_uncompared for note in line.trial.notes)
        and min(order[turn:]) < position
    )


def _evaded(passing: Line, failing: Line) -> bool:
    """Whether a suite passed only because its release supports none of the files that fail."""
    assert passing.trial and failing.trial
    culprits = failing.trial.failed_files
    return (
        passing.status == "pass" and bool(culprits) and culprits <= passing.trial.unsupported_files
    )


def _candidates(repeater: Repeater) -> list[tuple[Version, Toolkit | Spec]]:
    """One for each build, oldest first: a toolkit that is here, or the SPEC that fetches it."""
    selector = repeater.select()
    by_build: dict[Version, Toolkit | Spec] = {}
    toolkits = selector.toolkits(may_lack=repeater.choice.install)
    repeater.pass_on_warnings(selector)
    for toolkit in sorted(toolkits, key=lambda t: (t.coherent, len(t.components))):
        if toolkit.version:
            by_build[toolkit.version] = toolkit
    for spec in selector.scopes if repeater.choice.install else ():
        by_build.update(offers(spec, repeater.present(selector, spec), patches=True))
    if len(by_build) < 2:
        raise RefusedError(
            f"bisect needs two releases, and has only {', '.join(map(str, by_build))}",
            fix=Fix("give --install with a range, such as --toolkit '>=12.4'"),
        )
    return sorted(by_build.items(), key=lambda pair: pair[0])
