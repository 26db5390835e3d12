"""What `check` tells the `each` or `bisect` that it runs in, and the rows after its own.

They share a folder for as long as the series runs. Each `check` leaves a note there.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from cudaup.selection.selector import ROW_VARIABLE
from cudaup.system.files import Listings
from cudaup.system.machine import Machine
from cudaup.system.reads import read_bytes
from cudaup.system.writing import replace_file

FOLDER_VARIABLE = "_CUDAUP_ROW_NOTES"
# The exit statuses of `check` in a row, besides its usual ones. The last is git bisect's.
CRASHED, TIMED_OUT, SKIPPED = 4, 124, 125


class RowNote(NamedTuple):
    exit_status: int
    first_error: str | None
    # The names of files, each with its architecture.
    failed: list[str]
    unsupported: list[str]
    # Whether --fail-on had no older row's result for some file.
    is_uncompared: bool = False


def shared_folder(machine: Machine) -> str | None:
    """None outside a row, and where the row's command has started a container without it."""
    folder = machine.environ.get(FOLDER_VARIABLE)
    return folder if folder and os.path.isdir(folder) else None


def leave_note(machine: Machine, note: RowNote) -> None:
    _leave(machine, f"note-{machine.environ.get(ROW_VARIABLE)}-", note)


def notes_of(folder: str, row: str) -> list[RowNote]:
    return [RowNote(*fields) for fields in _read_all(folder, f"note-{row}-")]


def leave_results(machine: Machine, topic: str, results: Iterable[object]) -> None:
    """Only runs of one `topic` can be compared."""
    _leave(machine, f"results-{topic}-", list(results))


def earlier_results(machine: Machine, topic: str) -> list[Any]:
    if not (folder := shared_folder(machine)):
        return []
    return [result for run in _read_all(folder, f"results-{topic}-") for result in run]


def _leave(machine: Machine, prefix: str, value: object) -> None:
    if folder := shared_folder(machine):
        number = len(Listings()(folder))  # keeps them in order
        name = f"{prefix}{number:06}-{os.urandom(4).hex()}"
        replace_file(os.path.join(folder, name), json.dumps(value).encode())


def _read_all(folder: str, prefix: str) -> list[Any]:
    values = []
    for path in Listings().paths(folder, prefix):
        with suppress(ValueError):
            values.append(json.loads(read_bytes(path)))
    return values
