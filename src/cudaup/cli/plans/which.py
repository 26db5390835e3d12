"""`cudaup which`."""

from argparse import ArgumentParser, Namespace

from cudaup.advice.components import missing_component, reasons_for, unfitness_warning
from cudaup.advice.verdict import plan_from
from cudaup.cli import flags
from cudaup.cli.choice import add_choice, announce, choice_from
from cudaup.cli.reports import component_json, print_report
from cudaup.cli.terminal import printable, reporter, say, tell
from cudaup.consumers import consumer_run_by
from cudaup.model.toolkit import COMPONENTS
from cudaup.plan.components import locate, runnable
from cudaup.planning import planner_for
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Print the path of one component, as `cudaup run` would choose it. With --for, it is the "
    "copy that those consumers would use. The exit status is 3 if no toolkit that suits has "
    "it; --install then downloads it."
)
EXAMPLES = """\
  cudaup which nvcc --arch sm_103
  cudaup which ptxas --for triton --why"""

_NAMES = [name for name in COMPONENTS if name != "ptxas-blackwell"]


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "component", choices=_NAMES, type=str.lower, metavar="COMPONENT", help=", ".join(_NAMES)
    )
    add_choice(parser)
    parser.add_argument("--why", action="store_true", help="give the reasons, on stderr")
    flags.add_json(parser.add_argument, "the path and reasons")


def execute(args: Namespace, machine: Machine) -> int:
    name = args.component
    choice = choice_from(args, machine)._replace(component=name)
    command = [name] if consumer_run_by(name) else []
    planner = planner_for(machine, choice, command, report=reporter(args))
    announce(plan_from(planner, args.reader), args)
    if not (found := locate(planner, name)):
        raise missing_component(planner, name)
    if warning := unfitness_warning(planner, found):
        tell(args, warning, "warning")
    component, reasons = runnable(planner, found), list(reasons_for(planner, found, args.reader))
    if args.json:
        print_report(
            component=name, **component_json(component), toolkit=found.toolkit.root, why=reasons
        )
        return 0
    print(component.path, flush=True)
    for reason in reasons if args.why else ():
        say(printable(reason, keep=""))
    return 0
