"""TileLang, which always runs its root's nvcc, and also looks for the nvcc wheel."""

import os

from cudaup.consumers.base.cuda_home import CudaHomeRole
from cudaup.consumers.base.role import Context, Prediction, Role
from cudaup.model.edits import Edit
from cudaup.model.environ import Environ
from cudaup.model.source import INSTALLED_WHEEL, USUAL_PLACE, Source, SourceKind
from cudaup.system import reads
from cudaup.system.folders import home_folder

_CACHE = "TILELANG_CACHE_DIR"


def roles(context: Context, required: bool) -> list[Role]:
    return [TileLang(context)]


class TileLang(CudaHomeRole):
    consumer = "tilelang"
    settled_by = "tilelang"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.version = context.inventory.distribution("tilelang")
        # Its default backend has since loaded cubins itself.
        self.links_runtime = bool(self.version and self.version < (0, 1, 7))

    def root(self, environ: Environ) -> tuple[str | None, Source]:
        root, source = super().root(environ)
        if source.kind is SourceKind.ABOVE_NVCC and not reads.exists(
            f"{root}/include/cuda_runtime.h"
        ):
            program = self.context.inventory.listings.resolved(
                self.context.machine.which("nvcc", environ) or ""
            )
            return os.path.dirname(os.path.dirname(program)), source
        site = self.context.inventory.site_of("nvidia_cuda_nvcc")
        if source == USUAL_PLACE and site:
            return os.path.join(site, "nvidia", "cu13"), INSTALLED_WHEEL
        return root, source

    def cache_edits(self, before: Prediction, after: Prediction) -> list[Edit]:
        machine = self.context.machine
        old, new = before.version_of("nvcc"), after.version_of("nvcc")
        home = home_folder(machine)
        usual = [os.path.join(home, ".tilelang", "cache")] if home else []
        folders = machine.entries(machine.environ.get(_CACHE)) or usual
        if not new or new == old or not folders:
            return []
        apart = (os.path.join(folder, f"cudaup-nvcc-{new}") for folder in folders)
        return [Edit(_CACHE, machine.path_separator.join(apart))]
