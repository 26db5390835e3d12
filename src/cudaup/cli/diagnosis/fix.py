"""`cudaup fix`."""

import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial

from cudaup.cli import flags
from cudaup.cli.choice import add_choice, choice_from
from cudaup.cli.columns import BOLD, Screen, one_line
from cudaup.cli.diagnosis.doctor_text import closing_lines, python_line
from cudaup.cli.reports import print_report
from cudaup.cli.terminal import reporter, tell
from cudaup.doctor.diagnose import Diagnosis, diagnosis_of, install_for_subject
from cudaup.doctor.report import Finding, Report, exit_status
from cudaup.errors import RefusedError
from cudaup.fixing.backup import Backup
from cudaup.fixing.fixer import apply_repairs, resolved_repair
from cudaup.fixing.installer import Installer
from cudaup.fixing.repairs import Repair, repairs_in, why_hands_off
from cudaup.inventory.package_manager import has_unfinished_fix
from cudaup.model.fix import Cudaup, Fix, by_steps
from cudaup.store.task import StoreTask
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Install the packages that cure doctor's findings, and diagnose again. If that fails, is "
    "interrupted or does harm, the former packages are restored. The exit status is 1 if errors "
    "remain, or with --strict warnings, and 3 if the repair failed."
)
EXAMPLES = """\
  cudaup fix
  cudaup fix --arch H100 --driver 12.8 --dry-run
  cudaup fix --python .venv --yes"""


def configure(parser: ArgumentParser) -> None:
    add_choice(parser)
    add = parser.add_argument
    add("--dry-run", action="store_true", help="resolve and show the steps, and change nothing")
    add("-y", "--yes", action="store_true", help="do not ask")
    flags.add_json(add, "the steps and what remains")


def execute(args: Namespace, machine: Machine) -> int:
    choice = choice_from(args, machine)
    diagnosis = diagnosis_of(machine, choice)
    if has_unfinished_fix(diagnosis.python):
        if not _is_agreed(args, "An earlier fix was cut off. Restore the packages from before it?"):
            raise RefusedError("an earlier fix was cut off", fix=by_steps(Cudaup(("fix", "--yes"))))
        with Backup(diagnosis.python, reporter(args)) as backup:
            if backup.restore():
                tell(args, "restored the packages from before a fix that was cut off")
        diagnosis = diagnosis_of(machine, choice)
    repairs, after = repairs_in(diagnosis), None
    hands_off = why_hands_off(machine, diagnosis) if repairs else None
    with tempfile.TemporaryDirectory(prefix="cudaup-fix-") as scratch:
        if repairs and not hands_off:
            installer = Installer(StoreTask(machine, scratch, reporter(args)), diagnosis.python)
            tell(args, "resolving the steps, which may download packages")
            repairs = [resolved_repair(r, diagnosis, installer, reporter(args)) for r in repairs]
        if not args.json:
            print("\n".join(_steps(repairs, diagnosis, Screen(machine))), flush=True)
        if repairs and not hands_off and _is_agreed(args, "Apply these steps?"):
            with Backup(diagnosis.python, reporter(args)) as backup:
                again = partial(diagnosis_of, machine, choice, is_fixing=True)
                after = apply_repairs(repairs, diagnosis, installer, backup, again)
    report = (after or diagnosis).report
    if repairs and not after:
        tell(args, f"nothing is changed: {hands_off or 'give --yes to apply these steps'}")
    elif choice.install and not args.dry_run:
        # Only now, since the new packages may need another toolkit than the old ones did.
        install_for_subject(machine, choice, reporter(args))
        report = diagnosis_of(machine, choice).report
    _conclude(args, machine, repairs, diagnosis, report, applied=bool(after))
    return exit_status(report.findings, choice.strict)


def _conclude(
    args: Namespace,
    machine: Machine,
    repairs: list[Repair],
    before: Diagnosis,
    report: Report,
    applied: bool,
) -> None:
    cured = [] if applied else [finding for repair in repairs for finding in repair.findings]
    remaining = [f for f in report.findings if f.severity != "info" and f not in cured]
    if args.json:
        steps = [
            {
                "command": before.pasteable(Fix(steps=r.steps)),
                "cures": r.codes,
                "changes": r.changes,
            }
            for r in repairs
        ]
        print_report(steps=steps, applied=applied, remaining=[f._asdict() for f in remaining])
    elif applied or remaining or not repairs:
        print("\n".join(_rest(remaining, report.not_judged, Screen(machine))))


def _is_agreed(args: Namespace, question: str) -> bool:
    if args.dry_run or args.yes or not (sys.stdin and sys.stdin.isatty()):
        return bool(args.yes and not args.dry_run)
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _steps(repairs: list[Repair], diagnosis: Diagnosis, screen: Screen) -> list[str]:
    report = diagnosis.report
    lines = [one_line(python_line(report.python, report.python_is_projects))]
    versions = {package.name: package.version for package in diagnosis.packages}
    for repair in repairs:
        lines += ["", screen.paint(one_line(diagnosis.pasteable(Fix(steps=repair.steps))), BOLD)]
        lines += [f"  cures {f.code}: {one_line(f.message)}" for f in repair.findings]
        for name, version in sorted(repair.changes.items()):
            lines.append(one_line(f"  {name} {versions.get(name, 'none')} -> {version or 'none'}"))
    return lines


def _rest(remaining: Sequence[Finding], not_judged: Sequence[str], screen: Screen) -> list[str]:
    heading = ["", "No package that cudaup can install cures these:"] if remaining else []
    return [*heading, *closing_lines(remaining, not_judged, screen)]
