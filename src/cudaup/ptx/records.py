"""A cell's result as plain values, in which form it is printed as JSON, read back and compared."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from cudaup.model.version import Version, as_text
from cudaup.ptx.matrix import Cell, Row
from cudaup.ptx.outcome import PASS, RESOURCES, STATUSES, resources_in

# Each of RESOURCES, with `code` and `code_bytes`. None stands for what was not recorded.
Kernel = dict[str, Any]

_DIAGNOSTIC = re.compile(r".*?: (error|warning|note): (.*)", re.S)


class Record(NamedTuple):
    file: str
    arch: str | None
    version: Version
    status: str
    diagnostics: Sequence[str]
    # None unless resources were asked for.
    kernels: dict[str, Kernel] | None = None
    # A hash of the PTX, by which a file is known again under another name.
    content: str | None = None
    # False in a result of a cudaup that dropped ptxas's performance warnings.
    has_all_warnings: bool = True

    def messages(self, severity: str) -> list[str]:
        """Without their places, which move when a file is edited."""
        parts = (_DIAGNOSTIC.match(text.removeprefix(self.file)) for text in self.diagnostics)
        return list(dict.fromkeys(found[2] for found in parts if found and found[1] == severity))


def records_of(row: Row, resources: bool) -> list[Record]:
    name = row.source.name
    return [
        Record(
            name,
            cell.arch,
            cell.assembler.version,
            cell.outcome.status,
            [diagnostic.text(name) for diagnostic in cell.outcome.diagnostics],
            _kernels_of(cell) if resources else None,
            row.source.content,
        )
        for cell in row.cells
    ]


def _kernels_of(cell: Cell) -> dict[str, Kernel]:
    amounts = resources_in(cell.outcome.output) if cell.outcome.status == PASS else {}
    kernels = {}
    for name, used in amounts.items():
        code, size = (cell.code or {}).get(name, (None, None))
        kernels[name] = {**used, "code": code, "code_bytes": size}
    return kernels


def changes_in(before: Kernel | None, after: Kernel) -> list[str]:
    return [name for name in RESOURCES if before and before[name] != after[name]]


def code_differs(before: Kernel | None, after: Kernel) -> bool:
    return bool(before and before["code"] and after["code"] and before["code"] != after["code"])


def results_json(row: Row, records: Sequence[Record]) -> list[dict[str, object]]:
    """Fields may be added; none may change or go."""
    latest: dict[str, Kernel] = {}
    results = []
    for cell, record in zip(row.cells, records, strict=True):
        result: dict[str, object] = {
            "file": record.file,
            "ptxas": str(record.version),
            "arch": record.arch,
            "status": record.status,
            "diagnostics": record.diagnostics,
            "ptxas_path": cell.assembler.path,
            "cleaned": [blemish.value for blemish in row.source.cleaned],
            "content": record.content,
            "lowered_to": as_text(cell.lowered_to),
        }
        if record.kernels is not None:
            result["resources"] = [
                {
                    "kernel": name,
                    **kernel,
                    "changed": changes_in(latest.get(name), kernel),
                    "code_changed": code_differs(latest.get(name), kernel),
                }
                for name, kernel in record.kernels.items()
            ]
            latest.update(record.kernels)
        results.append(result)
    return results


def record_from(result: object) -> Record:
    """The reverse of `results_json`, for every released form. Raises ValueError, which says why."""
    version = Version.parse(text := _field(result, "ptxas", str))
    if not version:
        raise ValueError(f'has "ptxas": {text!r}, which is no version')
    if (status := _field(result, "status", str)) not in STATUSES:
        raise ValueError(f'has "status": {status!r}, which is none of {", ".join(STATUSES)}')
    diagnostics = _field(result, "diagnostics", list, optional=True) or []
    if not all(isinstance(diagnostic, str) for diagnostic in diagnostics):
        raise ValueError('has "diagnostics" that are not all text')
    entries = _field(result, "resources", list, optional=True)
    kernels = {_field(entry, "kernel", str): _kernel_from(entry) for entry in entries or ()}
    assert isinstance(result, dict)
    return Record(
        _field(result, "file", str),
        _field(result, "arch", str, optional=True),
        version,
        status,
        diagnostics,
        None if entries is None else kernels,
        _field(result, "content", str, optional=True),
        has_all_warnings="content" in result,  # the two came together
    )


def _kernel_from(entry: object) -> Kernel:
    return {
        **{name: _field(entry, name, int) for name in RESOURCES},
        "code": _field(entry, "code", str, optional=True),
        "code_bytes": _field(entry, "code_bytes", int, optional=True),
    }


def _field(holder: object, name: str, kind: type, optional: bool = False) -> Any:
    if not isinstance(holder, dict):
        raise ValueError("is not an object, or has resources that are not")
    value = holder.get(name)
    if value is None and not optional:
        raise ValueError(f'has no "{name}"')
    if value is not None and not isinstance(value, kind):
        wanted = {str: "text", int: "a whole number", list: "a list"}[kind]
        raise ValueError(f'has a "{name}" that is not {wanted}')
    return value
