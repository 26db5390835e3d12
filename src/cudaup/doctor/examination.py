"""One look at the machine, with all that the rules make of it."""

from functools import cached_property

from cudaup.advice.project_tools import changes_job_packages
from cudaup.advice.repairs import Repairer
from cudaup.binaries.cache import Binaries
from cudaup.consumers import GROUPS
from cudaup.consumers.base.role import Role
from cudaup.doctor import consumer_rules, inherited_plan, toolkit_rules, variable_rules
from cudaup.doctor.driver_rules import DriverJudge
from cudaup.doctor.observation import Observation, Severity, findings_from
from cudaup.doctor.prebuilt import add_on_rules, framework_rules, library_rules, overwrites
from cudaup.doctor.report import Finding, Verification
from cudaup.inventory.driver import driver_level
from cudaup.inventory.gpu import GpuReport, gpus_for, visible
from cudaup.model.choice import Choice
from cudaup.model.fix import Fix
from cudaup.model.problem import Code, Problem
from cudaup.model.source import VISIBLE_GPUS
from cudaup.plan.inputs import PlanInputs
from cudaup.plan.participants import Participant
from cudaup.prebuilt.scene import Scene

TYPE_CHECKING = False
if TYPE_CHECKING:  # a healthy machine need not import it
    from cudaup.doctor.remedies.solver import Solver


class Examination:
    def __init__(self, inputs: PlanInputs, choice: Choice, binaries: Binaries) -> None:
        context, machine = inputs.context, inputs.context.machine
        self.participants = consumer_rules.examined(inputs, listed=bool(choice.consumers))
        self.scene = scene = Scene(context, binaries, inputs.listed)
        # --for asks about the consumers that it names, unless it names a whole stack.
        is_whole = not choice.consumers or not GROUPS.keys().isdisjoint(choice.consumers)
        self.add_ons = add_on_rules.shipments(scene) if is_whole else []
        has_driver = driver_level(machine, context.inventory.cache)
        may_have_gpus = has_driver or context.target.source == VISIBLE_GPUS
        report = gpus_for(context.inventory.cache) if may_have_gpus else GpuReport()
        self.gpus = visible(report.gpus, machine.environ.get("CUDA_VISIBLE_DEVICES"))
        wants_gpu = any(b.cuda and not b.is_often_for_cpu for b in scene.builds)
        followed = {name for process in scene.processes.values() for name in process.libraries}
        self.observations = [
            *DriverJudge(context, choice, report, wants_gpu).observe(),
            *framework_rules.observe(scene),
            *library_rules.observe(scene),
            *overwrites.observe(scene),
            *add_on_rules.observe(scene, self.add_ons),
            *_about_compilers(inputs, self.participants, choice.exact, followed),
        ]
        self.observations += inherited_plan.observe(machine, self.gpus, self.participants)
        self.compiles: dict[str, Verification] = {}
        self.imports: dict[str, Verification] = {}

    def verify(self) -> None:
        from cudaup.doctor.prebuilt.verify import verify_imports, verify_kernels
        from cudaup.doctor.verify import verify_all

        gpu, known = self.gpus[0].arch if self.gpus else None, self.observations
        self.imports, imported = verify_imports(self.scene, gpu, known)
        loaded = list(verify_kernels(self.scene, self.add_ons, gpu, known)) if gpu else []
        # A framework that cannot be imported would fail to compile for that reason alone.
        failed = {name for name, result in self.imports.items() if result.outcome == "failed"}
        self.compiles, compiled = verify_all(self.participants, gpu, known, skipped=failed)
        self.observations = [*imported, *loaded, *known, *compiled]

    @cached_property
    def _solver(self) -> "Solver":
        from cudaup.doctor.remedies.solver import Solver

        return Solver(self.scene, self.observations)

    def findings(self, repairer: Repairer) -> list[tuple[Finding, Fix]]:
        def find_fix(problems: list[Problem], roles: list[Role]) -> Fix:
            fix = repairer.fix(problems, roles)
            return (
                self._solver.respecting(fix) if any(map(changes_job_packages, fix.steps)) else fix
            )

        has_wants = any(
            o.problem.want and o.severity is not Severity.INFO for o in self.observations
        )
        observations = self._solver.solved() if has_wants else self.observations
        return findings_from(observations, find_fix, repairer.pasteable)


def _about_compilers(
    inputs: PlanInputs, participants: list[Participant], exact: bool, followed: set[str]
) -> list[Observation]:
    found = [*consumer_rules.observe(inputs, participants, exact), *toolkit_rules.observe(inputs)]
    mixed_by = {seen.problem.cause for seen in found if seen.problem.code is Code.MIXED_TOOLKIT}
    found += variable_rules.observe(inputs, mixed_by, followed)
    # A variable is passed over because its file is broken: one cause.
    environ = inputs.context.machine.environ
    broken = {seen.problem.cause for seen in found if seen.problem.code is Code.TOOL_NOT_EXECUTABLE}
    return [
        seen
        for seen in found
        if seen.problem.code is not Code.OVERRIDE_IGNORED
        or environ.get(seen.problem.cause) not in broken
    ]
