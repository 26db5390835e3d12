"""`cudaup which`."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from cudaup.cli import flags
from cudaup.cli.choice import add_choice, announce, planner_from
from cudaup.cli.reports import component_json, print_report
from cudaup.cli.terminal import printable, reporter, say, tell
from cudaup.consumers import COMMANDS
from cudaup.consumers.role import same_series
from cudaup.errors import RefusedError
from cudaup.inventory.stored import is_in_own_store
from cudaup.model.catalog import installable
from cudaup.model.parts import ASSEMBLER, completed, parse_parts
from cudaup.model.request import Request
from cudaup.model.spec import Spec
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
# The component, its toolkit, and the reasons.
_Found = tuple[Component, Toolkit, list[str]]


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "component", choices=_NAMES, type=str.lower, metavar="COMPONENT", help=", ".join(_NAMES)
    )
    add_choice(parser)
    parser.add_argument("--why", action="store_true", help="give the reasons, on stderr")
    flags.add_json(parser.add_argument, "the path and reasons")


def execute(args: Namespace, machine: Machine) -> int:
    name = args.component
    command = [name] if name in COMMANDS else []
    planner = planner_from(args, machine, command)
    plan = planner.plan()
    if args.install and not _find(planner, name) and (request := _request_for(planner, name)):
        from cudaup.store.install import install

        install(machine, request, reporter(args))
        planner = planner_from(args, machine, command)
        plan = planner.plan()
    announce(plan, args)
    if not (found := _find(planner, name)):
        raise RefusedError(_about_missing(planner, name))
    component, toolkit, reasons = found
    if name == "nvcc":  # nvcc works only when it is called through a standard root
        root = planner.scene.roots.root(toolkit)
        component = component._replace(path=os.path.join(root, "bin", machine.program(name)))
    target = planner.scene.target
    unfit = planner.candidates.ranking.unfitness(toolkit) if planner.candidates.spec else None
    warning = unfit and about_unfit(toolkit, unfit)
    if warning and not any(each.startswith(warning) for each in plan.warnings):
        tell(args, warning, "warning")
    driver = f"; driver: CUDA {target.driver}" if target.driver else ""
    reasons.insert(0, f"target: {', '.join(plan.archs) or 'unknown'} ({target.source}){driver}")
    if args.json:
        print_report(component=name, **component_json(component), toolkit=toolkit.root, why=reasons)
        return 0
    print(component.path, flush=True)
    for reason in reasons if args.why else ():
        say(printable(reason, keep=""))
    return 0


def _find(planner: Planner, name: str) -> _Found | None:
    return (
        _from_exact(planner, name) or _from_consumer(planner, name) or _from_toolkit(planner, name)
    )


def _from_exact(planner: Planner, name: str) -> _Found | None:
    if name != "libdevice" or not planner.exact or not planner.exact.roles:
        return None
    reference = planner.exact.reference
    if not reference.libdevice:
        raise RefusedError(f"{reference.absence}\nFix: {reference.remedy}")
    toolkit, _ = planner.scene.inventory.identify(name, reference.libdevice.path)
    reason = f"--exact gives Triton the libdevice of {reference.whose}"
    return reference.libdevice, toolkit, [reason]


def _from_consumer(planner: Planner, name: str) -> _Found | None:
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


def _from_toolkit(planner: Planner, name: str) -> _Found | None:
    candidates, lost = planner.candidates, {}
    for toolkit, problem in _tried(planner, name):
        if problem:
            lost[toolkit.root] = problem
            continue
        component = toolkit.components[name]
        reasons = [f"{component} is from {toolkit}: {candidates.reason(toolkit)}"]
        for other in candidates.ranked:
            if other.root != toolkit.root:
                why = lost.get(other.root) or candidates.ranking.unfitness(other)
                reasons.append(f"passed over {other}: {why or 'it ranks lower'}")
        return component, toolkit, reasons
    return None


def _tried(planner: Planner, name: str) -> Iterator[tuple[Toolkit, str | None]]:
    """The toolkits in order, each with why it cannot give the component."""
    candidates = planner.candidates
    required = [each.served_by for each in planner.outcomes if each.party.required]
    others = candidates.named if candidates.spec else candidates.ranked
    for toolkit in filter(None, [*required, candidates.main, *others]):
        problem = None if toolkit.working(name) else f"has no working {name}"
        if toolkit not in required and not candidates.spec:
            unfit = candidates.ranking.unfitness(toolkit) if toolkit.compiler else None
            problem = f"is private to {toolkit.origin}" if toolkit.private else problem or unfit
        yield toolkit, problem


def _request_for(planner: Planner, name: str) -> Request | None:
    """The main toolkit's release with this component, or else the best that has it."""
    scene, candidates = planner.scene, planner.candidates
    main, spec = candidates.main, candidates.spec
    parts = parse_parts([name])
    if main and is_in_own_store(scene.machine, main.root):
        return Request(Spec(main.root), parts, minimal=True)
    if spec and spec.is_path:
        return None
    offers = [each for each in installable() if main and same_series(each, main)]
    offer = next(iter(offers), None) or best_release(scene, candidates, ())
    return Request(request_for(offer, spec), parts) if offer else None


def _about_missing(planner: Planner, name: str) -> str:
    candidates = planner.candidates
    lost = {toolkit.root: problem for toolkit, problem in _tried(planner, name)}
    which = f"toolkit named by {candidates.spec}" if candidates.spec else "toolkit here"
    lines = [f"no {which} has a suitable {name} for the target"]
    lines += [f"  {each}: {lost[each.root]}" for each in candidates.ranked if each.root in lost]
    fix = "name a toolkit that has it; `cudaup list --json` shows each one's components"
    if request := _request_for(planner, name):
        by_default = frozenset() if request.minimal else completed(["nvcc"])
        fix = install_advice(request.spec, request.parts - by_default - {ASSEMBLER})
    return "\n".join([*lines, f"Fix: {fix}"])
