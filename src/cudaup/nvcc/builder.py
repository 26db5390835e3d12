"""One build, from a checked request to a file."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from cudaup.advice.reader import Reader
from cudaup.errors import BadInputError, BuildError
from cudaup.model.choice import StrPath
from cudaup.model.toolkit import Toolkit
from cudaup.nvcc.attempt import attempt
from cudaup.nvcc.cache import BuildCache
from cudaup.nvcc.compiler import Compiler, compiler_on_path
from cudaup.nvcc.dry_run import UncacheableError
from cudaup.nvcc.headers import included_files
from cudaup.nvcc.inputs import Inputs
from cudaup.nvcc.request import BuildRequest
from cudaup.nvcc.steps import NvccCall, steps_for
from cudaup.nvcc.workspace import Workspace, workspace
from cudaup.system.files import Listings, blocks_in
from cudaup.system.limits import raise_if_exhausted
from cudaup.system.machine import Machine
from cudaup.system.reads import read_bytes
from cudaup.system.stopping import dying_after_clean_up
from cudaup.system.user_files import write_output


class Built(NamedTuple):
    path: str
    compiler: Compiler
    # What nvcc printed, also if that was in an earlier build.
    warnings: str
    # None were run for a result from the cache.
    commands: tuple[list[str], ...] = ()
    # The headers and other files that it was made from, as far as they are known.
    read: tuple[str, ...] = ()
    # Why the result will not be reused. It follows the word "because".
    uncacheable: str | None = None


def compiler_for(
    machine: Machine,
    request: BuildRequest,
    toolkit: StrPath | Toolkit | None,
    advice: str,
    reader: Reader,
) -> Compiler:
    if toolkit is None:
        return compiler_on_path(machine, advice)
    from cudaup.nvcc.toolkits import compiler_of

    return compiler_of(machine, toolkit, request, reader)


def run_build(request: BuildRequest, compiler: Compiler, reuse: bool = True) -> Built:
    cache = BuildCache(compiler.machine)
    with dying_after_clean_up():
        try:
            with workspace(cache.new_scratch(), compiler.machine) as work:
                built = _Build(request, compiler, cache, work).result(reuse)
        except OSError as error:
            raise_if_exhausted(error)
            raise BuildError(
                f"cannot write to the build cache {cache.folder}: {error.strerror}\n"
                "Free some space, or set CUDAUP_CACHE_DIR to another folder."
            ) from None
        if request.output:
            _deliver(built, request, request.output)
    warnings = "\n".join(filter(None, [*compiler.warnings, built.warnings]))
    return built._replace(path=request.output or built.path, warnings=warnings)


class _Build:
    def __init__(
        self, request: BuildRequest, compiler: Compiler, cache: BuildCache, work: Workspace
    ) -> None:
        self._request, self._compiler, self._cache, self._work = request, compiler, cache, work
        os.mkdir(made := os.path.join(work.folder, "result"))
        self._product = os.path.join(made, request.name)
        self._steps = steps_for(request, compiler, work.folder, self._product)

    def result(self, reuse: bool) -> Built:
        try:
            inputs = Inputs(self._request, self._compiler, self._steps, self._work)
            self._cache.claim(inputs.key)
            if reuse and (built := self._cached(inputs)):
                return built
            with self._cache.turn(inputs.key):
                # Another process may just have built the same.
                return (reuse and self._cached(inputs)) or self._compile_and_record(inputs)
        except UncacheableError as error:
            reason = str(error)
        return self._keep_once(self._compile(), reason)

    def _cached(self, inputs: Inputs) -> Built | None:
        if not (found := self._cache.find(inputs)):
            return None
        folder, record = found
        path = os.path.join(folder, self._request.name)
        return Built(path, self._compiler, record["warnings"], read=tuple(record["files"]))

    def _compile_and_record(self, inputs: Inputs) -> Built:
        inputs.before_build()
        built = self._compile()
        try:
            record = {**inputs.after_build(), "warnings": built.warnings}
        except UncacheableError as error:
            return self._keep_once(built, str(error))
        path = self._cache.add(inputs.key, built.path, record)
        return built._replace(path=path, read=tuple(record["files"]))

    def _compile(self) -> Built:
        printed = [attempt(step, self._request, self._compiler, self._work) for step in self._steps]
        os.replace(self._steps[-1].product, self._product)
        warnings = "\n".join(filter(None, dict.fromkeys(printed)))
        commands = tuple(step.command for step in self._steps)
        return Built(self._product, self._compiler, warnings, commands)

    def _keep_once(self, built: Built, reason: str) -> Built:
        """Move the product to the cache's folder for this caller alone."""
        self._cache.claim(key := os.urandom(16).hex())
        read = tuple(
            os.path.join(self._request.folder, name) for name in _kept_headers(self._steps)
        )
        path = self._cache.add(key, built.path, None)
        return built._replace(path=path, read=read, uncacheable=reason)


def _kept_headers(steps: Sequence[NvccCall]) -> Iterable[str]:
    for folder in filter(None, (step.kept_in for step in steps)):
        for path in Listings().paths(folder):
            if path.endswith(".ii"):
                yield from included_files(read_bytes(path))


def _deliver(built: Built, request: BuildRequest, output: str) -> None:
    for path in built.read if os.path.isfile(output) else ():
        with suppress(OSError):
            if os.path.samefile(path, output):
                raise BadInputError(f"the output {output} is also an input\nGive it another name.")
    if built.compiler.machine.windows and request.kind.name == "shared":
        made, wanted = (os.path.splitext(path)[0] + ".lib" for path in (built.path, output))
        if os.path.isfile(made):  # a DLL that exports nothing has no import library
            _copy(made, wanted)
    _copy(built.path, output)


def _copy(source: str, output: str) -> None:
    try:
        write_output(output, blocks_in(source), executable=os.access(source, os.X_OK))
    except OSError as error:
        raise BadInputError(f"cannot write the output {output}: {error.strerror}") from None
