"""nvcc, as found on PATH."""

import os

from cudaup.consumers.host import named_in
from cudaup.consumers.nvcc_use import (
    host_setup,
    nvcc_remedy,
    root_edits,
    toolkit_objection,
    use_of_nvcc,
)
from cudaup.consumers.role import Role, Scene, Use, nothing
from cudaup.inventory.sources import HINT_VARIABLES
from cudaup.model.edits import Edit, Environ
from cudaup.model.fault import Fault, Remedy
from cudaup.model.toolkit import (
    Toolkit,
)
from cudaup.model.version import Version


def roles(scene: Scene, required: bool) -> list[Role]:
    return [Nvcc(scene)]


class Nvcc(Role):
    consumer = "nvcc"
    occasional = True

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        machine = scene.machine
        hinted = (machine.environ.get(name) for name in HINT_VARIABLES)
        under_hints = (
            os.path.join(root, "bin", machine.program("nvcc")) for root in hinted if root
        )
        self.installed = any(map(machine.which, ("nvcc", *under_hints)))
        self.arguments = scene.command[1:] if scene.runs("nvcc") else ()

    def search(self, environ: Environ) -> Use:
        path = self.scene.machine.which("nvcc", environ)
        if not path:
            return nothing("no nvcc is on PATH")
        return use_of_nvcc(self.scene, path, "first on PATH", environ, self.arguments)

    def objection(self, toolkit: Toolkit) -> Fault | None:
        if objection := toolkit_objection(self.scene, toolkit):
            return objection
        host = host_setup(self.scene, toolkit, self.scene.machine.environ, self.arguments)
        # A compiler named on the command line is the user's last word.
        return host.fault(host.in_use()) if named_in(self.arguments) else host.objection()

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        folder = os.path.join(self.scene.roots.root(toolkit), "bin")
        return [
            self.scene.first_on_path(folder),
            *root_edits(self.scene, toolkit),
            *host_setup(self.scene, toolkit, environ, self.arguments).edits(),
        ]

    def remedy(self, release: Version | None) -> Remedy | None:
        if named_in(self.arguments):
            return Remedy("change or drop -ccbin")
        return None if release else nvcc_remedy(self)
