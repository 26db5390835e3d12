"""Meson, whose CUDA language runs the nvcc on PATH, and whose `dependency('cuda')` takes a root."""

import os
import re

from cudaup.consumers.base.build_systems import program_of, version_of, with_runtime
from cudaup.consumers.base.role import (
    Context,
    Importance,
    Prediction,
    Role,
    first_problem,
    not_found,
)
from cudaup.consumers.nvcc import Nvcc
from cudaup.inventory.layouts import TARGETS
from cudaup.model.edits import Edit
from cudaup.model.environ import Environ
from cudaup.model.fix import Fix
from cudaup.model.problem import Code, Problem
from cudaup.model.source import USUAL_PLACE, Source, by_variable
from cudaup.model.toolkit import Toolkit
from cudaup.model.version import Version

TYPE_CHECKING = False
if TYPE_CHECKING:  # only --verify should pay for importing it
    from cudaup.consumers.base.trials import Trial

_PARTS = ("headers", "cudart")
_FIRST_WITH_TARGETS = (1, 9)


def roles(context: Context, required: bool) -> list[Role]:
    program = program_of(context, "meson")
    return [Meson(context, program, required)] if required or program else []


class Meson(Role):
    consumer = "meson"
    importance = Importance.INCIDENTAL

    def __init__(self, context: Context, program: str | None, required: bool) -> None:
        super().__init__(context)
        self.version = version_of(context, program)
        self.language = Nvcc(context)
        self.language.arguments = ()
        # Most of its projects have no CUDA, and some need the dependency alone.
        self.is_best_effort, self.needs_nvcc = not required, required

    def search(self, environ: Environ) -> Prediction:
        linking = self._dependency(environ)
        if not self.needs_nvcc and not self.context.machine.which("nvcc", environ):
            return linking
        compiling = self.language.predict(environ)
        if linking.problem:
            return compiling._replace(problems=(*compiling.problems, *linking.problems))
        found = with_runtime(compiling, linking.tools["cudart"], str(linking.source))
        return found._replace(sources={"cudart": linking.source})

    def objection(self, toolkit: Toolkit) -> Problem | None:
        compiling = self.language.objection(toolkit) if self.needs_nvcc else None
        return compiling or toolkit.privacy or first_problem(toolkit.components, _PARTS)

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        roots, compiling = self.context.roots, self.language.predict(environ)
        is_in_use = compiling.toolkit and compiling.toolkit.root == toolkit.root
        edits = []
        if (compiling.problem or not is_in_use) and not self.language.objection(toolkit):
            edits += self.language.steer(toolkit, environ)
        root = roots.root(toolkit)
        return [*edits, Edit("CUDA_PATH", roots.overlay(toolkit) if self._lack(root) else root)]

    def own_fix(self, release: Version | None) -> Fix | None:
        return self.language.own_fix(release)

    def _dependency(self, environ: Environ) -> Prediction:
        root, source = self._root(environ)
        toolkit = self.context.inventory.toolkit_at(root) if os.path.isabs(root) else None
        if not toolkit and source == USUAL_PLACE:
            return not_found("dependency('cuda') finds no toolkit, as CUDA_PATH is not set")
        text = f"dependency('cuda') takes {root!r} ({source}), which"
        if not toolkit:
            problem = Problem(Code.CUDA_HOME_WRONG, f"{text} holds no toolkit", source.variable)
            return Prediction(None, {}, source, (problem,))
        lack = first_problem(toolkit.components, _PARTS) or self._lack(root)
        problems = (Problem(Code.TOOLKIT_INCOMPLETE, f"{text} {lack}", root),) if lack else ()
        return Prediction(toolkit, toolkit.parts(_PARTS), source, problems)

    def _root(self, environ: Environ) -> tuple[str, Source]:
        machine = self.context.machine
        for name in ("CUDA_PATH",) if machine.windows else ("CUDA_PATH", "CUDA_HOME", "CUDA_ROOT"):
            if name in environ:  # even if it is blank
                return environ[name], by_variable(name)
        looks = machine.searches_system and not machine.windows
        return f"{machine.sysroot}/usr/local/cuda" if looks else "", USUAL_PLACE

    def _lack(self, root: str) -> str | None:
        """Meson looks for the runtime in one folder, and nowhere else."""
        machine, listings = self.context.machine, self.context.inventory.listings
        folders = [f"targets/{name}/lib" for name in TARGETS.get(machine.cpu, ())]
        if self.version and self.version < _FIRST_WITH_TARGETS:
            folders = ["lib64"]
        if machine.windows or any(listings.paths(f"{root}/{f}", "libcudart") for f in folders):
            return None
        return f"has no runtime library in {folders[0]}" if folders else None


def verify(trial: "Trial") -> None:
    def read(text: str) -> None:
        if found := re.search(r"^Message: cudaup nvcc=(\S+)", text, re.M):
            trial.versions["nvcc"] = found[1]
        found = re.search(r"^Run-time dependency CUDA .* found: YES \S+ \((.+)\)\r?$", text, re.M)
        toolkit = found and trial.role.context.inventory.toolkit_at(found[1])
        if toolkit and (runtime := toolkit.working("cudart")):
            trial.paths["cudart"] = runtime.path

    project = os.path.dirname(trial.file("meson.build"))
    trial.run("meson", "setup", ".", project, f"-Dcuda_args={trial.gencodes}", read=read)
    trial.run("meson", "compile")
    trial.run_answer()
