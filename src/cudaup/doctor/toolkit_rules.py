"""Findings about the toolkits themselves, whether or not a consumer uses them now."""

import os
from collections.abc import Iterator

from cudaup.consumers import torch
from cudaup.consumers.role import Scene
from cudaup.doctor.observation import Observation
from cudaup.doctor.wheels import pip_command
from cudaup.inventory.missing import why_missing
from cudaup.model.fault import Fault
from cudaup.model.pin import SYNC
from cudaup.model.shell import quoted
from cudaup.model.toolkit import COMPILER_PARTS, Toolkit, mix_fault
from cudaup.plan.complaints import install_advice
from cudaup.plan.ranking import compiler_mix
from cudaup.plan.setting import Setting
from cudaup.plan.verdict import about_unfit


def observe(setting: Setting) -> Iterator[Observation]:
    scene, candidates = setting.scene, setting.candidates
    if candidates.spec and not candidates.named:
        message, *others = why_missing(scene.inventory, candidates.spec).split("\n")
        remedy = install_advice(candidates.spec)
        command = SYNC if candidates.needs_sync else remedy.command or f"# {remedy.advice}"
        command = "# name a folder that holds a toolkit" if candidates.spec.is_path else command
        fault = Fault("toolkit-not-found", message, "named", command=command)
        yield Observation(fault, "error", tuple(others) or message)
    named = candidates.main if candidates.spec else None
    if named and (ptxas := named.working("ptxas")) and (unfit := scene.target.objection(ptxas)):
        text = about_unfit(named, unfit)
        fault = Fault(unfit.code, text, "named", command="# name another toolkit, or none")
        yield Observation(fault, "warning", f"{ptxas} is {ptxas.path}")
    for toolkit in candidates.ranked:
        for component in toolkit.components.values():
            if broken := component.fault:
                text = f"{component.path} {component.problem}"
                yield Observation(broken.worded(text), "warning", text)
        yield from _mixes(scene, toolkit)
    if candidates.main and scene.machine.windows:
        yield from _visual_studio(scene, candidates.main)


def _mixes(scene: Scene, toolkit: Toolkit) -> Iterator[Observation]:
    parts = toolkit.parts(COMPILER_PARTS)
    listing = ", ".join(str(part) for part in parts.values() if part.version)
    mix = mix_fault(parts.values(), toolkit.root) if compiler_mix(toolkit) else None
    if mix and toolkit.version and not toolkit.private:
        built_with, series = torch.built_with(scene), toolkit.version.series
        series = built_with.series if built_with and built_with[0] == series[0] else series
        extras = ["nvcc", "nvvm", "crt", "cudart", "cccl"]
        extras += ["tileiras"] if "tileiras" in parts and series >= (13, 1) else []
        command = ""
        if toolkit.origin == "wheel":
            command = pip_command(scene, toolkit, extras, series)
        elif toolkit.origin == "conda":
            command = (
                f"conda install -p {quoted(toolkit.root)} -c conda-forge cuda-version={series}"
            )
        yield Observation(
            Fault(mix.code, f"{toolkit} {mix}", mix.cause, command=command), "warning", listing
        )
    linker, compiler = (
        toolkit.working("nvjitlink"),
        toolkit.working("nvrtc") or toolkit.working("libnvvm"),
    )
    if linker and compiler and compiler.version and linker.predates(compiler.version):
        wheels = toolkit.origin == "wheel"
        command = (
            pip_command(scene, toolkit, ["nvjitlink"], compiler.version.series) if wheels else ""
        )
        text = f"{linker} is older than the {compiler} beside it"
        yield Observation(
            Fault("nvjitlink-too-old", text, linker.path, command=command), "warning", linker.path
        )


def _visual_studio(scene: Scene, toolkit: Toolkit) -> Iterator[Observation]:
    """CMake's Visual Studio generator finds CUDA only through MSBuild's own folder."""
    studio = scene.machine.environ.get("VSINSTALLDIR")
    source = os.path.join(toolkit.root, "extras", "visual_studio_integration", "MSBuildExtensions")
    if not studio or not toolkit.version or not os.path.isdir(source):
        return
    import glob

    pattern = os.path.join(
        glob.escape(studio), "MSBuild", "Microsoft", "VC", "v*", "BuildCustomizations"
    )
    folders, name = sorted(glob.glob(pattern)), f"CUDA {toolkit.version.series}.props"
    if folders and not any(os.path.exists(os.path.join(folder, name)) for folder in folders):
        text = f"Visual Studio lacks the MSBuild files of CUDA {toolkit.version.series}"
        command = f"cp {quoted(os.path.join(source, ''))}* {quoted(folders[-1])}"
        fault = Fault("vs-integration-missing", text, command=command)
        yield Observation(fault, "warning", f"no {name} in {folders[-1]}")
