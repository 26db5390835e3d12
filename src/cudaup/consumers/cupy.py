"""CuPy, which compiles with NVRTC, and on request with nvcc."""

import os
from collections.abc import Iterator

from cudaup.binaries.loader import search
from cudaup.consumers.base.nvcc import nvcc_in, replace_inherited
from cudaup.consumers.base.pathfinder import Found, PathfinderRole, find
from cudaup.consumers.base.role import Context, Prediction, Role
from cudaup.consumers.builds.cupy import FIRST_WITH_PATHFINDER
from cudaup.model.arch import Arch
from cudaup.model.catalog import with_known_archs
from cudaup.model.edits import Edit, apply_edits
from cudaup.model.environ import Environ
from cudaup.model.fix import LOAD_LIBRARIES, Fix, Option
from cudaup.model.libraries import FAMILIES
from cudaup.model.problem import Code, Problem, absence
from cudaup.model.source import FIRST_ON_PATH, NOT_FOUND, USUAL_PLACE, Source, by_variable
from cudaup.model.toolkit import Component, Origin, Toolkit
from cudaup.model.version import Version
from cudaup.system import reads

_MAJORS = (13, 12, 11)
_NVRTC_WHEELS = ("nvidia_cuda_nvrtc", "nvidia_cuda_nvrtc_cu12", "nvidia_cuda_nvrtc_cu11")


def roles(context: Context, required: bool) -> list[Role]:
    if why_idle(context):
        return []
    role = CuPy(context)
    is_early = role.version and role.version < FIRST_WITH_PATHFINDER and not context.machine.windows
    return [EarlyCuPy(context) if is_early else role]


def why_idle(context: Context) -> str | None:
    inventory = context.inventory
    names = (name for entry in inventory.python.path for name in inventory.listings(entry))
    for_amd = any(name.startswith(("cupy_rocm", "amd_cupy")) for name in names)
    is_idle = for_amd and not any(inventory.distribution(f"cupy_cuda{n}x") for n in _MAJORS)
    return f"the CuPy of {inventory.python.executable} is built for ROCm" if is_idle else None


class CuPy(PathfinderRole):
    consumer = "cupy"
    settled_by = "cupy"
    lead = "nvrtc"
    fetchable = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        installed = {n: context.inventory.distribution(f"cupy_cuda{n}x") for n in _MAJORS}
        self.major = next((major for major, version in installed.items() if version), None)
        self.version = (
            installed[self.major] if self.major else context.inventory.distribution("cupy")
        )

    def search(self, environ: Environ) -> Prediction:
        context = self.context
        library = self._find("nvrtc", environ)
        if not library:
            return Prediction(
                None, {}, NOT_FOUND, (Problem(Code.NVRTC_NOT_LOADABLE, "it finds no NVRTC"),)
            )
        tools, sources = {"nvrtc": library.component}, {}
        if path := context.machine.which(nvcc_in(environ.get("NVCC", "/")), environ):
            tools["nvcc"] = context.inventory.identify("nvcc", path)[1]
            sources["nvcc"] = by_variable("NVCC")
        elif found := self._find("nvcc", environ):
            tools["nvcc"], sources["nvcc"] = found.component, found.source
        problem = self._problem(library.component)
        return Prediction(
            library.toolkit, tools, library.source, (problem,) if problem else (), sources
        )

    def objection(self, toolkit: Toolkit) -> Problem | None:
        if toolkit.kind is Origin.CATALOG:  # what pip would install
            return self._problem(Component("nvrtc", "", toolkit.version))
        if "nvrtc" not in toolkit.components:
            return absence("nvrtc", Code.NVRTC_NOT_LOADABLE)
        return self.fixed_problem(toolkit) or self._problem(toolkit.components["nvrtc"])

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        root = self.context.roots.root(toolkit)
        nvcc = replace_inherited(self.context, "NVCC", root) if toolkit.working("nvcc") else []
        edits = [Edit("CUDA_PATH", root), *nvcc]
        return edits + self.dll_edits(toolkit, ("nvrtc",), apply_edits(environ, tuple(edits)))

    def _find(self, name: str, environ: Environ) -> Found | None:
        return find(self.context, name, environ)

    def _problem(self, nvrtc: Component) -> Problem | None:
        version, target = nvrtc.version, self.context.target
        if self.major and version and version[0] != self.major:
            text = f"it is built for CUDA {self.major}, and cannot use {nvrtc}"
            return Problem(Code.NVRTC_NOT_LOADABLE, text, nvrtc.path)
        # NVRTC loads these only when it first compiles.
        listings = self.context.inventory.listings
        beside = listings(os.path.dirname(listings.resolved(nvrtc.path))) if nvrtc.path else []
        if nvrtc.path and not any("nvrtc-builtins" in name for name in beside):
            return Problem(
                Code.NVRTC_NOT_LOADABLE, f"{nvrtc} has no builtins beside it", nvrtc.path
            )
        # It compiles for plain targets, and for sm_120 where NVRTC knows no sm_121.
        lowered = {121: 120} if version and version.series == (12, 8) else {}
        archs = tuple(Arch(lowered.get(arch.number, arch.number)) for arch in target.archs)
        return target.objection(with_known_archs(nvrtc, archs), archs)


class EarlyCuPy(CuPy):
    """Before 14, it asks the loader for NVRTC by name, so only `--libs` can supply one."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.fixed, self.steerable = None, True
        # A job that imports PyTorch first has that one's NVRTC.
        has_wheel = any(map(context.inventory.distribution, _NVRTC_WHEELS))
        self.is_best_effort = has_wheel and context.inventory.has_package("torch")

    def search(self, environ: Environ) -> Prediction:
        if self._find("nvrtc", environ):
            return super().search(environ)
        text = "it takes NVRTC only from the loader, which has none"
        problem = Problem(Code.NVRTC_NOT_LOADABLE, text, "", self.is_best_effort, LOAD_LIBRARIES)
        return Prediction(None, {}, NOT_FOUND, (problem,))

    def objection(self, toolkit: Toolkit) -> Problem | None:
        if (problem := super().objection(toolkit)) or toolkit.kind is Origin.CATALOG:
            return problem
        found = self._find("nvrtc", self.context.machine.environ)
        if not found or not self.counts_as(found.toolkit, toolkit):
            text = "has an NVRTC, but not where the loader looks first"
            return Problem(Code.NVRTC_NOT_LOADABLE, text, is_predicate=True)
        return None

    def own_fix(self, release: Version | None) -> Fix | None:
        if not release:
            return None
        if self._find("nvrtc", self.context.machine.environ):
            return Fix(f"put the NVRTC of CUDA {release.series} first on LD_LIBRARY_PATH")
        return Fix("make NVRTC loadable", options=(Option("libs"), Option("install")))

    def _find(self, name: str, environ: Environ) -> Found | None:
        places = self._libraries(environ) if name == "nvrtc" else self._compilers(environ)
        for path, source in places:
            return Found(*self.context.inventory.identify(name, path), source)
        return None

    def _libraries(self, environ: Environ) -> Iterator[tuple[str, Source]]:
        # conda's Python has its own lib folder in its RPATH.
        program = self.context.inventory.listings.resolved(self.context.inventory.python.executable)
        prefix = os.path.dirname(os.path.dirname(program))
        rpath = [f"{prefix}/lib"] if reads.isdir(f"{prefix}/conda-meta") else []
        for major in (self.major,) if self.major else _MAJORS:
            yield from search(self.context.machine, FAMILIES["nvrtc"].soname(major), environ, rpath)

    def _compilers(self, environ: Environ) -> Iterator[tuple[str, Source]]:
        machine = self.context.machine
        if reads.exists(root := environ.get("CUDA_PATH", "")):
            path, source = machine.which(f"{root}/bin/nvcc"), by_variable("CUDA_PATH")
        elif not (path := machine.which("nvcc", environ)) and machine.searches_system:
            path, source = machine.which(f"{machine.sysroot}/usr/local/cuda/bin/nvcc"), USUAL_PLACE
        else:
            source = FIRST_ON_PATH
        if path:
            yield path, source
