"""The flags that several commands take, declared once so that each means one thing."""

import os
from argparse import REMAINDER, Action, ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from typing import Any

from cudaup.errors import BadInputError
from cudaup.model.choice import split_words
from cudaup.model.parts import parse_parts

# The `add_argument` of a parser, or of one of its groups.
Add = Callable[..., object]
VERSIONS = (
    "a version (13, 13.0, cu128), a release (13.0.2), a compiler build (13.0.88), "
    "a range ('>=12.8,<13')"
)
_SPECS = f"{VERSIONS}, latest, or a path with a slash in it"
_SWITCHES = {
    "--exact": "make Triton's and torch.compile's math match eager PyTorch",
    "--libs": "make missing CUDA libraries loadable; this changes LD_LIBRARY_PATH",
    "--strict": "treat warnings as errors",
}


class _OneToolkit(Action):
    def __call__(self, parser: ArgumentParser, args: Namespace, value: Any, *_: Any) -> None:
        if args.toolkit not in (None, value):
            raise BadInputError(
                f"`{parser.prog}` takes one --toolkit, not both {args.toolkit} and {value}\n"
                "Give one, or a range such as '>=12.8'. `cudaup each` runs a command under several."
            )
        args.toolkit = value


def add_toolkit(add: Add, purpose: str = "use this toolkit") -> None:
    add("--toolkit", action=_OneToolkit, metavar="SPEC", help=f"{purpose}: {_SPECS}")


def add_toolkits(add: Add, default: str) -> None:
    about = f"use these toolkits: {_SPECS}; repeatable (default: {default})"
    add("--toolkit", action="append", dest="toolkits", metavar="SPEC", help=about)


def add_arch(add: Add, default: str = "the visible GPUs", also: str = "") -> None:
    about = (
        f"the GPU to target, such as sm_103, 9.0a or H100{also}; repeatable (default: {default})"
    )
    add("--arch", action="append", metavar="A", help=about)


def add_driver(add: Add, default: str = "this machine's") -> None:
    about = f"the driver to target: a CUDA level such as 12.8, or 580.65.06 (default: {default})"
    add("--driver", metavar="X.Y", help=about)


def add_for(add: Add, about: str) -> None:
    add("--for", action="append", dest="consumers", metavar="CONSUMER[,...]", help=about)


def add_python(add: Add, default: str = "the one on PATH") -> None:
    about = f"the interpreter or virtual environment to inspect (default: {default})"
    add("--python", metavar="PATH", help=about)


def add_switches(add: Add) -> None:
    """A switch that is not given is None, which leaves it to its variable or the pin."""
    for flag, about in _SWITCHES.items():
        add(flag, action="store_true", default=None, help=about)


def add_with(
    add: Add, about: str = "with --install: also get these parts, such as cublas,nvrtc"
) -> None:
    add("--with", action="append", dest="parts", metavar="PART[,...]", help=about)


def parts_from(args: Namespace) -> frozenset[str]:
    return parse_parts(split_words(args.parts))


def parts_to_install(args: Namespace, may_install: bool) -> frozenset[str]:
    if args.parts and not may_install:
        raise BadInputError("--with names parts to install, so it needs --install")
    return parts_from(args)


def add_platform(add: Add, about: str) -> None:
    about = f"{about}, such as linux-aarch64; repeatable"
    add("--platform", action="append", dest="platforms", metavar="P", help=about)


def add_json(add: Add, what: str) -> None:
    add("--json", action="store_true", help=f"print {what} as JSON")


def add_command(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND [ARGUMENT ...]"
    parser.add_argument("command", nargs=REMAINDER, metavar="COMMAND", help="what to run")


def command_from(args: Namespace, example: str) -> list[str]:
    command: list[str] = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command or not command[0]:
        raise BadInputError(f"no command to run\nWrite it after `--`: {example}")
    return command


def output_folder(folder: str | None, flag: str) -> str | None:
    """Refuse a folder that cannot be written, before the work that would fill it."""
    from cudaup.system.user_files import check_output

    if folder == "":
        raise BadInputError(f"{flag} needs the name of a folder")
    if folder:
        try:
            check_output(os.path.join(folder, "cudaup-output"))
        except OSError as error:
            raise BadInputError(f"cannot write to the folder {folder}: {error.strerror}") from None
    return folder


def split_at_dashes(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """For flags that are another tool's. argparse drops `--`, and would take them for files."""
    end = words.index("--") if "--" in words else len(words)
    return list(words[:end]), list(words[end + 1 :])
