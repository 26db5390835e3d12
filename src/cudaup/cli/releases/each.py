"""`cudaup each`."""

from argparse import ArgumentParser, Namespace
from collections import Counter

from cudaup.cli.columns import Screen, counted
from cudaup.cli.junit import JunitFile, Remark
from cudaup.cli.releases.table import add_repeating, print_table, repeater_from
from cudaup.cli.reports import print_report
from cudaup.each.caveats import caveats_of_all
from cudaup.each.first_error import end_of
from cudaup.each.line import Line
from cudaup.each.rows import toolkit_id
from cudaup.errors import RefusedError
from cudaup.model.shell import as_typed
from cudaup.selection.row_notes import CRASHED, TIMED_OUT
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Run a command once with each toolkit, oldest first, as `cudaup run --toolkit` would. "
    "Every run gets the same stdin, and JIT caches of its own. $CUDAUP_TOOLKIT_ID holds a name "
    "for its build folders.\n\n"
    "A consumer that cannot use a run's toolkit keeps another, and the table says so. If --for "
    "names that consumer, the run is refused instead.\n\n"
    "The exit status is 1 if any run fails. Otherwise it is 3 if a run was refused, and either "
    "--toolkit or --strict was given or nothing passed."
)
EXAMPLES = """\
  cudaup each -- pytest tests/
  cudaup each --toolkit 12.9 --toolkit '>=13.2' --install -- llvm-lit test/
  cudaup each --for nvcc -- sh -c 'make BUILD=build/$CUDAUP_TOOLKIT_ID'"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--fail-fast", action="store_true", help="stop at the first failure")
    parser.add_argument("--junit", metavar="FILE", help="also write a JUnit XML report")
    add_repeating(parser)


def execute(args: Namespace, machine: Machine) -> int:
    repeater = repeater_from(args, machine, "each")
    junit = None if args.junit is None else JunitFile(args.junit, "cudaup each")
    lines = repeater.run_all(args.fail_fast)
    counts = Counter(line.status for line in lines)
    # A toolkit that nobody asked for need not be able to serve the command.
    refused = counts["refused"] and (args.toolkits or repeater.choice.strict or not counts["pass"])
    status = RefusedError.exit_status if refused else 0
    if counts["fail"] or (counts["skipped"] and not counts["pass"]):  # no release supports it
        status = 1
    if junit:
        for line in lines:
            _add_case(junit, line, as_typed(repeater.command, machine.windows))
        junit.write()
    if args.json:
        results = [line.to_json() for line in lines]
        print_report(ok=not status, command=repeater.command, results=results)
    else:
        print_table(machine, lines)
        summary = ", ".join(f"{count} {name}" for name, count in counts.items())
        caveats = [f"caution: {caveat}" for caveat in caveats_of_all(repeater, lines)]
        total = f"{counted(len(lines), 'toolkit')}: {summary}"
        print(Screen(machine).prose("\n".join(["", *caveats, total])))
    return status


def _add_case(junit: JunitFile, line: Line, command: str) -> None:
    trial = line.trial
    assert trial
    remark, tail = None, []
    if line.status == "fail":
        tag = "error" if line.problem or trial.check_status in (CRASHED, TIMED_OUT) else "failure"
        message = line.problem or line.first_error or f"exit status {trial.exit_status}"
        remark = Remark(tag, f"exit {trial.exit_status}", message)
        tail = end_of(trial.log) if trial.log else []
    elif line.status != "pass":
        remark = Remark("skipped", line.status, line.problem or "an earlier row has failed")
    name, seconds = toolkit_id(trial.toolkit), f"{trial.seconds:.3f}"
    junit.add({"classname": command, "name": name, "time": seconds}, remark, [*line.remarks, *tail])
