"""CuPy, which compiles with the NVRTC that cuda-pathfinder finds, and on request with nvcc."""

import os
from collections.abc import Iterator

from cudaup.consumers.nvcc_use import nvcc_in, replace_inherited
from cudaup.consumers.pathfinder import PathfinderRole, find
from cudaup.consumers.role import NOT_FOUND, Role, Scene, Use, built_for_newer_driver
from cudaup.model.catalog import with_known_archs
from cudaup.model.edits import Edit, Environ, apply_edits
from cudaup.model.fault import Fault
from cudaup.model.toolkit import Component, Toolkit


def roles(scene: Scene, required: bool) -> list[Role]:
    return [CuPy(scene)]


class CuPy(PathfinderRole):
    consumer = "cupy"
    settled_by = "cupy"
    lead = "nvrtc"
    fetchable = False
    needs = ("cuda_fp16.h",)

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        installed = {n: scene.inventory.distribution(f"cupy_cuda{n}x") for n in (13, 12, 11)}
        self.major = next((major for major, version in installed.items() if version), None)
        self.version = installed[self.major] if self.major else scene.inventory.distribution("cupy")

    def search(self, environ: Environ) -> Use:
        scene = self.scene
        library = find(scene, "nvrtc", environ)
        if not library:
            return Use(None, {}, NOT_FOUND, (Fault("nvrtc-not-loadable", "it finds no NVRTC"),))
        tools, whys = {"nvrtc": library.component}, {}
        if path := scene.machine.which(nvcc_in(environ.get("NVCC", "/")), environ):
            tools["nvcc"], whys["nvcc"] = scene.inventory.identify("nvcc", path)[1], "NVCC"
        elif found := find(scene, "nvcc", environ):
            tools["nvcc"], whys["nvcc"] = found.component, found.why
        fault = self._fault(library.component)
        return Use(library.toolkit, tools, library.why, (fault,) if fault else (), whys)

    def objection(self, toolkit: Toolkit) -> Fault | None:
        if toolkit.origin == "catalog":  # what pip would install
            return self._fault(Component("nvrtc", "", toolkit.version))
        if "nvrtc" not in toolkit.components:
            return Fault("nvrtc-not-loadable", "has no nvrtc")
        return self.fixed_fault(toolkit) or self._fault(toolkit.components["nvrtc"])

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        root = self.scene.roots.root(toolkit)
        nvcc = replace_inherited(self.scene, "NVCC", root) if toolkit.working("nvcc") else []
        edits = [Edit("CUDA_PATH", root), *nvcc]
        return edits + self.dll_edits(toolkit, ("nvrtc",), apply_edits(environ, tuple(edits)))

    def review(self, environ: Environ) -> Iterator[Fault]:
        yield from super().review(environ)
        yield from built_for_newer_driver(self, self.major)

    def _fault(self, nvrtc: Component) -> Fault | None:
        version, target = nvrtc.version, self.scene.target
        if self.major and version and version[0] != self.major:
            text = f"it is built for CUDA {self.major}, and cannot use {nvrtc}"
            return Fault("nvrtc-not-loadable", text, nvrtc.path)
        # NVRTC loads these only when it first compiles.
        beside = self.scene.inventory.listings(
            os.path.dirname(self.scene.inventory.listings.resolved(nvrtc.path))
        )
        if nvrtc.path and not any("nvrtc-builtins" in name for name in beside):
            return Fault("nvrtc-not-loadable", f"{nvrtc} has no builtins beside it", nvrtc.path)
        return target.objection(with_known_archs(nvrtc, target.archs))
