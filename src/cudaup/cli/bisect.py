"""`cudaup bisect`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from cudaup.cli.columns import Screen, counted, one_line
from cudaup.cli.repeating import (
    Line,
    Repeater,
    about_no_nvcc,
    about_strays,
    add_repeating,
    print_table,
)
from cudaup.cli.reports import print_report
from cudaup.cli.several import fetch
from cudaup.cli.terminal import warn
from cudaup.errors import BadInputError, InstallError, RefusedError, headline
from cudaup.model.releases import known_releases
from cudaup.model.shell import as_typed
from cudaup.model.spec import Spec
from cudaup.model.toolkit import Toolkit
from cudaup.model.version import Version
from cudaup.ptx.bisection import find_change
from cudaup.ptx.offers import offers
from cudaup.system.machine import Machine
from cudaup.system.stopping import orderly_stop

DESCRIPTION = (
    "Find the first release at which a command's result changes, from passing to failing or the "
    "other way. The command skips a release by exiting with 125. With --install, only the "
    "releases that the search needs are fetched. The exit status is 1 if nothing changes."
)
EXAMPLES = """\
  cudaup bisect -- ptxas -arch=sm_90 kernel.ptx
  cudaup bisect --toolkit '>=12.4' --install --for triton -- pytest -x"""

_SKIP = 125


def configure(parser: ArgumentParser) -> None:
    add_repeating(parser)


def execute(args: Namespace, machine: Machine) -> int:
    repeater = Repeater(args, machine, "bisect")
    candidates = _candidates(args, repeater)
    tried: dict[int, Line] = {}

    def attempt(position: int) -> int | None:
        build, candidate = candidates[position]
        try:
            if isinstance(candidate, Spec):
                candidate = fetch(args, machine, candidate, repeater.minimal)
        except InstallError as error:
            warn(args, [str(error)])
            tried[position] = Line(build, "skipped", problem=headline(error))
            return None
        line = repeater.run(candidate, f"step {len(tried) + 1}")
        assert line.trial
        if line.status == "fail" and line.problem:
            raise BadInputError("the command cannot be started, so there is nothing to compare")
        skipped = line.trial.exit_status == _SKIP
        tried[position] = line._replace(status="skipped") if skipped else line
        return None if skipped else line.trial.exit_status

    with orderly_stop():
        change = find_change(
            len(candidates), attempt, lambda position: isinstance(candidates[position][1], Toolkit)
        )
    lines = [tried[position] for position in sorted(tried)]
    judged = [line for line in lines if line.status in ("pass", "fail")]
    span = [tried[each] for each in range(change.before, change.after + 1)] if change else []
    compared = [span[0], span[-1]] if span else judged
    caveats = [] if repeater.runs_ptxas else _caveats(compared, bool(span), repeater.minimal)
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
            unfetched = len(candidates) - len(tried)
            verdict, *more = _about_change(span) if span else _about_none(judged, unfetched)
            said = ["", verdict, *(f"caution: {each}" for each in caveats), *more]
            print(Screen(machine).prose("\n".join(said)))
            if span:
                for advice in _how_to_narrow(span, args, repeater.command, machine):
                    print(advice)
    if len(judged) < 2:
        raise RefusedError("fewer than two releases gave a result, so there is nothing to compare")
    return 0 if change else 1


def _candidates(args: Namespace, repeater: Repeater) -> list[tuple[Version, Toolkit | Spec]]:
    """One for each build, oldest first: a toolkit that is here, or the SPEC that fetches it."""
    selector = repeater.select()
    by_build: dict[Version, Toolkit | Spec] = {}
    toolkits = selector.toolkits(may_lack=args.install)
    warn(args, selector.warnings)
    for toolkit in sorted(toolkits, key=lambda each: (each.coherent, len(each.components))):
        if toolkit.version:
            by_build[toolkit.version] = toolkit
    for spec in selector.scopes if args.install else ():
        by_build.update(offers(spec, repeater.present(selector, spec), patches=True))
    if len(by_build) < 2:
        raise RefusedError(
            f"bisect needs two releases, and has only {', '.join(map(str, by_build))}\n"
            "Fix: give --install with a range, such as --toolkit '>=12.4'"
        )
    return sorted(by_build.items(), key=lambda pair: pair[0])


def _about_change(span: Sequence[Line]) -> list[str]:
    before, *skipped, after = span
    said = [
        f"first change: {after.version} {_did(after)}, where {before.version} {_did(before)}",
    ]
    if skipped:
        versions = ", ".join(str(line.version) for line in skipped)
        said.append(f"The change may have come earlier, in a skipped release: {versions}")
    return said


def _caveats(compared: Sequence[Line], changed: bool, only_ptxas: bool) -> list[str]:
    """Why the verdict on these rows may not be about the releases."""
    lacking = [line for line in compared if not (line.has_nvcc or only_ptxas)]
    doubtful = len(lacking) == 1 if changed else any(line.status == "fail" for line in lacking)
    said = about_strays(compared)
    if doubtful:
        versions = ", ".join(str(line.version) for line in lacking)
        fact = f"the toolkit here has no nvcc for {versions}"
        if changed:
            [other] = [line for line in compared if line.has_nvcc]
            fact = f"{other.version} has an nvcc here and {versions} has none"
        said.insert(0, about_no_nvcc(fact))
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
        "--arch": args.arch,
        "--driver": args.driver and [args.driver],
        "--python": args.python and [args.python],
        "--toolkit": [low, *sorted(untried), high] if adjacent else [f">={low},<={high}"],
    }
    words = ["cudaup", "bisect", "--install"]
    words += [f"--{name}" for name in ("exact", "strict") if getattr(args, name)]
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
    return f"fails (exit {status})" if status else "passes"
