"""CuTe DSL, which has NVVM and ptxas built into its extension. No variable replaces them.

It may have an extension for each CUDA major version, and loads the newest that the driver takes.
"""

import os
import re

from cudaup.consumers.base.ptxas import PtxasRole
from cudaup.consumers.base.role import Context, Importance, Prediction, Role, not_found
from cudaup.consumers.lookup import is_dependency
from cudaup.inventory.survey import component_from
from cudaup.model.catalog import with_known_archs
from cudaup.model.edits import Edit
from cudaup.model.environ import Environ
from cudaup.model.fix import Fix, unsetting
from cudaup.model.problem import Code, Problem
from cudaup.model.source import Source, SourceKind, by_variable
from cudaup.model.toolkit import Component, Origin, Toolkit

TYPE_CHECKING = False
if TYPE_CHECKING:  # only --verify should pay for importing it
    from cudaup.consumers.base.trials import Trial

_QUACKS_PTXAS = "CUTE_DSL_PTXAS_PATH"


def roles(context: Context, required: bool) -> list[Role]:
    role = CuteDsl(context)
    has_own_ptxas = context.machine.environ.get(_QUACKS_PTXAS)
    if role.compiler and has_own_ptxas and context.inventory.has_package("quack"):
        return [role, Quack(context, role.compiler[1])]
    return [role] if role.compiler or required else []


def verify(trial: "Trial") -> None:
    if isinstance(role := trial.role, Quack):
        ptxas = trial.prediction.tools["ptxas"]
        trial.assemble(ptxas.ptx_isa)
    elif isinstance(role, CuteDsl):
        trial.run_script()


def _built_in_compilers(context: Context) -> list[tuple[Toolkit, Component]]:
    """Newest first."""
    inventory, found = context.inventory, []
    site = inventory.site_of("nvidia_cutlass_dsl")
    for packages in ("dsl_packages", "python_packages") if site else ():
        folder = f"{site}/nvidia_cutlass_dsl/{packages}/cutlass/_mlir/_mlir_libs"
        for path in inventory.listings.paths(os.path.normpath(folder), "_cutlass_ir."):
            if path.endswith((".so", ".pyd")):
                # From 4.9 on, the one for CUDA 12 holds banners of CUDA 13 too.
                major = re.search(r"\.cu(\d+)\.", os.path.basename(path))
                answer = inventory.cache.ask(f"libnvvm {major[1]}" if major else "libnvvm", path)
                compiler = component_from("libnvvm", path, answer)
                found.append((Toolkit(path, Origin.STRAY, {"libnvvm": compiler}), compiler))
    return sorted(found, key=lambda compiler: compiler[1].version or (), reverse=True)


class CuteDsl(Role):
    consumer = "cutedsl"
    steerable = False
    fetchable = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.version = context.inventory.distribution("nvidia_cutlass_dsl")
        if is_dependency(context, self.consumer):
            self.importance = Importance.OPTIONAL
        target, compilers = context.target, _built_in_compilers(context)
        loadable = (pair for pair in compilers if not target.objection(pair[1], ()))
        self.compiler = next(loadable, compilers[-1] if compilers else None)
        if self.compiler and (
            problem := target.objection(with_known_archs(self.compiler[1], target.archs))
        ):
            fix = Fix("install a nvidia-cutlass-dsl for this GPU and driver; no toolkit helps")
            self.limit = problem.reworded(f"its built-in {problem}")._replace(fix=fix)

    def search(self, environ: Environ) -> Prediction:
        if not self.compiler:
            return not_found("it is not installed", "libnvvm")
        toolkit, compiler = self.compiler
        return Prediction(toolkit, {"libnvvm": compiler}, Source(SourceKind.BUNDLE, "CuTe DSL"))

    def objection(self, toolkit: Toolkit) -> Problem | None:
        return Problem(Code.OVERRIDE_IGNORED, "it uses only its built-in compiler")

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        return []

    def counts_as(self, used: Toolkit, wanted: Toolkit) -> bool:
        return True

    def own_fix(self, release: object) -> Fix | None:
        return Fix("install nvidia-cutlass-dsl")


class Quack(PtxasRole):
    """Quack assembles CuTe DSL's PTX again, with the ptxas that its variable names."""

    consumer = "cutedsl"
    part = "quack"
    variable = _QUACKS_PTXAS
    settled_by = "quack"

    def __init__(self, context: Context, compiler: Component) -> None:
        super().__init__(context)
        self.compiler = compiler

    def problem_with(self, ptxas: Component) -> Problem | None:
        if objection := super().problem_with(ptxas):
            return objection
        if not ptxas.predates(self.compiler.version):
            return None
        text = f"{ptxas} cannot read the PTX of its built-in {self.compiler}"
        return Problem(Code.PTX_NEWER_THAN_PTXAS, text, ptxas.path)

    def search(self, environ: Environ) -> Prediction:
        return self.predict_ptxas(environ.get(self.variable, ""), by_variable(self.variable))

    def own_fix(self, release: object) -> Fix | None:
        return None if release else unsetting(self.variable)
