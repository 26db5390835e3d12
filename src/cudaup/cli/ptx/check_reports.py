"""The reports of `check` that programs read. Each takes one file's rows at a time."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from cudaup.cli.ptx.check_words import describe, failing_changes, failures, plain_rows
from cudaup.cli.terminal import printable
from cudaup.model.version import as_text
from cudaup.ptx.digest import distinct_diagnostics
from cudaup.ptx.gate import Gate, JudgedRow
from cudaup.ptx.inputs import STDIN_NAME
from cudaup.ptx.outcome import CRASH, PASS, TIMEOUT
from cudaup.ptx.records import results_json
from cudaup.ptx.spool import Spool
from cudaup.ptx.tally import Tally
from cudaup.selection.selector import Assembler
from cudaup.system.machine import Machine
from cudaup.system.reads import absolute


class ResultWriter(Protocol):
    def add(self, rows: Sequence[JudgedRow]) -> None: ...

    def finish(self, tally: Tally) -> None: ...


class JsonReport:
    """Fields may be added; none may change or go. `more` gives those that are known at the end."""

    def __init__(
        self,
        assemblers: Sequence[Assembler],
        flags: Sequence[str],
        more: Callable[[], dict[str, object]],
    ) -> None:
        self._assemblers, self._flags, self._more = assemblers, flags, more
        self._lists = {"changes": Spool(), "results": Spool()}

    def add(self, rows: Sequence[JudgedRow]) -> None:
        for row, records, changes, *_ in rows:
            for result in results_json(row, records):
                self._append("results", result)
            for position, against, difference, fails in changes:
                change = {
                    "file": row.source.name,
                    "ptxas": str(records[position].version),
                    "arch": row.arch,
                    "against": as_text(against),
                    "what": difference.aspect.value,
                    "kernel": difference.kernel,
                    "before": difference.before,
                    "after": difference.after,
                    "worse": difference.is_worse,
                    "fails": fails,
                }
                self._append("changes", change)

    def finish(self, tally: Tally) -> None:
        from cudaup.cli.reports import SCHEMA

        head = {
            "schema": SCHEMA,
            "ok": not tally.failed_files,
            "summary": {
                "files": tally.files,
                "failed_files": tally.failed_files,
                "assembled": tally.assembled,
                **tally.statuses,
            },
            "assemblers": [
                {
                    "version": str(assembler.version),
                    "path": assembler.path,
                    "ptx_isa": as_text(assembler.ptx_isa),
                }
                for assembler in self._assemblers
            ],
            "passed_on": [str(self._assemblers[i].version) for i in sorted(tally.passed_all)],
            "folder": absolute("."),
            "flags": self._flags,
            "gone": tally.gone,
            **self._more(),
        }
        print(json.dumps(head, indent=2).removesuffix("\n}"), end="")
        for name, items in self._lists.items():
            print(f',\n  "{name}": [', end="")
            items.pour_into(sys.stdout)
            print("\n  ]", end="")
        print("\n}")

    def _append(self, name: str, item: object) -> None:
        items = self._lists[name]
        items.write(f"{',' if items else ''}\n    {json.dumps(item)}")


class JunitReport:
    """One test case for each cell. A status that does not fail the run is skipped."""

    def __init__(self, path: str, files: Sequence[str]) -> None:
        from cudaup.cli.junit import JunitFile

        self._file = JunitFile(path, "cudaup check", files)

    def add(self, rows: Sequence[JudgedRow]) -> None:
        from cudaup.cli.junit import Remark

        for row, records, changes, faults, _ in rows:
            for position, (cell, record) in enumerate(zip(row.cells, records, strict=True)):
                status, texts, remark = record.status, list(record.diagnostics), None
                own = [change for change in changes if change.position == position and change.fails]
                changed = [describe(change.difference) for change in own]
                if status != PASS:
                    tag = "error" if status in (CRASH, TIMEOUT) else "failure"
                    said = cell.outcome.diagnostics
                    errors = [diagnostic for diagnostic in said if diagnostic.severity == "error"]
                    first = (errors or said)[0].text(record.file)
                    remark = Remark(tag if position in faults else "skipped", status, first)
                elif changed:
                    remark = Remark("failure", "changed", changed[0])
                name = " ".join(filter(None, ["ptxas", cell.assembler.label, cell.arch]))
                attributes = {"classname": record.file, "name": name, "file": record.file}
                self._file.add(attributes, remark, [*changed, *texts])

    def finish(self, tally: Tally) -> None:
        self._file.write()


class GithubReport:
    """Workflow commands, one for each distinct diagnostic. A baseline's failures get none."""

    def __init__(self, machine: Machine, gate: Gate, stream: Any) -> None:
        self._workspace = os.path.join(machine.environ.get("GITHUB_WORKSPACE") or absolute("."), "")
        self._gate = gate
        self._stream = stream
        self._commands = Spool()

    def add(self, rows: Sequence[JudgedRow]) -> None:
        name = rows[0].row.source.name
        if self._gate.baseline is None:
            shown = [row for row in rows if not (row.passes and row.is_only_unsupported)]
            said = [*distinct_diagnostics(plain_rows(shown), self._gate.strict).items()]
            said += [pair for row in rows for pair in failing_changes(row)]
        else:
            said = list(failures(rows))
        for diagnostic, said_by in said:
            file = absolute(diagnostic.file or name).removeprefix(self._workspace)
            fields = {"file": file.replace(os.sep, "/"), "line": diagnostic.line, "title": said_by}
            if name == STDIN_NAME and not diagnostic.file:
                fields = {"title": said_by}
            properties = ",".join(
                f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
                for key, value in fields.items()
                if value
            )
            level = "notice" if diagnostic.severity == "note" else diagnostic.severity
            # The log shows only the message, so it says where too.
            self._commands.write(f"::{level} {properties}::{_escaped(diagnostic.text(name))}\n")

    def finish(self, tally: Tally) -> None:
        self._commands.pour_into(self._stream)


def _escaped(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
