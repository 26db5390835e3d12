"""numba-cuda, which finds libNVVM through cuda-pathfinder but libdevice by its own order."""

import os
from collections.abc import Iterator

from cudaup.consumers.pathfinder import WHEEL, PathfinderRole, find
from cudaup.consumers.role import USUAL_PLACE, Role, Scene, Use, first_fault, nothing
from cudaup.model.catalog import with_known_archs
from cudaup.model.edits import Environ
from cudaup.model.fault import Fault
from cudaup.model.toolkit import Component, Toolkit, mix_fault

_PARTS = ("libnvvm", "libdevice")


def roles(scene: Scene, required: bool) -> list[Role]:
    return [Numba(scene)]


class Numba(PathfinderRole):
    consumer = "numba"
    settled_by = "numba.cuda"
    lead = "libnvvm"

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.version = scene.inventory.distribution("numba_cuda")

    def search(self, environ: Environ) -> Use:
        library = find(self.scene, "libnvvm", environ)
        if not library:
            return nothing("it finds no libNVVM", "libnvvm")
        tools, whys = {"libnvvm": library.component}, {}
        for root, why in self._libdevice_roots(environ):
            if os.path.isfile(path := os.path.join(root, "nvvm", "libdevice", "libdevice.10.bc")):
                tools["libdevice"] = self.scene.inventory.identify("libdevice", path)[1]
                whys["libdevice"] = why
                break
        for name in ("nvrtc", "nvjitlink"):
            if found := find(self.scene, name, environ):
                tools[name], whys[name] = found.component, found.why
        fault = self._fault(tools)
        return Use(library.toolkit, tools, library.why, (fault,) if fault else (), whys)

    def objection(self, toolkit: Toolkit) -> Fault | None:
        return self.fixed_fault(toolkit) or self._fault(dict(toolkit.components))

    def review(self, environ: Environ) -> Iterator[Fault]:
        yield from super().review(environ)
        use = self.predict(environ)
        if (version := use.version_of("libnvvm")) and "nvrtc" not in use.tools:
            command = f"pip install 'cuda-toolkit[nvrtc]=={version.series}.*'"
            yield Fault("nvrtc-not-loadable", "it finds no NVRTC", command=command)

    def _fault(self, tools: dict[str, Component]) -> Fault | None:
        if fault := first_fault(tools, _PARTS):
            return fault
        library, linker = tools["libnvvm"], tools.get("nvjitlink")
        if linker and linker.predates(library.version):
            return Fault("nvjitlink-too-old", f"{linker} is older than {library}", linker.path)
        archs = self.scene.target.archs
        objection = self.scene.target.objection(with_known_archs(library, archs))
        return objection or mix_fault(tools[name] for name in _PARTS)

    def _libdevice_roots(self, environ: Environ) -> Iterator[tuple[str, str]]:
        inventory, machine = self.scene.inventory, self.scene.machine
        if "conda-meta" in inventory.listings(prefix := inventory.python.prefix or ""):
            yield prefix + (f"{os.sep}Library" if machine.windows else ""), "the conda environment"
        for package, folder in (("nvidia_cuda_nvcc_cu12", "cuda_nvcc"), ("nvidia_nvvm", "cu13")):
            if site := inventory.site_of(package):
                yield os.path.join(site, "nvidia", folder), WHEEL
                break
        for name in [name for name in ("CUDA_HOME", "CUDA_PATH") if name in environ][:1]:
            yield environ[name], name
        if machine.searches_system and not machine.windows:
            yield f"{machine.sysroot}/usr/local/cuda", USUAL_PLACE
