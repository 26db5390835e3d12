"""The entry point: from the arguments to one command's module.

That has DESCRIPTION, EXAMPLES, `configure(parser)` and `execute(args, machine)`. It may have
`parse(parser, words)` in place of argparse's own, and `on_failure(words, machine, status)`.
"""

import io
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from types import ModuleType

from cudaup import __version__, trace
from cudaup.cli.boundary import exit_status_of
from cudaup.cli.terminal import say_verbatim
from cudaup.errors import BadInputError
from cudaup.light_typing import NoReturn
from cudaup.system.machine import Machine

# Each is a module of this package. Only the one that is asked for gets imported.
_COMMANDS = {
    "run": "run a command under the right toolchain",
    "env": "print the environment that `run` would use",
    "which": "print the path of one component, such as ptxas",
    "list": "show every toolkit on this machine",
    "install": "fetch a CUDA release, without root",
    "uninstall": "remove a release from cudaup's store",
    "pin": "pin this project to a CUDA version",
    "lock": "record the pin's exact packages in cudaup.lock",
    "sync": "install exactly what cudaup.lock records",
    "download": "fill a folder with packages, for machines with no network",
    "cache": "delete what cudaup can make again, with `cache clean`",
    "doctor": "show what each framework would use, and what will break",
    "diff": "compare doctor reports of several machines",
    "explain": "name the toolchain cause in a build or server log",
    "check": "assemble PTX with many ptxas releases",
    "shim": "write a stand-in for ptxas that checks with many releases",
    "each": "run a command once per toolkit",
    "bisect": "find the release at which a command's result changes",
    "parity": "show where compiled math differs from eager math",
    "build": "build CUDA sources with nvcc, with no shell",
    "completion": "print a script that makes a shell complete cudaup's commands",
}


class _Formatter(RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        # A fixed width spares argparse from importing shutil on every start.
        super().__init__(prog, max_help_position=22, width=80)

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        import textwrap

        return text if "\n" in text else textwrap.fill(text, width)


class _Parser(ArgumentParser):
    def __init__(self, prog: str, description: str, epilog: str) -> None:
        # No abbreviations: a flag added later would break the scripts that use them.
        super().__init__(
            prog, None, description, epilog, formatter_class=_Formatter, allow_abbrev=False
        )

    def error(self, message: str) -> NoReturn:
        raise BadInputError(f"{message}\nSee `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None, machine: Machine | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Paths need not be valid text, nor fit the code page of a pipe on Windows.
        encoding = "utf-8" if sys.platform == "win32" else None
        sys.stdout.reconfigure(encoding=encoding, errors="surrogateescape")
    here = machine or Machine.current()

    def on_failure(status: int) -> None:
        command = _module(arguments[0]) if arguments and arguments[0] in _COMMANDS else None
        if command and hasattr(command, "on_failure"):
            command.on_failure(arguments[1:], here, status)

    return exit_status_of(lambda: _dispatch(arguments, here), on_failure)


def _dispatch(arguments: list[str], machine: Machine) -> int:
    if not arguments or arguments[0] not in _COMMANDS:
        _explain_commands(arguments)
    name, *words = arguments
    command = _module(name)
    parser = _Parser(f"cudaup {name}", command.DESCRIPTION, f"examples:\n{command.EXAMPLES}")
    _configure(parser, command)
    args = getattr(command, "parse", ArgumentParser.parse_args)(parser, words)
    trace.listener = say_verbatim if args.verbose else None
    try:
        return int(command.execute(args, machine))
    finally:
        trace.listener = None


def _module(name: str) -> ModuleType:
    return __import__(f"cudaup.cli.{name}", fromlist=["execute"])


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
    for name, summary in _COMMANDS.items():
        _configure(commands.add_parser(name, help=summary), _module(name))
    return parser


def _explain_commands(arguments: list[str]) -> NoReturn:
    table = "\n".join(f"  {name:<12}{summary}" for name, summary in _COMMANDS.items())
    parser = _Parser(
        "cudaup",
        "cudaup makes every GPU framework compile with the right CUDA toolchain.\n\n"
        f"commands:\n{table}",
        "Start with `cudaup doctor`, then put `cudaup run --` before your command.\n"
        "`cudaup COMMAND --help` gives a command's options.",
    )
    parser.usage = "%(prog)s COMMAND [options]"
    parser.add_argument("--version", action="version", version=f"cudaup {__version__}")
    if not arguments:
        parser.print_help(sys.stderr)
        sys.exit(BadInputError.exit_status)
    parser.parse_known_args(["--help"] if arguments[0] == "help" else arguments[:1])
    from difflib import get_close_matches

    near = get_close_matches(arguments[0].lower(), _COMMANDS, 1)
    if arguments[0].startswith("-"):
        parser.error(
            f"{arguments[0]} belongs after a command, as in `cudaup run {arguments[0]} ...`"
        )
    parser.error(
        f"unknown command {arguments[0]!r}" + "".join(f"; did you mean {n!r}?" for n in near)
    )
