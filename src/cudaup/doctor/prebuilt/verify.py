"""`doctor --verify` for prebuilt code: real imports, and real loads by the driver."""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

from cudaup.binaries.contents import smallest_fatbins
from cudaup.binaries.fatbin import Fatbin
from cudaup.binaries.window import UnreadableError
from cudaup.consumers.base.build import Build
from cudaup.consumers.base.caches import caches_in
from cudaup.consumers.base.trials import CHECKS, telling_line
from cudaup.doctor.observation import Layer, Observation, Severity, lines_of
from cudaup.doctor.prebuilt import framework_rules
from cudaup.doctor.prebuilt.kernels import Shipment
from cudaup.doctor.prebuilt.severity import severity_for
from cudaup.doctor.report import Verification
from cudaup.doctor.verify import ASK_EXPLAIN, PLEASE_REPORT, runner_in, verify_timeout
from cudaup.inventory.driver import loaded_driver
from cudaup.inventory.driver_start import CudaStatus, start_driver, status_text
from cudaup.model.arch import Arch
from cudaup.model.coverage import Device, Runs, Verdict, verdict_on_unit
from cudaup.model.libraries import family_of
from cudaup.model.problem import Code, Problem
from cudaup.prebuilt.scene import Scene
from cudaup.system.machine import cores
from cudaup.system.process import ProbeError
from cudaup.system.reads import resolved
from cudaup.system.threads import in_parallel

# The driver takes seconds to compile more PTX than this.
_JIT_SIZE_LIMIT = 1 << 20
_REFUSALS = (
    *(CudaStatus.INVALID_IMAGE, CudaStatus.NO_BINARY_FOR_GPU, CudaStatus.INVALID_PTX),
    *(CudaStatus.JIT_COMPILER_NOT_FOUND, CudaStatus.UNSUPPORTED_PTX_VERSION),
    CudaStatus.JIT_COMPILATION_DISABLED,
)


def verify_imports(
    scene: Scene, gpu: Arch | None, known: list[Observation]
) -> tuple[dict[str, Verification], list[Observation]]:
    """Import each CUDA build in a child, and compare what it maps with the prediction."""
    builds = [build for build in scene.builds if build.cuda and build.kernels]
    can_run = any(device.arch == gpu for device in scene.devices)
    python = scene.context.inventory.python.executable
    with tempfile.TemporaryDirectory(prefix="cudaup-verify-", ignore_cleanup_errors=True) as folder:
        runner = runner_in(folder, scene.machine.environ)

        def attempt(build: Build) -> tuple[int, str]:
            request = {"archs": [], "run": can_run, "cuda": build.cuda_major}
            script = os.path.join(CHECKS, f"load_{build.consumer}.py")
            try:
                return runner.attempt([python, "-B", script, json.dumps(request)])
            except ProbeError as error:
                return 1, f"{python} {error}"

        results = in_parallel(attempt, builds, min(4, cores()), runner.stop)
    verifications, observations = {}, []
    for build, (status, text) in zip(builds, results, strict=True):
        lines = re.findall(r"^cudaup: mapped (\[.*\])\r?$", text, re.M)
        mapped = _by_soname(scene, json.loads(lines[-1]) if lines else [])
        outcome = "failed" if status else "ran" if "\ncudaup: ran" in text else "loaded"
        # Of two copies of one library, the maps cannot tell which is in use.
        process = scene.processes.get(build.consumer)
        unused = set(map(resolved, process.second_copies if process else ()))
        in_use = {name: min(paths, key=unused.__contains__) for name, paths in mapped.items()}
        verifications[build.consumer] = Verification(outcome, in_use)
        found = (
            [_failure(scene, build, text, known)] if status else _differences(scene, build, mapped)
        )
        observations += [seen._replace(consumer=build.consumer) for seen in found]
    return verifications, observations


def _by_soname(scene: Scene, paths: list[str]) -> dict[str, list[str]]:
    mapped: dict[str, list[str]] = {}
    for path in paths:
        if family_of(os.path.basename(path)):
            soname = scene.binaries.linkage(path).soname or os.path.basename(path)
            mapped.setdefault(soname, []).append(path)
    return dict(sorted(mapped.items()))


def _differences(scene: Scene, build: Build, mapped: dict[str, list[str]]) -> list[Observation]:
    """A library that the check did not need is not mapped, and so is not compared."""
    process = scene.processes.get(build.consumer)
    wrong = []
    for name, paths in mapped.items() if process else ():
        predicted = process.libraries.get(name) if process else None
        if predicted and resolved(predicted.path) not in map(resolved, paths):
            wrong.append(f"{paths[0]}, where cudaup predicted {predicted.path}")
        elif process and name in process.misses:
            wrong.append(f"{paths[0]}, where cudaup predicted none")
    if not wrong:
        return []
    text = f"{build} really loads {wrong[0]}"
    problem = Problem(Code.PREDICTION_WRONG, text, text, fix=PLEASE_REPORT)
    return [Observation(problem, Severity.WARNING, tuple(wrong), layer=Layer.LIBRARIES)]


def _failure(scene: Scene, build: Build, output: str, known: list[Observation]) -> Observation:
    said = telling_line(re.sub(r"(?m)^cudaup: .*", "", output))
    causes = [
        seen
        for seen in known
        if seen.severity is not Severity.INFO
        and (seen.consumer == build.consumer or seen.layer is Layer.DRIVER)
    ]
    cause = min(causes, key=lambda seen: (seen.severity, seen.layer), default=None)
    severity = severity_for(scene, build)
    # A failure that was foreseen is evidence for that finding, and not a new one.
    if cause and cause.severity <= severity:
        return cause._replace(evidence=f"the real import failed: {said}")
    text = f"{build} fails when it is really imported and used"
    problem = Problem(Code.VERIFY_FAILED, text, text, fix=ASK_EXPLAIN)
    return Observation(problem, severity, said, layer=Layer.BUILDS)


class _Sample(NamedTuple):
    package: str
    path: str
    fatbin: Fatbin
    verdict: Verdict


def verify_kernels(
    scene: Scene, add_ons: list[Shipment], gpu: Arch, known: list[Observation]
) -> Iterator[Observation]:
    """Hand the driver one fatbin of each library. No package is imported, and no kernel runs."""
    machine, cache = scene.machine, scene.context.inventory.cache
    library, level = loaded_driver(machine, cache)
    device = next((device for device in scene.devices if device.arch == gpu), None)
    if not library or not device:
        return
    frameworks = framework_rules.shipments(scene)
    samples = list(_samples([*frameworks, *add_ons], device._replace(driver=level)))
    with tempfile.TemporaryDirectory(prefix="cudaup-verify-") as folder:
        with open(listed := os.path.join(folder, "fatbins.json"), "w") as file:
            json.dump([[sample.path, *sample.fatbin[1:]] for sample in samples], file)
        environ = {**machine.without_relative_entries(), **caches_in(folder)}
        start = start_driver(library.path, environ, verify_timeout(environ), listed)
    if start.failure and samples:
        text = f"a program that hands prebuilt kernels to the driver {start.failure}"
        problem = Problem(Code.VERIFY_FAILED, text, text, fix=PLEASE_REPORT)
        yield Observation(problem, Severity.WARNING, library.path, layer=Layer.ADD_ONS)
    for sample, status in zip(samples, start.loads, strict=False):
        if not status or status in _REFUSALS:
            yield from _judge_load(sample, status, known)


def _samples(shipments: list[Shipment], device: Device) -> Iterator[_Sample]:
    """From each piece, a fatbin of the commonest kind that shares the verdict of the whole."""
    for shipment in shipments:
        for path, code, whole in shipment.pieces(device):
            try:
                fatbins = smallest_fatbins(path)
            except UnreadableError:  # which has a finding of its own
                continue
            units = code.units_with_kernels
            for unit in sorted(units.keys() & fatbins.keys(), key=units.__getitem__, reverse=True):
                verdict = verdict_on_unit(unit, device)
                is_slow = verdict.runs is Runs.JIT and fatbins[unit].size > _JIT_SIZE_LIMIT
                if verdict.runs.is_served == whole.runs.is_served and not is_slow:
                    yield _Sample(shipment.name, path, fatbins[unit], verdict)
                    break


def _judge_load(sample: _Sample, status: int, known: list[Observation]) -> Iterator[Observation]:
    said = f"the driver refuses {sample.path} with {status_text(status)}"
    if sample.verdict.runs is Runs.NO and status:
        for seen in known:
            if any(line.startswith(f"{sample.path}: ") for line in lines_of(seen.evidence)):
                yield seen._replace(evidence=said)
    elif status:
        text = (
            f"the driver cannot load the kernels of {sample.package}, which cudaup did not foresee"
        )
        problem = Problem(Code.VERIFY_FAILED, text, text, fix=PLEASE_REPORT)
        yield Observation(problem, Severity.WARNING, said, layer=Layer.ADD_ONS)
    elif sample.verdict.runs is Runs.NO:
        text = f"the driver loads kernels of {sample.package} that cudaup predicted it would refuse"
        problem = Problem(Code.PREDICTION_WRONG, text, text, fix=PLEASE_REPORT)
        yield Observation(problem, Severity.WARNING, sample.path, layer=Layer.ADD_ONS)
