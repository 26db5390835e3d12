"""`cudaup shim`. What the written file does is in ptx/shim/."""

from argparse import ArgumentParser, Namespace

from cudaup.cli.ptx.assembling import add_assembling, parse_assembling, select_assemblers
from cudaup.cli.terminal import tell, warn
from cudaup.model.shell import needs_quotes, quoted
from cudaup.ptx.arguments import files_named_by, parse_arguments
from cudaup.ptx.cache import open_cache
from cudaup.ptx.launcher import ShimSettings, variables_to_carry, write_shim
from cudaup.ptx.matrix import Matrix, Options
from cudaup.ptx.shim.unchecked import log_of
from cudaup.ptx.source import parse_source
from cudaup.selection.selector import Assembler
from cudaup.system.folders import expand_home
from cudaup.system.machine import Machine
from cudaup.system.stopping import orderly_stop

DESCRIPTION = (
    "Write a program that stands in for ptxas, and print its path. It accepts PTX only if "
    "every release that supports the PTX does, so LLVM's lit tests with all of them in one "
    "pass. It selects the releases again on each call, and needs the Python that wrote it. The "
    "flags after `--` go to every ptxas."
)
EXAMPLES = """\
  cudaup shim build/ptxas-all
  LLVM_PTXAS_EXECUTABLE=$PWD/build/ptxas-all llvm-lit llvm/test/CodeGen/NVPTX
  cudaup shim --toolkit 11.8 --toolkit '>=12.8' --install build/ptxas-all"""

parse = parse_assembling


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] PATH [-- PTXAS_FLAG ...]"
    parser.add_argument("path", metavar="PATH", help="the file to write")
    parser.add_argument(
        "--force", action="store_true", help="replace PATH even if it is not a shim"
    )
    parser.add_argument(
        "--oldest-version",
        action="store_true",
        help="answer --version as the oldest release, for LLVM 21 and older, whose 32-bit tests "
        "run only below CUDA 12",
    )
    add_assembling(parser)


def execute(args: Namespace, machine: Machine) -> int:
    open_cache(machine)  # refuses a malformed size now, and not in every test
    selector, assemblers = select_assemblers(args, machine)
    flags = args.ptxas_flags
    for name in files_named_by(flags):  # the shim runs in other folders
        whole = expand_home(machine, name)
        flags = [whole if f == name else f.replace(f"={name}", f"={whole}") for f in flags]
    _try_flags(machine, assemblers[-1], flags)
    settings = ShimSettings(
        toolkits=[spec.text for spec in selector.specs],
        python=None if args.python is None else selector.python.executable,
        flags=flags,
        strict=args.strict,
        timeout=args.timeout,
        jobs=args.jobs,
        use_cache=not args.no_cache,
        variables=variables_to_carry(machine),
        oldest_version=args.oldest_version,
    )
    path = write_shim(machine, args.path, settings, args.force)
    print(path)
    if needs_quotes(path):
        warn(args, ["lit does not quote this path, so it needs one without spaces or shell signs"])
    tell(args, f"it checks with ptxas {', '.join(assembler.label for assembler in assemblers)}")
    if len(assemblers) > 1 and not args.strict:
        tell(args, f"a test that needs what no one of them has is listed in {log_of(path)}")
    tell(args, f"run lit with LLVM_PTXAS_EXECUTABLE={path if machine.windows else quoted(path)}")
    return 0


def _try_flags(machine: Machine, newest: Assembler, words: list[str]) -> None:
    """A word that ptxas would take for a file is refused now, and not in every test."""
    flags = parse_arguments(words).flags
    if not all(flag.startswith("-") for flag in flags):
        source, text = parse_source("<empty>", b".version 7.0\n.target sm_75\n")
        with orderly_stop(), Matrix(machine, Options(flags, use_cache=False)) as matrix:
            list(matrix.run([(source, text, [(newest, None)])]))
