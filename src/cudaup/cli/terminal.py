"""Messages on stderr."""

import sys
from collections.abc import Iterable, Sequence

from cudaup.advice.reader import Audience, Reader, messages_of
from cudaup.cli.streams import terminal_width, write_line
from cudaup.errors import CudaupError
from cudaup.model.fix import Message, Reporter

TYPE_CHECKING = False
if TYPE_CHECKING:  # a shim parses no arguments
    from argparse import Namespace

_POSIX = Reader()


def say(message: str | Message, kind: str = "", reader: Reader = _POSIX) -> None:
    write_line(
        as_printed([Message(message) if isinstance(message, str) else message], kind, reader)
    )


def say_error(error: CudaupError, reader: Reader) -> None:
    write_line(as_printed(messages_of(error), "error", reader))


def as_printed(messages: Sequence[Message], kind: str, reader: Reader) -> str:
    """On a terminal, prose is wrapped between words."""
    text = _labelled("\n".join(map(reader.message, messages)), kind)
    if width := terminal_width(sys.stderr):
        from cudaup.cli.wrapping import wrapped

        commands = [command for message in messages for command in reader.commands_in(message)]
        text = wrapped(text, width, whole=commands)
    return text


def say_verbatim(message: str, kind: str = "") -> None:
    """Traces, commands and other tools' output, whose lines must stay as they are."""
    write_line(_labelled(message, kind))


def _labelled(text: str, kind: str) -> str:
    return ": ".join(["cudaup", *filter(None, [kind]), printable(text)])


def reporter(args: "Namespace") -> Reporter | None:
    """Where notes and progress go: nowhere, under --quiet."""
    return None if args.quiet else lambda message: say(message, reader=args.reader)


def tell(args: "Namespace", message: str | Message, kind: str = "") -> None:
    """`say`, unless --quiet."""
    if not args.quiet:
        say(message, kind, args.reader)


def warn(args: "Namespace", warnings: Iterable[str | Message]) -> None:
    for warning in dict.fromkeys(warnings):
        tell(args, warning, "warning")


def audience(args: "Namespace") -> Audience:
    return Audience(
        args.reader,
        reporter(args),
        warn=lambda message: tell(args, message, "warning"),
        note=lambda message: tell(args, message, "note"),
        fail=lambda message: say(message, "error"),
    )


def printable(text: str, keep: str = "\n") -> str:
    """Spell out control characters, so that a path cannot act on the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)
