"""nvcc, as found on PATH."""

import os

from cudaup.consumers.base.host import named_in
from cudaup.consumers.base.nvcc import (
    host_setup,
    nvcc_fix,
    predict_nvcc,
    root_edits,
    toolkit_objection,
)
from cudaup.consumers.base.role import Context, Importance, Prediction, Role, not_found
from cudaup.inventory.sources import HINT_VARIABLES
from cudaup.model.edits import Edit
from cudaup.model.environ import Environ
from cudaup.model.fix import Fix
from cudaup.model.problem import Problem
from cudaup.model.source import FIRST_ON_PATH
from cudaup.model.toolkit import Toolkit
from cudaup.model.version import Version


def roles(context: Context, required: bool) -> list[Role]:
    return [Nvcc(context)]


class Nvcc(Role):
    consumer = "nvcc"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        machine = context.machine
        hinted = (machine.environ.get(name) for name in HINT_VARIABLES)
        under_hints = (machine.program_under(root, "nvcc") for root in hinted if root)
        is_here = any(map(machine.which, ("nvcc", *under_hints)))
        self.importance = Importance.OCCASIONAL if is_here else Importance.ABSENT
        self.arguments = context.command[1:] if context.runs("nvcc") else ()

    def search(self, environ: Environ) -> Prediction:
        path = self.context.machine.which("nvcc", environ)
        if not path:
            return not_found("no nvcc is on PATH")
        return predict_nvcc(self.context, path, FIRST_ON_PATH, environ, self.arguments)

    def objection(self, toolkit: Toolkit) -> Problem | None:
        if objection := toolkit_objection(self.context, toolkit):
            return objection
        host = host_setup(self.context, toolkit, self.context.machine.environ, self.arguments)
        # A compiler named on the command line is the user's last word.
        return host.problem_with(host.in_use()) if named_in(self.arguments) else host.objection()

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        folder = os.path.join(self.context.roots.root(toolkit), "bin")
        return [
            self.context.first_on_path(folder),
            *root_edits(self.context, toolkit),
            *host_setup(self.context, toolkit, environ, self.arguments).edits(),
        ]

    def own_fix(self, release: Version | None) -> Fix | None:
        if named_in(self.arguments):
            return Fix("change or drop -ccbin")
        return None if release else nvcc_fix(self)
