"""The sentences about a file's results, which several reports of `check` share."""

from collections.abc import Iterator, Sequence

from cudaup.ptx.changes import Aspect, Difference
from cudaup.ptx.digest import distinct_diagnostics, ranges
from cudaup.ptx.gate import Change, JudgedRow
from cudaup.ptx.matrix import Row
from cudaup.ptx.outcome import Diagnostic


def describe(difference: Difference) -> str:
    aspect, before, after, kernel, _ = difference
    match aspect:
        case Aspect.FILE:
            return f"{after}, and not in the baseline"
        case Aspect.STATUS:
            return f"{before} -> {after}"
        case Aspect.ERRORS:
            fresh = [message for message in after if message not in before]
            return f"fails with another error: {fresh[0]}" if fresh else "fails with fewer errors"
        case Aspect.KERNEL:
            return f"the kernel {kernel} is {'new' if after else 'gone'}"
        case Aspect.WARNING:
            return f"new warning: {after}" if after else f"no longer warns: {before}"
    return f"{kernel}: {aspect.value.replace('_', ' ')} {before} -> {after}"


def distinct_changes(judged: JudgedRow) -> Iterator[tuple[Change, str]]:
    """Each change once, with the releases that have it."""
    cells = judged.row.cells
    alike: dict[tuple[str, bool, str], list[Change]] = {}
    for change in judged.changes:
        is_other = change.against not in (None, cells[change.position].assembler.version)
        against = f" against {change.against}" if is_other else ""
        alike.setdefault((describe(change.difference), change.fails, against), []).append(change)
    labels = [cell.assembler.label for cell in cells]
    for (_, _, against), changes in alike.items():
        releases = ranges(labels, [change.position for change in changes])
        arch = f" for {judged.row.arch}" if judged.row.arch else ""
        yield changes[0], f"ptxas {releases}{against}{arch}"


def errors_of_faults(judged: JudgedRow) -> dict[Diagnostic, str]:
    """Why the cells fail whose status fails the run, with the releases that say so."""
    if not judged.faults:
        return {}
    row = judged.row
    said = distinct_diagnostics([row], strict=True, only=judged.faults)
    return {error: said_by for error, said_by in said.items() if error.severity == "error"}


def failures(rows: Sequence[JudgedRow]) -> Iterator[tuple[Diagnostic, str]]:
    """All that fails the run in one file."""
    for judged in rows:
        yield from errors_of_faults(judged).items()
        yield from failing_changes(judged)


def failing_changes(judged: JudgedRow) -> Iterator[tuple[Diagnostic, str]]:
    for change, said_by in distinct_changes(judged):
        if change.fails and change.difference.aspect not in (Aspect.FILE, Aspect.STATUS):
            yield Diagnostic("error", describe(change.difference)), said_by


def plain_rows(rows: Sequence[JudgedRow]) -> list[Row]:
    return [judged.row for judged in rows]
