"""The report of `check` that people read."""

import sys
from collections.abc import Iterator, Sequence

from cudaup.cli.columns import (
    DIM,
    GREEN,
    RED,
    Screen,
    counted,
    one_line,
    padded,
    width_of,
    widths_of,
)
from cudaup.cli.ptx.check_resources import LEGEND, resource_tables
from cudaup.cli.ptx.check_words import failing_changes, plain_rows
from cudaup.cli.ptx.folding import FoldedMessages, Places
from cudaup.ptx.digest import distinct_diagnostics, ranges, short_labels, why_none_supports
from cudaup.ptx.gate import Gate, JudgedRow
from cudaup.ptx.matrix import Row
from cudaup.ptx.outcome import (
    CRASH,
    FAIL,
    PASS,
    TIMEOUT,
    UNSUPPORTED,
    Diagnostic,
    kind_of_warning,
)
from cudaup.ptx.source import Blemish
from cudaup.ptx.spool import Spool
from cudaup.ptx.tally import Tally
from cudaup.selection.selector import Assembler
from cudaup.system.machine import Machine

_WORDS = {PASS: "pass", FAIL: "FAIL", UNSUPPORTED: "-", CRASH: "CRASH", TIMEOUT: "TIMEOUT"}
_SIGNS = {PASS: "+", FAIL: "F", UNSUPPORTED: "-", CRASH: "C", TIMEOUT: "T"}
_COLOURS = {PASS: GREEN, FAIL: RED, UNSUPPORTED: DIM, CRASH: RED, TIMEOUT: RED}
_ENCODINGS = {Blemish.UTF_16: "UTF-16", Blemish.UTF_32: "UTF-32"}
_NARROWEST_NAME = 16
_WIDEST_PIPED_NAME = 60
# The order of the messages.
_ERROR, _CHANGE, _NO_SUPPORT, _WARNING, _NOTE = range(5)
_RANKS = {"error": _ERROR, "warning": _WARNING, "note": _NOTE}


class _Group(Places):
    """Files that got the same statuses for the same architecture, and fail for the same causes."""

    def __init__(self, arch: str | None, statuses: tuple[str, ...], passes: bool) -> None:
        super().__init__()
        self.arch = arch or "-"
        self.statuses = statuses
        self.passes = passes


class TextReport:
    def __init__(
        self, machine: Machine, assemblers: Sequence[Assembler], gate: Gate, unfolded: bool
    ) -> None:
        self._screen = Screen(machine)
        self._assemblers = assemblers
        self._labels = short_labels(assemblers)
        self._strict = gate.strict
        self._unfolded = unfolded
        self._groups: dict[object, _Group] = {}
        self._messages = FoldedMessages(self._screen, unfolded)
        self._resources = Spool()
        self._needs_linking = False
        self._unread = Tally(len(assemblers))

    def add(self, rows: Sequence[JudgedRow]) -> None:
        source = rows[0].row.source
        if source.unread:  # no release saw it, and stderr has said why
            self._unread.add(rows)
            return
        name = one_line(source.name)
        for judged in rows:
            row = judged.row
            key = (row.arch, row.statuses, self._causes(row), self._unfolded and name)
            if key not in self._groups:
                self._groups[key] = _Group(row.arch, row.statuses, row.passes(self._strict))
            self._groups[key].add(name)
            for line in resource_tables(judged, self._labels, self._screen):
                self._resources.write(f"{line}\n")
            for change, said_by in failing_changes(judged):
                self._say(_CHANGE, change, source.name, said_by)
        self._add_diagnostics(rows)

    def _add_diagnostics(self, rows: Sequence[JudgedRow]) -> None:
        source = rows[0].row.source
        supported = [judged for judged in rows if not judged.is_only_unsupported]
        for said, said_by in distinct_diagnostics(plain_rows(supported), self._strict).items():
            self._needs_linking |= said.message.startswith("Unresolved extern")
            self._say(_RANKS[said.severity], said, source.name, said_by)
        for judged in (judged for judged in rows if judged.is_only_unsupported):
            severity = "note" if judged.passes else "error"
            self._say(_NO_SUPPORT, Diagnostic(severity, why_none_supports(judged.row)), source.name)
        if source.cleaned:
            self._say(_NOTE, Diagnostic("note", _about_cleaning(source.cleaned)), source.name)
        cells = (pair for judged in rows for pair in enumerate(judged.row.cells))
        if lowered := {position for position, cell in cells if cell.lowered_to}:
            releases = ranges(self._labels, lowered)
            note = f"its .version {source.version} was lowered for {releases}"
            self._say(_NOTE, Diagnostic("note", note), source.name)

    def _say(self, rank: int, diagnostic: Diagnostic, name: str, said_by: str = "") -> None:
        kind = kind_of_warning(diagnostic.message) if rank == _WARNING else diagnostic.message
        place, text = one_line(diagnostic.place(name)), one_line(diagnostic.text(name))
        self._messages.add(rank, kind, place, text, said_by)

    def finish(self, tally: Tally) -> None:
        if self._groups:
            print("\n".join(line.rstrip() for line in self._matrix()))
        if self._resources:
            self._resources.pour_into(sys.stdout)
            print(f"\n{self._screen.prose(LEGEND)}")
        if self._messages:
            print("", *self._messages.lines(), sep="\n")
        if self._needs_linking:
            print("For PTX that is linked later, end the command with `-- -c`.")
        summary = "; ".join(self._summary(tally)) or "this shard has no files"
        print(f"\n{summary}" if self._groups else summary)

    def _summary(self, tally: Tally) -> Iterator[str]:
        unread, paint = self._unread, self._screen.paint
        if checked := tally.files - unread.files:
            cells = {status: n - unread.statuses[status] for status, n in tally.statuses.items()}
            counts = ", ".join(f"{count} {status}" for status, count in cells.items() if count)
            releases = len(self._labels)
            if failed := tally.failed_files - unread.files:
                verdict = paint(f"{failed} of {counted(checked, 'file')} failed", RED)
                tried = f"{counted(releases, 'release')} tried"
                yield f"{verdict}{_lesser_causes(tally)}; {tried} ({counts})"
            else:
                yield f"{self._about_passes(tally)} ({counts})"
        if unread.files:
            yield paint(f"{counted(unread.files, 'file')} could not be read", RED)

    def _about_passes(self, tally: Tally) -> str:
        """Of a run in which nothing failed, though not every release need support every file."""
        counts = {passes: files for passes, files in tally.files_by_passes.items() if passes}
        if not counts:  # in a row of `each`, or where each release lacks one of the architectures
            return "no file passed for every architecture" if tally.statuses[PASS] else "skipped"
        passed = self._screen.paint(f"{counted(sum(counts.values()), 'file')} passed", GREEN)
        fewest, most, releases = min(counts), max(counts), counted(len(self._labels), "release")
        if fewest == len(self._labels):
            return f"{passed} on {releases}"
        if fewest == most == len(tally.passed_all):
            return f"{passed} on {most} of {releases}"
        span = f"{fewest} to {most}" if fewest < most else most
        return f"{passed}, each on {span} of {releases}; {len(tally.passed_all)} passed them all"

    def _causes(self, row: Row) -> frozenset[str]:
        if row.passes(self._strict):
            return frozenset()
        said = distinct_diagnostics([row], self._strict)
        return frozenset(
            diagnostic.message for diagnostic in said if diagnostic.severity == "error"
        )

    def _matrix(self) -> Iterator[str]:
        """Failures come last, beside their diagnostics. A name that is too long gets a line."""
        groups = sorted(self._groups.values(), key=lambda group: not group.passes)
        longest = max(len("FILE"), *(width_of(group.names[0]) for group in groups))
        taken = [self._taken_by(group) for group in groups]
        arch_width = max(len("ARCH"), *(len(group.arch) for group in groups))
        for compact in (False, True):
            marks = _SIGNS if compact else _WORDS
            headings = (
                self._stacked_headings() if compact else [[a.label for a in self._assemblers]]
            )
            grid = [[marks[status] for status in group.statuses] for group in groups]
            widths, gap = widths_of([*headings, *grid]), " " if compact else "  "
            rest = arch_width + len(gap.join(padded(grid[0], widths))) + len("PASSES ON") + 6
            room = self._screen.width - rest - max(0, max(map(len, taken)) - len("PASSES ON"))
            if not self._screen.is_terminal:  # where no line wraps
                room = _WIDEST_PIPED_NAME
            if room >= min(longest, _NARROWEST_NAME):
                break
        name_width = min(longest, max(room, len("FILE")))

        def line(name: str, arch: str, cells: Sequence[str], last: str) -> str:
            start = padded((name, arch), (name_width, arch_width))
            return "  ".join([*start, gap.join(cells), last])

        for heading in headings[:-1]:
            yield line("", "", padded(heading, widths), "")
        yield line("FILE", "ARCH", padded(headings[-1], widths), "PASSES ON")
        for group, cells, last in zip(groups, grid, taken, strict=True):
            name, *others = group.names
            if width_of(name) > name_width:
                yield name
                name = ""
            colours = map(_COLOURS.get, group.statuses)
            painted = list(map(self._screen.paint, padded(cells, widths), colours))
            yield line(name, group.arch, painted, last)
            if others:
                yield self._screen.paint(group.likewise(self._screen.width), DIM)
        seen = {status for group in groups for status in group.statuses}
        explained = [status for status in marks if status in seen and len(marks[status]) == 1]
        if explained:
            yield f"({', '.join(f'{marks[status]} {status}' for status in explained)})"
        if compact:
            major, _, rest_of_label = self._labels[0].partition(".")
            yield f"(each column is a release: {major} above {rest_of_label} is {self._labels[0]})"

    def _stacked_headings(self) -> list[list[str]]:
        """The major version, where it changes, above the rest of each label."""
        majors, _, rests = zip(*(label.partition(".") for label in self._labels), strict=True)
        firsts = ["" if major in majors[:i] else major for i, major in enumerate(majors)]
        return [firsts, list(rests)]

    def _taken_by(self, group: _Group) -> str:
        passing = [i for i, status in enumerate(group.statuses) if status == PASS]
        return ranges(self._labels, passing) or "none"


def _lesser_causes(tally: Tally) -> str:
    causes = {"as unsupported": tally.unsupported_files, "by --fail-on": tally.changed_files}
    return "".join(f", {count} only {cause}" for cause, count in causes.items() if count)


def _about_cleaning(cleaned: Sequence[Blemish]) -> str:
    changes = [f"converted from {_ENCODINGS[it]} to UTF-8" for it in cleaned if it in _ENCODINGS]
    if removed := [blemish.value for blemish in cleaned if blemish not in _ENCODINGS]:
        changes.append(f"with {' and '.join(removed)} removed")
    return f"ptxas was given a copy {', '.join(changes)}"
