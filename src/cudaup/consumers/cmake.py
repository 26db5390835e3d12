"""CMake, which takes the compiler from one variable and the runtime from another."""

import os

from cudaup.consumers import nvcc_use
from cudaup.consumers.role import Role, Scene, Use, nothing
from cudaup.model.edits import Edit, Environ
from cudaup.model.fault import Fault, Remedy
from cudaup.model.toolkit import Toolkit, describe_mix
from cudaup.model.version import Version


def roles(scene: Scene, required: bool) -> list[Role]:
    if nvcc_use.cudacxx_is_clang(scene):  # then it takes clang's toolkit, and no nvcc
        return []
    return [CMake(scene)] if required or scene.machine.which("cmake") else []


def why_idle(scene: Scene) -> str | None:
    return "CUDACXX makes it take clang's toolkit" if nvcc_use.cudacxx_is_clang(scene) else None


class CMake(Role):
    consumer = "cmake"
    general_purpose = True

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.root_variable = scene.machine.variable("CUDAToolkit_ROOT")

    def search(self, environ: Environ) -> Use:
        path, why = self._compiler(environ)
        if not path and why == "CUDACXX":
            text = f"CUDACXX names {environ[why]!r}, which is not a program"
            return Use(
                None, {}, why, (Fault("cuda-home-wrong", text, why, command="unset CUDACXX"),)
            )
        if not path:
            return nothing(f"it finds no nvcc ({why})")
        use = nvcc_use.use_of_nvcc(self.scene, path, why, environ, _host_arguments(environ))
        root = environ.get(self.root_variable)
        other = self.scene.inventory.toolkit_at(root) if root else None
        runtime = other.working("cudart") if other else None
        if not runtime or "nvcc" not in use.tools:
            return use
        faults = use.faults
        if mix := describe_mix([use.tools["nvcc"], runtime]):
            text = f"it {mix}, which it finds through {self.root_variable}"
            faults += (Fault("mixed-toolkit", text, self.root_variable),)
        return use._replace(tools={**use.tools, "cudart": runtime}, faults=faults)

    def objection(self, toolkit: Toolkit) -> Fault | None:
        environ = self.scene.machine.environ
        host = nvcc_use.host_setup(self.scene, toolkit, environ, _host_arguments(environ))
        return nvcc_use.toolkit_objection(self.scene, toolkit) or host.objection()

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        root = self.scene.roots.root(toolkit)
        return [
            Edit("CUDACXX", os.path.join(root, "bin", self.scene.machine.program("nvcc"))),
            Edit(self.root_variable, root),
            *nvcc_use.host_setup(self.scene, toolkit, environ, _host_arguments(environ)).edits(),
        ]

    def remedy(self, release: Version | None) -> Remedy | None:
        return None if release else nvcc_use.nvcc_remedy(self)

    def _compiler(self, environ: Environ) -> tuple[str | None, str]:
        machine = self.scene.machine
        if environ.get("CUDACXX"):
            return machine.which(nvcc_use.nvcc_in(environ["CUDACXX"]), environ), "CUDACXX"
        if path := machine.which("nvcc", environ):
            return path, "first on PATH"
        prefixes = ("/usr/local", "/usr") if machine.searches_system and not machine.windows else ()
        places = [(machine.sysroot + prefix, "a system folder") for prefix in prefixes]
        for root, why in (*places, (environ.get("CUDA_PATH"), "CUDA_PATH")):
            if root and (path := machine.which(os.path.join(root, "bin", machine.program("nvcc")))):
                return path, why
        return None, "CUDACXX is not set, and none is on PATH"


def _host_arguments(environ: Environ) -> tuple[str, ...]:
    return ("-ccbin", environ["CUDAHOSTCXX"]) if environ.get("CUDAHOSTCXX") else ()
