"""`cudaup sync`."""

from argparse import ArgumentParser, Namespace

from cudaup.cli import flags
from cudaup.cli.reports import print_report, toolkit_json
from cudaup.cli.store import options
from cudaup.cli.terminal import reporter
from cudaup.store.install import install_exactly
from cudaup.store.locking import current_lock, frozen_lock
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Install exactly the packages in the project's cudaup.lock, and print the toolkit's "
    "folder. The lock is made first if it is missing or stale. It is stale if the pin's "
    "toolkit, parts or platforms have changed, or if it lacks this platform."
)
EXAMPLES = """\
  cudaup sync
  cudaup sync --locked --from /shared/cuda-packages"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--locked", action="store_true", help="fail if the lock is missing or stale, for CI"
    )
    options.add_source(parser)
    flags.add_json(parser.add_argument, "the toolkit")


def execute(args: Namespace, machine: Machine) -> int:
    machine, pin = options.with_source(args, machine), options.required_pin(machine)
    lock = frozen_lock(machine, pin) if args.locked else current_lock(machine, pin, reporter(args))
    wanted = lock.platforms[machine.platform]
    toolkit = install_exactly(machine, wanted, reporter(args))
    if args.json:
        print_report(toolkits=[toolkit_json(toolkit)])
    else:
        print(toolkit.root)
    return 0
