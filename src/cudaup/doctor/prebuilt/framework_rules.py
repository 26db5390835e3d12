"""Findings about each framework's own build: its CUDA, and its kernels."""

import os
from collections.abc import Iterator

from cudaup.advice.coverage import cpu_build_problem, holdings, problem_of
from cudaup.binaries.linkage import Need
from cudaup.consumers.base.build import Build, Failure, failure_of, is_beside_the_point
from cudaup.doctor.observation import Layer, Observation, Severity
from cudaup.doctor.prebuilt.kernels import Shipment, gaps_in, unreadable
from cudaup.doctor.prebuilt.severity import severity_for
from cudaup.model.coverage import Runs
from cudaup.model.gpu_code import GpuCode
from cudaup.model.libraries import family_of
from cudaup.prebuilt.scene import Scene


def failures(scene: Scene) -> list[Failure]:
    found = (
        failure_of(b, scene.binaries, scene.devices, scene.target.driver) for b in scene.builds
    )
    return list(filter(None, found))


def shipments(scene: Scene) -> list[Shipment]:
    """The main kernels of each framework."""
    return [
        Shipment(str(build), {path: scene.binaries.code(path) for path in build.kernels})
        for build in scene.builds
        if build.cuda
    ]


def observe(scene: Scene) -> Iterator[Observation]:
    failed = {failure.build: failure for failure in failures(scene)}
    for build in scene.builds:
        if not build.cuda:
            found = _cpu_build(scene, build)
        elif build in failed:
            problem = problem_of(failed[build], scene.target.driver)
            lines = [f"{path}: {holdings(scene.binaries.code(path))}" for path in build.kernels]
            evidence = tuple(
                lines if failed[build].devices else [f"{build} is built for CUDA {build.cuda}"]
            )
            found = iter([Observation(problem, severity_for(scene, build), evidence)])
        else:
            found = _other_files(scene, build)
        yield from (seen._replace(layer=Layer.BUILDS, consumer=build.consumer) for seen in found)


def _cpu_build(scene: Scene, build: Build) -> Iterator[Observation]:
    if not scene.devices:
        return
    if build.consumer in scene.listed:
        severity = Severity.ERROR
    else:
        severity = (
            Severity.INFO if is_beside_the_point(build, scene.all_builds) else Severity.WARNING
        )
    yield Observation(cpu_build_problem(build), severity, f"it is in {build.folder}")


def _other_files(scene: Scene, build: Build) -> Iterator[Observation]:
    """The main kernels serve. The framework has other files, and the libraries have kernels too."""
    binaries, process = scene.binaries, scene.processes.get(build.consumer)
    needs = dict.fromkeys(build.kernels, Need.EVERY_JOB)
    for library in process.libraries.values() if process else ():
        if process and process.needs[library.name]:
            needs.setdefault(library.path, process.needs[library.name])
    for path, need in needs.items():
        package = str(scene.owner(path) or os.path.dirname(path))
        for problem, _ in unreadable(package, {path: binaries.code(path)}):
            yield Observation(problem, severity_for(scene, build, need), path)
    by_package: dict[str, dict[str, GpuCode]] = {}
    for path in needs:
        family = family_of(os.path.basename(path))
        name = str(scene.owner(path) or family.title) if family else str(build)
        by_package.setdefault(name, {})[path] = binaries.code(path)
    for name, files in by_package.items():
        for gaps in gaps_in(Shipment(name, files), scene.devices):
            if gaps.verdict.runs is Runs.NO:
                severity = (
                    severity_for(scene, build, Need.SOME_JOBS) if gaps.matter else Severity.INFO
                )
                yield Observation(gaps.problem(), severity, gaps.evidence())
