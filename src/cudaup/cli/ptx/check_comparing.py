"""The flags by which `check` compares results: with a baseline, or between releases."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from cudaup.cli.ptx.check_in_row import RowReport
from cudaup.cli.terminal import warn
from cudaup.errors import BadInputError
from cudaup.model.choice import split_words
from cudaup.ptx.baseline import Baseline
from cudaup.ptx.changes import RULES, Aspect, parse_rules
from cudaup.ptx.gate import Gate
from cudaup.ptx.tally import Tally
from cudaup.selection.row_notes import shared_folder
from cudaup.system.machine import Machine


def add_comparing(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("comparing").add_argument
    add(
        "--baseline",
        action="append",
        default=[],
        metavar="FILE",
        help="compare with an earlier --json result: show only what changed, and fail only on "
        "what got worse; repeatable",
    )
    add(
        "--fail-on",
        action="append",
        metavar="WHAT[,...]",
        help="fail on these changes, from the baseline or else between neighbouring releases: "
        + ", ".join(RULES),
    )
    add(
        "--sass-diff", metavar="KERNEL", help="show how this kernel's SASS differs between releases"
    )


def gate_from(
    args: Namespace,
    machine: Machine,
    files: Sequence[str],
    flags: Sequence[str],
    in_row: RowReport | None,
) -> Gate:
    rules = parse_rules(split_words(args.fail_on)) if args.fail_on else {}
    aspects = {aspect for rule in rules.values() for aspect in rule.aspects}
    resources = args.resources or bool(aspects - {Aspect.WARNING})
    baseline = Baseline(files) if args.baseline else None
    if baseline is not None:
        for path in args.baseline:
            baseline.read(path)
        resources |= any(record.kernels is not None for record in baseline.records())
        for other in (other for other in baseline.flags if other != list(flags)):
            warn(args, [f"the baseline has other ptxas flags: {' '.join(other) or 'none'}"])
        if Aspect.WARNING in aspects and not all(r.has_all_warnings for r in baseline.records()):
            warn(args, ["the baseline predates performance warnings, so those are not compared"])
    elif rules and in_row and not shared_folder(machine):
        raise BadInputError(
            "--fail-on cannot reach the other rows' results from here\nGive it a --baseline."
        )
    earlier_rows = in_row.earlier_rows(files) if in_row else None
    gate = Gate(args.strict, resources, rules, baseline, earlier_rows)
    gate.refuse_what_the_baseline_lacks()
    return gate


def check_that_it_compared(args: Namespace, gate: Gate, tally: Tally) -> None:
    """A gate that compared nothing must not look as if it had."""
    if gate.baseline is not None:
        if tally.files and not gate.baseline.has_matched:
            problem = "none of the files is in the baseline"
            if gate.rules and args.shard is None:
                raise BadInputError(
                    f"{problem}, so --fail-on has nothing to compare\n"
                    "Run it in the same folder of the project as the baseline was."
                )
            warn(args, [problem])
    elif gate.rules and tally.uncompared_files:
        files = f"{tally.uncompared_files} of {tally.files} files"
        if gate.earlier_rows is None:
            warn(args, [f"--fail-on compared nothing for {files}, which only one release passed"])
        elif gate.earlier_rows:
            warn(args, [f"--fail-on compared nothing for {files}, which no older row passed"])
