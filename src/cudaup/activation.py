"""Applying a plan to the running process, for `cudaup.activate()` and the pytest plugin."""

import sys

from cudaup.advice.reader import Caller, Reader
from cudaup.advice.verdict import plan_from
from cudaup.consumers import clues
from cudaup.errors import RefusedError
from cudaup.inventory.python_env import running_python
from cudaup.model.choice import Choice
from cudaup.model.fix import Reporter
from cudaup.plan.planner import Planner
from cudaup.plan.result import Plan
from cudaup.planning import planner_for
from cudaup.system.machine import Machine, set_variables

# For a consumer that has chosen its tools, and for one that has compiled with inexact math.
_TOO_LATE = {
    Caller.PYTHON: (
        "activate() comes too late for {}: {}. "
        "Call it before the import, or start the program with `cudaup run`.",
        "activate(exact=True) comes too late for {}: {}. "
        "Call it before the first compile, or start the program with `cudaup run --exact`.",
    ),
    Caller.PYTEST: (
        "--cuda-activate comes too late for {}: {}. Start pytest with `cudaup run`.",
        "--cuda-activate comes too late for exact math in {}: {}. "
        "Start pytest with `cudaup run --exact`.",
    ),
}


def activate_plan(
    machine: Machine, choice: Choice, reader: Reader, report: Reporter | None
) -> tuple[Plan, list[str]]:
    """Return the plan and its warnings, with one for each consumer that has chosen already."""
    planner = planner_for(machine, choice, python=running_python(clues()), report=report)
    plan = plan_from(planner, reader)
    inexact = planner.exact.too_late(sys.modules) if planner.exact else {}
    chosen_already, compiled_already = _TOO_LATE[reader.caller]
    late = [chosen_already.format(*item) for item in _chosen_already(planner).items()]
    late += [compiled_already.format(*item) for item in inexact.items()]
    if late and choice.strict:
        raise RefusedError("\n".join(late))
    set_variables(plan.changes())
    if planner.exact:
        planner.exact.take_effect()
    if planner.libraries:
        planner.libraries.preload()
    return plan, [*plan.warnings, *late]


def _chosen_already(planner: Planner) -> dict[str, str]:
    """The imported consumers that the plan can no longer move, each with the reason."""
    reasons: dict[str, list[str]] = {}
    for decision, prediction in planner.predictions():
        role = decision.participant.role
        now = role.predict(planner.start)
        if (now.tools, now.problem) != (prediction.tools, prediction.problem):
            reasons.setdefault(role.consumer, []).extend(filter(None, [role.too_late(sys.modules)]))
    return {name: "; ".join(dict.fromkeys(found)) for name, found in reasons.items() if found}
