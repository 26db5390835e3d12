"""Reading cudaup.lock, and finding the toolkit that it stands for."""

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from cudaup.errors import BadInputError, RefusedError
from cudaup.inventory import stored
from cudaup.model.choice import Choice
from cudaup.model.fix import Fix
from cudaup.model.package import Selection, selection_from
from cudaup.model.pin import SIZE_LIMIT, Pin
from cudaup.system import reads
from cudaup.system.files import why_closed
from cudaup.system.machine import Machine
from cudaup.system.reads import read_bytes, resolved

FORMAT = 1
NAME = "cudaup.lock"


class Lock(NamedTuple):
    settings: Mapping[str, Any]
    platforms: Mapping[str, Selection]

    def why_stale(self, pin: Pin, platform: str) -> str | None:
        for key, value in pin.locked_settings().items():
            if (locked := self.settings.get(key)) != value:
                return f"it has {key} = {json.dumps(locked)}, and the pin has {json.dumps(value)}"
        return None if platform in self.platforms else f"it has no packages for {platform}"

    def as_json(self) -> dict[str, Any]:
        platforms = {name: self.platforms[name].as_json() for name in sorted(self.platforms)}
        return {"format": FORMAT, "pin": self.settings, "platforms": platforms}


class Locked(NamedTuple):
    """How the lock bears on a plan: the toolkit that it names, or why there is none to use."""

    entry: stored.Entry | None = None
    problem: str | None = None
    # What to install, where that is the problem.
    missing: Selection | None = None


def lock_path(pin: Pin) -> str:
    return os.path.join(os.path.dirname(pin.path), NAME)


def read_lock(pin: Pin) -> Lock | None:
    path = lock_path(pin)
    if not reads.lexists(path):
        return None
    if problem := why_closed(path):
        raise RefusedError(f"{path} {problem}")
    try:
        content = read_bytes(path, SIZE_LIMIT + 1)
        if not content:
            raise ValueError("it is empty")
        if len(content) > SIZE_LIMIT:
            raise ValueError(f"it is larger than {SIZE_LIMIT >> 20} MiB")
        data = json.loads(content)
        if data["format"] > FORMAT:
            raise RefusedError(
                f"{path} has format {data['format']}, and this cudaup reads up to {FORMAT}",
                fix=Fix("upgrade cudaup"),
            )
        platforms = {name: selection_from(value) for name, value in data["platforms"].items()}
        return Lock(dict(data["pin"]), platforms)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        reason = error if isinstance(error, ValueError) else "it is not a lock of cudaup's"
        reason = "it holds a merge conflict" if b"\n<<<<<<<" in b"\n" + content else reason
        if reads.islink(path):
            raise BadInputError(
                f"{path} is a link to {resolved(path)}, which is no lock",
                fix=Fix("remove the link, and run `cudaup lock`"),
            ) from None
        raise BadInputError(
            f"{path} is malformed: {reason}",
            fix=Fix("restore it, or make it again with `cudaup lock --upgrade`"),
        ) from None


def find_locked(machine: Machine, choice: Choice) -> Locked:
    """The lock counts while the named toolkit is the pin's."""
    pin = choice.pin
    if not pin or not choice.toolkit or choice.toolkit.text != pin.toolkit:
        return Locked()
    if not (lock := read_lock(pin)):
        return Locked()
    if reason := lock.why_stale(pin, machine.platform):
        return Locked(problem=f"{lock_path(pin)} is stale: {reason}")
    wanted = lock.platforms[machine.platform]
    for entry in stored.all_entries(machine):
        if entry.selection.covers(wanted):
            return Locked(entry)
    text = f"CUDA {wanted.release} of {lock_path(pin)} is not installed"
    return Locked(problem=text, missing=wanted)
