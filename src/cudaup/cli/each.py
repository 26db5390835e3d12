"""`cudaup each`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from functools import partial

from cudaup.cli.columns import Screen, counted
from cudaup.cli.repeating import Line, Repeater, about_strays, add_repeating, print_table
from cudaup.cli.reports import print_report
from cudaup.cli.several import fetch_missing
from cudaup.cli.terminal import warn
from cudaup.errors import RefusedError
from cudaup.ptx.trials import Trial
from cudaup.system.machine import Machine
from cudaup.system.stopping import orderly_stop

DESCRIPTION = (
    "Run a command once per toolkit, oldest first, each time under that toolkit's plan and with "
    "JIT caches of its own. Name build folders by $CUDAUP_TOOLKIT_ID. The exit status is 1 if any "
    "run fails."
)
EXAMPLES = """\
  cudaup each -- pytest tests/
  cudaup each --toolkit 12.9 --toolkit '>=13.2' --install -- llvm-lit test/
  cudaup each --for nvcc -- sh -c 'make BUILD=build/$CUDAUP_TOOLKIT_ID'"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--fail-fast", action="store_true", help="stop at the first failure")
    add_repeating(parser)


def execute(args: Namespace, machine: Machine) -> int:
    repeater = Repeater(args, machine, "each")
    selector = repeater.select()
    if args.install:
        present = partial(repeater.present, selector)
        fetch_missing(args, machine, selector, present, repeater.minimal)
        selector = repeater.select()
    toolkits = repeater.without_outdone(selector.toolkits())
    warn(args, selector.warnings)
    lines: list[Line] = []
    with orderly_stop():
        for number, toolkit in enumerate(toolkits, 1):
            if args.fail_fast and any(line.status == "fail" for line in lines):
                lines.append(Line(toolkit.version, "skipped", Trial(toolkit, None)))
            else:
                lines.append(repeater.run(toolkit, f"{number}/{len(toolkits)}"))
    counts = Counter(line.status for line in lines)
    # A toolkit that nobody asked for need not be able to serve the command.
    refused = counts["refused"] and (args.toolkits or repeater.strict or not counts["pass"])
    status = 1 if counts["fail"] else RefusedError.exit_status if refused else 0
    if args.json:
        results = [line.to_json() for line in lines]
        print_report(ok=not status, command=repeater.command, results=results)
    else:
        print_table(machine, lines)
        summary = ", ".join(f"{count} {name}" for name, count in counts.items())
        caveats = [
            f"caution: {each}" for each in repeater.about_lacking(lines) + about_strays(lines)
        ]
        total = f"{counted(len(lines), 'toolkit')}: {summary}"
        print(Screen(machine).prose("\n".join(["", *caveats, total])))
    return status
