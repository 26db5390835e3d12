"""LLVM's lit, whose NVPTX tests assemble their output with one ptxas."""

from cudaup.consumers.ptxas_role import PtxasRole
from cudaup.consumers.role import Role, Scene, Use, nothing
from cudaup.model.edits import Environ


def roles(scene: Scene, required: bool) -> list[Role]:
    return [Lit(scene)]


class Lit(PtxasRole):
    consumer = "lit"
    variable = "LLVM_PTXAS_EXECUTABLE"
    unquoted = True
    occasional = True

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.version = scene.inventory.distribution("lit")
        self.installed = bool(self.version or any(map(scene.machine.command, ("lit", "llvm-lit"))))

    def search(self, environ: Environ) -> Use:
        value = environ.get(self.variable)
        if not value:
            return nothing(f"{self.variable} is not set", self.variable)
        return self.use_of(self.scene.machine.which(value, environ) or value, self.variable)
