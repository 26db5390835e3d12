"""The flags that `check` and `shim` share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence

from cudaup import trace
from cudaup.cli import flags
from cudaup.cli.parser import Parser
from cudaup.cli.terminal import audience, warn
from cudaup.ptx.arguments import parse_arguments
from cudaup.ptx.matrix import DEFAULT_TIMEOUT
from cudaup.selection.fetching import fetch_missing
from cudaup.selection.selector import Assembler, Selector, parse_specs
from cudaup.system.machine import Machine


def add_assembling(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("assembling").add_argument
    flags.add_toolkits(add, "every distinct ptxas")
    add(
        "--install",
        action="store_true",
        help="download the ptxas of each selected series (12.8, 12.9, ...) that is missing; "
        "with no --toolkit, of every series from 11.8 on",
    )
    flags.add_python(add)
    add(
        "--strict",
        action="store_true",
        help="fail if any release does not support a file, or has a broken ptxas",
    )
    add(
        "--timeout",
        type=_seconds,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="the time allowed to one ptxas (default: %(default)g)",
    )
    add(
        "-j",
        "--jobs",
        type=_count,
        metavar="N",
        help="how many ptxas run at once (default: one for each core)",
    )
    add("--no-cache", action="store_true", help="neither read nor write cached results")


def parse_assembling(parser: Parser, words: Sequence[str]) -> Namespace:
    """After `--`, the words from the first flag on go to `ptxas_flags`."""
    own, after = flags.split_at_dashes(words)
    starts = (i for i, word in enumerate(after) if word.startswith("-") and word != "-")
    first_flag = next(starts, len(after))
    found = parser.parse_known_intermixed_args([*own, *after[:first_flag]])
    args = parser.without_strays(*found, "put ptxas's flags after `--`")
    args.ptxas_flags = after[first_flag:]
    given = parse_arguments(args.ptxas_flags)
    if given.inputs or given.string or given.output or given.asks_about_ptxas:
        parser.error("ptxas's flags may not name an input or an output, or ask for its help")
    return args


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) <= 1e6:
        raise ArgumentTypeError(f"{text!r} is not a number of seconds, above 0 and up to 1000000")
    return float(text)


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < float(text) <= 4096:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 to 4096")
    return int(text)


def select_assemblers(args: Namespace, machine: Machine) -> tuple[Selector, list[Assembler]]:
    specs = parse_specs(machine, args.toolkits)
    selector = before = Selector(machine, specs, args.python)
    if args.install:
        fetch_missing(
            machine,
            before,
            lambda spec: [ptxas.version for ptxas in before.ptxas_of(spec) if not ptxas.problem],
            minimal=True,
            strict=args.strict,
            audience=audience(args),
        )
        selector = Selector(machine, specs, args.python)
    assemblers = selector.assemblers(args.strict)
    if trace.listener:
        for assembler in assemblers:
            trace.listener(f"selected ptxas {assembler.label} at {assembler.path}")
    warn(args, selector.warnings)
    return selector, assemblers
