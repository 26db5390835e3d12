"""`cudaup download`."""

from argparse import ArgumentParser, Namespace

from cudaup.cli import flags
from cudaup.cli.reports import print_report
from cudaup.cli.store import options
from cudaup.cli.terminal import reporter, tell
from cudaup.errors import BadInputError, RefusedError
from cudaup.inventory.pin_file import parse_platforms
from cudaup.model.choice import split_words
from cudaup.model.package import Selection
from cudaup.model.request import Request
from cudaup.model.spec import parse_release_spec
from cudaup.store.locking import current_lock
from cudaup.store.offline import download
from cudaup.system.folders import expand_home
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Fill a folder with packages, from which `install --from` and `sync --from` work with no "
    "network. With no SPEC, the packages are those of the project's lock."
)
EXAMPLES = """\
  cudaup download 13.0 12.4 --with cublas --to packages
  cudaup download --platform linux-aarch64 --to packages"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("specs", nargs="*", metavar="SPEC", help=options.SPEC_HELP)
    parser.add_argument("--to", required=True, metavar="FOLDER", help="the folder to fill")
    options.add_parts(parser)
    flags.add_platform(parser.add_argument, "download for other platforms than this machine's")
    flags.add_json(parser.add_argument, "the packages")


def execute(args: Namespace, machine: Machine) -> int:
    platforms = parse_platforms(split_words(args.platforms)) or [machine.platform]
    specs, parts = list(map(parse_release_spec, args.specs)), flags.parts_from(args)
    if not specs and (parts or args.minimal):
        raise BadInputError("--with and --minimal need a SPEC; the lock has its own parts")
    wanted: list[tuple[Request | Selection, str]]
    if specs:
        wanted = [(Request(spec, parts, args.minimal), p) for spec in specs for p in platforms]
    else:
        locked = current_lock(machine, options.required_pin(machine), reporter(args)).platforms
        if absent := [platform for platform in platforms if platform not in locked]:
            raise RefusedError(f"the lock has no {absent[0]}; it has {', '.join(locked)}")
        wanted = [(locked[platform], platform) for platform in platforms]
    folder = expand_home(machine, args.to)
    done = download(machine, wanted, folder, reporter(args))
    for selection, platform in done:
        tell(args, f"CUDA {selection.release} for {platform}: {len(selection.packages)} packages")
    if args.json:
        downloaded = [{"platform": platform, **selection.as_json()} for selection, platform in done]
        print_report(folder=folder, downloaded=downloaded)
    return 0
