"""`cudaup lock`."""

from argparse import ArgumentParser, Namespace

from cudaup.cli import flags
from cudaup.cli.reports import print_report
from cudaup.cli.store import options
from cudaup.cli.terminal import reporter, tell
from cudaup.inventory.lock import lock_path, read_lock
from cudaup.store.locking import current_lock
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Record the exact packages of the project's pin, for each platform, in cudaup.lock. "
    "Nothing is installed. The locked release stays for as long as the pin admits it."
)
EXAMPLES = """\
  cudaup lock
  cudaup lock --upgrade"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--upgrade", action="store_true", help="move to the newest release that the pin admits"
    )
    options.add_source(parser)
    flags.add_json(parser.add_argument, "the lock")


def execute(args: Namespace, machine: Machine) -> int:
    machine, pin = options.with_source(args, machine), options.required_pin(machine)
    before = None if args.upgrade else read_lock(pin)
    lock = current_lock(machine, pin, reporter(args), args.upgrade)
    if lock == before:
        tell(args, f"{lock_path(pin)} is up to date")
    if args.json:
        print_report(path=lock_path(pin), lock=lock.as_json())
    return 0
