"""The text of `check --baseline`: only what has changed."""

from collections.abc import Sequence

from cudaup.cli.columns import GREEN, RED, Screen, counted, one_line
from cudaup.cli.ptx.check_words import describe, distinct_changes, errors_of_faults
from cudaup.cli.ptx.folding import FoldedMessages
from cudaup.ptx.changes import Aspect
from cudaup.ptx.gate import Change, JudgedRow
from cudaup.ptx.outcome import PASS, UNSUPPORTED
from cudaup.ptx.tally import Tally
from cudaup.system.machine import Machine

# The order of the messages.
_FAILING, _WORSE, _HARMLESS, _GONE = range(4)


class ChangesReport:
    def __init__(self, machine: Machine, releases: int, unfolded: bool) -> None:
        self._screen = Screen(machine)
        self._releases = releases
        self._messages = FoldedMessages(self._screen, unfolded)
        self._changed = self._known_failures = 0

    def add(self, rows: Sequence[JudgedRow]) -> None:
        source = rows[0].row.source
        if source.unread:  # stderr has said why
            return
        name = one_line(source.name)
        self._changed += any(judged.changes for judged in rows)
        self._known_failures += all(judged.passes for judged in rows) and not all(
            judged.row.passes(strict=False) for judged in rows
        )
        for judged in rows:
            errors = errors_of_faults(judged)
            for change, said_by in distinct_changes(judged):
                if _is_worth_a_line(change, judged):
                    gist = describe(change.difference)
                    rank, word = _rank_and_word(change)
                    text = one_line(f"{source.name}: {word}: {gist}")
                    if change.fails:
                        text = self._screen.paint(text, RED)
                    # A failure's errors follow it, so only files with the same ones are folded.
                    causes = tuple(error.message for error in errors) if change.fails else ()
                    self._messages.add(rank, (word, gist, causes), name, text, said_by)
            for error, said_by in errors.items():
                self._messages.add(
                    _FAILING, error.message, name, one_line(error.text(name)), said_by
                )

    def finish(self, tally: Tally) -> None:
        for name in map(one_line, tally.gone):
            self._messages.add(_GONE, "gone", name, f"{name}: gone: it is only in the baseline")
        if self._messages:
            print("\n".join(self._messages.lines()), end="\n\n")
        files, paint = counted(tally.files, "file"), self._screen.paint
        if tally.failed_files:
            parts = [paint(f"{tally.failed_files} of {files} failed against the baseline", RED)]
        else:
            parts = [paint(f"{files} passed against the baseline", GREEN)]
        parts.append(f"{self._changed or 'none'} changed")
        if self._known_failures:
            parts.append(counted(self._known_failures, "known failure"))
        print("; ".join([*parts, f"{counted(self._releases, 'release')} tried"]))


def _is_worth_a_line(change: Change, judged: JudgedRow) -> bool:
    """That an old release does not support a new file is no news."""
    aspect, _, after, *_ = change.difference
    is_aside = aspect is Aspect.FILE and after == UNSUPPORTED and not judged.is_only_unsupported
    return change.fails or not is_aside


def _rank_and_word(change: Change) -> tuple[int, str]:
    aspect, _, after, _, is_worse = change.difference
    if is_worse:
        word = "worse"
    elif aspect is Aspect.FILE:
        word = "new"
    else:
        word = "better" if aspect is Aspect.STATUS and after == PASS else "changed"
    if change.fails:
        return _FAILING, word if is_worse else f"{word} (fails)"
    return (_WORSE if is_worse else _HARMLESS), word
