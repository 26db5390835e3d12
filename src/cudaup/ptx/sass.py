"""The difference in one kernel's SASS between releases, by way of nvdisasm."""

import difflib
import re
import subprocess
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from cudaup.errors import InstallError, RefusedError
from cudaup.model.fix import Fix, Reporter
from cudaup.model.request import Request
from cudaup.model.spec import parse_spec
from cudaup.ptx.machine_code import Cubin
from cudaup.ptx.matrix import Cell, Row
from cudaup.system.machine import Machine
from cudaup.system.process import Supervisor, excerpt, output_of
from cudaup.system.reads import read_bytes

_SECTION = re.compile(r"\s*\.section\s+([^\s,]+)")
_INSTRUCTION = re.compile(r"\s*/\*[0-9a-f]+\*/\s*(.*?)\s*$")
_MORE_BITS = re.compile(r"\s*/\* 0x[0-9a-f]+ \*/\s*")
_LABEL = re.compile(r"\.L_(?:x_)?[0-9]+")
# The first release with a wheel of nvdisasm.
_WITH_A_WHEEL = ">=13.2"


class SassDiff(NamedTuple):
    """`lines` is a unified diff. It is empty if only the literals differ."""

    file: str
    arch: str | None
    kernel: str
    before: str
    after: str
    instructions: tuple[int, int]
    lines: list[str]


class Disassembler:
    """`programs` are the nvdisasm here, newest first. The newest may have dropped an old GPU."""

    def __init__(
        self,
        machine: Machine,
        programs: Sequence[str],
        timeout: float,
        may_install: bool,
        report: Reporter | None,
    ) -> None:
        self._machine, self._programs, self._timeout = machine, list(programs), timeout
        self._may_install, self._report = may_install, report
        self._complaint = ""

    def diffs(self, row: Row, kernel: str) -> Iterator[SassDiff]:
        """One for each release whose code differs from that of the one before."""
        cells = [cell for cell in row.cells if cell.cubin and kernel in (cell.code or {})]
        for before, after in pairwise(cells):
            assert before.code and after.code
            if before.code[kernel] != after.code[kernel]:
                old, new = self._listings(before, after, kernel, [])
                if old == new:  # what differs is in the bits that the text omits, such as stalls
                    old, new = self._listings(before, after, kernel, ["-hex"])
                labels = before.assembler.label, after.assembler.label
                lines = list(difflib.unified_diff(old, new, *labels, lineterm=""))
                counts = _instructions_in(old), _instructions_in(new)
                yield SassDiff(row.source.name, row.arch, kernel, *labels, counts, lines)

    def _listings(
        self, before: Cell, after: Cell, kernel: str, flags: list[str]
    ) -> tuple[list[str], list[str]]:
        """One nvdisasm reads both, since two may spell an instruction differently."""
        series = str(after.assembler.version.series)
        for program in self._candidates(series):
            old = self._listing([program, *flags], before, kernel)
            if old and (new := self._listing([program, *flags], after, kernel)):
                return old, new
        problem = "no nvdisasm is on this machine"
        if self._programs:
            problem = f"no nvdisasm here reads the {after.arch} code of {series}: {self._complaint}"
        advice = (
            "name a toolkit that has one in CUDAUP_PATH" if self._may_install else "add --install"
        )
        raise RefusedError(problem, fix=Fix(advice))

    def _candidates(self, series: str) -> Iterator[str]:
        yield from list(self._programs)
        from cudaup.store.install import install

        for spec in (series, _WITH_A_WHEEL) if self._may_install else ():
            request = Request(parse_spec(spec), frozenset(["nvdisasm"]), minimal=True)
            try:
                fetched = install(self._machine, request, self._report).working("nvdisasm")
            except (InstallError, RefusedError):
                if spec == _WITH_A_WHEEL:
                    raise
                continue
            if fetched and fetched.path not in self._programs:
                self._programs.insert(0, fetched.path)
                yield fetched.path

    def _listing(self, words: list[str], cell: Cell, kernel: str) -> list[str] | None:
        assert cell.cubin
        command, environ = [*words, "-c", cell.cubin], self._machine.without_relative_entries()
        try:
            with Supervisor().running(command, environ) as process:
                text = b"".join(output_of(process, self._timeout)).decode(errors="replace")
        except (OSError, subprocess.TimeoutExpired) as error:
            self._complaint = str(error)
            return None
        functions = Cubin(read_bytes(cell.cubin)).reached_from(kernel)
        if process.returncode or not (lines := listing_of(functions, text)):
            self._complaint = excerpt(text)
            return None
        return lines


def listing_of(functions: Sequence[str], text: str) -> list[str]:
    """Without addresses and padding, which would make one added instruction change every line."""
    sections: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in text.splitlines():
        if section := _SECTION.match(line):
            lines = sections[section[1]] = []
        elif instruction := _INSTRUCTION.match(line):
            lines.append(f"    {' '.join(instruction[1].split())}")
        elif lines and _MORE_BITS.fullmatch(line):
            lines[-1] += f" {line.strip()}"
        elif line.endswith(":") and not line.startswith((" ", "\t", ".text.")):
            lines.append(line)
    listing = []
    for function in functions:
        lines = sections.get(f".text.{function}", [])
        while lines and (lines[-1].endswith(":") or lines[-1].split()[0].rstrip(";") == "NOP"):
            lines.pop()
        listing += lines
    # Labels are numbered through the whole file, so another kernel's would shift these.
    names = dict.fromkeys(label for line in listing for label in _LABEL.findall(line))
    numbers = {name: f".L{number}" for number, name in enumerate(names)}
    return [_LABEL.sub(lambda label: numbers[label[0]], line) for line in listing]


def _instructions_in(listing: Sequence[str]) -> int:
    return sum(line.startswith(" ") for line in listing)
