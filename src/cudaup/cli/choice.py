"""The CHOICE flags, which every command that makes a plan takes."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from cudaup.cli import flags
from cudaup.cli.streams import write_line
from cudaup.cli.terminal import as_printed, printable, reporter
from cudaup.consumers import consumer_names
from cudaup.inventory.pin import choice_in_project
from cudaup.model.choice import Choice
from cudaup.model.fix import Message
from cudaup.plan.planner import Planner
from cudaup.plan.result import Plan
from cudaup.planning import planner_for
from cudaup.system.machine import Machine

_ABOUT_CHOOSING = """\
  A consumer is a program or framework that needs CUDA's tools. The plan gives
  each a toolkit. CUDAUP_ARCH, CUDAUP_DRIVER, CUDAUP_TOOLKIT, CUDAUP_FOR,
  CUDAUP_EXACT, CUDAUP_LIBS and CUDAUP_STRICT stand in for these flags. A flag
  outranks its variable, which outranks the project's pin."""


def add_choice(parser: ArgumentParser, several: bool = False, parts: bool = False) -> None:
    """With `several`, --toolkit is repeatable and fills `toolkits`. `parts` adds --with."""
    add = parser.add_argument_group("choosing toolkits", _ABOUT_CHOOSING).add_argument
    flags.add_arch(add)
    flags.add_driver(add)
    if several:
        flags.add_toolkits(add, "every toolkit")
    else:
        flags.add_toolkit(add)
    names = ", ".join(consumer_names())
    flags.add_for(
        add, f"plan only for these consumers, and refuse if one cannot be served: {names}"
    )
    flags.add_python(add, "the one that the command runs, else the one on PATH")
    flags.add_switches(add)
    add("--install", action="store_true", help="download the releases and parts that are missing")
    if parts:
        flags.add_with(add)
    parser.set_defaults(toolkit=None, parts=None)


def planner_from(args: Namespace, machine: Machine, command: Sequence[str] = ()) -> Planner:
    choice = choice_from(args, machine)
    if args.parts:
        choice = choice._replace(parts=flags.parts_to_install(args, choice.install))
    return planner_for(machine, choice, command, report=reporter(args))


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
        libs=args.libs,
    )


def announce(plan: Plan, args: Namespace) -> None:
    for line in announcements(plan, args):
        write_line(line)


def announcements(plan: Plan, args: Namespace) -> list[str]:
    """The plan's warnings and notes, as they are printed."""
    said = [(warning, "warning") for warning in plan.warning_messages]
    said += [(Message(note), "note") for note in plan.notes]
    return [
        as_printed([message._replace(text=printable(message.text, keep=""))], kind, args.reader)
        for message, kind in said
        if not args.quiet
    ]
