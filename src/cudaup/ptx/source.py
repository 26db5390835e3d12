"""Reading PTX: undoing what editors and buffers add to it, and reading its header."""

import hashlib
import json
import re
import sys
from enum import Enum
from typing import NamedTuple

from cudaup.model.version import Version
from cudaup.ptx.inputs import STDIN, STDIN_NAME, read_file_within, read_within

SIZE_LIMIT = 512 << 20

_OTHER_FORMATS = {
    b"\x7fELF": "a cubin or another ELF binary, not PTX; `cuobjdump -ptx` prints any PTX in it",
    b"\x50\xed\x55\xba": "a fatbin, not PTX; `cuobjdump -ptx` prints any PTX in it",
    b"BC\xc0\xde": "LLVM bitcode, not PTX; `llc -mtriple=nvptx64` compiles it",
    b"\x1f\x8b": "compressed with gzip, not PTX; unpack it first",
    b"PK\x03\x04": "a zip archive, not PTX; unpack it first",
    b"version https://git-lfs": "a Git LFS pointer, not PTX; `git lfs pull` fetches its content",
}
# Space, comments and preprocessor lines. The bound limits the memory that one match takes.
_FILLER = re.compile(rb"(?:\s+|//[^\n]*|/\*.*?\*/|#[^\n]*){1,4096}", re.S)
_VERSION = re.compile(rb"[0-9]{1,4}\.[0-9]{1,4}\b")
_TARGET = re.compile(rb"(?:sm|compute)_([0-9]{1,4}[a-z]?)\b")
_TARGET_OPTIONS = re.compile(rb"(?:\s*,\s*\w+){0,16}")
_HEADER_IN_ANY_CASE = [
    re.compile(pattern, re.I)
    for pattern in (rb"\.version", _VERSION.pattern, rb"\.target", _TARGET.pattern)
]
_ASCII_ONLY = bytes(range(128)) + b"?" * 128


class Blemish(Enum):
    """What some releases refuse a file for. The values are those of `cleaned` in JSON."""

    BYTE_ORDER_MARK = "a byte-order mark"
    UTF_16 = "UTF-16 encoding"
    UTF_32 = "UTF-32 encoding"
    TRAILING_NUL = "a trailing NUL"
    NON_ASCII_COMMENTS = "non-ASCII comments before the header"


class PtxSource(NamedTuple):
    """What is known of an input without ptxas. With a `problem`, no ptxas need see it."""

    name: str
    version: Version | None = None
    target: str | None = None
    # What the copy for ptxas is rid of.
    cleaned: tuple[Blemish, ...] = ()
    problem: str | None = None
    # Whether the problem is that its content could not be had.
    unread: bool = False
    address_size: int = 64
    # A hash of all that follows .version, which a JIT compiler writes to suit its ptxas.
    content: str | None = None


def read_source(path: str, as_is: bool = False, start: bytes = b"") -> tuple[PtxSource, bytes]:
    """`start` is what has been read of stdin already."""
    name = STDIN_NAME if path == STDIN else path
    try:
        if path == STDIN:
            content = read_within(sys.stdin.buffer, SIZE_LIMIT, start) if sys.stdin else b""
        else:
            content = read_file_within(path, SIZE_LIMIT)
    except OSError as error:
        return PtxSource(name, problem=f"cannot be read: {error.strerror}", unread=True), b""
    if content is None:
        problem = f"is larger than the limit of {SIZE_LIMIT >> 20} MiB"
        return PtxSource(name, problem=problem, unread=True), b""
    return parse_source(name, content, as_is)


def parse_source(name: str, content: bytes, as_is: bool = False) -> tuple[PtxSource, bytes]:
    """Return the text that ptxas gets too: cleaned, with lines in their places, unless `as_is`."""
    for magic, kind in _OTHER_FORMATS.items():
        if content.startswith(magic):
            return PtxSource(name, problem=f"is {kind}"), b""
    text, cleaned = _cleaned(content)
    start = _after_filler(text, 0)
    if not text[:start].isascii():
        text = text[:start].translate(_ASCII_ONLY) + text[start:]
        cleaned.append(Blemish.NON_ASCII_COMMENTS)
    if word := _miscased(text, start):
        return PtxSource(name, problem=f"has `{word}`, and PTX takes that in lower case only"), b""
    if text.find(b".version", start) < 0:
        return PtxSource(name, problem=_why_not_ptx(text, start)), b""
    # Whatever else is wrong with a header, ptxas says it best.
    version = _directive(text, start, b".version", _VERSION)
    target = version and _directive(text, version.end(), b".target", _TARGET)
    after_version = memoryview(text)[version.end() if version else 0 :]
    return PtxSource(
        name,
        Version.parse(version[0].decode()) if version else None,
        f"sm_{target[1].decode()}" if target else None,
        tuple(cleaned),
        address_size=32 if target and _is_narrow(text, target.end()) else 64,
        content=hashlib.sha256(after_version).hexdigest()[:16],
    ), content if as_is else text


def with_version(text: bytes, level: Version | str) -> bytes:
    """The text with another PTX level in its header."""
    if not (found := _directive(text, 0, b".version", _VERSION)):
        return text
    return b"".join([text[: found.start()], str(level).encode(), text[found.end() :]])


def _is_narrow(text: bytes, after_target: int) -> bool:
    options = _TARGET_OPTIONS.match(text, after_target)
    assert options
    return bool(_directive(text, options.end(), b".address_size", re.compile(rb"32\b")))


def _cleaned(text: bytes) -> tuple[bytes, list[Blemish]]:
    cleaned = []
    encoding = json.detect_encoding(text)
    if encoding == "utf-8-sig":
        text = text[3:]
        cleaned.append(Blemish.BYTE_ORDER_MARK)
    elif encoding != "utf-8":
        text = text.decode(encoding, "ignore").encode()
        cleaned.append(Blemish.UTF_16 if encoding.startswith("utf-16") else Blemish.UTF_32)
    if b"\0" in text and b"\0" not in (body := text.rstrip(b"\0 \t\r\n")):
        text = body + text[len(body) :].replace(b"\0", b"")
        cleaned.append(Blemish.TRAILING_NUL)
    if b"\r" in text:
        text = text.replace(b"\r\n" if b"\n" in text else b"\r", b"\n")
    return text, cleaned


def _after_filler(text: bytes, position: int) -> int:
    while filler := _FILLER.match(text, position):
        position = filler.end()
    return position


def _directive(
    text: bytes, position: int, word: bytes, value: re.Pattern[bytes]
) -> re.Match[bytes] | None:
    position = _after_filler(text, position)
    if not text.startswith(word, position):
        return None
    return value.match(text, _after_filler(text, position + len(word)))


def _miscased(text: bytes, position: int) -> str | None:
    """A word of the header that is right but for its letter case, which ptxas does not say."""
    for pattern in _HEADER_IN_ANY_CASE:
        if not (word := pattern.match(text, _after_filler(text, position))):
            return None
        if word[0] != word[0].lower():
            return word[0].decode()
        position = word.end()
    return None


def _why_not_ptx(text: bytes, start: int) -> str:
    if start == len(text):
        emptiness = "is empty but for comments" if text.strip() else "is empty"
        return f"{emptiness}, so it has no .version directive"
    if b"\0" in text:
        return "is binary data with no .version directive, not PTX"
    if b"__global__" in text:
        return "has no .version directive, and looks like CUDA C++; `nvcc -ptx` compiles it"
    if b"target triple" in text or b"\ndefine " in text:
        return "has no .version directive, and looks like LLVM IR; `llc` compiles it"
    return "has no .version directive; PTX starts with one, such as `.version 8.0`"
