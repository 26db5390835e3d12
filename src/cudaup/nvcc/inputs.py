"""All that a build depends on: a key for what is known before it, a record for what it read."""

import hashlib
import json
import os
import time
from collections.abc import Iterable, Iterator

from cudaup.light_typing import Any
from cudaup.model.nvcc_options import values
from cudaup.nvcc import flags as reading
from cudaup.nvcc.compiler import Compiler
from cudaup.nvcc.headers import headers_from
from cudaup.nvcc.job import Job
from cudaup.nvcc.targets import gpu_archs
from cudaup.system.files import Listings, sha256_of, stamp, stamp_of
from cudaup.system.machine import host_name

Record = dict[str, Any]

# Raise it when the commands for a job, or the record, change.
_FORMAT = 1
# Some file systems count time in steps of two seconds, so a younger stamp proves nothing.
_SETTLED_NS = 2_000_000_000
_INCLUDE_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")


class Inputs:
    def __init__(self, job: Job, compiler: Compiler) -> None:
        self._job = job
        machine = compiler.machine
        environ = machine.environ

        def folders(*variables: str) -> list[str]:
            return [each for name in variables for each in machine.entries(environ.get(name))]

        words = [*reading.pieces(job.all_flags), *folders(*_INCLUDE_VARIABLES)]
        named = [os.path.join(job.folder, word) for word in dict.fromkeys(words) if word]
        self._folders = list(filter(os.path.isdir, named))
        places = [os.path.join(job.folder, each) for each in folders("LIBRARY_PATH", "LIB")]
        libraries = _libraries(job, [*self._folders, *places])
        self._files = [*job.inputs, *filter(os.path.isfile, [*named, *libraries])]

        parts = [_FORMAT, machine.platform, job.kind.name, job.name, job.targets, job.flags]
        parts += [compiler.identity(job), self._folders, self._files, digest(job.inputs[0])]
        if job.targets == "native" or any(each.endswith("native") for each in job.all_flags):
            # One home folder may serve many machines.
            selection = environ.get("CUDA_VISIBLE_DEVICES")
            parts += [host_name(), selection, gpu_archs(selection)]
        self.key = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

    def record(self, places: Iterable[str], started: int) -> Record | None:
        """None if the result cannot be tied to its inputs, as when one changed meanwhile."""
        paths = list(self._files)
        for place in places:
            if not (headers := headers_from(place)):
                return None
            paths += [os.path.join(self._job.folder, header) for header in headers]
        files = {}
        for path in dict.fromkeys(paths):
            content = digest(path)
            try:
                status = os.stat(path)
            except (OSError, ValueError):
                return None
            times = (status.st_mtime_ns, status.st_ctime_ns)
            if not content or any(started < each <= time.time_ns() for each in times):
                return None
            files[path] = [stamp_of(status) if max(times) < started - _SETTLED_NS else "", content]
        return {"files": files, "rivals": self._rivals(files)}

    def match(self, record: Record) -> bool:
        """Whether a build would read now what it read then."""
        files = record["files"]
        return all(
            (known and stamp(path) == known) or digest(path) == content
            for path, (known, content) in files.items()
        ) and record["rivals"] == self._rivals(files)

    def _rivals(self, files: Iterable[str]) -> list[str]:
        """Files with a header's name where the user's headers are sought. A new one may hide it."""
        own = (*self._folders, *map(os.path.dirname, self._job.inputs))
        split = [path.replace(os.sep, "/").split("/") for path in files]
        last = {parts[-1] for parts in split}
        between = {name for parts in split for name in parts[:-1]}
        listings = Listings()

        def within(folder: str, depth: int) -> Iterator[str]:
            for name in listings(folder):
                if name in last:
                    yield os.path.join(folder, name)
                elif name in between and depth:
                    yield from within(os.path.join(folder, name), depth - 1)

        return [path for folder in dict.fromkeys(own) for path in within(folder, 3)]


def digest(path: str) -> str:
    """Empty if the file cannot be read."""
    try:
        return sha256_of(path)[:32]
    except (OSError, ValueError):
        return ""


def _libraries(job: Job, folders: list[str]) -> Iterator[str]:
    """Where those that -l names may be."""
    for value in values(job.all_flags, ("-l", "--library")) if job.kind.links else ():
        for name in value.split(","):
            spellings = (f"lib{name}.a", f"lib{name}.so", f"{name}.lib", name.lstrip(":"))
            yield from (os.path.join(folder, each) for folder in folders for each in spellings)
