"""The entry point: from the arguments to one command's module.

That has DESCRIPTION, EXAMPLES, `configure(parser)` and `execute(args, machine)`. It may have
`parse(parser, words)` in place of argparse's own, and `on_failure(words, machine, status)`.
"""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from types import ModuleType
from typing import NoReturn

from cudaup import __version__, trace
from cudaup.advice.reader import Reader
from cudaup.cli.boundary import exit_status_of, prepare_stdout
from cudaup.cli.parser import Parser
from cudaup.cli.terminal import say_verbatim
from cudaup.errors import BadInputError
from cudaup.model.text import nearest
from cudaup.system.machine import Machine

_ABOUT = (
    "cudaup tells you whether your GPU job will run here, makes it run, and proves it. It checks "
    "that the driver, the prebuilt kernels, the CUDA libraries and the compilers agree."
)
_FIRST_STEPS = """\
Start with `cudaup doctor`, which gives the fix for each problem that it finds.
`cudaup COMMAND --help` describes one command.

exit status:
  0  fine
  1  an error was found, a check or a build failed, or results differ
  2  bad usage or input
  3  this machine cannot meet the request"""
# Under each job, its commands with their package and summary.
_JOBS = {
    "find out what is wrong": {
        "doctor": ("diagnosis", "check a job's driver, kernels, libraries and compilers"),
        "explain": ("diagnosis", "name the cause in the log of a failed build or job"),
        "audit": ("diagnosis", "show which GPUs the code in a wheel or library runs on"),
        "diff": ("diagnosis", "compare the doctor reports of several machines"),
    },
    "make a job run": {
        "fix": ("diagnosis", "install the packages that cure what doctor finds"),
        "run": ("plans", "run a command with the CUDA toolkit that suits it"),
        "env": ("plans", "print the variables that `run` would set, for a shell or CI"),
        "hook": ("plans", "set them at every start of one Python, such as a service's"),
    },
    "find and install CUDA toolkits": {
        "list": ("plans", "show every toolkit on this machine"),
        "which": ("plans", "print the path of one component, such as nvcc or ptxas"),
        "install": ("store", "install a CUDA release, without root"),
        "uninstall": ("store", "remove a release that cudaup installed"),
        "download": ("store", "save packages in a folder, for machines with no network"),
    },
    "keep a project on one release": {
        "pin": ("store", "record which CUDA the project uses"),
        "lock": ("store", "record the pin's exact packages in cudaup.lock"),
        "sync": ("store", "install exactly what cudaup.lock records"),
    },
    "develop kernels and compilers": {
        "build": ("", "build CUDA sources with nvcc, through a cache"),
        "check": ("ptx", "assemble PTX with many ptxas releases, and compare them"),
        "shim": ("ptx", "write a ptxas for LLVM's lit that checks with many releases"),
        "each": ("releases", "run a command once with each toolkit"),
        "bisect": ("releases", "find the release at which a command's result changes"),
        "parity": ("numerics", "show where compiled math differs from eager PyTorch"),
    },
    "look after cudaup": {
        "cache": ("store", "free disk space, with `cache clean`"),
        "completion": ("", "print a script that makes a shell complete these commands"),
    },
}
# Only the command that is asked for gets imported.
_COMMANDS = {name: entry for commands in _JOBS.values() for name, entry in commands.items()}
# These have scratch folders and child processes to clear up on SIGTERM, as does any command under
# --install or --verify. The others that have see to it themselves.
_FETCHING = ("install", "lock", "sync", "download", "fix")


def main(argv: Sequence[str] | None = None, machine: Machine | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    prepare_stdout()
    here = machine or Machine.current()

    def on_failure(status: int) -> None:
        command = _module(arguments[0]) if arguments and arguments[0] in _COMMANDS else None
        if command and hasattr(command, "on_failure"):
            command.on_failure(arguments[1:], here, status)

    reader = Reader(windows=here.windows)
    return exit_status_of(lambda: _dispatch(arguments, here, reader), reader, on_failure)


def _dispatch(arguments: list[str], machine: Machine, reader: Reader) -> int:
    if len(arguments) == 2 and arguments[0] == "help":
        arguments = [arguments[1], "--help"]
    if not arguments or arguments[0] not in _COMMANDS:
        _explain_commands(arguments)
    name, *words = arguments
    command = _module(name)
    parser = Parser(f"cudaup {name}", command.DESCRIPTION, f"examples:\n{command.EXAMPLES}")
    _configure(parser, command)
    args = getattr(command, "parse", Parser.parse_args)(parser, words)
    args.reader, args.words = reader, words
    args.whole_parser = whole_parser  # for `completion`, which cannot import this module
    trace.listener = say_verbatim if args.verbose else None
    try:
        if name in _FETCHING or getattr(args, "install", False) or getattr(args, "verify", False):
            from cudaup.system.stopping import orderly_stop

            with orderly_stop():
                return int(command.execute(args, machine))
        return int(command.execute(args, machine))
    finally:
        trace.listener = None


def _module(name: str) -> ModuleType:
    return __import__(
        ".".join(filter(None, ["cudaup.cli", _COMMANDS[name][0], name])), fromlist=["execute"]
    )


def _configure(parser: ArgumentParser, command: ModuleType) -> None:
    command.configure(parser)
    add = parser.add_argument
    add("-q", "--quiet", action="store_true", help="print no warnings, notes or progress")
    if parser.get_default("verbose") is None:  # unless the command shows more under it
        add("-v", "--verbose", action="store_true", help="show each probe and decision, on stderr")


def whole_parser() -> ArgumentParser:
    """Every command in one parser, which is too slow to make for anything but completion."""
    parser = ArgumentParser("cudaup")
    parser.add_argument("--version", action="store_true", help="print cudaup's version")
    commands = parser.add_subparsers()
    for name, (_, summary) in _COMMANDS.items():
        _configure(commands.add_parser(name, help=summary), _module(name))
    return parser


def _explain_commands(arguments: list[str]) -> NoReturn:
    sections = [_ABOUT]
    for job, commands in _JOBS.items():
        rows = (f"  {name:<12}{summary}" for name, (_, summary) in commands.items())
        sections.append("\n".join([f"{job}:", *rows]))
    parser = Parser("cudaup", "\n\n".join(sections), _FIRST_STEPS)
    parser.usage = "%(prog)s COMMAND [options]"
    parser.add_argument("--version", action="version", version=f"cudaup {__version__}")
    if not arguments:
        parser.print_help(sys.stderr)
        sys.exit(BadInputError.exit_status)
    parser.parse_known_args(["--help"] if arguments[0] == "help" else arguments[:1])
    word, near = arguments[0], nearest(arguments[0], _COMMANDS)
    if word.startswith("-"):
        parser.error(f"{word} belongs after a command, as in `cudaup run {word} ...`")
    parser.error(f"unknown command {word!r}" + (f"; did you mean {near!r}?" if near else ""))
