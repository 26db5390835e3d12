"""The CHOICE flags, which every command that makes a plan takes."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from cudaup.cli.terminal import printable, say
from cudaup.consumers import CONSUMERS, GROUPS
from cudaup.errors import BadInputError
from cudaup.inventory.machine import Machine
from cudaup.inventory.pin import choice_in_project
from cudaup.model.choice import Choice, split_words
from cudaup.model.parts import parse_parts
from cudaup.plan.planner import Planner
from cudaup.plan.result import Plan
from cudaup.planning import planner_for


def add_choice(parser: ArgumentParser, several: bool = False) -> None:
    """With `several`, --toolkit is repeatable and fills `toolkits`."""
    add = parser.add_argument_group("choosing").add_argument
    add(
        "--arch",
        action="append",
        metavar="A",
        help="target, such as sm_103, 9.0a or H100; repeatable (default: the visible GPUs)",
    )
    add("--driver", metavar="X.Y", help="the driver's CUDA level (default: this machine's)")
    specs = "13, 13.0.2, '>=12.8,<13' or a path"
    if several:
        about = f"use these toolkits: {specs}; repeatable (default: every toolkit)"
        add("--toolkit", action="append", dest="toolkits", metavar="SPEC", help=about)
        parser.set_defaults(toolkit=None)
    else:
        add("--toolkit", metavar="SPEC", help=f"use this toolkit: {specs}")
    add(
        "--for",
        action="append",
        dest="consumers",
        metavar="CONSUMER[,...]",
        help=f"plan for these alone, and require them: {', '.join([*CONSUMERS, *GROUPS])}",
    )
    add(
        "--python", metavar="PATH", help="the Python to inspect (default: the command's, or PATH's)"
    )
    add("--exact", action="store_true", default=None, help="make compiled math match eager math")
    add("--install", action="store_true", help="download what the plan lacks")
    add("--strict", action="store_true", default=None, help="refuse instead of warning")
    add("-q", "--quiet", action="store_true", help="print no warnings")


def add_with(parser: ArgumentParser) -> None:
    about = "with --install: also these parts, such as cublas,nvrtc"
    parser.add_argument("--with", action="append", dest="parts", metavar="PART[,...]", help=about)


def planner_from(args: Namespace, machine: Machine, command: Sequence[str] = ()) -> Planner:
    choice = choice_from(args, machine)
    if words := getattr(args, "parts", None):
        if not choice.install:
            raise BadInputError("--with names parts to install, so it needs --install")
        choice = choice._replace(parts=parse_parts(split_words(words)))
    return planner_for(machine, choice, command, report=None if args.quiet else say)


def choice_from(args: Namespace, machine: Machine) -> Choice:
    return choice_in_project(
        machine,
        arch=args.arch,
        driver=args.driver,
        toolkit=args.toolkit,
        consumers=args.consumers,
        python=args.python,
        install=args.install,
        strict=args.strict,
        exact=args.exact,
    )


def announce(plan: Plan, args: Namespace) -> None:
    if not args.quiet:
        for warning in plan.warnings:
            say(printable(warning, keep=""), "warning")
        for note in plan.notes:
            say(printable(note, keep=""), "note")
