"""Assembling each input with each ptxas, without starting one whose answer is known."""

import contextlib
import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from cudaup.inventory.wrappers import wrapped_program
from cudaup.model.version import Version
from cudaup.ptx.arguments import files_named_by
from cudaup.ptx.cache import Answers, Code, ResultCache, open_cache
from cudaup.ptx.outcome import (
    FAIL,
    PASS,
    TIMEOUT,
    UNSUPPORTED,
    Lack,
    Outcome,
    decided,
    is_repeatable,
    judge,
    lacking,
    refuse_stray_words,
)
from cudaup.ptx.source import PtxSource, with_version
from cudaup.selection.selector import Assembler
from cudaup.system.machine import Machine, cores
from cudaup.system.reads import read_bytes, stamp
from cudaup.system.threads import awaited

TYPE_CHECKING = False
if TYPE_CHECKING:
    from concurrent.futures import Future

    from cudaup.ptx.pool import AssemblerPool, Ending

DEFAULT_TIMEOUT = 600.0
# How far reading may run ahead of the oldest unfinished file, which keeps memory and disk flat.
_FILES_AHEAD = 128
_BYTES_AHEAD = 512 << 20


class Options(NamedTuple):
    flags: Sequence[str] = ()
    timeout: float = DEFAULT_TIMEOUT
    jobs: int | None = None
    use_cache: bool = True
    # Whether cubins are wanted, which only a real run makes.
    keep_cubins: bool = False
    read_code: bool = False
    # Whether a release gets a file of a higher PTX level than its own, under its own level.
    lower_version: bool = False


class Cell(NamedTuple):
    """With no `arch`, ptxas takes its default. `cubin` lasts until the next file is asked for."""

    assembler: Assembler
    arch: str | None
    outcome: Outcome
    cubin: str | None = None
    code: Code | None = None
    lowered_to: Version | None = None
    # Whether the same call would always end so, which a time-out need not.
    is_repeatable: bool = True


class Row(NamedTuple):
    """One input for one architecture, with a cell for each assembler."""

    source: PtxSource
    arch: str | None
    cells: Sequence[Cell]

    @property
    def statuses(self) -> tuple[str, ...]:
        return tuple(cell.outcome.status for cell in self.cells)

    def tolerated(self, strict: bool) -> tuple[str, ...]:
        """The statuses that do not count against this row."""
        supported = any(status != UNSUPPORTED for status in self.statuses)
        return (PASS, UNSUPPORTED) if supported and not strict else (PASS,)

    def passes(self, strict: bool) -> bool:
        return set(self.statuses).issubset(self.tolerated(strict))


# An assembler and the architecture to give it.
Question = tuple[Assembler, str | None]
Task = tuple[PtxSource, bytes, Sequence[Question]]


class _Work:
    """The answers for one content, which all files that have it share."""

    def __init__(self, key: str, known: Answers) -> None:
        self.key = key
        self.known = known
        self.started: dict[str, Future[Ending]] = {}
        # By the PTX level that each was lowered to.
        self.snapshots: dict[Version | None, str] = {}
        self.cubins: dict[str, str] = {}
        self.size = 0
        self.files = 0


class Matrix:
    """Use it in a `with`. `on_cell` is called, from any thread, for each cell that is settled."""

    def __init__(
        self, machine: Machine, options: Options, on_cell: Callable[[], None] = lambda: None
    ) -> None:
        self._machine = machine
        self._options = options
        self._on_cell = on_cell
        self._cache = open_cache(machine) if options.use_cache else None
        # Where there is no cache to write to, identical files are still assembled once.
        self._spare: ResultCache | None = None
        self._pool: AssemblerPool | None = None
        self._jobs = options.jobs or cores()
        self._open: dict[str, _Work] = {}
        self._identities: dict[str, str] = {}
        contents = [read_bytes(name) for name in files_named_by(options.flags)]
        self._flags_hash = hashlib.sha256(ascii([*options.flags, *contents]).encode())
        self.assembled = 0

    def __enter__(self) -> "Matrix":
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.close()
        if self._cache:
            self._cache.close()

    def run(self, tasks: Iterable[Task]) -> Iterator[tuple[PtxSource, list[Cell]]]:
        """Results come in the order of `tasks`, which is read only a little ahead."""
        waiting: deque[tuple[PtxSource, _Work, Sequence[Question]]] = deque()
        for source, text, questions in tasks:
            waiting.append((source, self._start(source, text, questions), questions))
            del text
            while waiting and self._is_due(waiting[0][1], len(waiting)):
                yield from self._finish(*waiting.popleft())
        while waiting:
            yield from self._finish(*waiting.popleft())

    def _is_due(self, oldest: _Work, waiting: int) -> bool:
        return (
            all(future.done() for future in oldest.started.values())
            or waiting > max(_FILES_AHEAD, 2 * self._jobs)
            or sum(work.size for work in self._open.values()) > _BYTES_AHEAD
        )

    def _start(self, source: PtxSource, text: bytes, questions: Sequence[Question]) -> _Work:
        digest = self._flags_hash.copy()
        digest.update(text)
        key = digest.hexdigest()
        work = self._open[key] = self._open.get(key) or _Work(key, self._load(key))
        work.files += 1
        for assembler, arch in questions:
            level = self._lowered_to(source, assembler)
            name = self._name(assembler, arch, level)
            if name in work.known or _from_header(source, assembler, arch, level):
                self._on_cell()
                continue
            if name not in work.started:
                command = [assembler.path, *([f"-arch={arch}"] if arch else [])]
                work.started[name] = self._submit(work, name, command, text, level)
            work.started[name].add_done_callback(lambda _: self._on_cell())
        return work

    def _submit(
        self, work: _Work, name: str, command: list[str], text: bytes, level: Version | None
    ) -> "Future[Ending]":
        options = self._options
        if not self._pool:
            from cudaup.ptx.pool import AssemblerPool

            self._pool = AssemblerPool(
                self._machine, self._jobs, options.timeout, options.read_code
            )
        if level not in work.snapshots:
            content = with_version(text, level) if level else text
            work.snapshots[level] = self._pool.snapshot(f"{work.key[:32]}{level or ''}", content)
            work.size += len(content)
        self.assembled += 1
        if options.keep_cubins:
            work.cubins[name] = f"{work.snapshots[level]}.{self.assembled}.cubin"
        whole = [*command, *options.flags]
        return self._pool.submit(whole, work.snapshots[level], work.cubins.get(name))

    def _finish(
        self, source: PtxSource, work: _Work, questions: Sequence[Question]
    ) -> Iterator[tuple[PtxSource, list[Cell]]]:
        fresh: Answers = {}
        cells = [self._cell(source, work, question, fresh) for question in questions]
        if fresh:
            self._save(work.key, fresh)
        yield source, cells
        work.files -= 1
        if not work.files:
            del self._open[work.key]
            for path in (*work.snapshots.values(), *work.cubins.values()):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(path)

    def _cell(self, source: PtxSource, work: _Work, question: Question, fresh: Answers) -> Cell:
        """Wait for one answer. It is added to `fresh` if the cache should keep it."""
        assembler, arch = question
        level = self._lowered_to(source, assembler)
        if outcome := _from_header(source, assembler, arch, level):
            return Cell(assembler, arch, outcome)
        name = self._name(assembler, arch, level)
        status, output, code = work.known.get(name) or awaited(work.started[name])
        if status is None:
            outcome = decided(TIMEOUT, f"ptxas timed out after {self._options.timeout:g} s")
            return Cell(assembler, arch, outcome, lowered_to=level, is_repeatable=False)
        if status:
            refuse_stray_words(output, self._options.flags)
        if name not in work.known and is_repeatable(status, output):
            fresh[name] = work.known[name] = status, output, code
        outcome = judge(status, output)
        if level:
            outcome = _of_a_lowered_file(outcome, level)
        cubin = work.cubins.get(name)
        if status or not (cubin and os.path.exists(cubin)):  # a virtual architecture yields none
            cubin = None
        return Cell(assembler, arch, outcome, cubin, code, level, name in work.known)

    def _lowered_to(self, source: PtxSource, assembler: Assembler) -> Version | None:
        is_wanted = self._options.lower_version and is_too_new(source, assembler)
        return assembler.ptx_isa if is_wanted else None

    def _name(self, assembler: Assembler, arch: str | None, level: Version | None) -> str:
        path = assembler.path
        if path not in self._identities:
            wrapped = wrapped_program(path, self._machine.environ) or ""
            facts = (self._machine.platform, assembler.version, stamp(path), stamp(wrapped))
            self._identities[path] = hashlib.sha256(ascii(facts).encode()).hexdigest()[:20]
        return f"{self._identities[path]} {arch} {level}"

    def _load(self, key: str) -> Answers:
        caches = () if self._options.keep_cubins else filter(None, (self._cache, self._spare))
        return {
            name: (status, output, code)
            for cache in caches
            for name, (status, output, code) in cache.load(key).items()
            if code is not None or not self._options.read_code
        }

    def _save(self, key: str, fresh: Answers) -> None:
        if not (self._cache and self._cache.save(key, fresh)) and self._pool:
            self._spare = self._spare or ResultCache(self._pool.scratch)
            self._spare.save(key, fresh)


def is_too_new(source: PtxSource, assembler: Assembler) -> bool:
    return bool(source.version and assembler.ptx_isa and source.version > assembler.ptx_isa)


def lacks_arch(assembler: Assembler, arch: str | None) -> bool:
    return bool(arch and arch.startswith("sm_") and arch not in assembler.archs)


def _from_header(
    source: PtxSource, assembler: Assembler, arch: str | None, lowered_to: Version | None
) -> Outcome | None:
    if source.problem:
        return decided(FAIL, source.problem)
    if is_too_new(source, assembler) and not lowered_to:
        # ptxas's own wording, by which cudaup's probe and others learn a shim's PTX level.
        text = f"Unsupported .version {source.version}; current version is '{assembler.ptx_isa}'"
        return lacking(Lack.LEVEL, text)
    if lacks_arch(assembler, arch):
        return lacking(Lack.ARCH, f"Unsupported architecture {arch}")
    return None


def _of_a_lowered_file(outcome: Outcome, level: Version) -> Outcome:
    """An error in a line may be PTX that only the file's own level has, so it is not `fail`."""
    errors = [said for said in outcome.diagnostics if said.severity == "error" and said.line]
    if outcome.status != FAIL or not errors:
        return outcome
    notes = tuple(
        error._replace(severity="note", message=f"{error.message}, with .version {level}")
        for error in errors
    )
    return Outcome(UNSUPPORTED, notes, outcome.output, Lack.LEVEL)
