"""`cudaup explain`."""

import sys
from argparse import ArgumentParser, Namespace
from functools import partial

from cudaup.cli import flags
from cudaup.cli.columns import Screen
from cudaup.cli.reports import print_report
from cudaup.errors import BadInputError, CudaupError
from cudaup.explain import Cause, LocalFinding, LocalFindings, explain
from cudaup.model.problem import Code
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Name the cause in the log of a failed build or GPU job, with the evidence and a fix. The exit "
    "status is 0 whether or not a cause is found."
)
EXAMPLES = """\
  cudaup explain build.log
  pip install . 2>&1 | cudaup explain
  cudaup explain --no-machine --json other-node.log"""
_PLACEHOLDERS = {
    " CMD": "CMD is the command that failed.",
    " BUILD": "BUILD is the command that builds the package from source.",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "log", nargs="?", default="-", metavar="LOG", help="a file (default: stdin)"
    )
    parser.add_argument(
        "--no-machine", action="store_true", help="the log is from elsewhere: ignore this machine"
    )
    flags.add_json(parser.add_argument, "the causes")


def execute(args: Namespace, machine: Machine) -> int:
    causes = _causes(args.log, None if args.no_machine else partial(_findings_here, machine))
    if args.json:
        print_report(causes=[{**cause._asdict(), "code": cause.code.value} for cause in causes])
        return 0
    screen = Screen(machine)
    text = "\n\n".join(_described(cause, screen) for cause in causes) or "no toolchain cause found"
    fixes = "\n".join(cause.fix for cause in causes)
    if meanings := [meaning for word, meaning in _PLACEHOLDERS.items() if word in fixes]:
        text += "\n\n" + " ".join(meanings)
    print(text)
    return 0


def _causes(path: str, local_findings: LocalFindings | None) -> list[Cause]:
    if path == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise BadInputError(
            "no log: name a file, or pipe one in, as in `CMD 2>&1 | cudaup explain`"
        )
    try:
        if path == "-":
            return explain(sys.stdin.buffer, local_findings)
        with open(path, "rb") as log:
            return explain(log, local_findings)
    except OSError as error:
        name = "stdin" if path == "-" else repr(path)
        raise BadInputError(f"cannot read {name}: {error.strerror}") from error


def _findings_here(machine: Machine) -> list[LocalFinding]:
    from cudaup.doctor.diagnose import diagnose
    from cudaup.inventory.pin import choice_in_project

    try:
        findings = diagnose(machine, choice_in_project(machine)).findings
    except (CudaupError, OSError):
        return []  # the log's own answer stands
    return [
        LocalFinding(Code(finding.code), finding.message, finding.fix, finding.severity == "info")
        for finding in findings
    ]


def _described(cause: Cause, screen: Screen) -> str:
    rows = {
        f"line {cause.line}": cause.evidence,
        "found": cause.found,
        "needed": cause.needed,
        "fix": cause.fix,
    }
    width = max(map(len, rows)) + 4
    standing = f"{cause.confidence:.0%}{', found here too' if cause.confirmed else ''}"
    lines = [screen.prose(f"{cause.code.value} ({standing}): {cause.message}")]
    for label, value in rows.items():
        if value:
            lines.append(f"  {label}:".ljust(width) + value.replace("\n", "\n" + " " * width))
    return "\n".join(lines)
