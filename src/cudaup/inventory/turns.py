"""Letting one process probe while the others on its host wait for the answers.

When all ranks of a job start at once, their probes would otherwise time out under the load, each
in its own way, and give them different plans.
"""

import binascii
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from cudaup.inventory.folders import cache_folder, temporary_folder
from cudaup.inventory.machine import Machine

# Set for probed programs, which may themselves be scripts that call cudaup.
INSIDE_A_TURN = "_CUDAUP_PROBING"
_PATIENCE_SECONDS = 120


@contextmanager
def taking_turns(machine: Machine, name: str) -> Iterator[None]:
    """Without a lock to be had, the process goes ahead alone."""
    lock = None if INSIDE_A_TURN in machine.environ else _acquired(machine, name)
    try:
        yield
    finally:
        if lock:
            lock.release()


def _acquired(machine: Machine, name: str) -> FileLock | None:
    host = binascii.crc32(socket.gethostname().encode())
    for find in (cache_folder, lambda each: temporary_folder(each, create=True)):
        try:
            if folder := find(machine):
                os.makedirs(folder, exist_ok=True)
                lock = FileLock(os.path.join(folder, f"{name}.{host:08x}.lock"))
                lock.acquire(timeout=_PATIENCE_SECONDS)
                return lock
        except Timeout:
            return None
        except (OSError, NotImplementedError):
            continue
    return None
