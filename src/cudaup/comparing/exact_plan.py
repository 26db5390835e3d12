"""Asking the planner what `--exact` would do for this process."""

from cudaup.advice.reader import Reader
from cudaup.advice.verdict import plan_from
from cudaup.comparing.settings import ExactPlan
from cudaup.consumers import clues, triton
from cudaup.errors import RefusedError, headline
from cudaup.exact import has_exact
from cudaup.inventory.pin import choice_in_project
from cudaup.inventory.python_env import running_python
from cudaup.parity.sides import tritons_libdevice
from cudaup.planning import planner_for
from cudaup.system.machine import Machine


def exact_plan(machine: Machine, reader: Reader) -> ExactPlan:
    choice = choice_in_project(machine, exact=True, strict=False)
    try:
        planner = planner_for(machine, choice, (), running_python(clues()))
        plan = plan_from(planner, reader)
    except RefusedError as error:  # the operator and its cause are still worth having
        return ExactPlan({}, None, (f"--exact is refused here: {headline(error)}",))
    if not (has_exact(plan.environ()) and triton.find_triton(planner.context)):
        return ExactPlan({}, None, ("--exact changes nothing in a Python that has no Triton",))
    usual = tritons_libdevice(planner.context, machine.environ)[0]
    return ExactPlan(plan.environ(), usual, tuple(map(headline, plan.warnings)))
