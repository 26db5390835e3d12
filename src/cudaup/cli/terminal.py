"""Messages on stderr."""

import os
import sys
from collections.abc import Callable, Iterable

from cudaup.light_typing import Any

TYPE_CHECKING = False
if TYPE_CHECKING:  # a shim parses no arguments
    from argparse import Namespace


def say(message: str, kind: str = "") -> None:
    """Prose, which on a terminal is wrapped between words."""
    text = f"cudaup: {kind}{': ' if kind else ''}{printable(message)}"
    if width := terminal_width(sys.stderr):
        from cudaup.cli.wrapping import wrapped

        text = wrapped(text, width)
    _write(text)


def say_verbatim(message: str, kind: str = "") -> None:
    """Traces, commands and other tools' output, whose lines must stay as they are."""
    _write(f"cudaup: {kind}{': ' if kind else ''}{printable(message)}")


def reporter(args: "Namespace") -> Callable[[str], None] | None:
    """Where notes and progress go: nowhere, under --quiet."""
    return None if args.quiet else say


def tell(args: "Namespace", message: str, kind: str = "") -> None:
    """`say`, unless --quiet."""
    if not args.quiet:
        say(message, kind)


def warn(args: "Namespace", warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        tell(args, warning, "warning")


def terminal_width(stream: Any) -> int | None:
    """None for a pipe or a file."""
    try:
        return (os.get_terminal_size(stream.fileno()).columns or 80) if stream.isatty() else None
    except (OSError, AttributeError, ValueError):
        return None


def printable(text: str, keep: str = "\n") -> str:
    """Spell out control characters, so that a path cannot act on the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def _write(line: str) -> None:
    try:
        sys.stderr.write(f"{line}\n")
        sys.stderr.flush()
    except (OSError, AttributeError):
        pass  # a closed or broken stderr must not stop the job
