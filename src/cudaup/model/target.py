"""What code is compiled for, and whether a tool can produce it."""

from collections.abc import Iterable

from cudaup.light_typing import NamedTuple
from cudaup.model.arch import Arch, listed
from cudaup.model.catalog import came_after
from cudaup.model.fault import Fault
from cudaup.model.toolkit import Component
from cudaup.model.version import Version

VISIBLE_GPUS = "the visible GPUs"
# The variables in which build tools take their architectures.
BUILD_LISTS = ("TORCH_CUDA_ARCH_LIST", "CUDAARCHS")


class Target(NamedTuple):
    """The architectures (none if unknown), where they came from, and the driver's CUDA level."""

    archs: tuple[Arch, ...] = ()
    driver: Version | None = None
    source: str = ""

    @property
    def is_given(self) -> bool:
        """Whether the user told cudaup the architectures, so that build tools are told too."""
        return bool(self.archs) and self.source not in (VISIBLE_GPUS, *BUILD_LISTS)

    def objection(self, tool: Component, archs: Iterable[Arch] | None = None) -> Fault | None:
        """Why `tool` cannot make code that runs on this target (or on `archs` of it)."""
        if tool.problem:
            return tool.fault
        wanted = self.archs if archs is None else archs
        if unknown := [arch for arch in wanted if str(arch) not in tool.archs]:
            code = "arch-too-new" if came_after(unknown[-1], tool.version) else "arch-dropped"
            return Fault(code, f"{tool} does not know {listed(unknown)}", f"{tool.version}")
        # A driver loads machine code from any release of its own major version.
        if self.driver and tool.version and tool.version[0] > self.driver[0]:
            text = f"{tool} makes code that a CUDA {self.driver} driver cannot load"
            return Fault("code-newer-than-driver", text, f"{tool.version[0]}")
        return None
