"""`cudaup install`."""

from argparse import ArgumentParser, Namespace

from cudaup.cli.reports import print_report, toolkit_json
from cudaup.cli.terminal import say
from cudaup.inventory.machine import Machine
from cudaup.model.request import Request
from cudaup.model.spec import parse_spec
from cudaup.store.install import install

DESCRIPTION = (
    "Install CUDA releases from NVIDIA's wheels into cudaup's store, side by side and without "
    "root, and print their roots. Downloads go through pip or uv, with your settings for them."
)
EXAMPLES = """\
  cudaup install 13.0
  cudaup install 12.9.1 '>=13.4'"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "specs", nargs="+", metavar="SPEC", help="13, 13.0, 13.0.2, 13.0.88 or '>=12.8,<13'"
    )
    parser.add_argument("--json", action="store_true", help="describe the toolkits as JSON")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def execute(args: Namespace, machine: Machine) -> int:
    specs = [parse_spec(text) for text in args.specs]
    toolkits = [install(machine, Request(spec), None if args.quiet else say) for spec in specs]
    if args.json:
        print_report(toolkits=[toolkit_json(toolkit) for toolkit in toolkits])
    else:
        print("\n".join(toolkit.root for toolkit in toolkits))
    return 0
