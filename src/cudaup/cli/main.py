"""The entry point: from the arguments to one command's module.

That has DESCRIPTION, EXAMPLES, `configure(parser)` and `execute(args, machine)`. It may have
`parse(parser, words)` in place of argparse's own, and `on_failure(words, machine, status)`.
"""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from types import ModuleType

from cudaup import __version__, trace
from cudaup.cli.boundary import exit_status_of, prepare_stdout
from cudaup.cli.parser import Parser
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
# These have scratch folders and child processes to clear up on SIGTERM, as does any command under
# --install or --verify. The others that have see to it themselves.
_FETCHING = ("install", "lock", "sync", "download")


def main(argv: Sequence[str] | None = None, machine: Machine | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    prepare_stdout()
    here = machine or Machine.current()

    def on_failure(status: int) -> None:
        command = _module(arguments[0]) if arguments and arguments[0] in _COMMANDS else None
        if command and hasattr(command, "on_failure"):
            command.on_failure(arguments[1:], here, status)

    return exit_status_of(lambda: _dispatch(arguments, here), on_failure)


def _dispatch(arguments: list[str], machine: Machine) -> int:
    if len(arguments) == 2 and arguments[0] == "help":
        arguments = [arguments[1], "--help"]
    if not arguments or arguments[0] not in _COMMANDS:
        _explain_commands(arguments)
    name, *words = arguments
    command = _module(name)
    parser = Parser(f"cudaup {name}", command.DESCRIPTION, f"examples:\n{command.EXAMPLES}")
    _configure(parser, command)
    args = getattr(command, "parse", Parser.parse_args)(parser, words)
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
    parser = Parser(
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
    from cudaup.model.spelling import nearest

    word, near = arguments[0], nearest(arguments[0], _COMMANDS)
    if word.startswith("-"):
        parser.error(f"{word} belongs after a command, as in `cudaup run {word} ...`")
    parser.error(f"unknown command {word!r}" + (f"; did you mean {near!r}?" if near else ""))
