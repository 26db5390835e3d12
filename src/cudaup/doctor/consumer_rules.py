"""Findings about what each consumer would use."""

import filecmp
from collections.abc import Iterator

from cudaup.consumers.role import NOT_FOUND, Role, Use
from cudaup.doctor.needs import missing_parts
from cudaup.doctor.observation import Observation
from cudaup.doctor.variable_rules import wrong_roots
from cudaup.model.fault import Fault
from cudaup.model.releases import MISCOMPILING, known_releases
from cudaup.plan.choose import Party
from cudaup.plan.reference import find_reference
from cudaup.plan.setting import Setting


def examined(setting: Setting, listed: bool) -> list[Party]:
    """The roles that doctor speaks of. `listed`: --for was given."""
    if listed:
        return [party for party in setting.parties if party.required]
    return [
        party
        for party in setting.parties
        if party.before.why != NOT_FOUND
        or (party.role.installed and not party.role.general_purpose)
    ]


def observe(setting: Setting, parties: list[Party], exact: bool) -> Iterator[Observation]:
    """`exact`: --exact was given, or is in effect."""
    environ = setting.scene.machine.environ
    wrong = wrong_roots(setting)
    # A wrong root is reported once, and consumers are judged as they would be without it.
    cleaned = {name: value for name, value in environ.items() if name not in wrong}
    for party in parties:
        role = party.role
        use = role.predict(cleaned) if wrong else party.before
        if party.before.problem and party.before.faults != use.faults:
            for fault in wrong.values():
                severity = _severity(party, party.before.problem)
                yield Observation(fault, severity, f"{role}: {party.before.problem}", role)
        other = role.other_tools(environ)
        faults = [role.limit.problem] if role.limit else list(use.faults)
        for fault in (*faults, *(other.faults if other else ())):
            if fault.code == "toolkit-not-found" and role.consumer == "nvcc":
                yield from _nvcc_off_path(setting, role)
            if fault.code != "toolkit-not-found" or party.matters:
                yield Observation(fault, _severity(party, fault), _evidence(role, use), role)
        for fault in role.review(environ):
            if fault.cause in environ:
                evidence = f"{fault.cause}={environ[fault.cause]}"
            else:
                about_path = fault.code == "host-compiler-missing"
                evidence = _evidence(role, use._replace(tools={}) if about_path else use)
            yield Observation(fault, "info" if fault.mild else "warning", evidence, role)
        if not use.problem or use.problem.mild:
            yield from missing_parts(party, use)
            yield from _doubtful_builds(role, use)
        if other and not other.problem and role.consumer == "triton":
            yield from _libdevice_mismatch(setting, role, other, exact)


def _severity(party: Party, fault: Fault) -> str:
    role = party.role
    if not party.required:
        if role.occasional and (role.general_purpose or fault.code == "toolkit-not-found"):
            return "info"
        if role.general_purpose:
            return "warning"
    return "warning" if fault.mild else "error"


def _evidence(role: Role, use: Use) -> str:
    if not use.tools:
        environ = role.scene.machine.environ
        name = use.why if use.why in environ else "PATH"
        return f"{name}={environ.get(name, '')}"
    name, tool = next(iter(use.tools.items()))
    return f"{tool} is {tool.path} ({use.whys.get(name, use.why)})"


def _nvcc_off_path(setting: Setting, role: Role) -> Iterator[Observation]:
    """Build scripts run `$CUDA_HOME/bin/nvcc`, so a hinted nvcc is judged even if not on PATH."""
    for source, toolkit in setting.candidates.ranking.hints:
        if "nvcc" in toolkit.components:
            if fault := role.objection(toolkit):
                yield Observation(fault, "warning", f"{source} names {toolkit}", role)
            return


def _doubtful_builds(role: Role, use: Use) -> Iterator[Observation]:
    for tool in use.tools.values():
        if tool.version in MISCOMPILING and tool.name in ("nvcc", "ptxas", "libnvvm", "nvrtc"):
            cured = max(each for each in known_releases() if each[:2] == tool.version[:2])
            command = f'cudaup install {cured} && eval "$(cudaup env --toolkit {cured})"'
            text = f"{tool} is known to miscompile"
            fault = Fault("known-miscompile", text, str(tool.version), command=command)
            yield Observation(fault, "warning", _evidence(role, use), role)
            break
    nvcc, driver = use.version_of("nvcc"), role.scene.target.driver
    if role.consumer == "nvcc" and nvcc and driver and nvcc.series > driver:
        text = (
            f"a CUDA {driver} driver runs the machine code of nvcc {nvcc} but not its PTX, "
            "so builds must name this GPU's own architecture"
        )
        command = f"eval \"$(cudaup env --install --toolkit '<={driver}')\""
        fault = Fault("code-newer-than-driver", text, "ptx", command=command)
        yield Observation(fault, "info", _evidence(role, use), role)


def _libdevice_mismatch(
    setting: Setting, role: Role, other: Use, exact: bool
) -> Iterator[Observation]:
    reference, own = find_reference(setting.scene, setting.candidates), other.tools["libdevice"]
    if reference.libdevice:
        if filecmp.cmp(own.path, reference.libdevice.path, shallow=False):
            return
        evidence, command = f"{own.path} differs from {reference.libdevice.path}", ""
        text = f"its libdevice is not that of {reference.whose}"
    elif exact:
        evidence, command = f"it uses {own.path}", reference.remedy.command
        text = reference.absence
    else:
        return
    text += ", so math functions may give other bits"
    yield Observation(Fault("libdevice-mismatch", text, command=command), "info", evidence, role)
