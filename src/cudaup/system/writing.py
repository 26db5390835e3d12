"""Writing files so that nobody ever sees a part of one."""

import os
import stat
from collections.abc import Iterable

from cudaup.system.machine import resolved


def scratch_prefix(path: str) -> str:
    """How the hidden names beside `path` start. Cut, so that the longest name still has one."""
    return f".{os.path.basename(path)[:48]}."


def scratch_beside(path: str) -> str:
    return os.path.join(os.path.dirname(path), scratch_prefix(path) + os.urandom(6).hex())


def put_file(path: str, blocks: Iterable[bytes], executable: bool = False) -> None:
    """Put a new file, and its folder, in the place of whatever `path` is, even a link."""
    _write(path, blocks, 0o777 if executable else 0o666, None)


def replace_file(path: str, content: bytes) -> None:
    """Give a file other content, or make it and its folder. A link to it, and its mode, stay."""
    path = resolved(path)
    former = stat.S_IMODE(os.stat(path).st_mode) if os.path.exists(path) else None
    _write(path, [content], 0o666, former)


def _write(path: str, blocks: Iterable[bytes], mode: int, exact_mode: int | None) -> None:
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    scratch = scratch_beside(path)
    try:
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.writelines(blocks)
        if exact_mode is not None:
            os.chmod(scratch, exact_mode)
        os.replace(scratch, path)
    finally:
        if os.path.lexists(scratch):
            os.unlink(scratch)
