"""`cudaup build`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from cudaup.cli import flags
from cudaup.cli.parser import Parser
from cudaup.cli.terminal import printable, reporter, say_verbatim
from cudaup.errors import BadInputError
from cudaup.model.shell import as_typed
from cudaup.model.version import as_text
from cudaup.nvcc.builder import run_build
from cudaup.nvcc.compiler import Compiler, compiler_on_path
from cudaup.nvcc.kinds import KINDS
from cudaup.nvcc.request import BuildRequest, request_from
from cudaup.system.machine import Machine
from cudaup.system.stopping import orderly_stop
from cudaup.system.user_files import own_descriptor

DESCRIPTION = (
    "Build CUDA sources with the nvcc on PATH, or with that of --toolkit, and print the "
    "result's path. A cached result is used again while its sources, headers, flags and "
    "compilers are unchanged. The flags after `--` go to nvcc.\n\n"
    "The exit status is 1 if the build fails, and 3 if nvcc or its host compiler is missing."
)
EXAMPLES = """\
  cudaup build saxpy.cu --kind cubin --arch sm_90 -o saxpy.cubin
  cudaup build a.cu b.cu --kind library --arch all -o out/ -- -std=c++17 -O3
  cudaup build main.cu out/a.a --kind executable --toolkit 13.0 -o main"""


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s SOURCE... [options] [-- NVCC_FLAG ...]"
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="sources, and objects or libraries to link")
    add("--kind", metavar="K", help=f"{', '.join(KINDS)} (default: by OUT's suffix, else cubin)")
    add("-o", "--output", metavar="OUT", help="a file or a folder (default: leave it in the cache)")
    flags.add_arch(add, "the visible GPUs, else nvcc's own", ", or all, all-major or native")
    flags.add_toolkit(add, "use this toolkit's nvcc")
    add("--install", action="store_true", help="download the --toolkit if it is not here")
    flags.add_with(add)
    add("--no-cache", action="store_true", help="run nvcc even if the result is in the cache")
    flags.add_json(add, "the build")
    add("-v", "--verbose", action="store_true", help="show each probe, and the commands run")


def parse(parser: Parser, words: Sequence[str]) -> Namespace:
    own, nvccs = flags.split_at_dashes(words)
    found = parser.parse_known_intermixed_args(own, Namespace(flags=nvccs))
    return parser.without_strays(*found, "put nvcc's flags after `--`")


def execute(args: Namespace, machine: Machine) -> int:
    request = request_from(machine, args.sources, args.kind, args.arch, args.flags, args.output)
    with orderly_stop():
        built = run_build(request, _compiler(args, machine, request), not args.no_cache)
    if args.verbose:
        typed = [as_typed(command, machine.windows) for command in built.commands]
        for line in typed or ["from the cache"]:
            say_verbatim(line)
        if built.uncacheable:
            say_verbatim(f"the result is not cached, because {built.uncacheable}")
    if built.warnings and not args.quiet and sys.stderr:
        print(printable(built.warnings, keep="\n\t"), file=sys.stderr)
    if args.json:
        from cudaup.cli.reports import print_report

        print_report(
            output=built.path,
            kind=request.kind.name,
            cached=not built.commands,
            nvcc={"path": built.compiler.path, "version": as_text(built.compiler.version())},
            commands=built.commands,
            warnings=built.warnings.splitlines(),
        )
    elif own_descriptor(built.path) != 1:  # where the path would end up in the product
        print(built.path)
    return 0


def _compiler(args: Namespace, machine: Machine, request: BuildRequest) -> Compiler:
    parts = flags.parts_to_install(args, args.install)
    if args.toolkit is not None:
        from cudaup.nvcc.toolkits import compiler_of

        return compiler_of(
            machine, args.toolkit, request, args.reader, args.install, reporter(args), parts
        )
    if args.install:
        raise BadInputError("--install needs a toolkit to fetch\nName one, as in --toolkit 13.")
    return compiler_on_path(machine, "Give --toolkit SPEC, or put `cudaup run --` first.")
