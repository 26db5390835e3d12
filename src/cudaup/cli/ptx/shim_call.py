"""What a shim says to a call that it cannot recall."""

import os
import sys

from cudaup.advice.reader import Reader
from cudaup.cli.boundary import exit_status_of
from cudaup.cli.terminal import printable, say
from cudaup.errors import BadInputError
from cudaup.ptx.matrix import Cell, Row
from cudaup.ptx.outcome import INPUT, PASS, UNSUPPORTED
from cudaup.ptx.shim.call import ShimCall
from cudaup.ptx.shim.recall import Recall
from cudaup.system.stopping import orderly_stop


def answer_call(shim: str, words: list[str], recall: Recall) -> int:
    reader = Reader(windows=os.name == "nt", can_install=False)
    return exit_status_of(lambda: _run(shim, words, recall), reader)


def _run(shim: str, words: list[str], recall: Recall) -> int:
    call = ShimCall(shim, words, recall)
    for warning in call.warnings:
        say(warning, "warning")
    if call.is_probe:
        reply = call.answer_probe()
        for stream, content in ((sys.stdout, reply.stdout), (sys.stderr, reply.stderr)):
            if stream:
                stream.buffer.write(content)
        return reply.status
    with orderly_stop():
        source, text = call.read_input()
        if source.problem:
            say(f"{source.name} {source.problem}", "error")
            return BadInputError.exit_status if source.unread else 1
        verdict = call.check(source, text)
        if verdict.unmet:
            _leave_a_trace(shim, words, source.name, verdict.unmet, text)
            return 0
        if verdict.speaker:
            status, said = 0, verdict.speaker.outcome.output.replace(INPUT, source.name)
        else:
            status, said = 1, _who_said_what(verdict.row)
        said = printable(said, keep="\r\n\t")
        if sys.stderr:
            sys.stderr.write(said)
        call.remember(verdict, status, said)
    return status


def _leave_a_trace(shim: str, words: list[str], name: str, needs: str, text: bytes) -> None:
    from cudaup.ptx.shim.unchecked import log_call, log_of

    try:
        log_call(shim, needs, text, words, os.environ)
        trace = f"it is listed in {log_of(shim)}"
    except OSError as error:
        trace = f"cannot list it in {log_of(shim)}: {error.strerror}"
    say(f"{name} was not assembled, since no one release has {needs}; {trace}", "warning")


def _who_said_what(row: Row) -> str:
    name = row.source.name
    alike: dict[tuple[str, ...], list[Cell]] = {}
    for cell in reversed(row.cells):
        texts = [diagnostic.text(name) for diagnostic in cell.outcome.diagnostics]
        status = cell.outcome.status
        alike.setdefault((status, *(() if status == PASS else texts)), []).insert(0, cell)
    verdict = "not every release accepts" if PASS in row.statuses else "no release accepts"
    if set(row.statuses) == {UNSUPPORTED}:
        verdict = "no release supports"
    lines = [f"cudaup: error: {verdict} {name}"]
    for (status, *texts), cells in alike.items():
        lines.append(f"ptxas {', '.join(cell.assembler.label for cell in cells)}: {status}")
        lines += [f"  {text}" for text in texts]
    if blemishes := [blemish.value for blemish in row.source.cleaned]:
        lines.append(f"{name}: note: it has {' and '.join(blemishes)}")
    return "".join(f"{printable(line, keep='')}\n" for line in lines)
