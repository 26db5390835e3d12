"""From a machine and a choice to a plan."""

from collections.abc import Sequence

from cudaup.consumers.role import Use
from cudaup.errors import RefusedError
from cudaup.inventory.machine import Machine
from cudaup.inventory.python_env import PythonEnv
from cudaup.model.choice import Choice
from cudaup.model.edits import Edit
from cudaup.model.request import Request
from cudaup.plan.applied import undone
from cudaup.plan.choose import Outcome, choose
from cudaup.plan.result import Assignment, Plan
from cudaup.plan.setting import Setting, find_setting
from cudaup.plan.verdict import judge


class Planner:
    """Looks at the machine once and chooses. `plan()` gives the result, or refuses."""

    def __init__(
        self,
        machine: Machine,
        choice: Choice,
        command: Sequence[str] = (),
        python: PythonEnv | None = None,
        setting: Setting | None = None,
    ) -> None:
        """`setting` spares a second look at a machine that has no plan in effect."""
        self.start = machine.environ
        self.strict = choice.strict
        base, unreadable = undone(machine.environ)
        if not setting or base != machine.environ:
            setting = find_setting(machine._replace(environ=base), choice, command, python)
        self.scene, self.candidates, parties, remarks = setting
        self.remarks = [*remarks, *filter(None, [unreadable])]
        self.draft, self.outcomes = choose(self.scene, self.candidates, parties)

    def lacks(self) -> list[Request]:
        """The releases whose installation would improve the plan."""
        from cudaup.plan.shopping import shopping_list

        return shopping_list(self.scene, self.candidates, self.outcomes)

    def plan(self, extra: Sequence[Edit] = ()) -> Plan:
        scene, candidates = self.scene, self.candidates
        if candidates.spec and not candidates.named:
            from cudaup.plan.complaints import about_missing

            raise RefusedError(about_missing(scene, candidates, self.outcomes))
        uses = self.uses()
        warnings, notes = judge(scene, candidates, uses, self.strict, self.remarks)
        main = candidates.main
        return Plan(
            archs=tuple(map(str, scene.target.archs)),
            driver=scene.target.driver,
            toolkit=main,
            reason=candidates.reason(main) if main else None,
            consumers=tuple(
                self.assignment(outcome, use)
                for outcome, use in uses
                if outcome.party.matters or outcome.served_by
            ),
            warnings=tuple(warnings),
            notes=tuple(notes),
            start=self.start,
            base=self.draft.base,
            edits=(*self.draft.edits, *extra),
        )

    def uses(self) -> list[tuple[Outcome, Use]]:
        """What each role uses under the final environment."""
        return [(each, each.party.role.predict(self.draft.environ)) for each in self.outcomes]

    def assignment(self, outcome: Outcome, use: Use) -> Assignment:
        party, role = outcome.party, outcome.party.role
        changed = use.tools != party.before.tools or use.problem != party.before.problem
        if changed and use.toolkit:
            was = f"; without the plan, {party.before.problem}" if party.before.problem else ""
            reason = self.candidates.reason(use.toolkit) + was
        else:
            reason = f"its own choice ({use.why})"
        problem = role.limit.problem if role.limit else use.problem
        return Assignment(
            role.consumer, role.part, role.version, use.toolkit, use.tools, reason, changed, problem
        )
