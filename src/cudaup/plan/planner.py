"""From a machine and a choice to a plan."""

from collections.abc import Sequence

from cudaup.consumers.role import Use
from cudaup.consumers.triton import NO_FTZ
from cudaup.errors import RefusedError
from cudaup.inventory.python_env import PythonEnv
from cudaup.model.choice import Choice
from cudaup.model.edits import Edit
from cudaup.model.request import Request
from cudaup.plan.applied import undone
from cudaup.plan.choose import Outcome, choose
from cudaup.plan.result import Assignment, Plan
from cudaup.plan.setting import Setting, find_setting
from cudaup.plan.verdict import judge
from cudaup.system.machine import Machine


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
        self.exact = None
        if choice.exact:
            from cudaup.plan.exact import Exact

            self.exact = Exact(self.scene, self.candidates, parties)
            self.draft = self.draft.after(self.exact.edits)
            self.remarks += self.exact.remarks

    @property
    def undoes_exact(self) -> bool:
        """Whether an earlier plan had --exact, which is not passed on, and this one has not."""
        return bool(self.start.get(NO_FTZ)) and not self.draft.environ.get(NO_FTZ)

    def lacks(self) -> list[Request]:
        """The releases whose installation would improve the plan."""
        from cudaup.plan.shopping import shopping_list

        requests = shopping_list(self.scene, self.candidates, self.outcomes)
        return [*requests, *(self.exact.lacks(requests) if self.exact else ())]

    def plan(self, extra: Sequence[Edit] = ()) -> Plan:
        scene, candidates = self.scene, self.candidates
        if candidates.spec and not candidates.named:
            from cudaup.plan.complaints import about_missing

            raise RefusedError(about_missing(scene, candidates, self.outcomes))
        uses = self.uses()
        doubts = self.exact.doubts if self.exact else []
        warnings, notes = judge(scene, candidates, uses, self.strict, self.remarks, doubts)
        if self.exact:
            notes += self.exact.notes
        elif self.undoes_exact:
            notes.append("the earlier plan's --exact is undone; CUDAUP_EXACT=1 would keep it")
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
        tools = use.tools
        if self.exact and role in self.exact.roles:
            changed = True
            if libdevice := self.exact.reference.libdevice:
                tools = {**tools, "libdevice": libdevice}
        return Assignment(
            role.consumer, role.part, role.version, use.toolkit, tools, reason, changed, problem
        )
