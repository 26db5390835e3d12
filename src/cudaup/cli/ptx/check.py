"""`cudaup check`."""

import contextlib
import gc
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator, Sequence

from cudaup.cli.flags import add_arch, add_json, output_folder
from cudaup.cli.ptx.assembling import add_assembling, parse_assembling, select_assemblers
from cudaup.cli.ptx.check_comparing import add_comparing, check_that_it_compared, gate_from
from cudaup.cli.ptx.check_in_row import RowReport
from cudaup.cli.ptx.check_progress import ProgressBar
from cudaup.cli.ptx.check_reports import GithubReport, JsonReport, JunitReport, ResultWriter
from cudaup.cli.ptx.check_text import TextReport
from cudaup.cli.terminal import reporter, say, tell, warn
from cudaup.errors import BadInputError
from cudaup.model.choice import parse_choice
from cudaup.ptx.arguments import parse_arguments
from cudaup.ptx.gate import Gate
from cudaup.ptx.inputs import STDIN, list_files, shard_of, without
from cudaup.ptx.matrix import Matrix, Options, Row, Task
from cudaup.ptx.source import read_source
from cudaup.ptx.tally import Tally
from cudaup.selection.selector import Assembler, Selector, enclosing_row
from cudaup.system.machine import Machine
from cudaup.system.stopping import orderly_stop

TYPE_CHECKING = False
if TYPE_CHECKING:  # most runs need neither, and their imports are slow
    from cudaup.cli.ptx.check_sass import SassReport
    from cudaup.ptx.keeping import Keeper

DESCRIPTION = (
    "Assemble PTX with every ptxas release on this machine, and show which accept it. A "
    "release that does not know a file's PTX level or architecture is `unsupported`, which is "
    "no failure. The flags after `--` go to ptxas; PTX that calls external functions needs `-- "
    "-c`.\n\n"
    "The exit status is 1 if a release rejects a file, crashes or times out, or if no release "
    "supports a file. With --baseline it is 1 only if a result got worse, or changed in a way "
    "that --fail-on names."
)
EXAMPLES = """\
  cudaup check kernels/
  cudaup check --toolkit '>=12.4' --install --resources kernel.ptx
  llc -mtriple=nvptx64 -mcpu=sm_80 < test.ll | cudaup check - -- -c
  cudaup check --toolkit 12.8 --json --resources kernels/ > known.json
  cudaup check --baseline known.json --fail-on more-spills,new-warnings kernels/
  cudaup check --toolkit 12.9,13.0 --sass-diff attention kernel.ptx
  cudaup check --shard 2/4 --junit ptx.xml build/"""

parse = parse_assembling


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] PATH ... [-- PTXAS_FLAG ...]"
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="a file, a folder of *.ptx, or - for stdin")
    add_arch(add, "each file's .target")
    add("--shard", metavar="I/N", help="check only part I of N, counting from 1")
    add(
        "--exclude",
        action="append",
        metavar="PATTERN",
        help="leave out these files or folders, such as 'negative' or '*_bad.ptx'; repeatable",
    )
    add(
        "--lower-version",
        action="store_true",
        help="lower a file's .version for each release that does not know it",
    )
    add_assembling(parser)
    add_comparing(parser)
    add = parser.add_argument_group("reporting").add_argument
    add("--resources", action="store_true", help="add registers, spills, memory and code hashes")
    add("--keep", metavar="DIR", help="save each cubin in this folder")
    add(
        "-v", "--verbose", action="store_true", help="show each probe, and fold no rows or messages"
    )
    add_json(add, "every result")
    add("--junit", metavar="FILE", help="also write a JUnit XML report")
    add(
        "--github",
        action=BooleanOptionalAction,
        help="print GitHub annotations (default: under GitHub Actions)",
    )


def execute(args: Namespace, machine: Machine) -> int:
    gc.enable()  # unlike most commands, this one may run for hours
    flags, archs = _flags_and_archs(args)
    every_file = _files(args, machine)
    files = every_file if args.shard is None else shard_of(every_file, args.shard)
    in_row = None
    if not args.toolkits and (row := enclosing_row(machine)):
        args.toolkits = [row]
        in_row = RowReport(machine, flags, compares=bool(args.fail_on and not args.baseline))
    gate = gate_from(args, machine, every_file, flags, in_row)
    junit = None if args.junit is None else JunitReport(args.junit, [*files, *args.baseline])
    keeper = _keeper(output_folder(args.keep, "--keep"))
    selector, assemblers = select_assemblers(args, machine)
    sass = _sass_report(args, machine, selector)
    reports = [*filter(None, [junit, in_row]), *_printed(args, machine, assemblers, gate, sass)]

    tally, unread = Tally(len(assemblers)), False
    options = Options(
        [*flags, *(["-v"] if gate.resources else [])],
        args.timeout,
        args.jobs,
        use_cache=not args.no_cache,
        keep_cubins=bool(keeper or sass),
        read_code=bool(gate.resources or sass),
        lower_version=args.lower_version,
    )
    bar = ProgressBar(len(files) * len(assemblers) * max(len(archs), 1), hidden=args.quiet)
    with orderly_stop(), contextlib.closing(bar), Matrix(machine, options, bar.advance) as matrix:
        for source, cells in matrix.run(_tasks(files, archs, assemblers)):
            starts = range(0, len(cells), len(assemblers))
            rows = [Row(source, cells[i].arch, cells[i : i + len(assemblers)]) for i in starts]
            tally.add(judged := gate.judge(rows))
            for report in reports:
                report.add(judged)
            if keeper:
                keeper.keep(rows)
            if sass:
                sass.add(rows)
            if source.unread:
                say(f"{source.name} {source.problem}", "error")
                unread = True
    tally.assembled = matrix.assembled
    if gate.baseline and args.shard is None:
        tally.gone = gate.baseline.gone()
    check_that_it_compared(args, gate, tally)
    for report in reports:
        report.finish(tally)
    if keeper:
        tell(args, f"cubins saved in {args.keep}: {keeper.count}")
    if sass:
        sass.finish(as_text=not args.json, may_lack=bool(tally.failed_files))
    if unread:
        return BadInputError.exit_status
    return in_row.exit_status(tally) if in_row else int(bool(tally.failed_files))


def _files(args: Namespace, machine: Machine) -> list[str]:
    if not args.paths and (not sys.stdin or sys.stdin.isatty()):
        raise BadInputError("nothing to check\nName a file or a folder: cudaup check kernel.ptx")
    files = list_files(machine, args.paths or [STDIN])
    if args.exclude:
        if not all(args.exclude):
            raise BadInputError("--exclude needs a name or a pattern")
        files, idle = without(files, args.exclude)
        warn(args, [f"--exclude {pattern} matches no file" for pattern in idle])
        if not files:
            raise BadInputError("--exclude leaves no file to check")
    return files


def _printed(
    args: Namespace,
    machine: Machine,
    assemblers: Sequence[Assembler],
    gate: Gate,
    sass: "SassReport | None",
) -> Iterator[ResultWriter]:
    if args.json:
        flags = parse_arguments(args.ptxas_flags).flags
        yield JsonReport(assemblers, flags, sass.to_json if sass else dict)
    elif gate.baseline is None:
        yield TextReport(machine, assemblers, gate, args.verbose)
    else:
        from cudaup.cli.ptx.check_changes import ChangesReport

        yield ChangesReport(machine, len(assemblers), args.verbose)
    if machine.environ.get("GITHUB_ACTIONS") == "true" if args.github is None else args.github:
        # The runner reads both streams, and stdout has to stay JSON.
        yield GithubReport(machine, gate, sys.stderr if args.json else sys.stdout)


def _keeper(folder: str | None) -> "Keeper | None":
    if folder is None:
        return None
    from cudaup.ptx.keeping import Keeper

    return Keeper(folder)


def _sass_report(args: Namespace, machine: Machine, selector: Selector) -> "SassReport | None":
    if args.sass_diff is None:
        return None
    from cudaup.cli.ptx.check_sass import SassReport
    from cudaup.ptx.sass import Disassembler

    programs = selector.programs("nvdisasm")
    disassembler = Disassembler(machine, programs, args.timeout, args.install, reporter(args))
    return SassReport(machine, args.sass_diff, disassembler)


def _flags_and_archs(args: Namespace) -> tuple[list[str], list[str]]:
    given = parse_arguments(args.ptxas_flags)
    names = [*(args.arch or ()), *filter(None, [given.arch])]
    archs = [str(arch) for arch in parse_choice({}, arch=names).archs]
    if names and not archs:
        warn(args, ["--arch native is not used: each file is assembled for its own .target"])
    return given.flags, archs


def _tasks(
    files: Sequence[str], archs: Sequence[str], assemblers: Sequence[Assembler]
) -> Iterator[Task]:
    for path in files:
        source, text = read_source(path)
        targets: Sequence[str | None] = archs or [source.target]
        yield source, text, [(assembler, arch) for arch in targets for assembler in assemblers]
