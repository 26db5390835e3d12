"""What consumers that need only a ptxas, named by one variable, have in common."""

import os
from collections.abc import Callable

from cudaup.consumers.role import Role, Use, absence
from cudaup.model.edits import Edit, Environ
from cudaup.model.fault import Fault
from cudaup.model.shell import needs_quotes
from cudaup.model.toolkit import Component, Toolkit


class PtxasRole(Role):
    # True if the consumer pastes the path into a shell command without quoting it.
    unquoted = False

    def fault(self, ptxas: Component) -> Fault | None:
        return self.scene.target.objection(ptxas)

    def objection(self, toolkit: Toolkit) -> Fault | None:
        return objection_to_all(toolkit, self.fault)

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        ptxas = next(each for each in assemblers(toolkit) if not self.fault(each))
        path = ptxas.path
        if self._breaks_in_shell(path):
            path = os.path.join(
                self.scene.roots.alone(ptxas), self.scene.machine.program(ptxas.name)
            )
        return [Edit(self.variable, path)]

    def use_of(self, path: str, why: str) -> Use:
        toolkit, ptxas = self.scene.inventory.identify("ptxas", path)
        problem = self.fault(ptxas)
        if not problem and self._breaks_in_shell(path):
            text = f"it passes {path!r} to a shell without quotes"
            problem = Fault("tool-not-executable", text, path)
        return Use(toolkit, {"ptxas": ptxas}, why, (problem,) if problem else ())

    def _breaks_in_shell(self, path: str) -> bool:
        return self.unquoted and needs_quotes(path)


def assemblers(toolkit: Toolkit) -> list[Component]:
    components = toolkit.components
    return [components[name] for name in ("ptxas", "ptxas-blackwell") if name in components]


def objection_to_all(toolkit: Toolkit, fault: Callable[[Component], Fault | None]) -> Fault | None:
    """None if any of the toolkit's assemblers has no `fault`."""
    faults = list(map(fault, assemblers(toolkit))) or [absence("ptxas")]
    return faults[-1] if all(faults) else None
