"""Plain tables for reports that must start fast, or that must not wrap."""

import os
import sys
from collections.abc import Sequence

from cudaup.cli.terminal import printable
from cudaup.inventory.machine import Machine

GREEN, RED, YELLOW, DIM = "32", "1;31", "33", "2"


class Screen:
    """What stdout can show."""

    def __init__(self, machine: Machine) -> None:
        environ = machine.environ
        self.is_terminal = terminal = bool(sys.stdout and sys.stdout.isatty())
        self.width = (terminal and os.get_terminal_size(sys.stdout.fileno()).columns) or 80
        knows_colour = "WT_SESSION" in environ if machine.windows else environ.get("TERM") != "dumb"
        self._coloured = terminal and knows_colour and not environ.get("NO_COLOR")

    def paint(self, text: str, colour: str | None) -> str:
        word = text.rstrip()
        if not (self._coloured and colour and word):
            return text
        return f"\x1b[{colour}m{word}\x1b[0m{text[len(word) :]}"


def widths_of(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def padded(cells: Sequence[str], widths: Sequence[int]) -> list[str]:
    return [cell.ljust(width) for cell, width in zip(cells, widths, strict=True)]


def one_line(text: str) -> str:
    """Users' text, which can neither act on a terminal nor pass for a CI runner's command."""
    text = printable(text, keep="")
    return f"./{text}" if text.lstrip().startswith("::") else text


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
