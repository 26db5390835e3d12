"""Letting one process do a piece of work while the others wait for its result.

When all ranks of a job start at once, their probes would otherwise time out under the load, each
in its own way, and give them different plans.
"""

import binascii
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from cudaup.system.folders import cache_folder, temporary_folder
from cudaup.system.locks import holding
from cudaup.system.machine import Machine, host_name

# Set for probed programs, which may themselves be scripts that call cudaup.
INSIDE_A_TURN = "_CUDAUP_PROBING"
# The process whose turn it is may have been stopped.
_PATIENCE_SECONDS = 120


@contextmanager
def taking_turns(machine: Machine, name: str) -> Iterator[None]:
    """Among the processes of this host. Without a lock to be had, each goes ahead alone."""
    host = binascii.crc32(os.fsencode(host_name()))
    with ExitStack() as held:
        for find in (cache_folder, lambda each: temporary_folder(each, create=True)):
            if INSIDE_A_TURN not in machine.environ and (folder := find(machine)):
                with suppress(OSError):
                    path = os.path.join(folder, f"{name}.{host:08x}.lock")
                    held.enter_context(holding(path, _PATIENCE_SECONDS))
                    break
        yield
