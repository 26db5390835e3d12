"""What nvcc would run for a build, and the commands that show what those would read.

`nvcc --dryrun` prints each shell command, with nvcc's variables and options files already applied.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from cudaup.nvcc.compiler import Compiler
from cudaup.nvcc.kinds import BINARY_SUFFIXES, suffix_of
from cudaup.nvcc.request import BuildRequest
from cudaup.nvcc.steps import NvccCall
from cudaup.nvcc.workspace import Workspace

# These read only the files that their commands name.
_PLAIN_TOOLS = re.compile(r"cudafe\+\+|cicc|ptxas|fatbinary|nvlink|tileiras|rm|ar|`.*=ar`")
_ASSIGNMENT = re.compile(r"(\w+)=(.*)")
_OUTPUT = re.compile(r' -o "[^"]*"(?!.* -o ")')
_THREADS = re.compile(r"(?:-t|--threads)=?\d*")
# What the host code that nvcc generates includes.
_GENERATED_CODE = """\
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
#include "crt/host_runtime.h"
#include "fatbinary_section.h"
"""


class UncacheableError(Exception):
    """The cache cannot see all that a build reads. The text follows the word "because"."""


class Shows(Enum):
    SOURCE = auto()
    LINK_INPUTS = auto()
    # What the host compiler would run, with the flags from its wrappers and its variables.
    HOST_COMMANDS = auto()


class Scan(NamedTuple):
    """A shell command that writes what it shows to `output`."""

    command: str
    output: str
    shows: Shows = Shows.SOURCE
    # Whether the build itself runs this very command, and keeps the output.
    is_part_of_build: bool = False


class DryRun(NamedTuple):
    # With the scratch folder's name taken out.
    commands: list[str]
    # nvcc's additions to its tools' environment.
    variables: dict[str, str]
    scans: list[Scan]
    # Paths that the commands name, of which some may be files.
    named: list[str]


def dry_run(
    steps: Sequence[NvccCall], request: BuildRequest, compiler: Compiler, work: Workspace
) -> DryRun:
    """Raises UncacheableError for a command whose inputs cannot be told."""
    commands, variables = [], {}
    environ = dict(compiler.machine.environ)
    # With threads, nvcc 13 lists its commands in any order, and nvcc 12 fails.
    if any(map(_THREADS.fullmatch, request.all_flags)):
        environ["NVCC_APPEND_FLAGS"] = f"{environ.get('NVCC_APPEND_FLAGS', '')} --threads=1"
    for step in steps:
        status, text = work.run([*step.command, "--dryrun"], environ, request.folder)
        lines = [line[3:] for line in text.split("\n") if line.startswith("#$ ")]
        if status != 0 or not lines:
            raise UncacheableError("nvcc --dryrun lists no commands")
        for line in lines:
            if assignment := _ASSIGNMENT.fullmatch(line):
                variables[assignment[1]] = assignment[2]
            elif not line.startswith("-- "):  # a step that nvcc does itself
                commands.append(line)
    try:
        split = [shlex.split(command) for command in commands]
    except ValueError:
        raise UncacheableError("nvcc's commands have unbalanced quotes") from None
    # Scans run in batches, so the quick ones go together.
    scans = sorted(_scans(commands, split, request, work.folder), key=lambda scan: scan.shows.value)
    for source in request.inputs:
        is_scanned = any(f'"{source}"' in scan.command for scan in scans)
        if not is_scanned and suffix_of(source) not in (*BINARY_SUFFIXES, ".ptx"):
            raise UncacheableError(f"nvcc does not preprocess {source}")
    named = (os.path.join(request.folder, path) for words in split for path in _paths_in(words))
    return DryRun(
        [command.replace(work.folder, "") for command in commands],
        variables,
        scans,
        [path for path in dict.fromkeys(named) if not path.startswith(work.folder)],
    )


def _scans(
    commands: list[str], split: list[list[str]], request: BuildRequest, work: str
) -> Iterator[Scan]:
    has_generated_code = False
    for number, (command, words) in enumerate(zip(commands, split, strict=True)):
        if response := next((word for word in words if word.startswith("@")), None):
            raise UncacheableError(f"of the response file {response}")
        if "-show-src" in words:  # cicc then copies from whatever file a #line names
            raise UncacheableError("of -src-in-ptx")
        if _PLAIN_TOOLS.fullmatch(os.path.basename(words[0])):
            continue
        output = os.path.join(work, f"scan{number}")
        rest = _OUTPUT.sub("", command)
        if words[-2:-1] != ["-o"]:
            raise UncacheableError(f"nvcc runs {words[0]}")
        if " -E -x " in command:
            yield Scan(command, words[-1], is_part_of_build=True)
        elif " -c -x " in command:
            if (source := words[-3]) not in request.inputs:
                if has_generated_code:
                    continue
                has_generated_code = True
                with open(sample := os.path.join(work, "generated.cpp"), "w") as file:
                    file.write(_GENERATED_CODE)
                rest = rest.replace(f'"{source}"', f'"{sample}"')
            yield _host_commands(rest, output)
            # The flag makes gcc say so if it would take a precompiled header.
            rest = rest.replace(" -c -x ", " -E -fpch-preprocess -x ", 1)
            yield Scan(f'{rest} -w -o "{output}"', output)
        elif "-Wl,--start-group" in words:
            # The same link without this build's own objects opens the same other files.
            rest = re.sub(rf' "{re.escape(work)}[^"]*"', "", rest)
            flags = f'-Wl,--unresolved-symbols=ignore-all "-Wl,--dependency-file={output}"'
            yield Scan(f'{rest} {flags} -o "{output}.out"', output, Shows.LINK_INPUTS)
            yield _host_commands(rest, output)
        else:
            raise UncacheableError(f"nvcc runs {words[0]}")


def _host_commands(command: str, stem: str) -> Scan:
    output = f"{stem}.commands"
    return Scan(f'{command} "-###" -o "{stem}.out" 2> "{output}"', output, Shows.HOST_COMMANDS)


def _paths_in(words: list[str]) -> Iterator[str]:
    for word in words:
        yield from filter(None, (word, *re.split("[=,]", word)))
    if os.path.basename(words[0]) == "nvlink":  # it takes a static library where ld takes a shared
        folders = [word[2:] for word in words if word.startswith("-L")]
        names = [word[2:] for word in words if word.startswith("-l")]
        yield from (os.path.join(folder, f"lib{name}.a") for folder in folders for name in names)
