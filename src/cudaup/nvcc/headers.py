"""Finding out which headers nvcc has read."""

import os
import re

from cudaup.system.files import Listings, read_bytes

# gcc and clang mark the start of an included file with the flag 1.
_ENTERED = re.compile(rb'\n# \d+ "([^<\n].*)" 1\b')


def headers_from(place: str) -> list[str]:
    """From a make rule, or from a folder of preprocessed sources. Empty if they do not tell."""
    if not os.path.isdir(place):
        return listed_headers(read_bytes(place))
    names: set[bytes] = set()
    for path in Listings().paths(place):
        if path.endswith(".ii"):
            names.update(_ENTERED.findall(read_bytes(path)))
    return [
        os.fsdecode(re.sub(rb"\\([0-3][0-7]{2}|.)", _unescaped, each)) for each in sorted(names)
    ]


def listed_headers(rule: bytes) -> list[str]:
    """Read nvcc's make rule. It has one path a line, and escapes nothing but spaces."""
    text = rule.decode(errors="surrogateescape").partition(":")[2].replace("\r\n", "\n")
    lines = text.partition("\n\n")[0].split("\\\n")  # -MP adds more rules after an empty line
    return [line.strip().replace("\\ ", " ") for line in lines if line.strip()]


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 8)]) if len(escape[1]) == 3 else escape[1]
