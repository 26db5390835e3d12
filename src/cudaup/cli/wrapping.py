"""Wrapping prose for a terminal, so that no word is cut and every command can still be pasted."""

import re

_FIX = re.compile(r"(?<=\.) (?=Fix: )")
# A command runs to the end of its line. It follows a colon, and starts with one of these.
_COMMAND = (
    r"(?<=: )(?:(?:cudaup|(?:uv )?pip install|conda install|sudo|unset|export|eval) "
    r"|(?:'[^']*'|\S+) -m ).*"
)
_UNBREAKABLE = re.compile(rf"{_COMMAND}|(?:`[^`]*`|(?<!\w)'[^']*'(?!\w)|\S)+")


def wrapped(text: str, width: int, hanging: int = 2) -> str:
    """A line that is too long goes on `hanging` columns further in, with its fix on a new line."""
    return "\n".join(each for line in text.split("\n") for each in _lines(line, width, hanging))


def _lines(line: str, width: int, hanging: int) -> list[str]:
    if len(line) <= width:
        return [line]
    margin = line[: len(line) - len(line.lstrip(" "))]
    lines = []
    for number, sentence in enumerate(_FIX.split(line)):
        first, *words = _UNBREAKABLE.findall(sentence) or [""]
        lines.append(margin + " " * (hanging if number else 0) + first)
        for word in words:
            if len(lines[-1]) + 1 + len(word) <= width:
                lines[-1] += f" {word}"
            else:
                lines.append(margin + " " * hanging + word)
    return lines
