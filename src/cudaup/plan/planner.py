"""From a machine and a choice to decisions. advice/verdict.py turns those into a Plan."""

from collections.abc import Sequence

from cudaup.consumers import record_of
from cudaup.consumers.base.caches import blind_cache_edits
from cudaup.consumers.base.role import Prediction, Role
from cudaup.consumers.lookup import built_frameworks
from cudaup.exact import has_exact
from cudaup.inventory.python_env import PythonEnv
from cudaup.model.choice import Choice
from cudaup.model.edits import Edit
from cudaup.model.target import Target
from cudaup.model.toolkit import Toolkit
from cudaup.plan.applied import earlier_target, handing_on, has_plan, undo_plan
from cudaup.plan.arch_lists import arch_lists
from cudaup.plan.choose import choose
from cudaup.plan.inputs import PlanInputs, gather_inputs
from cudaup.plan.participants import Decision
from cudaup.plan.result import changes_to
from cudaup.system.machine import Machine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudaup.consumers.base.build import Build
    from cudaup.exact.edits import Exact
    from cudaup.plan.libraries import Libraries


class Planner:
    """Looks at the machine once, and chooses a toolkit for each role."""

    def __init__(
        self,
        machine: Machine,
        choice: Choice,
        command: Sequence[str] = (),
        python: PythonEnv | None = None,
        inputs: PlanInputs | None = None,
    ) -> None:
        """Give the `inputs` that were gathered for this machine to spare a second look at it."""
        self.start, self.choice = machine.environ, choice
        base, self.undo_remark = undo_plan(machine.environ)
        earlier = earlier_target(machine.environ)
        if not inputs or has_plan(machine.environ):
            inputs = gather_inputs(machine._replace(environ=base), choice, command, python, earlier)
        self.inputs, self.context, self.candidates = inputs, inputs.context, inputs.candidates
        self.draft, self.decisions, self.off_path = choose(*inputs[:3])
        self.arch_lists = arch_lists(self.context, self.predictions())
        self.draft = self.draft.after(Edit(listed.name, listed.value) for listed in self.arch_lists)
        self.exact: Exact | None = None
        if choice.exact:
            from cudaup.plan.downloads import exact_for

            self.exact = exact_for(inputs)
            self.draft = self.draft.after(self.exact.edits)
        self.draft = self.draft.after(blind_cache_edits(self.context, self.draft.environ))
        # The builds that the plan could not spare a variable that they fail under.
        self.exposed: list[Build] = []
        if fragile := [
            name for name in built_frameworks(self.context) if record_of(name).is_fragile
        ]:
            from cudaup.plan.fragile import sparing

            self.draft, self.exposed = sparing(self.context, fragile, self.draft, self.decisions)
        self.libraries: Libraries | None = None
        if choice.libs and not machine.windows:
            from cudaup.plan.libraries import libraries_for

            self.libraries = libraries_for(inputs, self.draft, self.build_toolkit, choice.parts)
            self.draft = self.draft.after(self.libraries.edits)
            self.decisions = [_with_libraries(*use) for use in self.predictions()]
        self._hand_on(choice.flagged, earlier)

    def _hand_on(self, flagged: Target, earlier: Target) -> None:
        """Record the flags' target. It is no part of the environment that roles see."""
        target = Target(flagged.archs or earlier.archs, flagged.driver or earlier.driver)
        if target.archs or target.driver:
            edits = (*self.draft.edits, handing_on(target, self.draft.base))
            self.draft = self.draft._replace(edits=edits)

    @property
    def build_toolkit(self) -> Toolkit | None:
        """The toolkit that nvcc is from, or else the main one."""
        nvcc = (d.served_by for d in self.decisions if d.participant.role.consumer == "nvcc")
        return next(nvcc) or self.candidates.main

    @property
    def leader(self) -> Role | None:
        """The role that is the command's own work, if there is one."""
        roles = (participant.role for participant in self.inputs.participants)
        return next((role for role in roles if role.leads), None)

    @property
    def undoes_exact(self) -> bool:
        """Whether an earlier plan had --exact and this one has not."""
        return has_exact(self.start) and not has_exact(self.draft.environ)

    def predictions(self) -> list[tuple[Decision, Prediction]]:
        """What each role uses under the final environment."""
        return [(d, d.participant.role.predict(self.draft.environ)) for d in self.decisions]

    def changes(self) -> dict[str, str | None]:
        """The variables that the plan sets, and with None those that it unsets."""
        return changes_to(self.draft.environ, self.start, self.draft.base)


def _with_libraries(decision: Decision, prediction: Prediction) -> Decision:
    """A role that takes a library from the loader alone may work only under --libs."""
    is_cured = decision.participant.before.problem and not prediction.problem
    if is_cured and not decision.served_by:
        return decision._replace(served_by=prediction.toolkit)
    return decision
