"""Findings about environment variables."""

import os
import re
from collections.abc import Iterator

from cudaup.consumers.role import Scene
from cudaup.doctor.observation import Observation
from cudaup.errors import BadInputError
from cudaup.inventory.loader import on_library_path
from cudaup.inventory.sources import HINT_VARIABLES, why_dead
from cudaup.model.arch import parse_build_list
from cudaup.model.fault import Fault
from cudaup.model.shell import export, quoted
from cudaup.model.target import BUILD_LISTS
from cudaup.plan.applied import undone
from cudaup.plan.setting import Setting

_INCLUDE_FLAG = r"(?:-I|-isystem|--include-path|--system-include)[=\s]*"
_FLAG_WITH_FOLDER = rf"(?:{_INCLUDE_FLAG})?\S+"


def wrong_roots(setting: Setting) -> dict[str, Fault]:
    """The hint variables that name no toolkit. Those with the same value share one fault."""
    scene = setting.scene
    environ, faults = scene.machine.environ, {}
    for name in (name for name in HINT_VARIABLES if name in environ):
        value = environ[name]
        problem = why_dead(value, scene.machine)
        if problem or not scene.inventory.toolkit_at(value):
            alike = [
                other
                for other in HINT_VARIABLES
                if environ.get(other, "\0").rstrip("/") == value.rstrip("/")
            ]
            text = f"{' and '.join(alike)} names {value!r}, which {problem or 'holds no toolkit'}"
            command = f"unset {' '.join(alike)}"
            faults[name] = Fault("cuda-home-wrong", text, alike[0], command=command)
    return faults


def observe(setting: Setting, blamed: set[str]) -> Iterator[Observation]:
    """`blamed` holds the causes that are reported already."""
    environ = setting.scene.machine.environ
    for name, fault in wrong_roots(setting).items():
        yield Observation(fault, "warning", f"{name}={environ[name]}")
    yield from _disagreement(setting, blamed)
    yield from _arch_lists(setting)
    yield from _foreign_headers(setting)
    yield from _shadowed_linker(setting.scene)


def _disagreement(setting: Setting, blamed: set[str]) -> Iterator[Observation]:
    environ = setting.scene.machine.environ
    unplanned, _ = undone(environ)
    hints = [
        hint
        for hint in setting.candidates.ranking.hints
        if hint.source not in ("CUDA_ROOT", "CUDA_TOOLKIT_PATH", *blamed) and hint.toolkit.version
        # A plan may split them on purpose.
        if unplanned.get(hint.source) == environ.get(hint.source)
    ]
    for source, toolkit in hints:
        if "nvcc" not in toolkit.components:
            text = f"{source} names {toolkit}, which has no nvcc"
            fault = Fault("cuda-home-wrong", text, source, command=f"unset {source}")
            yield Observation(fault, "info", f"{source}={environ.get(source)}")
    hints = [hint for hint in hints if "nvcc" in hint.toolkit.components]
    if len({hint.toolkit.version[:2] for hint in hints if hint.toolkit.version}) > 1:
        main = setting.candidates.main
        chosen = main if main and "nvcc" in main.components else hints[0].toolkit
        said = [f"{source} is CUDA {toolkit.version}" for source, toolkit in hints]
        text = f"build tools will disagree on the toolkit: {', but '.join(said)}"
        command = f'eval "$(cudaup env --toolkit {quoted(chosen.root)})"'
        # A plan has seen to it that each consumer has a coherent set all the same.
        severity = "warning" if unplanned == environ else "info"
        evidence = tuple(f"{source}: {toolkit.root}" for source, toolkit in hints)
        yield Observation(
            Fault("cuda-home-wrong", text, "PATH", command=command), severity, evidence
        )


def _arch_lists(setting: Setting) -> Iterator[Observation]:
    """A build for other GPUs than the target fails too, if nvcc does not know them."""
    scene = setting.scene
    used = (party.before.tools for party in setting.parties if not party.before.problem)
    ptxas = next((tools["ptxas"] for tools in used if "nvcc" in tools and "ptxas" in tools), None)
    for name in BUILD_LISTS:
        value = scene.machine.environ.get(name, "")
        try:
            archs = parse_build_list(value)
        except BadInputError:
            continue
        if (
            ptxas
            and scene.target.source != name
            and (fault := scene.target.objection(ptxas, archs))
        ):
            words = value.replace(";", " ").replace(",", " ").split()
            kept = [w for w in words if not scene.target.objection(ptxas, parse_build_list(w))]
            text = f"{name} asks for more than nvcc can build: {fault}"
            trimmed = Fault(fault.code, text, name, command=export(name, ";".join(kept)))
            yield Observation(trimmed, "warning", f"{name}={value}")


def _foreign_headers(setting: Setting) -> Iterator[Observation]:
    machine, inventory = setting.scene.machine, setting.scene.inventory
    nvcc = next(filter(None, (party.before.version_of("nvcc") for party in setting.parties)), None)
    for name in ("CPATH", "CPLUS_INCLUDE_PATH", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"):
        value = machine.environ.get(name, "")
        is_flags = name.startswith("NVCC")
        entries = re.findall(_FLAG_WITH_FOLDER, value) if is_flags else machine.entries(value)
        for entry in entries if nvcc else ():
            header = os.path.join(
                re.sub(f"^{_INCLUDE_FLAG}", "", entry) if is_flags else entry, "cuda.h"
            )
            found = os.path.isfile(header) and inventory.identify("headers", header)[1].version
            if nvcc and found and found.series != nvcc.series:
                text = f"{name} offers the headers of CUDA {found.series} to nvcc {nvcc}"
                others = [each for each in entries if each != entry]
                command = export(name, (" " if is_flags else machine.path_separator).join(others))
                fault = Fault("mixed-headers", text, entry, command=command)
                yield Observation(fault, "warning", header)


def _shadowed_linker(scene: Scene) -> Iterator[Observation]:
    """cuSPARSE's wheel needs the nvJitLink beside it, but LD_LIBRARY_PATH is searched first."""
    machine, inventory = scene.machine, scene.inventory
    for toolkit in inventory.toolkits:
        own = toolkit.working("nvjitlink")
        if not own or not own.version or "python" not in toolkit.found_by or machine.windows:
            continue
        name = f"libnvJitLink.so.{own.version[0]}"
        paths = on_library_path(machine, name, machine.environ)
        versions = {path: inventory.identify("nvjitlink", path)[1].version for path in paths}
        older = [
            path for path, version in versions.items() if version and version < own.version.series
        ]
        if paths and paths[0] in older:
            folders = set(map(os.path.dirname, older))
            entries = machine.entries(machine.environ["LD_LIBRARY_PATH"])
            kept = [entry for entry in entries if os.path.abspath(entry) not in folders]
            text = f"LD_LIBRARY_PATH hides the wheels' {own} behind {versions[paths[0]]}"
            command = export("LD_LIBRARY_PATH", ":".join(kept))
            yield Observation(
                Fault("nvjitlink-too-old", text, paths[0], command=command), "error", paths[0]
            )
