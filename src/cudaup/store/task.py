"""What every step of one install, lock or download shares."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cudaup.errors import BadInputError, InstallError
from cudaup.model.fix import Fix, Message, Reporter
from cudaup.system.files import why_unreadable
from cudaup.system.folders import expand_home
from cudaup.system.machine import Machine


class NotOfferedError(InstallError):
    """The index answered, and has no such package. Another release may do."""

    def __init__(self, message: str, lacking: str | None = None, fix: Fix | None = None) -> None:
        super().__init__(message, fix=fix)
        # The requirement that it could not meet, where that is known.
        self.lacking = lacking


@dataclass(frozen=True)
class StoreTask:
    machine: Machine
    # A folder of this task's own, which is deleted afterwards.
    scratch: str
    # None for no notes or progress.
    report: Reporter | None
    # False where only the packages' names and hashes are wanted.
    downloads: bool = True

    def say(self, message: str | Message) -> None:
        if self.report:
            self.report(message)

    def new_folder(self, purpose: str) -> str:
        # Not mkdtemp, whose folders are closed to the others who share a store.
        folder = os.path.join(self.scratch, f"{purpose}-{os.urandom(4).hex()}")
        os.makedirs(folder)
        return folder

    @property
    def offline_folder(self) -> str | None:
        """The folder of downloaded packages that takes the place of the network."""
        if not (given := self.machine.environ.get("CUDAUP_PACKAGES")):
            return None
        folder = expand_home(self.machine, given)
        if problem := why_unreadable(folder):
            raise BadInputError(
                f"the folder of packages {folder} {problem}\n"
                "Fill one with `cudaup download SPEC --to FOLDER`."
            )
        return folder


@contextmanager
def looking_up(machine: Machine, report: Reporter | None) -> Iterator[StoreTask]:
    """A task that only asks what the indexes have, and so needs neither the store nor its lock."""
    with tempfile.TemporaryDirectory(prefix="cudaup-") as scratch:
        yield StoreTask(machine, scratch, report, downloads=False)
