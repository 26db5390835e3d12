"""`cudaup uninstall`."""

from argparse import ArgumentParser, Namespace

from cudaup.cli import flags
from cudaup.cli.reports import print_report
from cudaup.cli.terminal import reporter, tell
from cudaup.errors import BadInputError
from cudaup.model.spec import parse_spec
from cudaup.model.text import spoken_size
from cudaup.store.cleaning import Removed
from cudaup.store.removal import uninstall
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Remove every toolkit in cudaup's store that a SPEC admits. Toolkits that cudaup did not "
    "install are never touched."
)
EXAMPLES = """\
  cudaup uninstall 12.4
  cudaup uninstall '<13'"""


def configure(parser: ArgumentParser) -> None:
    about = f"{flags.VERSIONS} or a stored toolkit's root"
    parser.add_argument("specs", nargs="*", metavar="SPEC", help=about)
    parser.add_argument(
        "--all", action="store_true", help="remove every stored toolkit of this platform"
    )
    flags.add_json(parser.add_argument, "what was removed")


def execute(args: Namespace, machine: Machine) -> int:
    if bool(args.specs) == args.all:
        raise BadInputError("give a SPEC or --all\n`cudaup list` shows what is in the store.")
    specs = None if args.all else [parse_spec(text) for text in args.specs]
    removed = uninstall(machine, specs, reporter(args))
    for path, _ in removed:
        tell(args, f"removed {path}")
    return report_removed(args, removed)


def report_removed(args: Namespace, removed: Removed) -> int:
    if args.json:
        print_report(removed=[{"path": path, "bytes": size} for path, size in removed])
    freed = spoken_size(sum(size for _, size in removed))
    tell(args, f"freed {freed}" if removed else "nothing to remove")
    return 0
