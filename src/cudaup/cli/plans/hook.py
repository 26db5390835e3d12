"""`cudaup hook`."""

import os
from argparse import ArgumentParser, Namespace

from cudaup.advice.verdict import plan_from
from cudaup.cli import flags
from cudaup.cli.choice import add_choice, announce, choice_from
from cudaup.cli.columns import aligned
from cudaup.cli.reports import print_report
from cudaup.cli.terminal import printable, reporter, tell, warn
from cudaup.consumers import clues
from cudaup.errors import BadInputError, CudaupError, RefusedError
from cudaup.hook import files
from cudaup.hook.layout import PACKAGE, hook_folder, own_site
from cudaup.hook.other_users import closed_to_others
from cudaup.hook.planning import READER
from cudaup.hook.settings import read_settings, settings_for
from cudaup.hook.state import Hook, State, examine_hook, tried
from cudaup.inventory.probe_cache import ProbeCache
from cudaup.inventory.python_env import PythonEnv, inspect_python
from cudaup.model.choice import parse_choice, split_words
from cudaup.model.environ import Changed
from cudaup.model.shell import as_typed
from cudaup.plan.applied import undo_plan
from cudaup.planning import planner_for
from cudaup.saved.hook_start import NO_HOOK
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Make the plan hold for every start of one Python and for its children, with no prefix and no "
    "activation: in a service, an IDE, a notebook or a Ray worker. `status` exits with 1 if there "
    "is no hook or it does not work."
)
EXAMPLES = """\
  cudaup hook install
  cudaup hook install --python /srv/app/.venv --toolkit 12.9 --install
  cudaup hook status
  cudaup hook remove"""

_CHOICE = ("arch", "driver", "toolkit", "consumers", "exact", "libs", "strict")
_STATES = {
    State.ABSENT: "not installed",
    State.ACTIVE: "active",
    State.OFF: f"turned off by {NO_HOOK}",
    State.OUTRANKED: "outranked by the plan in effect",
    State.BROKEN: "not working",
}


def configure(parser: ArgumentParser) -> None:
    actions = ["install", "status", "remove"]
    about = "write the hook with this choice; show whether it works and what it sets; or delete it"
    parser.add_argument("action", choices=actions, type=str.lower, help=about)
    add_choice(parser)
    flags.add_json(parser.add_argument, "the status")


def execute(args: Namespace, machine: Machine) -> int:
    if machine.windows:
        raise RefusedError("a hook needs a saved plan, which Windows has not\nUse `cudaup run`.")
    has_choice = args.install or any(getattr(args, name) is not None for name in _CHOICE)
    if has_choice and args.action != "install":
        raise BadInputError(f"`hook {args.action}` takes only --python; the choice is `install`'s")
    if args.json and args.action != "status":
        raise BadInputError("--json is for `hook status`")
    python = inspect_python(machine, ProbeCache(machine), clues(), args.python, ())
    if python.problem:
        raise RefusedError(f"cannot inspect {python.executable}, which {python.problem}")
    return {"install": _install, "status": _status, "remove": _remove}[args.action](
        args, machine, python
    )


def _install(args: Namespace, machine: Machine, python: PythonEnv) -> int:
    marks = (f"{python.prefix}/pyvenv.cfg", f"{python.prefix}/conda-meta")
    if args.python is None and not any(map(os.path.exists, marks)):
        raise BadInputError(
            f"{python.executable} is in no virtual environment, so others may rely on it\n"
            "Name the environment with --python, or this Python if you mean it."
        )
    site = own_site(python)
    base = Changed(undo_plan(machine.environ)[0], {NO_HOOK: None})
    machine = machine._replace(environ=dict(base))
    choice = choice_from(args, machine)._replace(python=python.executable)
    planner = planner_for(machine, choice, report=reporter(args))
    announce(plan_from(planner, args.reader), args)
    given = parse_choice(machine.environ, **{name: getattr(args, name) for name in _CHOICE})
    is_native = not given.archs and bool(
        split_words(args.arch or base.get("CUDAUP_ARCH", "").split())
    )
    settings = settings_for(planner, given, is_native, args.quiet)
    paths = files.write_hook(machine, site, settings)
    hook = tried(machine, python, examine_hook(machine, python, paths[0]))
    if hook.problem:
        files.remove_hook(machine, site, _cache_of(paths[0]))
        raise RefusedError(f"the hook does not work, and is removed: {hook.problem.text}")
    for path in paths:
        tell(args, f"wrote {path}")
    for_gpus = "" if choice.archs else " for the GPUs that it sees"
    tell(args, f"each start of {python.executable} now gets the plan{for_gpus}")
    warn(args, closed_to_others(site, settings, hook.plan) if hook.plan else ())
    return 0


def _remove(args: Namespace, machine: Machine, python: PythonEnv) -> int:
    site = own_site(python)
    removed = files.remove_hook(machine, site, _cache_of(os.path.join(site, PACKAGE)))
    for path in removed:
        tell(args, f"removed {path}")
    if other := hook_folder(python):
        tell(args, f"{python.executable} still runs its base environment's, {other}", "warning")
    elif not removed:
        tell(args, f"{python.executable} has no hook")
    return 0


def _cache_of(folder: str) -> str | None:
    try:
        return read_settings(folder).variables.get("CUDAUP_CACHE_DIR")
    except CudaupError:  # a damaged hook must be removable
        return None


def _status(args: Namespace, machine: Machine, python: PythonEnv) -> int:
    folder = hook_folder(python)
    hook = Hook(State.ABSENT)
    if folder:
        hook = tried(machine, python, examine_hook(machine, python, folder))
    changes, warnings = hook.plan or ({}, [])
    if folder and hook.plan and files.is_outdated(folder):
        warnings = [*warnings, "another version of cudaup wrote the hook; install it again"]
    changes = {name: new for name, new in changes.items() if not name.endswith("_APPLIED")}
    choice = hook.settings.flags() if hook.settings else []
    project = hook.settings.project if hook.settings else None
    problem = READER.message(hook.problem) if hook.problem else None
    if args.json:
        print_report(
            python=python.executable,
            state=hook.state.value,
            folder=folder,
            choice=choice,
            project=project,
            problem=problem,
            set={name: new for name, new in changes.items() if new is not None},
            unset=[name for name, new in changes.items() if new is None],
            warnings=warnings,
        )
    else:
        rows = [("Python:", python.executable), ("Hook:", _STATES[hook.state])]
        rows += [("Files:", folder or ""), ("Choice:", as_typed(choice, False))]
        first, *details = (problem or "").split("\n")
        rows += [("Pin in:", project or ""), ("Problem:", first), *(("", line) for line in details)]
        rows += [("Warning:", warning) for warning in warnings]
        rows += [("Unsets:", name) for name, new in changes.items() if new is None]
        rows += [("Sets:", f"{name}={new}") for name, new in changes.items() if new is not None]
        for line in aligned([row for row in rows if row[1]]):
            print(printable(line))
    return 1 if hook.state in (State.ABSENT, State.BROKEN) else 0
