"""What `each` and `bisect` share: their flags, and the closing table."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence

from cudaup.cli import flags
from cudaup.cli.choice import add_choice, choice_from
from cudaup.cli.columns import DIM, GREEN, RED, YELLOW, Screen, counted, one_line, padded, widths_of
from cudaup.cli.terminal import audience
from cudaup.each.line import Line
from cudaup.each.logs import Logs
from cudaup.each.repeater import Repeater
from cudaup.each.rows import Job
from cudaup.selection.selector import parse_specs
from cudaup.system.machine import Machine

_COLOURS = {"pass": GREEN, "fail": RED, "refused": YELLOW, "skipped": DIM}


def add_repeating(parser: ArgumentParser) -> None:
    add_choice(parser, several=True, parts=True)
    logs = parser.add_mutually_exclusive_group().add_argument
    logs("--logs", metavar="DIR", help="keep each run's output here (default: in the cache)")
    logs(
        "--no-logs",
        action="store_true",
        help="keep no output, and give the command cudaup's own stdout and stderr",
    )
    about = "print the results as JSON; the command's output goes to stderr"
    parser.add_argument("--json", action="store_true", help=about)
    flags.add_command(parser)


def repeater_from(args: Namespace, machine: Machine, name: str) -> Repeater:
    command = flags.command_from(args, f"cudaup {name} -- pytest")
    # Each row names its own toolkit, whatever this variable holds.
    environ = {key: value for key, value in machine.environ.items() if key != "CUDAUP_TOOLKIT"}
    choice = choice_from(args, machine._replace(environ=environ))
    specs, stdout = parse_specs(machine, args.toolkits), 2 if args.json else None
    parts = flags.parts_to_install(args, choice.install)
    logs = None if args.no_logs else Logs(flags.output_folder(args.logs, "--logs"), command)
    job = Job(command, stdout, logs)
    return Repeater(machine, choice._replace(parts=frozenset()), specs, parts, job, audience(args))


def print_table(machine: Machine, lines: Sequence[Line]) -> None:
    screen = Screen(machine)
    rows = [["TOOLKIT", "RESULT", "EXIT", "TIME", "ROOT"]]
    for version, status, trial, _ in lines:
        ran = trial and trial.exit_status is not None
        ending = [str(trial.exit_status), f"{trial.seconds:.1f} s"] if trial and ran else ["-", "-"]
        root = one_line(trial.toolkit.root) if trial else "-"
        rows.append([str(version or "unknown"), status, *ending, root])
    widths = widths_of(rows)
    # A root is never cut. If one does not fit beside the other columns, all go beneath them.
    beside = not screen.is_terminal or sum(widths) + 2 * (len(widths) - 1) <= screen.width
    print(f"\n{'  '.join(padded(rows[0], widths)[: None if beside else -1]).rstrip()}")
    for line, row in zip(lines, rows[1:], strict=True):
        *cells, root = padded(row, widths)
        cells[1] = screen.paint(cells[1], _COLOURS[line.status])
        if beside:
            print("  ".join([*cells, root]).rstrip())
        else:
            print("  ".join(cells).rstrip(), screen.paint(f"  {row[-1]}", DIM), sep="\n")
        for remark in filter(None, [line.problem, *line.remarks, _about_unsupported(line)]):
            print(screen.paint(screen.prose(f"  ! {one_line(remark)}"), YELLOW))
    failures = [text for line in lines for text in _about_failure(line, screen)]
    if failures:
        print("", *failures, sep="\n")


def _about_failure(line: Line, screen: Screen) -> Iterator[str]:
    if line.trial and line.first_error:
        yield f"{line.version or 'unknown'}: {one_line(line.first_error)}"
        if line.trial.log:
            yield screen.paint(f"  log: {one_line(line.trial.log)}", DIM)


def _about_unsupported(line: Line) -> str | None:
    files = line.trial.unsupported_files if line.trial and line.status != "skipped" else ()
    if not files:
        return None
    return f"it does not support {counted(len(files), 'file')}, such as {min(files)}"
