"""clang's own CUDA support, which reads no CUDA variable.

It is steered through CCC_OVERRIDE_OPTIONS, by which clang's driver edits its command line.
"""

import os
import re
from collections.abc import Iterator

from cudaup.consumers.base.role import (
    Context,
    Importance,
    Prediction,
    Role,
    first_problem,
    not_found,
)
from cudaup.inventory.host_compilers import host_compiler_at
from cudaup.model.arch import join_archs
from cudaup.model.edits import Edit
from cudaup.model.environ import Environ
from cudaup.model.fix import Fix
from cudaup.model.problem import Code, Problem
from cudaup.model.source import NOT_FOUND, USUAL_PLACE, Source, by_variable, elsewhere
from cudaup.model.toolkit import Component, Toolkit, mix_problem
from cudaup.model.version import Version
from cudaup.system import reads

TYPE_CHECKING = False
if TYPE_CHECKING:  # only --verify should pay for importing it
    from cudaup.consumers.base.trials import Trial

_OPTIONS = "CCC_OVERRIDE_OPTIONS"
_PARTS = ("ptxas", "libdevice", "headers")
# The targets that each release gained, after those of CUDA 11.1. --print-supported-cpus cannot
# tell, as it lists the code generator's, which are more than the driver takes.
_GAINED = {
    16: "87 89 90",
    18: "90a",
    20: "100 100a 101 101a 120 120a",
    22: "88 103 103a 110 110a 121 121a",
    23: "100f 101f 103f 110f 120f 121f",
}


def roles(context: Context, required: bool) -> list[Role]:
    program = context.machine.which("clang++") or context.machine.which("clang")
    return [Clang(context, program, required)] if required or program else []


class Clang(Role):
    consumer = "clang"
    importance = Importance.ON_REQUEST

    def __init__(self, context: Context, program: str | None, required: bool) -> None:
        super().__init__(context)
        self.program = program
        major = host_compiler_at(context.inventory, program).version if program else 0
        self.version = Version((major,)) if major else None
        # Its CUDA headers wrap those of the majors that it knows; a later minor only warns.
        self.newest_major = 11 if 0 < major <= 16 else 12 if 0 < major <= 21 else None
        self.lack = self._lack(major) if 0 < major <= max(_GAINED) else None
        # A job that has not asked for clang may build for an older GPU, and is kept working.
        self.limit = self.lack if required else None

    def search(self, environ: Environ) -> Prediction:
        root, source = next(
            (root for root in self._roots(environ) if _is_root(root[0])), (None, NOT_FOUND)
        )
        toolkit = self.context.inventory.toolkit_at(root) if root else None
        if not root or not toolkit:
            return not_found(
                "it finds no CUDA installation with bin, include and nvvm/libdevice", "clang"
            )
        tools = toolkit.present(_PARTS)
        machine = self.context.machine
        own = machine.program_under(root, "ptxas")
        if not reads.lexists(own) and (other := machine.which("ptxas", environ)):
            tools["ptxas"] = self.context.inventory.identify("ptxas", other)[1]
        problem = self._problem(tools)
        if not problem and not reads.exists(os.path.join(root, "include", "cuda.h")):
            problem = Problem(
                Code.TOOLKIT_INCOMPLETE, f"{root} has no include/cuda.h", toolkit.root
            )
        if problem and self.lack:  # a plan for it would be refused
            problem = problem._replace(fix=self.lack.fix)
        return Prediction(toolkit, tools, source, (problem,) if problem else ())

    def objection(self, toolkit: Toolkit) -> Problem | None:
        return self._problem(toolkit.present(_PARTS))

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        # `#` makes the edits silent; `^` puts the flag first, so that the user's own wins.
        silence = [] if self.context.machine.environ.get(_OPTIONS) else [Edit(_OPTIONS, "#", " ")]
        flags = [f"--cuda-path={self.context.roots.root(toolkit)}"]
        if not self.version or self.version >= (14,):  # or plain C++ would warn of the flag
            flags = ["--end-no-unused-arguments", *flags, "--start-no-unused-arguments"]
        return [*silence, Edit(_OPTIONS, " ".join(f"^{flag}" for flag in flags), " ")]

    def review(self, environ: Environ) -> Iterator[Problem]:
        if self.lack and not self.limit:
            yield self.lack._replace(mild=True)

    def neutral_values(self, prediction: Prediction) -> dict[str, str]:
        return {_OPTIONS: "#"}

    def own_fix(self, release: Version | None) -> Fix | None:
        return None if release else Fix("upgrade clang, which knows no CUDA for this target")

    def _lack(self, major: int) -> Problem | None:
        """The targets that clang itself does not know, whichever toolkit it has."""
        since = {f"sm_{name}": first for first, names in _GAINED.items() for name in names.split()}
        later = (arch for arch in self.archs if arch.number > 86)
        if not (unknown := [arch for arch in later if since.get(str(arch), 99) > major]):
            return None
        firsts = [since.get(str(arch), 0) for arch in unknown]
        advice = f"use clang {max(firsts)} or newer"
        if not all(firsts):
            advice = f"ask for another architecture, or try a clang after {max(_GAINED)}"
        text = f"it does not know {join_archs(unknown)}"
        return Problem(Code.ARCH_TOO_NEW, text, self.consumer, fix=Fix(advice))

    def _problem(self, tools: dict[str, Component]) -> Problem | None:
        if problem := first_problem(tools, _PARTS) or self.context.target.objection(tools["ptxas"]):
            return problem
        headers = tools["headers"].version
        if headers and self.newest_major and headers[0] > self.newest_major:
            text = f"CUDA {headers.series} is too new for {self}, which knows {self.newest_major}.x"
            return Problem(Code.TOOLKIT_TOO_NEW, text, self.consumer)
        return mix_problem(tools.values())

    def _roots(self, environ: Environ) -> Iterator[tuple[str, Source]]:
        machine = self.context.machine
        edits = [word.partition("--cuda-path=") for word in environ.get(_OPTIONS, "").split()]
        named = [path for how, _, path in reversed(edits) if how == "^"]
        named += [path for how, _, path in edits if how == "+"]
        if named:
            yield named[-1], by_variable(_OPTIONS)
            return
        if machine.windows:  # there it looks only for CUDA 7 and 8
            return
        if ptxas := machine.which("ptxas", environ):
            yield (
                os.path.dirname(os.path.dirname(self.context.inventory.listings.resolved(ptxas))),
                elsewhere("above the ptxas on PATH"),
            )
        for root in ("/usr/local/cuda", "/usr/lib/cuda") if machine.searches_system else ():
            yield machine.sysroot + root, USUAL_PLACE


def _is_root(root: str) -> bool:
    return all(reads.isdir(f"{root}/{name}") for name in ("bin", "include", "nvvm/libdevice"))


def verify(trial: "Trial") -> None:
    def read(text: str) -> None:
        if found := re.search(r'^ "([^"]*ptxas(?:\.exe)?)"', text, re.M):
            trial.paths["ptxas"] = found[1]

    assert isinstance(trial.role, Clang)
    for arch in trial.role.archs:
        flags = ("-v", "--cuda-device-only", f"--cuda-gpu-arch={arch}", "-c", "-o", "answer.cubin")
        trial.run(trial.role.program or "clang++", *flags, trial.file("answer.cu"), read=read)
