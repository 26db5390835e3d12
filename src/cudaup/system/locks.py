"""A lock between processes, for work that is only repeated where locks do not work.

Not filelock's on Unix: planning needs only the standard library, and importing it would add a
tenth to a small build.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def holding(path: str, patience: float | None = None) -> Iterator[None]:
    """After `patience` seconds it goes ahead. Raises OSError only if the file cannot be made."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with ExitStack() as held:
        if sys.platform == "win32":
            from filelock import FileLock

            with suppress(TimeoutError):
                held.enter_context(FileLock(path, timeout=patience or -1))
        else:
            file = held.enter_context(open(path, "ab"))
            with suppress(OSError):  # a file system without locks
                _wait_for(file.fileno(), patience)
        yield


def _wait_for(descriptor: int, patience: float | None) -> None:
    import fcntl

    if patience is None:
        return fcntl.flock(descriptor, fcntl.LOCK_EX)
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.02)
    return None
