"""`cudaup which`."""

import os
from argparse import ArgumentParser, Namespace

from cudaup.cli import flags
from cudaup.cli.choice import add_choice, announce, planner_from
from cudaup.cli.reports import component_json, print_report
from cudaup.cli.terminal import printable, say, tell
from cudaup.consumers import COMMANDS
from cudaup.errors import RefusedError
from cudaup.model.toolkit import COMPONENTS, Component, Toolkit
from cudaup.plan.complaints import install_advice
from cudaup.plan.planner import Planner
from cudaup.plan.shopping import best_release, request_for
from cudaup.plan.verdict import about_unfit
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Print the path of one component under the plan: the one that the consumers in --for use, "
    "else the main toolkit's."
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
    planner = planner_from(args, machine, [name] if name in COMMANDS else [])
    plan = planner.plan()
    announce(plan, args)
    found = _from_exact(planner, name) or _from_consumer(planner, name)
    component, toolkit, reasons = found or _from_toolkit(planner, name)
    if name == "nvcc":  # nvcc works only when it is called through a standard root
        root = planner.scene.roots.root(toolkit)
        component = component._replace(path=os.path.join(root, "bin", machine.program(name)))
    target = planner.scene.target
    unfit = planner.candidates.ranking.unfitness(toolkit) if planner.candidates.spec else None
    if unfit and about_unfit(toolkit, unfit) not in plan.warnings:
        tell(args, printable(about_unfit(toolkit, unfit), keep=""), "warning")
    driver = f"; driver: CUDA {target.driver}" if target.driver else ""
    reasons.insert(0, f"target: {', '.join(plan.archs) or 'unknown'} ({target.source}){driver}")
    if args.json:
        print_report(component=name, **component_json(component), toolkit=toolkit.root, why=reasons)
        return 0
    print(component.path, flush=True)
    for reason in reasons if args.why else ():
        say(printable(reason, keep=""))
    return 0


def _from_exact(planner: Planner, name: str) -> tuple[Component, Toolkit, list[str]] | None:
    if name != "libdevice" or not planner.exact or not planner.exact.roles:
        return None
    reference = planner.exact.reference
    if not reference.libdevice:
        raise RefusedError(f"{reference.absence}\nFix: {reference.remedy}")
    toolkit, _ = planner.scene.inventory.identify(name, reference.libdevice.path)
    reason = f"--exact gives Triton the libdevice of {reference.whose}"
    return reference.libdevice, toolkit, [reason]


def _from_consumer(planner: Planner, name: str) -> tuple[Component, Toolkit, list[str]] | None:
    for outcome, use in planner.uses():
        if not outcome.party.required:
            continue
        other = outcome.party.role.other_tools(planner.draft.environ)
        if other and other.toolkit and name in other.tools:
            return other.tools[name], other.toolkit, [f"{outcome.party.role} uses it: {other.why}"]
        if use.toolkit and name in use.tools:
            reason = planner.assignment(outcome, use).reason
            reasons = [f"{outcome.party.role} uses {use.tools[name]}: {reason}"]
            reasons += [f"passed over {toolkit}: {why}" for toolkit, why in outcome.losers]
            return use.tools[name], use.toolkit, reasons
    return None


def _from_toolkit(planner: Planner, name: str) -> tuple[Component, Toolkit, list[str]]:
    candidates = planner.candidates
    required = [each.served_by for each in planner.outcomes if each.party.required]
    others = candidates.named if candidates.spec else candidates.ranked
    lost: dict[str, str | None] = {}
    for toolkit in filter(None, [*required, candidates.main, *others]):
        component = toolkit.working(name)
        problem = None if component else f"has no working {name}"
        if toolkit not in required and not candidates.spec:
            unfit = candidates.ranking.unfitness(toolkit) if toolkit.compiler else None
            problem = f"is private to {toolkit.origin}" if toolkit.private else problem or unfit
        if component and not problem:
            reasons = [f"{component} is from {toolkit}: {candidates.reason(toolkit)}"]
            for other in candidates.ranked:
                if other.root != toolkit.root:
                    why = lost.get(other.root) or candidates.ranking.unfitness(other)
                    reasons.append(f"passed over {other}: {why or 'it ranks lower'}")
            return component, toolkit, reasons
        lost[toolkit.root] = problem
    which = f"toolkit named by {candidates.spec}" if candidates.spec else "toolkit here"
    lines = [f"no {which} has a suitable {name} for the target"]
    lines += [f"  {each}: {lost[each.root]}" for each in candidates.ranked if each.root in lost]
    offer = best_release(planner.scene, candidates, ())
    if offer and name in offer.components:
        lines.append(f"Fix: {install_advice(request_for(offer, candidates.spec))}")
    raise RefusedError("\n".join(lines))
