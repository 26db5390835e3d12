"""Where the log of each row is kept."""

import contextlib
import hashlib
import os
from collections.abc import Sequence

from cudaup.system.files import Listings, blocks_in
from cudaup.system.reads import absolute
from cudaup.system.user_files import put_file

_KEPT_IN_THE_CACHE = 8


class Logs:
    """With no `folder`, a log stays in its row's cache folder until the same command runs again."""

    def __init__(self, folder: str | None, command: Sequence[str]) -> None:
        self._folder = folder
        self._name = hashlib.sha256(ascii([absolute("."), *command]).encode()).hexdigest()[:8]

    def keep(self, scratch: str, home: str) -> str:
        """`home` is the row's cache folder, which is named after it. Raises OSError."""
        if self._folder:
            path = os.path.join(self._folder, f"{os.path.basename(home)}.log")
            put_file(path, blocks_in(scratch))
            return path
        folder = os.path.join(home, "logs")
        os.makedirs(folder, exist_ok=True)
        os.replace(scratch, path := os.path.join(folder, f"{self._name}.log"))
        with contextlib.suppress(OSError):
            for old in sorted(Listings().paths(folder), key=os.path.getmtime)[:-_KEPT_IN_THE_CACHE]:
                os.unlink(old)
        return path
