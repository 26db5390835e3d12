"""What libraries that run `$CUDA_HOME/bin/nvcc` have in common."""

import os

from cudaup.consumers.base import nvcc as nvcc_rules
from cudaup.consumers.base.role import Context, Prediction, Role, not_found
from cudaup.inventory.sources import system_roots
from cudaup.model.edits import Edit
from cudaup.model.environ import Environ
from cudaup.model.fix import Fix
from cudaup.model.problem import Code, Problem
from cudaup.model.source import USUAL_PLACE, Source, SourceKind, by_variable
from cudaup.model.toolkit import Flaw, Toolkit
from cudaup.model.version import Version
from cudaup.system import reads


class CudaHomeRole(Role):
    # The variable through which the library takes another nvcc than its root's.
    override = ""
    # Whether it passes $CC to nvcc as the host compiler.
    passes_cc = False
    # False if it only makes cubins, and so needs no libcudart.so.
    links_runtime = True
    # The CUDA release to advise, where there is a natural one.
    cuda: Version | None = None

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        host = context.machine.environ.get("CC") if self.passes_cc else None
        self.arguments = ("-ccbin", host) if host and not context.machine.windows else ()

    def release_problem(self, nvcc_version: Version) -> Problem | None:
        """The library's own demands on the CUDA release."""
        return None

    def root(self, environ: Environ) -> tuple[str | None, Source]:
        machine = self.context.machine
        if environ.get("CUDA_HOME"):
            return environ["CUDA_HOME"], by_variable("CUDA_HOME")
        if "CUDA_PATH" in environ:
            return environ["CUDA_PATH"], by_variable("CUDA_PATH")
        if program := machine.which("nvcc", environ):
            return os.path.dirname(os.path.dirname(program)), Source(SourceKind.ABOVE_NVCC)
        listings = self.context.inventory.listings
        roots = system_roots(machine, listings) if machine.searches_system else []
        usual = (root for root in roots if machine.windows or os.path.basename(root) == "cuda")
        return next(usual, None), USUAL_PLACE

    def search(self, environ: Environ) -> Prediction:
        context = self.context
        root, source = self.root(environ)
        if not root:
            return not_found("it finds no CUDA_HOME")
        path = context.machine.program_under(root, "nvcc")
        toolkit = context.inventory.toolkit_at(root)
        if not toolkit or not reads.lexists(path):
            text = f"it takes {root!r} ({source}) for CUDA_HOME, which has no nvcc"
            if source == USUAL_PLACE:
                return not_found(text)
            return Prediction(None, {}, source, (Problem(Code.CUDA_HOME_WRONG, text, str(source)),))
        prediction = self._predict_nvcc(path, source, environ)
        assert prediction.toolkit
        problems = [self._release_problem(prediction.toolkit), *prediction.problems]
        if prediction.toolkit.root != toolkit.root and "headers" not in toolkit.components:
            text = f"it takes {root} ({source}) for CUDA_HOME, which holds only a wrapper of nvcc"
            problems.append(Problem(Code.CUDA_HOME_WRONG, text, root))
        harmful = (Flaw.NO_LINK_NAMES, Flaw.SCATTERED) if self.links_runtime else (Flaw.SCATTERED,)
        if flaws := [flaw for flaw in toolkit.flaws if flaw in harmful]:
            problems.append(
                Problem(Code.TOOLKIT_INCOMPLETE, f"{root} {flaws[0].value}", toolkit.root)
            )
        if self.override in environ and not prediction.problem:
            other = context.machine.which(nvcc_rules.nvcc_in(environ[self.override]), environ)
            second = other and self._predict_nvcc(other, source, environ)
            if not second or second.problem or second.tools["nvcc"] != prediction.tools["nvcc"]:
                text = f"{self.override} does not name the nvcc under {root}"
                problems.append(Problem(Code.MIXED_TOOLKIT, text, self.override))
                prediction = (
                    second._replace(source=by_variable(self.override)) if second else prediction
                )
        return prediction._replace(problems=tuple(filter(None, problems)))

    def objection(self, toolkit: Toolkit) -> Problem | None:
        host = nvcc_rules.host_setup(
            self.context, toolkit, self.context.machine.environ, self.arguments
        )
        objection = nvcc_rules.toolkit_objection(self.context, toolkit)
        return objection or self._release_problem(toolkit) or host.objection()

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        context, root = self.context, self.context.roots.root(toolkit)
        edits = [
            Edit("CUDA_HOME", root),
            *nvcc_rules.replace_inherited(context, self.override, root),
        ]
        edits += nvcc_rules.driver_stub_edits(context, root)
        if "CUDA_PATH" in environ:
            edits.append(Edit("CUDA_PATH", root))
        return edits + nvcc_rules.host_setup(context, toolkit, environ, self.arguments).edits()

    def own_fix(self, release: Version | None) -> Fix | None:
        return None if release else nvcc_rules.nvcc_fix(self, self.cuda)

    def _predict_nvcc(self, path: str, source: Source, environ: Environ) -> Prediction:
        return nvcc_rules.predict_nvcc(
            self.context, path, source, environ, self.arguments, self.links_runtime
        )

    def _release_problem(self, toolkit: Toolkit) -> Problem | None:
        compiler = toolkit.working("nvcc")
        return self.release_problem(compiler.version) if compiler and compiler.version else None


def too_old(role: Role, found: Version, needed: tuple[int, ...], where: str = "") -> Problem | None:
    text = f"nvcc {found} is too old for {role}, which needs {Version(needed)} or newer{where}"
    return Problem(Code.TOOLKIT_TOO_OLD, text, role.consumer) if found < needed else None
