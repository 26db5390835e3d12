"""Turn a stream of log bytes into overlapping blocks, free of colour codes and line prefixes."""

import codecs
import re
import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO, NamedTuple

from cudaup.errors import BadInputError
from cudaup.explain.phrases import compiled

BLOCK_SIZE = 1 << 20
MARGIN = 4096  # how much of the log on each side of a message is sure to be in its block

_ARCHIVES = (b"\x1f\x8b\x08", b"PK\x03\x04", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd", b"BZh91AY")
_COLOUR_BODY = rb"\[[0-9;:?]{0,40}[A-Za-z]"
_COLOUR = re.compile(rb"\x1b(?:%b|\(B|\]8;[^\x07\x1b\n]{0,300}(?:\x07|\x1b\\))" % _COLOUR_BODY)
_ESCAPED_COLOUR = re.compile(rb"\\(?:u001[bB]|x1[bB]|033)%b" % _COLOUR_BODY)
_ESCAPED_QUOTE = re.compile(rb"\\(?:u20(?:1[89cd])|u002[27]|xe2\\x80\\x9[89cd])")
_TIME = rb"\d\d:\d\d:\d\d[\d.,:+Z]{0,18}"
_PREFIXES = (
    rb"\[[^\]\n]{1,70}\]:?",  # [rank0]:, [core.py:868], [2025-01-01 10:00:00 TP0]
    rb"\([A-Za-z][^=\n]{0,60}=[^)\n]{1,60}\)",  # (Worker_TP0 pid=123)
    rb"\d(?:\d[\d/-]{3,8}[T ]%b|\d:\d\d:\d\d[\d.,]{0,10}|\d{0,4}(?::(?= )|>))" % _TIME,
    rb"E(?:RROR(?= +[\d\[])| )",  # a log level before a date, or pytest's margin
    rb"INFO(?= +[\d\[])",
    rb"#\d{1,4} \d{1,6}\.\d{1,3} ",  # docker build
    rb"> ",
    rb"\xe2\x94\x82",  # the edge of a box
)
_POSSESSIVE = b"+" if sys.version_info >= (3, 11) else b""  # the same matches in half the time
_PREFIX = rb"(?: {0,12}%b(?:%b)){1,8}" % (_POSSESSIVE, b"|".join(_PREFIXES))
_PREFIXED_LINE = re.compile(rb"\n(?!\n)" + _PREFIX)
# `re` pays for each line, and RE2 for each match, so RE2 rules out the pieces that have no prefix.
_MAY_BE_PREFIXED = compiled(r"\n {0,12}[\[(\dEI#>\xe2]")
# The end of `\n` must not be the start of a Windows path's next part, as in `bin\nvcc.exe`.
_ESCAPED_BREAK = re.compile(rb"\\(?:n(?!v|[\w.-]{0,40}\\[^nrtux\"'])(?:%b|)|r(?=\\n))" % _PREFIX)


class Block(NamedTuple):
    """Messages that start in text[start:end] belong to this block. The rest is context."""

    text: bytes
    start: int
    end: int
    first_line: int
    is_last: bool = False  # the last block holds at least the log's last MARGIN bytes


def blocks_of(log: BinaryIO) -> Iterator[Block]:
    text, start, line = b"", 0, 0  # line 0 ends at the break that `_pieces` puts first
    for piece in map(_cleaned, _pieces(log)):
        if len(text) > 2 * MARGIN:
            yield Block(text, start, len(text) - MARGIN, line)
            line += text.count(b"\n", 0, -2 * MARGIN)
            text, start = text[-2 * MARGIN :], MARGIN
        text += piece
    yield Block(text, start, len(text), line, is_last=True)


def _pieces(log: BinaryIO) -> Iterator[bytes]:
    """Cut before a line break, or failing that before an escape, so that neither is torn."""
    held = b"\n"
    for chunk in _as_utf8(log):
        # Without its NULs, UTF-16 that has no byte-order mark reads as well as ASCII does.
        held += chunk.translate(None, b"\0") if b"\0" in chunk else chunk
        cuts = (held.rfind(mark, -MARGIN) for mark in (b"\n", b"\x1b", b"\\"))
        cut = next((cut for cut in cuts if cut >= 0), len(held))
        yield held[:cut]
        held = held[cut:]
    yield held


def _as_utf8(log: BinaryIO) -> Iterator[bytes]:
    head = log.read(BLOCK_SIZE)
    if head.startswith(_ARCHIVES):
        raise BadInputError(
            "the log is compressed; unpack it first, as in `zcat LOG | cudaup explain`"
        )
    chunks = chain([head.removeprefix(codecs.BOM_UTF8)], iter(partial(log.read, BLOCK_SIZE), b""))
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and b"\0" in head:
        return map(str.encode, codecs.iterdecode(chunks, "utf-16", "replace"))
    return chunks


def _cleaned(piece: bytes) -> bytes:
    """Line breaks stay as they are. An escaped one becomes a CR, which ends no numbered line."""
    if b"\x1b" in piece:
        piece = _COLOUR.sub(b"", piece)
    if b"\\" in piece:
        piece = _ESCAPED_QUOTE.sub(b"'", _ESCAPED_COLOUR.sub(b"", piece))
        piece = _ESCAPED_BREAK.sub(b"\r", piece)
    return _PREFIXED_LINE.sub(b"\n", piece) if _MAY_BE_PREFIXED.search(piece) else piece
