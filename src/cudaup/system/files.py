"""Reading folders and small files, where a failure is an ordinary answer."""

import errno
import os
import stat
from collections.abc import Iterator

from cudaup.model.shell import quoted
from cudaup.system import reads
from cudaup.system.reads import (
    absolute,
    errno_of_opening,
    link_text,
    names_in_folder,
    read_bytes,
    resolved,
)

_FORBIDDEN = (errno.EACCES, errno.EPERM)


class Listings:
    """Folder contents and real paths, each read once."""

    def __init__(self) -> None:
        self._names: dict[str, list[str]] = {}
        self._real: dict[str, str] = {}

    def __call__(self, folder: str) -> list[str]:
        if folder not in self._names:
            self._names[folder] = names_in_folder(folder)
        return self._names[folder]

    def resolved(self, path: str) -> str:
        """`realpath`, which looks at each shared parent folder only once."""
        if path not in self._real:
            parent, name = os.path.split(path)
            if not parent or name in ("", ".", ".."):
                self._real[path] = resolved(path)
            else:
                self._real[path] = step = os.path.join(self.resolved(parent), name)
                # The entry above also ends the recursion in a loop of links.
                if target := link_target(step):
                    self._real[path] = self.resolved(target)
        return self._real[path]

    def paths(self, folder: str, prefix: str = "") -> list[str]:
        return [os.path.join(folder, name) for name in self(folder) if name.startswith(prefix)]


def read_start(path: str, limit: int = 65536) -> str:
    return read_bytes(path, limit).decode(errors="surrogateescape")


def assigned_text(source_file: str, name: str) -> str | None:
    """The string that a Python file assigns to `name` at its top level, read without running it."""
    for line in read_start(source_file).splitlines():
        target, _, value = line.partition("=")
        if target.partition(":")[0].rstrip() == name:
            pieces = value.replace("'", '"').split('"')
            return pieces[1] if len(pieces) > 2 else None
    return None


def link_target(path: str) -> str | None:
    text = link_text(path)
    return text and os.path.join(os.path.dirname(path), text)


def _unreadable(path: str, number: int) -> str:
    problem = f"cannot be read ({os.strerror(number)})"
    if number not in _FORBIDDEN:
        return problem
    closed = path
    while not reads.lexists(closed) and os.path.dirname(closed) not in ("", closed):
        closed = os.path.dirname(closed)
    # A folder above may be someone's home, so only the way through it is opened.
    cure = f"chmod -R a+rX {quoted(path)}" if closed == path else f"chmod a+x {quoted(closed)}"
    return f"{problem}; its owner can mend that with {cure}"


def why_closed(path: str) -> str | None:
    """Why a file or a folder cannot be opened, unless it is just not there."""
    number = errno_of_opening(path, False)
    # Windows refuses to open any folder as a file.
    if number not in _FORBIDDEN or (os.name == "nt" and reads.isdir(path)):
        return None
    return _unreadable(path, number)


def why_unreadable(folder: str) -> str | None:
    if (number := errno_of_opening(folder, True)) is None:
        return None
    usual = {errno.ENOENT: "does not exist", errno.ENOTDIR: "is not a folder"}
    return usual.get(number) or _unreadable(folder, number)


def disk_use(path: str) -> int:
    """The bytes in a file or a tree. Links count as themselves, not as what they lead to."""
    try:
        status = os.lstat(path)
        if not stat.S_ISDIR(status.st_mode):
            return status.st_size
        return sum(map(disk_use, [entry.path for entry in os.scandir(path)]))
    except OSError:
        return 0


def blocks_in(path: str) -> Iterator[bytes]:
    """A file of any size, in bounded memory. Raises OSError."""
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            yield block


def sha256_of(path: str) -> str:
    import hashlib

    digest = hashlib.sha256()
    for block in blocks_in(path):
        digest.update(block)
    return digest.hexdigest()


def folders_up(start: str = "") -> Iterator[str]:
    """`start` or else the working folder, and those above it; none if it has been deleted."""
    folder, child = start or absolute("."), ""
    if not os.path.isabs(folder):
        return
    while folder != child:
        yield folder
        folder, child = os.path.dirname(folder), folder
