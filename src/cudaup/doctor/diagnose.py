"""Putting a report together."""

import re
from collections.abc import Sequence

from cudaup import __version__
from cudaup.consumers import why_idle
from cudaup.consumers.triton import NO_FTZ
from cudaup.doctor import cache_rules, consumer_rules, toolkit_rules, variable_rules
from cudaup.doctor.fixes import Fixer
from cudaup.doctor.observation import Observation, findings_from
from cudaup.doctor.privacy import without_credentials
from cudaup.doctor.report import Consumer, Report, Tool, Verdict
from cudaup.inventory.driver import driver_level
from cudaup.inventory.python_env import PythonEnv
from cudaup.model.choice import Choice, parse_choice
from cudaup.model.target import VISIBLE_GPUS
from cudaup.model.version import as_text
from cudaup.plan.choose import Party
from cudaup.plan.ranking import newest_first
from cudaup.plan.setting import Setting, find_setting
from cudaup.system.machine import Machine, host_name

# Only variables that some consumer's search reads. Whole families would take in secrets.
_RELEVANT = re.compile(
    r"CUDA_(HOME|PATH|ROOT|TOOLKIT_PATH|VISIBLE_DEVICES)|CUDA(CXX|HOSTCXX|ARCHS|Toolkit_ROOT)"
    r"|CUDAUP_(TOOLKIT|ARCH|DRIVER|FOR|PATH|HOME|NO_SYSTEM)|TRITON_[A-Z_-]+_PATH"
    r"|NVCC(_CCBIN|_PREPEND_FLAGS|_APPEND_FLAGS)?|(PYTORCH|FLASHINFER)_NVCC|DG_JIT_NVCC_COMPILER"
    r"|TORCH_(CUDA_ARCH_LIST|COMPILE_CACHE_KEY_TAG)|CUTILE_TILEIRAS_PATH|LLVM_PTXAS_EXECUTABLE"
    r"|CUDAUP_(EXACT|NO_FTZ)|TRITON_DEFAULT_FP_FUSION"
    r"|TORCHINDUCTOR_EMULATE_(PRECISION_CASTS|DIVISION_ROUNDING)"
    r"|XLA_FLAGS|CC|CXX|CONDA_PREFIX|LD_LIBRARY_PATH"
)


def diagnose(
    machine: Machine,
    choice: Choice,
    command: Sequence[str] = (),
    python: PythonEnv | None = None,
    verify: bool = False,
) -> Report:
    """Judge the environment as it stands: an earlier plan is not undone."""
    # A fix that is a plan must not undo the --exact that is in effect.
    choice = choice._replace(exact=choice.exact or bool(machine.environ.get(NO_FTZ)))
    setting = find_setting(machine, choice, command, python)
    scene, target = setting.scene, setting.scene.target
    parties = consumer_rules.examined(setting, listed=bool(choice.consumers))
    observations = _observe(setting, parties, choice.exact)
    gpus = []
    if driver_level(machine, scene.inventory.cache) or target.source == VISIBLE_GPUS:
        from cudaup.inventory.gpu import query_gpus, visible

        gpus = visible(query_gpus().gpus, machine.environ.get("CUDA_VISIBLE_DEVICES"))
    verdicts: dict[str, Verdict] = {}
    if verify:
        from cudaup.doctor.verify import verify_all

        verdicts, observed = verify_all(parties, gpus[0].arch if gpus else None, observations)
        observations += observed
    return Report(
        cudaup=__version__,
        host=host_name(),
        platform=machine.platform,
        python=scene.inventory.python.executable,
        gpus=tuple({"name": gpu.name, "arch": str(gpu.arch)} for gpu in gpus),
        target={"archs": list(map(str, target.archs)), "driver": as_text(target.driver)},
        variables={
            name: without_credentials(value)
            for name, value in sorted(machine.environ.items())
            if _RELEVANT.fullmatch(name)
        },
        toolkits=tuple(
            {
                "root": t.root,
                "origin": t.origin,
                "version": as_text(t.version),
                "coherent": t.coherent,
            }
            for t in newest_first(scene.inventory.toolkits)
        ),
        consumers=_consumers(parties, verdicts),
        findings=tuple(findings_from(observations, Fixer(setting, choice))),
        not_judged=tuple(_not_judged(setting, parties, verify)),
    )


def codes_here(machine: Machine) -> set[str]:
    """The codes of this machine's errors and warnings."""
    choice = parse_choice(machine.environ)
    setting = find_setting(machine, choice, (), None)
    observations = _observe(setting, consumer_rules.examined(setting, bool(choice.consumers)))
    return {each.fault.code for each in observations if each.severity != "info"}


def _observe(setting: Setting, parties: list[Party], exact: bool = False) -> list[Observation]:
    found = [*consumer_rules.observe(setting, parties, exact), *toolkit_rules.observe(setting)]
    mixed_by = {each.fault.cause for each in found if each.fault.code == "mixed-toolkit"}
    found += [*variable_rules.observe(setting, mixed_by), *cache_rules.observe(parties)]
    # A variable is passed over because its file is broken: one cause.
    environ = setting.scene.machine.environ
    broken = {each.fault.cause for each in found if each.fault.code == "tool-not-executable"}
    return [
        each
        for each in found
        if each.fault.code != "override-ignored" or environ.get(each.fault.cause) not in broken
    ]


def _not_judged(setting: Setting, parties: list[Party], verify: bool) -> list[str]:
    scene, target = setting.scene, setting.scene.target
    not_judged = list(setting.remarks)
    if not target.archs:
        not_judged.append(
            f"whether each tool knows the GPU, as the target is unknown ({target.source}); "
            "give --arch"
        )
    if verify and not target.archs:
        not_judged.append("real compiles, which need a target")
    if not target.driver:
        not_judged.append("whether the driver can load the code, as it is unknown; give --driver")
    if problem := scene.inventory.python.problem:
        not_judged.append(f"Python packages, as {scene.inventory.python.executable} {problem}")
    not_judged += dict.fromkeys(filter(None, (party.role.assumption for party in parties)))
    for name in dict.fromkeys(party.role.consumer for party in parties if party.required):
        if reason := why_idle(name, scene):
            not_judged.append(f"some uses of {name}, as {reason}")
    return not_judged


def _consumers(parties: list[Party], verdicts: dict[str, Verdict]) -> tuple[Consumer, ...]:
    """One entry for each consumer, with the tools of all of its roles."""
    by_name: dict[str, list[Party]] = {}
    for party in parties:
        by_name.setdefault(party.role.consumer, []).append(party)
    consumers = []
    for name, group in by_name.items():
        uses: dict[str, Tool] = {}
        for party in group:
            role = party.role
            for use in filter(None, (party.before, role.other_tools(role.scene.machine.environ))):
                for key, tool in use.tools.items():
                    entry = Tool(tool.path, as_text(tool.version), use.whys.get(key, use.why))
                    if uses.setdefault(key, entry).path != tool.path:
                        second = "BLACKWELL" in role.variable
                        uses["ptxas-blackwell" if second else f"{key} ({role.part})"] = entry
        counted = [party for party in group if party.before.tools or not party.role.occasional]
        works = all(party.worked for party in counted or group)
        consumers.append(
            Consumer(name, as_text(group[0].role.version), uses, works, verdicts.get(name))
        )
    return tuple(consumers)
