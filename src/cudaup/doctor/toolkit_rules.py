"""Findings about the toolkits themselves, whether or not a consumer uses them now."""

import os
from collections.abc import Iterator

from cudaup.advice.fixes import install_fix
from cudaup.advice.missing import why_missing
from cudaup.advice.packages import conda_install, pip_fix
from cudaup.advice.words import about_unfit
from cudaup.consumers.base.role import Context
from cudaup.consumers.lookup import framework_release
from cudaup.doctor.observation import Observation, Severity
from cudaup.model.fix import SYNC, CopyContents, Fix, by_steps
from cudaup.model.problem import Code, Problem
from cudaup.model.request import Request
from cudaup.model.toolkit import COMPILER_PARTS, Origin, Toolkit, mix_problem
from cudaup.plan.applied import has_plan
from cudaup.plan.inputs import PlanInputs
from cudaup.plan.ranking import compiler_mix


def observe(inputs: PlanInputs) -> Iterator[Observation]:
    context, candidates = inputs.context, inputs.candidates
    if candidates.spec and not candidates.named:
        message, *others = why_missing(context.inventory, candidates.spec).split("\n")
        fix = by_steps(SYNC) if candidates.lock_problem else install_fix(Request(candidates.spec))
        fix = Fix("name a folder that holds a toolkit") if candidates.spec.is_path else fix
        problem = Problem(Code.TOOLKIT_NOT_FOUND, message, "named", fix=fix)
        yield Observation(problem, Severity.ERROR, tuple(others) or message)
    named = candidates.main if candidates.spec else None
    if named and (ptxas := named.working("ptxas")) and (unfit := context.target.objection(ptxas)):
        text = about_unfit(named, unfit)
        problem = Problem(unfit.code, text, "named", fix=Fix("name another toolkit, or none"))
        yield Observation(problem, Severity.WARNING, f"{ptxas} is {ptxas.path}")
    uses = (participant.before for participant in inputs.participants)
    in_use = {use.toolkit.root for use in uses if use.toolkit and use.tools.keys() & COMPILER_PARTS}
    for toolkit in candidates.ranked:
        for component in toolkit.components.values():
            if broken := component.failure:
                text = f"{component.path} {component.problem}"
                yield Observation(broken.reworded(text), Severity.WARNING, text)
        # A plan that leads every consumer past a mixed toolkit has dealt with it.
        is_avoided = has_plan(context.machine.environ) and toolkit.root not in in_use
        yield from _mixes(context, toolkit, Severity.INFO if is_avoided else Severity.WARNING)
    if candidates.main and context.machine.windows:
        yield from _visual_studio(context, candidates.main)


def _mixes(context: Context, toolkit: Toolkit, severity: Severity) -> Iterator[Observation]:
    parts = toolkit.parts(COMPILER_PARTS)
    evidence = ", ".join(str(part) for part in parts.values() if part.version)
    mix = mix_problem(parts.values(), toolkit.root) if compiler_mix(toolkit) else None
    if mix and toolkit.version and not toolkit.private:
        built_with, series = framework_release(context)[0], toolkit.version.series
        series = built_with.series if built_with and built_with[0] == series[0] else series
        extras = ["nvcc", "nvvm", "crt", "cudart", "cccl"]
        extras += ["tileiras"] if "tileiras" in parts and series >= (13, 1) else []
        fix = None
        if toolkit.kind is Origin.WHEEL:
            fix = pip_fix(context, toolkit, extras, series)
        elif toolkit.kind is Origin.CONDA:
            fix = conda_install(toolkit, series)
        yield Observation(
            Problem(mix.code, f"{toolkit} {mix}", mix.cause, fix=fix), severity, evidence
        )
    linker, compiler = (
        toolkit.working("nvjitlink"),
        toolkit.working("nvrtc") or toolkit.working("libnvvm"),
    )
    if linker and compiler and compiler.version and linker.predates(compiler.version):
        wheels = toolkit.kind is Origin.WHEEL
        fix = pip_fix(context, toolkit, ["nvjitlink"], compiler.version.series) if wheels else None
        text = f"{linker} is older than the {compiler} beside it"
        yield Observation(
            Problem(Code.NVJITLINK_TOO_OLD, text, linker.path, fix=fix),
            Severity.WARNING,
            linker.path,
        )


def _visual_studio(context: Context, toolkit: Toolkit) -> Iterator[Observation]:
    """CMake's Visual Studio generator finds CUDA only through MSBuild's own folder."""
    studio = context.machine.environ.get("VSINSTALLDIR")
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
        fix = by_steps(CopyContents(source, folders[-1]))
        problem = Problem(Code.VS_INTEGRATION_MISSING, text, fix=fix)
        yield Observation(problem, Severity.WARNING, f"no {name} in {folders[-1]}")
