"""TileLang, which always runs its root's nvcc, and also looks for the nvcc wheel."""

import os

from cudaup.consumers.cuda_home import CudaHomeRole
from cudaup.consumers.role import USUAL_PLACE, Role, Scene, Use
from cudaup.model.edits import Edit, Environ
from cudaup.system.folders import home_folder

_CACHE = "TILELANG_CACHE_DIR"


def roles(scene: Scene, required: bool) -> list[Role]:
    return [TileLang(scene)]


class TileLang(CudaHomeRole):
    consumer = "tilelang"
    settled_by = "tilelang"
    needs = ("-lcuda",)

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.version = scene.inventory.distribution("tilelang")

    def root(self, environ: Environ) -> tuple[str | None, str]:
        root, why = super().root(environ)
        if why == "above the nvcc on PATH" and not os.path.exists(f"{root}/include/cuda_runtime.h"):
            program = self.scene.inventory.listings.resolved(
                self.scene.machine.which("nvcc", environ) or ""
            )
            return os.path.dirname(os.path.dirname(program)), why
        site = self.scene.inventory.site_of("nvidia_cuda_nvcc")
        if why == USUAL_PLACE and site:
            return os.path.join(site, "nvidia", "cu13"), "the installed wheel"
        return root, why

    def cache_edits(self, before: Use, after: Use) -> list[Edit]:
        machine, old, new = self.scene.machine, before.version_of("nvcc"), after.version_of("nvcc")
        home = home_folder(machine)
        usual = [os.path.join(home, ".tilelang", "cache")] if home else []
        folders = machine.entries(machine.environ.get(_CACHE)) or usual
        if not new or new == old or not folders:
            return []
        apart = (os.path.join(folder, f"cudaup-nvcc-{new}") for folder in folders)
        return [Edit(_CACHE, machine.path_separator.join(apart))]
