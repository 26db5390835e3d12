"""The flags that the commands which fetch packages share."""

from argparse import ArgumentParser, Namespace

from cudaup.cli import flags
from cudaup.errors import BadInputError
from cudaup.inventory.pin import find_pin
from cudaup.model.parts import PARTS
from cudaup.model.pin import Pin
from cudaup.system.machine import Machine

SPEC_HELP = f"{flags.VERSIONS} or latest"


def add_parts(parser: ArgumentParser) -> None:
    flags.add_with(parser.add_argument, f"also these parts: {', '.join(list(PARTS)[1:])}")
    parser.add_argument(
        "--minimal",
        action="store_true",
        help="only ptxas and libdevice, which is all that Triton and lit need",
    )


def add_source(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--from",
        dest="source",
        metavar="FOLDER",
        help="take packages from this folder, which `cudaup download` fills, with no network",
    )


def with_source(args: Namespace, machine: Machine) -> Machine:
    if args.source is None:
        return machine
    if not args.source:
        raise BadInputError("--from needs a folder")
    return machine._replace(environ={**machine.environ, "CUDAUP_PACKAGES": args.source})


def required_pin(machine: Machine, with_toolkit: bool = True) -> Pin:
    pin = find_pin(machine)
    if not pin or (with_toolkit and not pin.toolkit):
        lack = f"{pin.path} names no toolkit" if pin else "no folder from here up has a pin"
        raise BadInputError(f"{lack}\nMake one with `cudaup pin SPEC`.")
    return pin
