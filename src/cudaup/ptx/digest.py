"""Saying once what many releases said."""

from collections.abc import Collection, Sequence
from itertools import groupby

from cudaup.model.arch import number_of
from cudaup.ptx.matrix import Row
from cudaup.ptx.outcome import UNSUPPORTED, Diagnostic, Lack
from cudaup.selection.selector import Assembler


def short_labels(assemblers: Sequence[Assembler]) -> list[str]:
    """The series, where only one of the assemblers is of it."""
    series = [assembler.version.series for assembler in assemblers]
    return [
        assembler.label
        if series.count(assembler.version.series) > 1
        else str(assembler.version.series)
        for assembler in assemblers
    ]


def ranges(labels: Sequence[str], members: Collection[int]) -> str:
    """Such as `11.8, 12.4-12.9`, in which a range covers the selected releases only."""
    spans = []
    for inside, positions in groupby(range(len(labels)), key=members.__contains__):
        first, *others = positions
        if inside:
            spans.append(f"{labels[first]}-{labels[others[-1]]}" if others else labels[first])
    return ", ".join(spans)


def distinct_diagnostics(
    rows: Sequence[Row], strict: bool, only: Collection[int] | None = None
) -> dict[Diagnostic, str]:
    """What one file's rows say, in line order, each with who said it. `only` holds positions.

    That a release does not support the file is said only where it fails the file.
    """
    if not rows:
        return {}
    source = rows[0].source
    if source.problem:
        return {Diagnostic("error", source.problem): ""}
    speakers: dict[Diagnostic, dict[str | None, set[int]]] = {}
    for row in rows:
        if set(row.statuses) == {UNSUPPORTED}:
            speakers.setdefault(Diagnostic("error", why_none_supports(row)), {})
            continue
        for position, cell in enumerate(row.cells):
            if only is not None and position not in only:
                continue
            unsupported = cell.outcome.status == UNSUPPORTED
            for diagnostic in cell.outcome.diagnostics if strict or not unsupported else ():
                if unsupported:
                    diagnostic = Diagnostic(
                        "error", diagnostic.message.partition("; current version")[0]
                    )
                speakers.setdefault(diagnostic, {}).setdefault(row.arch, set()).add(position)
    labels = [cell.assembler.label for cell in rows[0].cells]
    digest = {}
    for diagnostic in sorted(speakers, key=lambda d: (d.file or "", d.line or 0)):
        archs_by_range: dict[str, list[str]] = {}
        for arch, positions in speakers[diagnostic].items():
            archs_by_range.setdefault(ranges(labels, positions), []).append(str(arch))
        digest[diagnostic] = "; ".join(
            f"ptxas {releases}" + (f" for {', '.join(archs)}" if len(rows) > 1 else "")
            for releases, archs in archs_by_range.items()
        )
    return digest


def why_none_supports(row: Row) -> str:
    source, assemblers = row.source, [cell.assembler for cell in row.cells]
    opening, fetch = "no selected release supports it", "--install fetches more releases"
    if any(cell.outcome.lack is Lack.FIT for cell in row.cells) and row.arch:
        relation = "is above" if is_older(row.arch, source.target or "") else "rules out"
        return f"{opening}: its .target {source.target} {relation} {row.arch}"
    levels = [assembler.ptx_isa for assembler in assemblers if assembler.ptx_isa]
    is_level = all(cell.outcome.lack is Lack.LEVEL and not cell.lowered_to for cell in row.cells)
    if source.version and levels and source.version > max(levels) and is_level:
        return f"{opening}: it is PTX {source.version}, and they stop at {max(levels)}; {fetch}"
    if row.arch and not any(row.arch in assembler.archs for assembler in assemblers):
        oldest = assemblers[-1].archs[0]
        later = is_older(row.arch, oldest)
        advice = f"--arch {oldest} assembles it for a later GPU" if later else fetch
        return f"{opening}: none knows {row.arch}; {advice}"
    # The newest that was started knows best.
    cell = max(reversed(row.cells), key=lambda cell: bool(cell.outcome.output))
    return f"{opening}: {cell.outcome.diagnostics[0].message} (ptxas {cell.assembler.label})"


def is_older(arch: str, other: str) -> bool:
    return number_of(arch) < number_of(other)
