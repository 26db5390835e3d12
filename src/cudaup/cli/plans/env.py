"""`cudaup env`."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from itertools import pairwise

from cudaup.advice.verdict import plan_from
from cudaup.cli.choice import add_choice, announce, planner_from
from cudaup.cli.plans.formats import FORMATS
from cudaup.cli.reports import plan_json, print_report
from cudaup.cli.terminal import tell
from cudaup.errors import RefusedError
from cudaup.model.fix import Fix
from cudaup.plan.applied import undo_plan
from cudaup.plan.neutral_values import neutral_edits
from cudaup.plan.result import differences
from cudaup.system.files import read_start
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Print the changes to the environment that `cudaup run` would make, for a shell, a CI job "
    "or a container.\n\n"
    "The dotenv, docker and github formats cannot unset a variable. They write a value that "
    "has the same effect, or refuse. After an error, a shell's format prints a statement that "
    "fails, so that `eval` fails too."
)
EXAMPLES = """\
  eval "$(cudaup env --arch sm_103)"
  cudaup env --format fish | source
  cudaup env --format powershell | Out-String | Invoke-Expression
  cudaup env --format cmd > plan.cmd && call plan.cmd
  cudaup env --format docker > plan.env   # for docker run --env-file
  cudaup env --format github >> "$GITHUB_ENV"
  eval "$(cudaup env --undo)\""""

_OTHER_NAMES = {"sh": "bash", "pwsh": "powershell"}


def configure(parser: ArgumentParser) -> None:
    add_choice(parser, parts=True)
    add = parser.add_mutually_exclusive_group().add_argument
    about = f"{', '.join(FORMATS)} or json (default: that of the calling shell)"
    add("--format", choices=[*FORMATS, "json"], type=_format_name, metavar="F", help=about)
    add("--json", action="store_const", const="json", dest="format", help="print the plan as JSON")
    parser.add_argument(
        "--undo", action="store_true", help="print the changes that take back the plan in effect"
    )


def execute(args: Namespace, machine: Machine) -> int:
    name = args.format or _default_format(machine)
    style = FORMATS.get(name)
    report = {}
    if args.undo:
        base, remark = undo_plan(machine.environ)
        if remark:
            tell(args, remark, "warning")
        changes = differences(machine.environ, base)
    else:
        planner = planner_from(args, machine)
        plan = plan_from(
            planner, args.reader, neutral_edits(planner) if style and not style.unset else ()
        )
        announce(plan, args)
        changes, report = plan.changes(), plan_json(plan)
    assigned = {key: value for key, value in changes.items() if value is not None}
    removed = [key for key in changes if key not in assigned]
    if style is None:
        print_report(set=assigned, unset=removed, **report)
        return 0
    if style.unset:
        lines = list(map(style.unset, removed))
    elif blocked := [key for key in removed if not key.startswith("CUDAUP_")]:
        raise RefusedError(
            f"the {name} format cannot unset {', '.join(blocked)}, and no value can stand in",
            fix=Fix("unset it first, or use `cudaup run`"),
        )
    else:
        lines = [style.assign(key, "") for key in removed]  # cudaup reads blank as unset
    # All lines are made before one is printed, so that a refusal leaves no half a plan.
    lines += [style.assign(key, value) for key, value in assigned.items()]
    if name == "github" and "PATH" in assigned:
        from cudaup.cli.plans.github_path import add_to_github_path

        add_to_github_path(machine, assigned["PATH"])
    if name == "dotenv" and (quoted := [k for k, v in assigned.items() if f"{k}={v}" not in lines]):
        note = f"`docker --env-file` would keep the quotes of {', '.join(quoted)}"
        tell(args, f"{note}; for that, use --format docker", "note")
    for line in lines:
        print(line)
    return 0


def on_failure(arguments: Sequence[str], machine: Machine, status: int) -> None:
    """Print a failing statement. It reads the raw arguments, since parsing may be what failed."""
    words = [part.lower() for argument in arguments for part in argument.split("=", 1)]
    named = [after for flag, after in pairwise(words) if flag == "--format"]
    name = "json" if "--json" in words else _format_name(named[-1]) if named else ""
    if name not in (*FORMATS, "json"):  # the calling shell is then the one to evaluate this
        name = _default_format(machine)
    if (style := FORMATS.get(name)) and style.fail:
        print(style.fail(status))


def _format_name(text: str) -> str:
    return _OTHER_NAMES.get(text.lower(), text.lower())


def _default_format(machine: Machine) -> str:
    # Not from SHELL: that names the login shell, and a bash script must still get bash.
    parent = read_start(f"/proc/{os.getppid()}/comm").strip()
    if machine.windows or parent == "pwsh":
        return "powershell"
    return "fish" if parent == "fish" else "bash"
