"""What is to be built, once the caller's arguments have been checked."""

import os
import stat
from collections.abc import Iterable
from typing import NamedTuple

from cudaup.errors import BadInputError
from cudaup.model.choice import StrPath, Words
from cudaup.model.nvcc_options import values
from cudaup.model.shell import beyond_nvcc
from cudaup.nvcc import flags as nvcc_flags
from cudaup.nvcc.kinds import (
    ARCHIVE_SUFFIXES,
    BINARY_SUFFIXES,
    SOURCE_SUFFIXES,
    Kind,
    kind_for,
    suffix_of,
)
from cudaup.nvcc.targets import Targets, default_targets, given_targets
from cudaup.system.machine import Machine
from cudaup.system.reads import absolute, resolved
from cudaup.system.user_files import is_stream, own_descriptor

StrPaths = StrPath | Iterable[StrPath]

_OUTPUT_OPTIONS = ("-o", "--output-file", "-odir", "--output-directory")
_DEPENDENCY_OPTIONS = ("-MF", "--dependency-output", "-MT", "--dependency-target-name")
_WRITTEN_BY_PEOPLE = (
    *(".cu", ".c", ".cc", ".cpp", ".cxx"),
    *(".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".ipp", ".tpp"),
)


class BuildRequest(NamedTuple):
    inputs: tuple[str, ...]
    kind: Kind
    targets: Targets
    flags: tuple[str, ...]
    # `flags` with those that nvcc takes from variables and options files.
    all_flags: tuple[str, ...]
    # Where nvcc runs.
    folder: str
    # The name of the file that nvcc makes, and where to copy it.
    name: str
    output: str | None


def request_from(
    machine: Machine,
    sources: StrPaths,
    kind: str | None = None,
    arch: Words = None,
    flags: StrPaths | None = (),
    output: StrPath | None = None,
    folder: StrPath | None = None,
) -> BuildRequest:
    """Relative paths start from `folder`. Raises BadInputError."""
    start = absolute(_text(folder or ".", "cwd"))
    if not os.path.isdir(start):
        raise BadInputError(f"the working folder {start} does not exist")
    inputs = tuple(_input(machine, start, text) for text in _texts(sources, "sources"))
    target = None if output is None else os.path.join(start, _text(output, "output"))
    into_folder = target and (os.path.isdir(target) or not os.path.basename(target))
    chosen = kind_for(kind, None if into_folder else target)
    _check_inputs(inputs, chosen)

    name = os.path.splitext(os.path.basename(inputs[0]))[0] + chosen.suffix(machine)
    if target:
        target = _output(machine, os.path.join(target, name) if into_folder else target, chosen)
        if resolved(target) in map(resolved, inputs):
            raise BadInputError(f"the output {target} is also an input\nGive it another name.")
        if machine.windows and chosen.name == "shared":  # its import library holds the name
            name = os.path.basename(target)

    words = nvcc_flags.split(flags) if isinstance(flags, str) else _texts(flags or (), "flags")
    _check_flags(words)
    all_flags = nvcc_flags.in_effect(words, machine.environ, start)
    targets = given_targets(arch, chosen)
    if targets and values(words, nvcc_flags.ARCH[:2]):
        raise BadInputError("the architecture is given twice, by arch and by -arch\nDrop one.")
    if not targets and not values(all_flags, nvcc_flags.ARCH):
        targets = default_targets(machine, chosen)
    return BuildRequest(
        inputs, chosen, targets, tuple(words), tuple(all_flags), start, name, target
    )


def beyond_builds(machine: Machine, path: str) -> str | None:
    """A character that nvcc's shell acts on, or that would break its list of commands."""
    return "\n" if "\n" in path else beyond_nvcc(path, machine.windows)


def _text(value: object, argument: str) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text or "\0" in text:
        raise BadInputError(f"{argument}: expected a non-empty string or path, not {value!r}")
    return text


def _texts(given: object, argument: str) -> list[str]:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return [_text(item, argument) for item in given]
    return [_text(given, argument)]


def _input(machine: Machine, start: str, given: str) -> str:
    path = os.path.join(start, given)
    # After a link, `..` leads elsewhere than the text suggests.
    if resolved(tidy := os.path.normpath(path)) == resolved(path):
        path = tidy
    if machine.windows and suffix_of(path) == ".dll":
        path = os.path.splitext(path)[0] + ".lib"  # one links against the import library
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise BadInputError(f"the source {path} is not a file")
        open(path, "rb").close()
    except OSError as error:
        raise BadInputError(f"cannot read the source {path}: {error.strerror}") from None
    for spelling in (path, resolved(path)):  # nvcc passes on both
        if character := beyond_builds(machine, spelling):
            raise BadInputError(
                f"nvcc cannot take a path with {character!r} in it: {spelling}\n"
                "It hands paths to a shell, which would act on that character. "
                "Rename or move the file."
            )
    return path


def _check_inputs(inputs: tuple[str, ...], kind: Kind) -> None:
    if not inputs:
        raise BadInputError("no source to build")
    if len(inputs) > 1 and not kind.links:
        raise BadInputError(
            f"kind {kind.name} takes one source, not {len(inputs)}\n"
            "Build each on its own, or choose library, shared or executable."
        )
    for path in inputs:
        if kind.name == "library" and suffix_of(path) in ARCHIVE_SUFFIXES:
            raise BadInputError(
                f"a library cannot hold another library, {path}\nGive both when linking."
            )


def _output(machine: Machine, path: str, kind: Kind) -> str:
    if machine.windows and not suffix_of(path) and kind.name == "executable":
        path += kind.windows_suffix
    # A named pipe would block until something reads it.
    if is_stream(path) and own_descriptor(path) is None and resolved(path) != os.devnull:
        raise BadInputError(f"the output {path} is not a regular file")
    for name in (path, resolved(path)):
        if suffix_of(name) in _WRITTEN_BY_PEOPLE:
            raise BadInputError(f"the output {name} is named like a source\nGive it another name.")
    return path


def _check_flags(flags: list[str]) -> None:
    for previous, flag in zip(["", *flags], flags, strict=False):
        forwards = previous.startswith("-X") or previous.endswith(("-options", "-include"))
        if forwards and "=" not in previous:
            continue  # a value, which is not nvcc's to read
        option = flag.partition("=")[0]
        if option in _OUTPUT_OPTIONS:
            raise BadInputError(f"{option} cannot be among the flags\nName the output instead.")
        if option in _DEPENDENCY_OPTIONS:
            raise BadInputError(
                f"{option} cannot be among the flags: its rule would name a scratch file"
            )
        bare = not flag.startswith("-") and "=" not in flag
        if bare and suffix_of(flag) in (*SOURCE_SUFFIXES, *BINARY_SUFFIXES):
            raise BadInputError(f"{flag} is among the flags\nPut it with the sources.")
