"""Putting a report together."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cudaup import __version__
from cudaup.advice.reader import Reader
from cudaup.advice.remarks import about_inputs
from cudaup.advice.repairs import Repairer
from cudaup.binaries.cache import Binaries
from cudaup.consumers import CONSUMERS, record_of
from cudaup.consumers.lookup import why_idle
from cudaup.doctor import hooked
from cudaup.doctor.examination import Examination
from cudaup.doctor.observation import Severity
from cudaup.doctor.prebuilt import summary
from cudaup.doctor.privacy import without_credentials
from cudaup.doctor.report import DRIVER_NOT_JUDGED, ConsumerEntry, Report, Tool, Verification
from cudaup.doctor.subject import Subject, default_subject
from cudaup.exact import has_exact
from cudaup.inventory.installed import InstalledPackage
from cudaup.inventory.package_manager import has_unfinished_fix
from cudaup.inventory.python_env import PythonEnv
from cudaup.inventory.sources import HINT_VARIABLES
from cudaup.model.choice import LIBS_MARK, Choice
from cudaup.model.environ import Changed
from cudaup.model.fix import Fix, Reporter
from cudaup.model.target import BUILD_LISTS
from cudaup.model.version import as_text
from cudaup.plan.inputs import PlanInputs, gather_inputs
from cudaup.plan.participants import Participant
from cudaup.plan.ranking import newest_first
from cudaup.planning import planner_for
from cudaup.system.machine import Machine, host_name

# Reported besides those in consumers' records. Whole families of names would take in secrets.
_GENERAL_VARIABLES = (
    *HINT_VARIABLES,
    *BUILD_LISTS,
    *(
        f"CUDAUP_{name}"
        for name in ("TOOLKIT", "ARCH", "DRIVER", "FOR", "EXACT", "LIBS", "PATH", "HOME")
    ),
    *("CUDAUP_NO_SYSTEM", "CUDA_VISIBLE_DEVICES", "CC", "CXX", "CONDA_PREFIX", "LD_LIBRARY_PATH"),
    *("LD_PRELOAD", "CUDA_FORCE_PTX_JIT", "CUDA_DISABLE_PTX_JIT"),
)


class Diagnosis(NamedTuple):
    report: Report
    # The fix of each of the report's findings, as a value, and what writes a fix for the shell.
    fixes: tuple[Fix, ...]
    pasteable: Callable[[Fix], str]
    python: PythonEnv
    packages: list[InstalledPackage]


def diagnose(
    machine: Machine,
    choice: Choice,
    command: Sequence[str] = (),
    python: PythonEnv | None = None,
    verify: bool = False,
) -> Report:
    """Judge the environment as it stands: no earlier plan is undone, and a hook applies its own."""
    return diagnosis_of(machine, choice, command, python, verify).report


def diagnosis_of(
    machine: Machine,
    choice: Choice,
    command: Sequence[str] = (),
    python: PythonEnv | None = None,
    verify: bool = False,
    is_fixing: bool = False,
) -> Diagnosis:
    """`is_fixing` says that the caller is the `fix` whose backup is in the environment."""
    subject = Subject() if python or command else default_subject(machine, choice)
    if subject.python:
        python, choice = subject.python, choice._replace(python=subject.python.executable)
    inputs = gather_inputs(machine, choice, command, python)
    judged = inputs.context.inventory.python
    hook = hooked.hook_for(machine, choice, judged)
    if hook and hook.plan:
        machine = machine._replace(environ=dict(Changed(machine.environ, hook.plan.changes)))
        inputs = gather_inputs(machine, choice, command, python)
    # A fix that is a plan must not undo the --exact or the --libs that is in effect.
    choice = choice._replace(
        exact=choice.exact or has_exact(machine.environ),
        libs=choice.libs or LIBS_MARK in machine.environ,
    )
    context, target = inputs.context, inputs.context.target
    with Binaries(machine, context.inventory.python.executable) as binaries:
        seen = Examination(inputs, choice, binaries)
        seen.observations += hooked.observe(hook, judged)
        if verify:
            seen.verify()
        repairer = Repairer(inputs, choice)
        found = seen.findings(repairer)
        builds = summary.entries(seen.scene, seen.imports)
        not_judged = [
            *subject.not_judged,
            *_not_judged(inputs, seen.participants, verify),
            *summary.not_judged(seen.scene, seen.add_ons),
        ]
    if not is_fixing and has_unfinished_fix(judged):
        not_judged.append("packages that an unfinished `cudaup fix` has changed; run it again")
    if hook and hook.plan:
        not_judged.append("programs that this Python does not start, which its hook cannot reach")
    if verify and not seen.gpus and any(build.cuda for build in builds):
        not_judged.append("real loads of prebuilt kernels, which need a GPU")
    broken = {o.consumer for o in seen.observations if o.severity is Severity.ERROR}
    reported = set(map(machine.variable, _GENERAL_VARIABLES))
    for record in CONSUMERS:
        reported.update(map(machine.variable, (*record.tool_variables, *record.other_variables)))
    report = Report(
        cudaup=__version__,
        host=host_name(),
        platform=machine.platform,
        python=context.inventory.python.executable,
        gpus=tuple({"name": gpu.name, "arch": str(gpu.arch)} for gpu in seen.gpus),
        target={"archs": list(map(str, target.archs)), "driver": as_text(target.driver)},
        variables={
            name: without_credentials(value)
            for name, value in sorted(machine.environ.items())
            if name in reported
        },
        toolkits=tuple(
            {
                "root": t.root,
                "origin": t.origin,
                "version": as_text(t.version),
                "coherent": t.coherent,
            }
            for t in newest_first(context.inventory.toolkits)
        ),
        consumers=_consumers(seen.participants, seen.compiles, broken),
        findings=tuple(finding for finding, _ in found),
        not_judged=tuple(not_judged),
        builds=builds,
        python_is_projects=bool(subject.python),
        hook={"state": hook.state.value, "folder": str(hook.folder)} if hook else None,
    )
    fixes = tuple(fix for _, fix in found)
    return Diagnosis(
        report, fixes, repairer.pasteable, context.inventory.python, seen.scene.packages
    )


def install_for_subject(machine: Machine, choice: Choice, report: Reporter | None) -> None:
    """`--install`: fetch what a plan would lack in the Python that is judged."""
    planner_for(machine, choice, python=default_subject(machine, choice).python, report=report)


def _not_judged(inputs: PlanInputs, participants: list[Participant], verify: bool) -> list[str]:
    context, target = inputs.context, inputs.context.target
    not_judged = list(map(Reader(windows=context.machine.windows).message, about_inputs(inputs)))
    if not target.archs:
        not_judged.append(
            f"whether each tool knows the GPU, as the target is unknown ({target.source}); "
            "give --arch"
        )
    if verify and not target.archs:
        not_judged.append("real compiles, which need a target")
    if not target.driver:
        not_judged.append(DRIVER_NOT_JUDGED)
    if problem := context.inventory.python.problem:
        not_judged.append(f"Python packages, as {context.inventory.python.executable} {problem}")
    not_judged += dict.fromkeys(
        filter(None, (participant.role.assumption for participant in participants))
    )
    for name in dict.fromkeys(
        participant.role.consumer for participant in participants if participant.required
    ):
        if reason := why_idle(name, context):
            not_judged.append(f"some uses of {name}, as {reason}")
    return not_judged


def _consumers(
    participants: list[Participant], verifications: dict[str, Verification], broken: set[str]
) -> tuple[ConsumerEntry, ...]:
    """One entry for each consumer, with the tools of all of its roles.

    The `broken` ones fail whatever their tools are.
    """
    by_name: dict[str, list[Participant]] = {}
    for participant in participants:
        by_name.setdefault(participant.role.consumer, []).append(participant)
    consumers = []
    for name, group in by_name.items():
        uses: dict[str, Tool] = {}
        for participant in group:
            role = participant.role
            for prediction in filter(
                None, (participant.before, role.other_tools(role.context.machine.environ))
            ):
                for key, tool in prediction.tools.items():
                    entry = Tool(
                        tool.path,
                        as_text(tool.version),
                        str(prediction.sources.get(key, prediction.source)),
                    )
                    if uses.setdefault(key, entry).path != tool.path:
                        uses[role.second_tool or f"{key} ({role.part})"] = entry
        counted = [
            participant
            for participant in group
            if participant.before.tools
            or participant.required
            or not participant.role.importance.is_rarely_used
        ]
        works = name not in broken and all(
            participant.worked_before for participant in counted or group
        )
        version, tested = group[0].role.version, record_of(name).tested_up_to
        is_newer = bool(version and tested and version[: len(tested)] > tested)
        consumers.append(
            ConsumerEntry(name, as_text(version), uses, works, verifications.get(name), is_newer)
        )
    return tuple(consumers)
