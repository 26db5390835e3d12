"""`cudaup cache clean`."""

from argparse import ArgumentParser, Namespace

from cudaup.cli import flags
from cudaup.cli.store.uninstall import report_removed
from cudaup.cli.terminal import reporter
from cudaup.store.cleaning import clean_cache
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Delete what cudaup can make again: probe answers, saved plans, cached results and builds, "
    "and the leftovers of killed installs. An overlay, which is a folder of links that gives a "
    "toolkit the standard layout, is deleted once its toolkit is gone. Toolkits stay, and so "
    "does whatever is in use.\n\n"
    "The cache is CUDAUP_CACHE_DIR, or else ~/.cache/cudaup."
)
EXAMPLES = """\
  cudaup cache clean
  cudaup cache clean --all"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=["clean"], type=str.lower, help="what to do")
    parser.add_argument(
        "--all",
        action="store_true",
        help="delete every overlay too, though other machines may be using them",
    )
    flags.add_json(parser.add_argument, "what was removed")


def execute(args: Namespace, machine: Machine) -> int:
    return report_removed(args, clean_cache(machine, args.all, reporter(args)))
