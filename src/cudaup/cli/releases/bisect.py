"""`cudaup bisect`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from cudaup.cli.columns import Screen, counted, one_line
from cudaup.cli.releases.table import add_repeating, print_table, repeater_from
from cudaup.cli.reports import print_report
from cudaup.each.line import Line
from cudaup.each.search import search
from cudaup.errors import RefusedError
from cudaup.model.releases import known_releases
from cudaup.model.shell import as_typed
from cudaup.selection.row_notes import CRASHED, TIMED_OUT
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Find the first release at which a command's result changes, from passing to failing or "
    "the other way. The command is run as by `cudaup each`, with the oldest and the newest "
    "release, and then the range is halved. It skips a release by exiting with 125. With "
    "--install, only the releases that get tried are downloaded.\n\n"
    "The exit status is 0 if a change is found, 1 if there is none, and 3 if fewer than two "
    "releases give a result."
)
EXAMPLES = """\
  cudaup bisect -- ptxas -arch=sm_90 kernel.ptx
  cudaup bisect --toolkit '>=12.4' --install --for triton -- pytest -x
  cudaup bisect -- cudaup check --lower-version --fail-on registers kernel.ptx"""

_ENDINGS = {CRASHED: "crashes", TIMED_OUT: "times out"}


def configure(parser: ArgumentParser) -> None:
    add_repeating(parser)


def execute(args: Namespace, machine: Machine) -> int:
    repeater = repeater_from(args, machine, "bisect")
    lines, judged, span, unfetched, caveats = search(repeater)
    if args.json:
        found = span and {
            "before": span[0].to_json(),
            "after": span[-1].to_json(),
            "skipped": [line.to_json() for line in span[1:-1]],
        }
        results = [line.to_json() for line in lines]
        print_report(
            command=repeater.command, change=found or None, caveats=caveats, results=results
        )
    else:
        print_table(machine, lines)
        if len(judged) > 1:
            verdict, *more = _about_change(span) if span else _about_none(judged, unfetched)
            said = ["", verdict, *(f"caution: {caveat}" for caveat in caveats), *more]
            print(Screen(machine).prose("\n".join(said)))
            if span:
                for advice in _how_to_narrow(span, args, repeater.command, machine):
                    print(advice)
    if len(judged) < 2:
        raise RefusedError("fewer than two releases gave a result, so there is nothing to compare")
    return 0 if span else 1


def _about_change(span: Sequence[Line]) -> list[str]:
    before, *skipped, after = span
    said = [
        f"first change: {after.version} {_did(after)}, where {before.version} {_did(before)}",
    ]
    if skipped:
        versions = ", ".join(str(line.version) for line in skipped)
        said.append(f"The change may have come earlier, in a skipped release: {versions}")
    return said


def _how_to_narrow(
    span: Sequence[Line], args: Namespace, command: Sequence[str], machine: Machine
) -> list[str]:
    low, high = span[0].version, span[-1].version
    assert low and high
    untried = {build for build in known_releases().values() if low < build < high}
    untried.difference_update(line.version for line in span)
    if not untried:
        return []
    adjacent = not any(low.series < build.series < high.series for build in untried)
    valued = {
        "--for": args.consumers,
        "--with": args.parts,
        "--arch": args.arch,
        "--driver": args.driver and [args.driver],
        "--python": args.python and [args.python],
        "--toolkit": [low, *sorted(untried), high] if adjacent else [f">={low},<={high}"],
    }
    words = ["cudaup", "bisect", "--install"]
    words += [f"--{name}" for name in ("exact", "libs", "strict") if getattr(args, name)]
    for flag, values in valued.items():
        words += [word for value in values or () for word in (flag, str(value))]
    return [
        f"{counted(len(untried), 'build')} between them not tried; to narrow it down:",
        f"  {one_line(as_typed([*words, '--', *command], machine.windows))}",
    ]


def _about_none(judged: Sequence[Line], unfetched: int) -> list[str]:
    first, last = judged[0], judged[-1]
    said = [f"no change: each release tried from {first.version} to {last.version} {_did(first)}"]
    if unfetched:
        said.append(f"{unfetched} between them not fetched; `cudaup each --install` tries all")
    return said


def _did(line: Line) -> str:
    status = line.trial.exit_status if line.trial else None
    if line.trial and line.trial.check_status in _ENDINGS:
        return _ENDINGS[line.trial.check_status]
    return f"fails (exit {status})" if status else "passes"
