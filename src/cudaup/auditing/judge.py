"""Putting an audit together."""

from collections import Counter
from collections.abc import Iterator, Sequence

from cudaup.advice.coverage import why_so
from cudaup.advice.reader import Reader
from cudaup.auditing import collect
from cudaup.auditing.report import Audit, AuditedFile, AuditedPackage
from cudaup.binaries.cache import Binaries
from cudaup.consumers import clues
from cudaup.doctor.observation import Observation, Severity, findings_from
from cudaup.doctor.prebuilt.kernels import Shipment, gaps_in, partial_gaps, project_of, unreadable
from cudaup.doctor.prebuilt.summary import ptx_entries
from cudaup.doctor.report import DRIVER_NOT_JUDGED
from cudaup.doctor.subject import Subject, default_subject
from cudaup.errors import BadInputError
from cudaup.inventory.probe_cache import ProbeCache
from cudaup.inventory.python_env import PythonEnv, inspect_python
from cudaup.inventory.target import find_target
from cudaup.model.arch import Arch
from cudaup.model.choice import Choice
from cudaup.model.coverage import Device, Runs, devices_of, verdict_on
from cudaup.model.fix import Fix
from cudaup.model.gpu_code import EntryKind
from cudaup.model.problem import Code, Problem
from cudaup.model.version import as_text
from cudaup.system.machine import Machine

# The columns of the matrix that is shown where there is no target.
GENERATIONS = {
    Arch(60): "P100",
    Arch(70): "V100",
    Arch(75): "T4",
    Arch(80): "A100",
    Arch(89): "L40",
    Arch(90): "H100",
    Arch(100): "B200",
    Arch(103): "B300",
    Arch(120): "5090",
    Arch(121): "GB10",
}


def audit(
    machine: Machine, choice: Choice, paths: Sequence[str] = (), python: PythonEnv | None = None
) -> Audit:
    """With no `paths`, audit `python`, or else the environment that doctor would judge."""
    cache = ProbeCache(machine)
    target, remarks = find_target(machine, choice, cache)
    subject = Subject() if paths or python else default_subject(machine, choice)
    if paths:
        shipments = [
            found for path in dict.fromkeys(paths) for found in collect.of_path(path, machine)
        ]
    else:
        python = (
            python or subject.python or inspect_python(machine, cache, clues(), choice.python, ())
        )
        if python.problem:
            raise BadInputError(f"the Python at {python.executable} {python.problem}")
        with Binaries(machine, f"audit of {python.executable}") as binaries:
            shipments = collect.of_environment(python.path, binaries)
    devices = devices_of(target, machine.environ)
    # The matrix is about other machines, so this one's driver has no say in it.
    columns = devices or [Device(arch, choice.driver) for arch in GENERATIONS]
    observations = [seen for shipment in shipments for seen in _observe(shipment, devices)]
    observations += _about_absence(shipments, devices)
    files = tuple(file for shipment in shipments for file in _files(shipment, devices))
    not_judged = [*subject.not_judged, *remarks]
    if files and devices and not target.driver:
        not_judged.append(DRIVER_NOT_JUDGED)
    reader = Reader(windows=machine.windows)
    found = findings_from(observations, lambda alike, _: alike[0].fix or Fix(), reader.pasteable)
    return Audit(
        {"archs": [str(device.arch) for device in devices], "driver": as_text(columns[0].driver)},
        python.executable if python and not paths else None,
        files,
        tuple(row for shipment in shipments if (row := _row(shipment, columns)).runs),
        tuple(finding for finding, _ in found),
        tuple(not_judged),
        bool(subject.python),
    )


def _observe(shipment: Shipment, devices: list[Device]) -> Iterator[Observation]:
    for problem, path in unreadable(shipment.name, shipment.files):
        yield Observation(problem, Severity.ERROR, path)
    for problem, path in partial_gaps(shipment, devices):
        yield Observation(problem, Severity.INFO, path)
    for gaps in gaps_in(shipment, devices):
        yield Observation(
            gaps.problem(), Severity.ERROR if gaps.matter else Severity.INFO, gaps.evidence()
        )


def _about_absence(shipments: list[Shipment], devices: list[Device]) -> Iterator[Observation]:
    """A release whose build has quietly fallen back to the CPU must not pass the gate."""
    named = [shipment for shipment in shipments if shipment.is_named and devices]
    empty = [
        s for s in named if not any(c.units_with_kernels or c.problem for c in s.files.values())
    ]
    for shipment in empty:
        is_release = shipment.name.endswith(".whl") and len(empty) == len(shipments)
        text = f"{shipment.name} holds no GPU kernels"
        problem = Problem(Code.CPU_BUILD, text, text, fix=Fix("if it should, build it with CUDA"))
        evidence = f"binaries read: {len(shipment.files)}"
        yield Observation(problem, Severity.ERROR if is_release else Severity.INFO, evidence)


def _files(shipment: Shipment, devices: list[Device]) -> Iterator[AuditedFile]:
    for path, code in shipment.files.items():
        if not code.units_with_kernels and not code.problem:
            continue
        verdicts = {device: verdict for device in devices if (verdict := verdict_on(code, device))}
        entries: Counter[tuple[EntryKind, Arch]] = Counter()
        for unit, count in code.units.items():
            for entry in unit:
                entries[entry.kind, entry.arch] += count
        yield AuditedFile(
            path,
            shipment.name if shipment.is_named else project_of(shipment.name),
            tuple(map(str, code.sass)),
            ptx_entries(code),
            {str(device.arch): str(verdict.runs) for device, verdict in verdicts.items()},
            {str(d.arch): code.problem or why_so(verdict, d) for d, verdict in verdicts.items()},
            {
                f"{kind.name.lower()} {arch}": count
                for (kind, arch), count in sorted(entries.items())
            },
            code.problem,
        )


def _row(shipment: Shipment, devices: list[Device]) -> AuditedPackage:
    runs, in_part = {}, []
    is_damaged = any(code.problem for code in shipment.files.values())
    for device in devices:
        if is_damaged:
            runs[str(device.arch)] = str(Runs.UNKNOWN)
        elif pieces := shipment.pieces(device):
            runs[str(device.arch)] = str(pieces[0].verdict.runs)
            if pieces[0].verdict.runs.is_served and gaps_in(shipment, [device]):
                in_part.append(str(device.arch))
    return AuditedPackage(shipment.name, runs, tuple(in_part))
