"""Which toolkits and assemblers a list of SPECs stands for. An empty list stands for all."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cudaup.consumers.lookup import take_inventory
from cudaup.errors import RefusedError
from cudaup.inventory.probe_cache import ProbeCache
from cudaup.inventory.wrappers import is_shim
from cudaup.model.fix import Fix, by_steps
from cudaup.model.request import Request
from cudaup.model.spec import Spec, parse_spec, split_specs
from cudaup.model.toolkit import Component, Origin, Toolkit
from cudaup.model.version import Version
from cudaup.system.folders import expand_home
from cudaup.system.machine import Machine
from cudaup.system.reads import resolved

ROW_VARIABLE = "CUDAUP_TOOLKIT_ID"


class Assembler(NamedTuple):
    """A working ptxas. `label` is its build, and tells apart two files of one build."""

    label: str
    version: Version
    path: str
    archs: tuple[str, ...]
    ptx_isa: Version | None


def parse_specs(machine: Machine, texts: Iterable[str] | None) -> list[Spec]:
    specs = map(parse_spec, split_specs(texts or ()))
    return [Spec(expand_home(machine, spec.text)) if spec.is_path else spec for spec in specs]


def enclosing_row(machine: Machine) -> str | None:
    """The toolkit of the `each` or `bisect` row that this process runs in."""
    return machine.environ.get("CUDAUP_TOOLKIT") if machine.environ.get(ROW_VARIABLE) else None


class Selector:
    """One look at the machine. Lists come oldest first."""

    def __init__(
        self,
        machine: Machine,
        specs: Sequence[Spec],
        python: str | None = None,
        command: Sequence[str] = (),
    ) -> None:
        self._inventory = take_inventory(machine, ProbeCache(machine), python, command)
        toolkits = [toolkit for toolkit in self._inventory.toolkits if toolkit.compiler]
        public = [toolkit for toolkit in toolkits if not toolkit.private] or toolkits
        self.specs = [spec.among(toolkit.version for toolkit in public) for spec in specs]
        # None stands for everything.
        self.scopes: list[Spec | None] = [*self.specs] or [None]
        self.python = self._inventory.python
        self.warnings: list[str] = []

    def assemblers(self, strict: bool) -> list[Assembler]:
        """Each build once, frameworks' own copies included; and each file named by a path."""
        by_build: dict[Version | None, Component] = {}
        by_path: dict[str, Component] = {}
        for spec in self.scopes:
            found = list(self.ptxas_of(spec))
            working = [ptxas for ptxas in found if not ptxas.problem]
            if not working:
                raise self._missing(spec, "ptxas")
            for ptxas in (ptxas for ptxas in found if ptxas.problem):
                if strict:
                    raise RefusedError(
                        f"{ptxas.path} {ptxas.problem}, and --strict skips no ptxas",
                        fix=Fix("mend it, or name the others with --toolkit"),
                    )
                self.warnings.append(f"skipping {ptxas.path}, which {ptxas.problem}")
            for ptxas in working:
                if spec and spec.is_path:
                    by_path[resolved(ptxas.path)] = ptxas
                else:
                    by_build.setdefault(ptxas.version, ptxas)
        for ptxas in by_path.values():
            by_build.pop(ptxas.version, None)
        assemblers: list[Assembler] = []
        for ptxas in sorted([*by_path.values(), *by_build.values()], key=lambda p: p.version or ()):
            assert ptxas.version
            twins = sum(assembler.version == ptxas.version for assembler in assemblers)
            label = f"{ptxas.version}#{twins + 1}" if twins else str(ptxas.version)
            assemblers.append(
                Assembler(label, ptxas.version, ptxas.path, ptxas.archs, ptxas.ptx_isa)
            )
        return assemblers

    def ptxas_of(self, spec: Spec | None) -> Iterator[Component]:
        """With the broken ones, and public toolkits first."""
        if spec and spec.is_path and os.path.isfile(spec.text):
            name = self._inventory.machine.program_name(spec.text)
            if name not in ("nvcc", "tileiras"):
                if not is_shim(spec.text):
                    yield self._inventory.identify("ptxas", spec.text)[1]
                return
        for toolkit in sorted(self._under(spec), key=lambda t: t.private):
            for ptxas in toolkit.present(("ptxas", "ptxas-blackwell")).values():
                admitted = not spec or spec.is_path or spec.admits(ptxas.version, toolkit.release)
                if admitted and not _is_shim(toolkit):
                    yield ptxas

    def programs(self, name: str) -> list[str]:
        """Every working copy of a component, whatever the SPECs select, newest first."""
        named = [toolkit for spec in self.specs for toolkit in self._under(spec)]
        found = filter(None, (kit.working(name) for kit in (*self._inventory.toolkits, *named)))
        newest_first = sorted(found, key=lambda component: component.version or (), reverse=True)
        return list(dict.fromkeys(component.path for component in newest_first))

    def toolkits(self, may_lack: bool = False) -> list[Toolkit]:
        """Those that a plan can be made for. With `may_lack`, only a path has to match."""
        by_root: dict[str, Toolkit] = {}
        for spec in self.scopes:
            found = self.toolkits_of(spec)
            if not found and (not may_lack or (spec and spec.is_path)):
                raise self._missing(spec, "toolkit")
            by_root.update({toolkit.root: toolkit for toolkit in found})
        for toolkit in () if self.specs else self._inventory.toolkits:
            if toolkit.problems and not (toolkit.private or toolkit.compiler or _is_shim(toolkit)):
                self.warnings.append(f"skipping {toolkit.root}: {toolkit.problems[0]}")
        return sorted(by_root.values(), key=lambda t: (t.version or (), t.root))

    def toolkits_of(self, spec: Spec | None) -> list[Toolkit]:
        found = [
            toolkit for toolkit in self._under(spec) if toolkit.compiler and not _is_shim(toolkit)
        ]
        public = [toolkit for toolkit in found if not toolkit.private]
        if spec and spec.is_path:
            return public or found
        admitted = [
            toolkit
            for toolkit in public
            if not spec or spec.admits(toolkit.version, toolkit.release)
        ]
        return [
            toolkit for toolkit in admitted if not any(_outgrown(toolkit, by) for by in admitted)
        ]

    def _under(self, spec: Spec | None) -> list[Toolkit]:
        inventory = self._inventory
        if spec and spec.is_path:
            return inventory.add_named(spec.text)
        return inventory.toolkits

    def _missing(self, spec: Spec | None, wanted: str) -> RefusedError:
        from cudaup.advice.fixes import any_release, install_fix
        from cudaup.advice.missing import FIX_FOR_A_PATH, losers, why_missing

        if spec and spec.is_path:
            problem = why_missing(self._inventory, spec)
            if broken := [
                component.problem for component in self.ptxas_of(spec) if component.problem
            ]:
                problem = f"the named toolkit {spec} has a ptxas that {broken[0]}"
            return RefusedError(problem, fix=FIX_FOR_A_PATH)
        request = Request(spec or any_release(), minimal=wanted == "ptxas")
        if spec:
            return RefusedError(why_missing(self._inventory, spec), fix=install_fix(request))
        # With no SPEC, --install would fetch every series, so it is not advised.
        problem = "\n".join([f"no {wanted} is on this machine", *losers(self._inventory, None)])
        return RefusedError(problem, fix=by_steps(request))


def _outgrown(toolkit: Toolkit, by: Toolkit) -> bool:
    """Such as the lone ptxas that `check --install` stored, beside all of that build."""
    same_build = toolkit.kind is Origin.STORE and toolkit.version == by.version
    return same_build and "nvcc" not in toolkit.components and "nvcc" in by.components


def _is_shim(toolkit: Toolkit) -> bool:
    return "ptxas" in toolkit.components and is_shim(toolkit.components["ptxas"].path)
