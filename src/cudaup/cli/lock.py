"""`cudaup lock`."""

from argparse import ArgumentParser, Namespace

from cudaup.cli import flags, store_flags
from cudaup.cli.reports import print_report
from cudaup.cli.terminal import reporter, tell
from cudaup.errors import RefusedError
from cudaup.inventory.lock import Lock, lock_path, read_lock
from cudaup.model.pin import Pin
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Record the exact packages of the project's pin, for each platform, in cudaup.lock. "
    "Nothing is installed, and a lock that is up to date stays as it is."
)
EXAMPLES = """\
  cudaup lock
  cudaup lock --upgrade"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--upgrade", action="store_true", help="move to the newest release that the pin admits"
    )
    store_flags.add_source(parser)
    flags.add_json(parser.add_argument, "the lock")


def execute(args: Namespace, machine: Machine) -> int:
    machine, pin = store_flags.with_source(args, machine), store_flags.required_pin(machine)
    before = None if args.upgrade else read_lock(pin)
    lock = current_lock(args, machine, pin, upgrade=args.upgrade)
    if lock == before:
        tell(args, f"{lock_path(pin)} is up to date")
    if args.json:
        print_report(path=lock_path(pin), lock=lock.as_json())
    return 0


def current_lock(
    args: Namespace, machine: Machine, pin: Pin, upgrade: bool = False, frozen: bool = False
) -> Lock:
    """The pin's lock, brought up to date unless it is `frozen`."""
    lock = None if upgrade else read_lock(pin)
    stale = lock and lock.why_stale(pin, machine.platform)
    if lock and not stale:
        return lock
    if frozen:
        problem = f"is stale: {stale}" if stale else "does not exist"
        raise RefusedError(f"{lock_path(pin)} {problem}\nFix: run `cudaup lock`, and commit it")
    from cudaup.store.locking import update_lock

    return update_lock(machine, pin, upgrade, reporter(args))
