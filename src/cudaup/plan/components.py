"""Which copy of one component a plan stands for, as `cudaup which` asks."""

from collections.abc import Iterator
from typing import NamedTuple

from cudaup.consumers.base.role import Prediction, same_series
from cudaup.errors import RefusedError
from cudaup.inventory.stored import is_in_own_store
from cudaup.model.catalog import installable
from cudaup.model.parts import parse_parts
from cudaup.model.problem import Problem, absence
from cudaup.model.request import Request
from cudaup.model.spec import Spec
from cudaup.model.toolkit import Component, Toolkit
from cudaup.plan.downloads import best_release, request_for
from cudaup.plan.participants import Decision
from cudaup.plan.planner import Planner


class Located(NamedTuple):
    component: Component
    toolkit: Toolkit
    # The role that uses it and that role's prediction; None if no required role does.
    user: tuple[Decision, Prediction] | None = None
    # Whether it is the libdevice that --exact gives to Triton.
    is_reference: bool = False


def locate(planner: Planner, name: str) -> Located | None:
    """Take the copy that a required consumer uses, or else that of the best toolkit."""
    if name == "libdevice" and planner.exact and planner.exact.roles:
        reference = planner.exact.reference
        if not reference.libdevice:
            raise RefusedError(reference.absence, fix=reference.fix)
        toolkit, _ = planner.context.inventory.identify(name, reference.libdevice.path)
        return Located(reference.libdevice, toolkit, is_reference=True)
    for decision, prediction in planner.predictions():
        if decision.participant.required:
            other = decision.participant.role.other_tools(planner.draft.environ)
            for found in filter(None, (other, prediction)):
                if found.toolkit and name in found.tools:
                    return Located(found.tools[name], found.toolkit, (decision, found))
    able = (toolkit for toolkit, problem in toolkits_tried(planner, name) if not problem)
    return next((Located(toolkit.components[name], toolkit) for toolkit in able), None)


def runnable(planner: Planner, found: Located) -> Component:
    """nvcc works only when it is called through a standard root, so give its path there."""
    if found.component.name != "nvcc":
        return found.component
    root, machine = planner.context.roots.root(found.toolkit), planner.context.machine
    return found.component._replace(path=machine.program_under(root, "nvcc"))


def toolkits_tried(planner: Planner, name: str) -> Iterator[tuple[Toolkit, Problem | None]]:
    """The toolkits in order, each with why it cannot give the component."""
    candidates = planner.candidates
    required = [
        decision.served_by for decision in planner.decisions if decision.participant.required
    ]
    others = candidates.named if candidates.spec else candidates.ranked
    for toolkit in filter(None, [*required, candidates.main, *others]):
        problem = None if toolkit.working(name) else absence(f"working {name}")
        if toolkit not in required and not candidates.spec:
            unfit = candidates.ranking.unfitness(toolkit) if toolkit.compiler else None
            problem = toolkit.privacy or problem or unfit
        yield toolkit, problem


def request_for_component(planner: Planner, name: str) -> Request | None:
    """Ask for the main toolkit's release with this component, or else for the best release."""
    context, candidates = planner.context, planner.candidates
    main, spec = candidates.main, candidates.spec
    parts = parse_parts([name])
    if main and is_in_own_store(context.machine, main.root):
        return Request(Spec(main.root), parts, minimal=True)
    if spec and spec.is_path:
        return None
    alike = (offer for offer in installable() if main and same_series(offer, main))
    offer = next(alike, None) or best_release(context, candidates, ())
    return Request(request_for(offer, spec), parts) if offer else None
