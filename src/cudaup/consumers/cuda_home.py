"""What libraries that run `$CUDA_HOME/bin/nvcc` have in common."""

import os

from cudaup.consumers import nvcc_use
from cudaup.consumers.role import USUAL_PLACE, Role, Scene, Use, nothing
from cudaup.inventory.sources import system_roots
from cudaup.model.edits import Edit, Environ
from cudaup.model.fault import Fault, Remedy
from cudaup.model.toolkit import NO_LINK_NAMES, SCATTERED, Toolkit
from cudaup.model.version import Version


class CudaHomeRole(Role):
    # The variable through which the library takes another nvcc than its root's.
    override = ""
    # Whether it passes $CC to nvcc as the host compiler.
    passes_cc = False
    # The CUDA release to advise, where there is a natural one.
    cuda: Version | None = None

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        host = scene.machine.environ.get("CC") if self.passes_cc else None
        self.arguments = ("-ccbin", host) if host and not scene.machine.windows else ()

    def release_fault(self, nvcc_version: Version) -> Fault | None:
        """The library's own demands on the CUDA release."""
        return None

    def root(self, environ: Environ) -> tuple[str | None, str]:
        machine = self.scene.machine
        if environ.get("CUDA_HOME"):
            return environ["CUDA_HOME"], "CUDA_HOME"
        if "CUDA_PATH" in environ:
            return environ["CUDA_PATH"], "CUDA_PATH"
        if program := machine.which("nvcc", environ):
            return os.path.dirname(os.path.dirname(program)), "above the nvcc on PATH"
        listings = self.scene.inventory.listings
        roots = system_roots(machine, listings) if machine.searches_system else []
        usual = (root for root in roots if machine.windows or os.path.basename(root) == "cuda")
        return next(usual, None), USUAL_PLACE

    def search(self, environ: Environ) -> Use:
        scene = self.scene
        root, why = self.root(environ)
        if not root:
            return nothing("it finds no CUDA_HOME")
        path = os.path.join(root, "bin", scene.machine.program("nvcc"))
        toolkit = scene.inventory.toolkit_at(root)
        if not toolkit or not os.path.lexists(path):
            text = f"it takes {root!r} ({why}) for CUDA_HOME, which has no nvcc"
            return nothing(text) if why == USUAL_PLACE else _wrong_root(text, why)
        use = nvcc_use.use_of_nvcc(scene, path, why, environ, self.arguments)
        assert use.toolkit
        faults = [self._release_fault(use.toolkit), *use.faults]
        if use.toolkit.root != toolkit.root and "headers" not in toolkit.components:
            text = f"it takes {root} ({why}) for CUDA_HOME, which holds only a wrapper of nvcc"
            faults.append(Fault("cuda-home-wrong", text, root))
        if flaws := {NO_LINK_NAMES, SCATTERED}.intersection(toolkit.flaws):
            faults.append(Fault("toolkit-incomplete", f"{root} {min(flaws)}", toolkit.root))
        if self.override in environ and not use.problem:
            other = scene.machine.which(nvcc_use.nvcc_in(environ[self.override]), environ)
            second = other and nvcc_use.use_of_nvcc(scene, other, why, environ, self.arguments)
            if not second or second.problem or second.tools["nvcc"] != use.tools["nvcc"]:
                text = f"{self.override} does not name the nvcc under {root}"
                faults.append(Fault("mixed-toolkit", text, self.override))
                use = second._replace(why=self.override) if second else use
        return use._replace(faults=tuple(filter(None, faults)))

    def objection(self, toolkit: Toolkit) -> Fault | None:
        host = nvcc_use.host_setup(self.scene, toolkit, self.scene.machine.environ, self.arguments)
        objection = nvcc_use.toolkit_objection(self.scene, toolkit)
        return objection or self._release_fault(toolkit) or host.objection()

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        scene, root = self.scene, self.scene.roots.root(toolkit)
        edits = [Edit("CUDA_HOME", root), *nvcc_use.replace_inherited(scene, self.override, root)]
        edits += nvcc_use.driver_stub_edits(scene, root)
        if "CUDA_PATH" in environ:
            edits.append(Edit("CUDA_PATH", root))
        return edits + nvcc_use.host_setup(scene, toolkit, environ, self.arguments).edits()

    def remedy(self, release: Version | None) -> Remedy | None:
        return None if release else nvcc_use.nvcc_remedy(self, self.cuda)

    def _release_fault(self, toolkit: Toolkit) -> Fault | None:
        compiler = toolkit.working("nvcc")
        return self.release_fault(compiler.version) if compiler and compiler.version else None


def too_old(role: Role, found: Version, needed: tuple[int, int], where: str = "") -> Fault | None:
    text = f"nvcc {found} is too old for {role}, which needs {Version(needed)} or newer{where}"
    return Fault("toolkit-too-old", text, role.consumer) if found < needed else None


def _wrong_root(text: str, why: str) -> Use:
    return Use(None, {}, why, (Fault("cuda-home-wrong", text, why),))
