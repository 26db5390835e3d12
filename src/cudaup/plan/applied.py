"""CUDAUP_APPLIED: the record by which a later plan undoes an earlier one.

The value is a format number, a colon, and base64 of a JSON object, so that it passes through
every shell and file format unchanged. For each variable the object holds `old` and `new` values,
or the `added` entries of a list with their `separator`, or both. One more entry says which machine
the plan is for, and what --arch and --driver gave. The first release takes that entry for a
variable with nothing to undo.
"""

import binascii
import json
from typing import Any

from cudaup.errors import BadInputError
from cudaup.model.arch import in_order, parse_arch
from cudaup.model.edits import Edit, additions, apply_edits
from cudaup.model.environ import Changed, Environ
from cudaup.model.source import EARLIER_PLAN
from cudaup.model.target import Target
from cudaup.model.version import Version, as_text
from cudaup.system.machine import host_name

VARIABLE = "CUDAUP_APPLIED"
_FORMAT = "1"
_ORIGIN = "(origin)"
_UNREADABLE = (ValueError, TypeError, KeyError, AttributeError, RecursionError)


def apply_recorded(base: Environ, edits: tuple[Edit, ...]) -> dict[str, str]:
    return dict(with_record(base, edits))


def with_record(base: Environ, edits: tuple[Edit, ...]) -> Changed:
    environ = apply_edits(base, edits)
    last_edits = {edit.name: edit for edit in edits}
    # An edit from `handing_on` has begun the record.
    record: dict[str, dict[str, Any]] = _record(environ) if last_edits.pop(VARIABLE, None) else {}
    for name, edit in sorted(last_edits.items()):
        old, new = base.get(name), environ.get(name)
        if old == new:
            continue
        record[name] = {} if edit.separator and old else {"old": old, "new": new}
        if edit.separator:
            record[name].update(added=additions(edits, name), separator=edit.separator)
    if record:
        return Changed(environ, {VARIABLE: _encoded(record, base)})
    return environ


def explicit(start: Environ, changes: dict[str, str | None]) -> dict[str, str | None]:
    """Add a record even if there is nothing to undo, so that a hook gives way to this plan."""
    if has_plan(Changed(start, changes)):
        return changes
    return {**changes, VARIABLE: _encoded({}, start)}


def handing_on(target: Target, base: Environ) -> Edit:
    """The edit that puts a target in the record, for `earlier_target` to find."""
    flags = {"archs": list(map(str, target.archs)), "driver": as_text(target.driver)}
    return Edit(VARIABLE, _encoded({_ORIGIN: flags}, base))


def earlier_target(environ: Environ) -> Target:
    """What the plan in effect hands on, unless srun has brought it from another machine."""
    if not has_plan(environ) or made_elsewhere(environ):
        return Target()
    try:
        origin = _record(environ)[_ORIGIN]
        archs = in_order(map(parse_arch, origin["archs"]))
        return Target(archs, Version.parse(origin["driver"]), EARLIER_PLAN)
    except (*_UNREADABLE, BadInputError):
        return Target()


def _encoded(record: dict[str, Any], environ: Environ) -> str:
    origin = {_ORIGIN: {**record.get(_ORIGIN, {}), "host": _this_machine(environ)}}
    text = json.dumps(record | origin, separators=(",", ":")).encode()
    return f"{_FORMAT}:{binascii.b2a_base64(text, newline=False).decode()}"


def has_plan(environ: Environ) -> bool:
    return VARIABLE in environ


def made_elsewhere(environ: Environ) -> str | None:
    """The machine that made the plan in effect, if it is known to be another one."""
    try:
        origin = _record(environ)[_ORIGIN]["host"]
    except _UNREADABLE:
        return None
    return None if origin == _this_machine(environ) else str(origin)


def _this_machine(environ: Environ) -> str:
    """Slurm's name comes first: a container on a node may have a host name of its own."""
    return (environ.get("SLURMD_NODENAME") or host_name()).partition(".")[0]


def _record(environ: Environ) -> Any:
    format_version, _, body = environ[VARIABLE].partition(":")
    if format_version != _FORMAT:
        raise ValueError(format_version)
    return json.loads(binascii.a2b_base64(body))


def undo_plan(current: Environ) -> tuple[Environ, str | None]:
    """Return the environment without the earlier plan, and a remark if its record is unreadable.

    What the user has changed since then stays.
    """
    if not has_plan(current):
        return current, None
    changes: dict[str, str | None] = {VARIABLE: None}
    try:
        changes |= {
            name: _undone(name, current.get(name), change)
            for name, change in _record(current).items()
            if name != _ORIGIN
        }
    except _UNREADABLE:
        if current[VARIABLE]:  # a format that cannot unset it leaves it blank
            remark = f"{VARIABLE} is unreadable, so the earlier plan is not undone"
            return Changed(current, changes), remark
    return Changed(current, changes), None


def _undone(name: str, value: str | None, change: dict[str, Any]) -> str | None:
    if "new" in change and value == change["new"]:
        old: str | None = change["old"]
        if old is not None and (not name or "=" in name or "\0" in name + old):
            raise ValueError(name)
        return old
    if "added" not in change or value is None:
        return value
    separator: str = change["separator"]
    padded = separator + value + separator
    for entry in change["added"]:
        padded = padded.replace(separator + entry + separator, separator, 1)
    return padded[1:-1]
