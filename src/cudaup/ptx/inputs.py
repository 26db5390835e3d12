"""The input files of `check`: finding them from its arguments, and reading them."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from itertools import combinations
from typing import BinaryIO

from cudaup.errors import BadInputError
from cudaup.system.machine import Machine
from cudaup.system.reads import absolute

STDIN = "-"
# What reports call it.
STDIN_NAME = "<stdin>"


def list_files(machine: Machine, paths: Sequence[str]) -> list[str]:
    """Each file once, in the order given."""
    if len(paths) == 1:
        return _files_at(machine, paths[0])
    spellings: dict[str, str] = {}
    for name in (name for path in paths for name in _files_at(machine, path)):
        spellings.setdefault(name if name == STDIN else absolute(name), name)
    return list(spellings.values())


def _files_at(machine: Machine, path: str) -> list[str]:
    if os.path.isdir(path):
        found = list(_walk(path))
        if not found:
            raise BadInputError(
                f"no *.ptx file under {path}\nA file with another ending must be named itself."
            )
        return found
    if path == STDIN or os.path.lexists(path):
        return [path]
    if machine.windows:  # whose shells leave wildcards to the program
        import glob

        if matches := sorted(glob.glob(path)):
            return [name for match in matches for name in _files_at(machine, match)]
    raise BadInputError(f"{path or repr(path)}: no such file or folder")


def _walk(top: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise BadInputError(f"cannot read the folder {error.filename}: {error.strerror}")

    for folder, folders, names in os.walk(top, onerror=refuse):
        folders.sort()
        for name in sorted(names):
            # macOS leaves a ._ file of attributes beside each file that it archives.
            if name.lower().endswith(".ptx") and not name.startswith("._"):
                path = os.path.join(folder, name).removeprefix(f".{os.sep}")
                # Opening a pipe would hang. A dangling link stays, to be reported.
                if os.path.isfile(path) or not os.path.exists(path):
                    yield path


def without(files: Sequence[str], patterns: Sequence[str]) -> tuple[list[str], list[str]]:
    """The files that no pattern matches, and the patterns that match no file."""
    idle, kept = dict.fromkeys(patterns), []
    spelt = {pattern: _with_slashes(pattern) for pattern in patterns}
    for name in files:
        parts = _with_slashes(name).split("/")
        # A pattern may stand for the file or a folder above it, at any depth.
        runs = ["/".join(parts[a:b]) for a, b in combinations(range(len(parts) + 1), 2)]
        whole = _with_slashes(absolute(name))
        matching = [
            pattern
            for pattern, glob in spelt.items()
            if any(fnmatch(run, glob) or run == glob for run in runs)
            or f"{whole}/".startswith(f"{_with_slashes(absolute(pattern))}/")
        ]
        for pattern in matching:
            idle.pop(pattern, None)
        if not matching:
            kept.append(name)
    return kept, list(idle)


def _with_slashes(path: str) -> str:
    return os.path.normpath(path).replace(os.sep, "/")


def shard_of(files: list[str], shard: str) -> list[str]:
    """Deal the files out by name, so that every job makes the same split."""
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", shard.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise BadInputError(f"malformed shard {shard!r}\nWrite I/N with I from 1 to N, as in 2/4.")
    dealt = set(sorted(files)[int(found[1]) - 1 :: int(found[2])])
    return [name for name in files if name in dealt]


def read_file_within(path: str, limit: int) -> bytes | None:
    """The content of a file or a pipe, or None if it is over `limit` bytes. Raises OSError."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        return None if size > limit else read_within(file, limit, expected=size)


def read_within(file: BinaryIO, limit: int, start: bytes = b"", expected: int = 0) -> bytes | None:
    """`start` and the rest of an open file, or None if that is over `limit` bytes.

    One `read(limit)` would reserve that much memory, however small the file.
    """
    chunks, size = [start], len(start)
    while chunk := file.read(max(expected - size, 1 << 16)):
        chunks.append(chunk)
        if (size := size + len(chunk)) > limit:
            return None
    return b"".join(chunks)
