"""All that a build depends on, found as ccache's preprocessor mode finds it.

Nothing here imitates a search for headers or libraries. Each look-up runs the build's own
preprocessor and linker commands again, and compares what they give with what the cached build read.
"""

import hashlib
import json
import os
import shlex
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from cudaup.nvcc.cacheable import why_uncacheable
from cudaup.nvcc.compiler import Compiler
from cudaup.nvcc.dry_run import Scan, Shows, UncacheableError, dry_run
from cudaup.nvcc.headers import included_files, linked_files
from cudaup.nvcc.hidden_reads import hidden_read
from cudaup.nvcc.host_commands import host_files, host_words
from cudaup.nvcc.request import BuildRequest
from cudaup.nvcc.steps import NvccCall
from cudaup.nvcc.targets import gpu_archs
from cudaup.nvcc.workspace import Workspace
from cudaup.system.files import sha256_of
from cudaup.system.machine import cores, host_name
from cudaup.system.reads import read_bytes, stamp, stamp_of

Record = dict[str, Any]

# Increase it when the key or the record changes its meaning.
_FORMAT = 3
# Some file systems count time in steps of two seconds, so a younger stamp proves nothing.
_SETTLED_NS = 2_000_000_000
# A settled library of this size is known by its stamp alone, since hashing it would take too long.
_LARGE_BYTES = 16 << 20
_THIN_ARCHIVE = b"!<thin>\n"
_FAILURES = {
    Shows.SOURCE: "the preprocessor did not list its inputs",
    Shows.LINK_INPUTS: "the linker (ld 2.35 or later) did not list its inputs",
    Shows.HOST_COMMANDS: "the host compiler did not list its commands",
}


class Reading(NamedTuple):
    """The hash of each preprocessed text, by its scan's number, and the stamp of each file."""

    texts: dict[int, str]
    files: dict[str, str]


class Inputs:
    """Each method, and making one, raises UncacheableError if the build cannot be cached."""

    def __init__(
        self, request: BuildRequest, compiler: Compiler, steps: Sequence[NvccCall], work: Workspace
    ) -> None:
        machine = compiler.machine
        if machine.windows:
            raise UncacheableError("nvcc's commands are not read on Windows")
        if reason := why_uncacheable(request.all_flags, machine.environ):
            raise UncacheableError(reason)
        self._request, self._work = request, work
        self._started = os.stat(steps[0].kept_in or work.folder).st_mtime_ns  # the files' clock
        self._dry_run = dry_run(steps, request, compiler, work)
        self._environ = {**machine.environ, **self._dry_run.variables}
        self._before = Reading({}, {})

        parts = [
            _FORMAT,
            machine.platform,
            # Users who share a cache cannot write to each other's folders.
            os.stat(work.folder).st_uid,
            request.kind.name,
            request.name,
            request.folder,
            self._dry_run.commands,
        ]
        parts += [request.all_flags, compiler.identity(request), digest(request.inputs[0])]
        if request.targets == "native" or any("native" in flag for flag in request.all_flags):
            # One home folder may serve many machines.
            selection = machine.environ.get("CUDA_VISIBLE_DEVICES")
            parts += [host_name(), selection, gpu_archs(selection)]
        self.key = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

    @cached_property
    def now(self) -> Reading:
        """What a build would read if it started now."""
        self._run(self._dry_run.scans)
        return self._read(self._dry_run.scans)

    def match(self, record: Record) -> bool:
        if record["texts"] != list(self.now.texts.values()):
            return False
        return record["files"].keys() == self.now.files.keys() and all(
            self.now.files[path] == known or (content and digest(path) == content)
            for path, (known, content) in record["files"].items()
        )

    def before_build(self) -> None:
        """Note what the build will not keep a copy of, to see afterwards that it held still."""
        self._run(scans := [scan for scan in self._dry_run.scans if not scan.is_part_of_build])
        self._before = self._read(scans)

    def after_build(self) -> Record:
        """The record of what the build read. For CUDA sources, it is the very text compiled."""
        self._run([scan for scan in self._dry_run.scans if not scan.is_part_of_build])
        after, before = self._read(self._dry_run.scans), self._before
        if before.texts.items() - after.texts.items() or before.files.items() - after.files.items():
            raise UncacheableError("an input changed during the build")
        # Such a text gets no record, so a look-up need not check for it.
        for scan in self._dry_run.scans:
            if scan.shows is Shows.SOURCE and (used := hidden_read(read_bytes(scan.output))):
                raise UncacheableError(f"the source uses {used}")
        files = {path: self._identity(path) for path in after.files}
        return {"texts": list(after.texts.values()), "files": files}

    def _identity(self, path: str) -> list[str]:
        """A file's stamp if that can be trusted, and its hash."""
        try:
            status = os.stat(path)
        except OSError:
            raise UncacheableError(f"{path} cannot be read") from None
        times = (status.st_mtime_ns, status.st_ctime_ns)
        is_settled = max(times) < self._started - _SETTLED_NS
        content = "" if is_settled and status.st_size > _LARGE_BYTES else digest(path)
        changed = any(self._started < moment <= time.time_ns() for moment in times)
        if changed or stamp(path) != stamp_of(status):
            raise UncacheableError(f"{path} changed during the build")
        return [stamp_of(status) if is_settled else "unsettled", content]

    def _run(self, scans: Sequence[Scan]) -> None:
        """Run the scans, one for each core at a time. One that fails leaves no output."""
        lines = []
        for number, scan in enumerate(scans, 1):
            output = shlex.quote(scan.output)
            lines.append(f": > {output}; {{ {scan.command} || : > {output}; }} &")
            if number % cores() == 0 or number == len(scans):
                lines.append("wait")
        if lines:
            with open(script := os.path.join(self._work.folder, "scans.sh"), "wb") as file:
                file.write(os.fsencode("\n".join(lines)))
            if self._work.run(["/bin/sh", script], self._environ, self._request.folder)[0] != 0:
                raise UncacheableError("its inputs could not be listed")

    def _read(self, scans: Sequence[Scan]) -> Reading:
        folder, scratch = self._request.folder, self._work.folder
        texts, paths = (
            {},
            list(filter(os.path.isfile, [*self._request.inputs, *self._dry_run.named])),
        )
        for scan in scans:
            if not (text := read_bytes(scan.output)):
                raise UncacheableError(_FAILURES[scan.shows])
            if scan.shows is Shows.HOST_COMMANDS:
                words = host_words(text, self._work.temporary)
                paths += host_files(words, folder)
                text = os.fsencode("\0".join(words))
            elif scan.shows is Shows.LINK_INPUTS:
                paths += (libraries := [os.path.join(folder, file) for file in linked_files(text)])
                # Their order decides which definition of a symbol is taken.
                text = os.fsencode("\n".join(libraries))
            else:
                paths += [os.path.join(folder, name) for name in included_files(text)]
            text = text.replace(os.fsencode(scratch), b"")
            texts[self._dry_run.scans.index(scan)] = hashlib.sha256(text).hexdigest()[:32]
        files = {path: stamp(path) for path in paths if not path.startswith(scratch)}
        for path in files:
            if not path.endswith((".h", ".hpp")) and read_bytes(path, 8) == _THIN_ARCHIVE:
                raise UncacheableError(f"{path} is a thin archive")
        return Reading(texts, files)


def digest(path: str) -> str:
    """Empty if the file cannot be read."""
    try:
        return sha256_of(path)[:32]
    except (OSError, ValueError):
        return ""
