"""clang's own CUDA support, which reads no CUDA variable.

It is steered through CCC_OVERRIDE_OPTIONS, by which clang's driver edits its command line.
"""

import os
from collections.abc import Iterator

from cudaup.consumers.role import USUAL_PLACE, Role, Scene, Use, first_fault, nothing
from cudaup.inventory.host_compilers import host_compiler_at
from cudaup.model.edits import Edit, Environ
from cudaup.model.fault import Fault, Remedy
from cudaup.model.toolkit import Component, Toolkit, mix_fault
from cudaup.model.version import Version

_OPTIONS = "CCC_OVERRIDE_OPTIONS"
_PARTS = ("ptxas", "libdevice", "headers")


def roles(scene: Scene, required: bool) -> list[Role]:
    program = scene.machine.which("clang++") or scene.machine.which("clang")
    return [Clang(scene, program)] if required or program else []


class Clang(Role):
    consumer = "clang"
    general_purpose = True
    only_if_required = True
    occasional = True
    needs = ("curand_mtgp32_kernel.h",)

    def __init__(self, scene: Scene, program: str | None) -> None:
        super().__init__(scene)
        self.program = program
        major = host_compiler_at(scene.inventory, program).version if program else 0
        self.version = Version((major,)) if major else None
        # Its CUDA headers wrap those of the majors that it knows; a later minor only warns.
        self.newest_major = 11 if 0 < major <= 16 else 12 if 0 < major <= 22 else None

    def search(self, environ: Environ) -> Use:
        root, why = next((each for each in self._roots(environ) if _is_root(each[0])), (None, ""))
        toolkit = self.scene.inventory.toolkit_at(root) if root else None
        if not root or not toolkit:
            return nothing(
                "it finds no CUDA installation with bin, include and nvvm/libdevice", "clang"
            )
        tools = toolkit.present(_PARTS)
        machine = self.scene.machine
        own = os.path.join(root, "bin", machine.program("ptxas"))
        if not os.path.lexists(own) and (other := machine.which("ptxas", environ)):
            tools["ptxas"] = self.scene.inventory.identify("ptxas", other)[1]
        fault = self._fault(tools)
        if not fault and not os.path.exists(os.path.join(root, "include", "cuda.h")):
            fault = Fault("toolkit-incomplete", f"{root} has no include/cuda.h", toolkit.root)
        return Use(toolkit, tools, why, (fault,) if fault else ())

    def objection(self, toolkit: Toolkit) -> Fault | None:
        return self._fault(toolkit.present(_PARTS))

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        # `#` makes the edits silent; `^` puts the flag first, so that the user's own wins.
        silence = [] if self.scene.machine.environ.get(_OPTIONS) else [Edit(_OPTIONS, "#", " ")]
        flags = [f"--cuda-path={self.scene.roots.root(toolkit)}"]
        if not self.version or self.version >= (14,):  # or plain C++ would warn of the flag
            flags = ["--end-no-unused-arguments", *flags, "--start-no-unused-arguments"]
        return [*silence, Edit(_OPTIONS, " ".join(f"^{flag}" for flag in flags), " ")]

    def defaults(self, use: Use) -> dict[str, str]:
        return {_OPTIONS: "#"}

    def remedy(self, release: Version | None) -> Remedy | None:
        return None if release else Remedy("upgrade clang, which knows no CUDA for this target")

    def _fault(self, tools: dict[str, Component]) -> Fault | None:
        if fault := first_fault(tools, _PARTS) or self.scene.target.objection(tools["ptxas"]):
            return fault
        headers = tools["headers"].version
        if headers and self.newest_major and headers[0] > self.newest_major:
            text = f"CUDA {headers.series} is too new for {self}, which knows {self.newest_major}.x"
            return Fault("toolkit-too-new", text, self.consumer)
        return mix_fault(tools.values())

    def _roots(self, environ: Environ) -> Iterator[tuple[str, str]]:
        machine = self.scene.machine
        edits = [word.partition("--cuda-path=") for word in environ.get(_OPTIONS, "").split()]
        named = [path for how, _, path in reversed(edits) if how == "^"]
        named += [path for how, _, path in edits if how == "+"]
        if named:
            yield named[-1], _OPTIONS
            return
        if machine.windows:  # there it looks only for CUDA 7 and 8
            return
        if ptxas := machine.which("ptxas", environ):
            yield (
                os.path.dirname(os.path.dirname(self.scene.inventory.listings.resolved(ptxas))),
                "above the ptxas on PATH",
            )
        for root in ("/usr/local/cuda", "/usr/lib/cuda") if machine.searches_system else ():
            yield machine.sysroot + root, USUAL_PLACE


def _is_root(root: str) -> bool:
    return all(os.path.isdir(f"{root}/{name}") for name in ("bin", "include", "nvvm/libdevice"))
