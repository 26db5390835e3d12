"""`cudaup pin`."""

import json
import os
from argparse import ArgumentParser, Namespace
from typing import Any

from cudaup.cli import flags
from cudaup.cli.reports import print_report
from cudaup.cli.store import options
from cudaup.cli.terminal import printable, tell
from cudaup.consumers.base.needs import parts_for
from cudaup.inventory.pin import read_pin
from cudaup.inventory.pin_file import checked
from cudaup.model.choice import Choice, arch_words, parse_choice, split_words
from cudaup.model.pin import Pin
from cudaup.model.text import legible
from cudaup.model.version import as_text
from cudaup.plan.inputs import gather_inputs
from cudaup.store.pinning import pin_target, write_pin
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Record which CUDA this project uses, in [tool.cudaup] of its pyproject.toml, or else in "
    "cudaup.toml. Commands that are run in the project then follow the pin, unless "
    "CUDAUP_NO_PIN=1 is set.\n\n"
    "Settings that are not given stay, and --with adds to the parts. With no argument, show "
    "the pin."
)
EXAMPLES = """\
  cudaup pin 13.0
  cudaup pin '>=12.8,<13' --with cublas --arch sm_90 --strict"""


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("spec", nargs="?", metavar="SPEC", help=flags.VERSIONS)
    options.add_parts(parser)
    flags.add_for(add, "plan only for these consumers, and pin the parts that they need")
    flags.add_arch(add, "left to each machine")
    flags.add_driver(add, "left to each machine")
    flags.add_switches(add)
    flags.add_platform(add, "lock only for these platforms")
    flags.add_json(add, "the pin")


def execute(args: Namespace, machine: Machine) -> int:
    if settings := _settings(args, machine):
        checked(settings)
        write_pin(path := pin_target(), settings)
        pin = read_pin(machine, path)
        reason = pin and pin.request and pin.request.spec.why_impossible
        if reason:
            tell(args, f"no release of CUDA in this pin can be installed: {reason}", "warning")
        next_step = "" if reason else "; `cudaup sync` locks and installs it"
        tell(args, f"wrote the pin to {legible(path)}{next_step}")
    else:
        pin = options.required_pin(machine, with_toolkit=False)
    assert pin
    if args.json:
        print_report(path=pin.path, settings=_described(pin))
    elif not settings:
        lines = (
            f"  {key} = {json.dumps(value)}" for key, value in _described(pin).items() if value
        )
        print(printable("\n".join([legible(pin.path), *lines])))
    return 0


def _described(pin: Pin) -> dict[str, Any]:
    choice = parse_choice(pin.variables)
    return {
        **pin.locked_settings(),
        "toolkit": pin.toolkit,
        "arch": list(map(str, choice.archs)),
        "driver": as_text(choice.driver),
        "for": choice.consumers,
        "exact": choice.exact,
        "strict": choice.strict,
        "libs": choice.libs,
    }


def _settings(args: Namespace, machine: Machine) -> dict[str, Any]:
    consumers = [word.lower() for word in split_words(args.consumers)]
    parts = flags.parts_from(args)
    if consumers:
        participants = gather_inputs(
            machine, Choice(consumers=tuple(consumers)), (), None
        ).participants
        parts |= parts_for(participant.role for participant in participants if participant.required)
    if parts and os.path.exists(path := pin_target()) and (former := read_pin(machine, path)):
        parts |= former.parts
    settings = {
        "with": sorted(parts),
        "minimal": args.minimal,
        "for": consumers,
        "arch": arch_words(args.arch),
        "driver": args.driver,
        "exact": args.exact,
        "strict": args.strict,
        "libs": args.libs,
        "platforms": split_words(args.platforms),
    }
    named = {} if args.spec is None else {"toolkit": args.spec.strip()}
    return {**named, **{key: value for key, value in settings.items() if value}}
