"""Which host compiler nvcc uses, and choosing one that its release accepts."""

import os
import re
from collections.abc import Sequence

from cudaup.consumers.role import Scene
from cudaup.inventory.host_compilers import (
    HostCompiler,
    host_compiler_at,
    installed_host_compilers,
)
from cudaup.light_typing import NamedTuple
from cudaup.model.edits import Edit, Environ
from cudaup.model.fault import Fault
from cudaup.model.nvcc_options import HOST_COMPILER, values
from cudaup.model.toolkit import SHARED_BIN, Toolkit

_ANY_VERSION = ("-allow-unsupported-compiler", "--allow-unsupported-compiler")
_FIRST_WITH_NVCC_CCBIN = (12, 6)


class HostSetup(NamedTuple):
    """One nvcc in one environment. `arguments` are those that its caller passes."""

    scene: Scene
    toolkit: Toolkit
    environ: Environ
    arguments: Sequence[str] = ()

    def in_use(self) -> HostCompiler:
        machine = self.scene.machine
        default = "cl" if machine.windows else "gcc"
        name = named_in(self._flags()) or (self._reads_variable and self.environ.get("NVCC_CCBIN"))
        if name and os.path.isdir(name):
            name = os.path.join(name, machine.program(default))
        path = machine.which(name or self._beside_nvcc(default) or default, self.environ)
        if not path:
            return HostCompiler(name or default, problem="is not found")
        return host_compiler_at(self.scene.inventory, path)

    def fault(self, compiler: HostCompiler) -> Fault | None:
        if compiler.problem:
            return Fault(
                "host-compiler-missing", f"the host compiler {compiler} {compiler.problem}"
            )
        crt, nvcc = self.toolkit.working("crt"), self.toolkit.components["nvcc"]
        limits = (crt.host_limits if crt else None) or {}
        if compiler.glibc > limits.get("glibc", (0, compiler.glibc))[1]:
            text = f"the headers of {nvcc} clash with glibc 2.{compiler.glibc}, under any gcc"
            return Fault("glibc-header-clash", text, self.toolkit.root)
        if compiler.family not in limits or any(flag in _ANY_VERSION for flag in self._flags()):
            return None
        lowest, highest = limits[compiler.family]
        if lowest <= compiler.version <= highest:
            return None
        takes = f"up to {highest}" if compiler.version > highest else f"from {lowest}"
        text = f"{nvcc} takes {compiler.family} {takes}, not {compiler}"
        return Fault("host-compiler-too-new", text, self.toolkit.root)

    def objection(self) -> Fault | None:
        fault = self.fault(self.in_use())
        if fault and self._replacement() is None:
            return fault.worded(f"{fault}, and no other C++ compiler here suits it")
        return None

    def edits(self) -> list[Edit]:
        """Name a host compiler for nvcc alone, by the mildest means that takes effect."""
        compiler = self._replacement() if self.fault(self.in_use()) else None
        if compiler is None:
            return []
        needs_quotes = self.scene.machine.windows and " " in compiler.path
        option = f'-ccbin="{compiler.path}"' if needs_quotes else f"-ccbin={compiler.path}"
        if named_in(self._flags()):
            edit = Edit("NVCC_APPEND_FLAGS", option, " ")
        elif self._reads_variable:
            edit = Edit("NVCC_CCBIN", compiler.path)
        else:
            edit = Edit("NVCC_PREPEND_FLAGS", option, " ")
        return [edit, Edit("CUDAHOSTCXX", compiler.path)]

    @property
    def _reads_variable(self) -> bool:
        version = self.toolkit.components["nvcc"].version
        return not version or version >= _FIRST_WITH_NVCC_CCBIN

    def _flags(self) -> list[str]:
        before = words_in(self.environ.get("NVCC_PREPEND_FLAGS", ""))
        return [*before, *self.arguments, *words_in(self.environ.get("NVCC_APPEND_FLAGS", ""))]

    def _beside_nvcc(self, name: str) -> str | None:
        """nvcc puts its own folder first on PATH, and Debian and conda keep a gcc there."""
        if self.toolkit.origin == "debian":
            folder = os.path.join(self.scene.inventory.tree_of(self.toolkit).nvvms[0], "bin")
        elif SHARED_BIN in self.toolkit.flaws:
            folder = os.path.join(self.toolkit.root, "bin")
        else:
            return None
        return self.scene.machine.which(os.path.join(folder, name))

    def _replacement(self) -> HostCompiler | None:
        also_in = [os.path.join(self.toolkit.root, "bin")] if self.toolkit.origin == "conda" else []
        compilers = installed_host_compilers(self.scene.inventory, also_in)
        suitable = [each for each in compilers if each.family != "other" and not self.fault(each)]
        return max(suitable, key=lambda each: (each.family != "clang", each.version), default=None)


def words_in(text: str) -> list[str]:
    """Split at spaces outside double quotes. The quotes stay, and so do backslashes."""
    return re.findall(r'(?:"[^"]*"|\S)+', text) if '"' in text else text.split()


def named_in(flags: Sequence[str]) -> str | None:
    """The value of the last -ccbin, which is the one that nvcc takes."""
    named = values(flags, HOST_COMPILER)
    return named[-1].strip("\"'") if named else None
