"""Every toolkit on the machine, and which of them a given folder or program belongs to."""

import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

from cudaup.inventory import metadata
from cudaup.inventory.layouts import LENDER_MARKER, OVERLAY_MARKER, Tree, tree_at, true_root
from cudaup.inventory.probe_cache import ProbeCache
from cudaup.inventory.python_env import PythonEnv
from cudaup.inventory.sources import Place, all_places, anything_at
from cudaup.inventory.survey import component_from, survey
from cudaup.inventory.wrappers import is_shim, wrapped_program
from cudaup.model.consumer import Clues, is_like
from cudaup.model.environ import Environ
from cudaup.model.toolkit import Component, Origin, Toolkit
from cudaup.model.version import Version
from cudaup.system import reads
from cudaup.system.files import Listings, link_target, why_unreadable
from cudaup.system.machine import Machine
from cudaup.system.reads import resolved

_MAX_HOPS = 16


class Traced(NamedTuple):
    """Where a program leads. nvcc cannot find its own files when started by a `lone_link`."""

    root: str
    lone_link: bool = False


class Inventory:
    """A snapshot. Roots outside it are probed when first asked about, but are not listed."""

    def __init__(
        self,
        machine: Machine,
        cache: ProbeCache,
        python: PythonEnv,
        clues: Clues,
        places: Iterable[Place] | None = None,
    ) -> None:
        self.machine = machine
        self.cache = cache
        self.python = python
        self.clues = clues
        self._look_afresh()
        self.skipped: list[Place] = []
        # By series, the wheels whose libraries a stored toolkit may use.
        self.lenders: dict[Version, Toolkit] = {}
        self._by_root: dict[str, Toolkit | None] = {}
        self._by_path: dict[str, tuple[Toolkit, Component]] = {}
        # Counts the times that cudaup itself has changed the disk.
        self.revision = 0
        self._roots: dict[str, str] = {}
        self._identified: dict[tuple[str, str], tuple[Toolkit, Component]] = {}
        self._installed: dict[str, tuple[str, str]] | None = None
        self._traced: dict[tuple[str, str | None], Traced] = {}
        places = all_places(machine, python, self.listings, clues) if places is None else places
        self.toolkits = _without_mirrors(self.add(places))

    def add(self, places: Iterable[Place]) -> list[Toolkit]:
        """The toolkits at `places`, each once. Places that fail are noted in `skipped`."""
        found: dict[str, list[Place]] = {}
        for place in places:
            if place.problem:
                self.skipped.append(place)
            elif place.is_program and not reads.exists(place.path):
                self.skipped.append(place._replace(problem="is a link that leads nowhere"))
            elif place.is_program and is_shim(place.path):
                self.skipped.append(place._replace(problem="is a cudaup shim, not a ptxas"))
            else:
                folder = self.trace(place.path).root if place.is_program else place.path
                found.setdefault(self._root_of(folder), []).append(place)
        self._survey(found)
        toolkits = []
        for root, leads in found.items():
            if toolkit := self._by_root[root]:
                found_by = tuple(dict.fromkeys(lead.found_by for lead in leads))
                toolkits.append(self._borrowing(toolkit)._replace(found_by=found_by))
            else:
                problem = why_unreadable(root) or "holds no CUDA component"
                self.skipped += [lead._replace(problem=problem) for lead in leads if lead.expected]
        return toolkits

    def add_named(self, path: str) -> list[Toolkit]:
        """The toolkits at a path that the user has named."""
        return self.add(anything_at(path, "--toolkit", self.machine, self.listings, self.clues))

    def forget_paths(self) -> None:
        """An overlay was written, so a path that led nowhere may now lead somewhere."""
        self.revision += 1
        self._look_afresh()
        self._roots, self._identified, self._traced = {}, {}, {}

    def toolkit_at(self, folder: str) -> Toolkit | None:
        """The toolkit as a program sees it through `folder`: an overlay has no flaws."""
        root = self._root_of(folder)
        if root not in self._by_root:
            self._survey([root])
        toolkit = self._by_root[root]
        if toolkit and self._link_target(os.path.join(folder, OVERLAY_MARKER)):
            lender = self._link_target(os.path.join(folder, LENDER_MARKER))
            return toolkit._replace(flaws=(), lender=lender or "")
        return toolkit

    def tree_of(self, toolkit: Toolkit) -> Tree:
        tree = tree_at(toolkit.root, self.machine, self.listings, self.clues.bundles)
        if not toolkit.lender:
            return tree
        lent = tree_at(toolkit.lender, self.machine, self.listings, ())
        return tree._replace(libs=tree.libs + lent.libs, includes=tree.includes + lent.includes)

    def lend_libraries(self) -> None:
        """Let each stored compiler use the libraries in the Python's own wheels of its series."""
        if self.machine.windows:  # where the wheels have no import libraries
            return
        for toolkit in self.toolkits:
            runtime = toolkit.components.get("cudart")
            if toolkit.is_pythons_own and runtime and runtime.version:
                self.lenders.setdefault(runtime.version.series, toolkit)
        self.toolkits = list(map(self._borrowing, self.toolkits))

    def _borrowing(self, toolkit: Toolkit) -> Toolkit:
        can_borrow = toolkit.kind is Origin.STORE and "nvcc" in toolkit.components
        version = toolkit.version if can_borrow and self.lenders else None
        lender = self.lenders.get(version.series) if version else None
        return toolkit._replace(lender=lender.root) if lender else toolkit

    def identify(self, name: str, path: str) -> tuple[Toolkit, Component]:
        """The component at `path` with its toolkit. A stray file is a toolkit of its own."""
        if (name, path) not in self._identified:
            self._identified[name, path] = self._identify(name, path)
        return self._identified[name, path]

    def _identify(self, name: str, path: str) -> tuple[Toolkit, Component]:
        if known := self._by_path.get(path) or self._by_path.get(self._link_target(path) or ""):
            return known
        real = self.listings.resolved
        if known := self._by_path.get(real(path)):
            return known
        wrapped = wrapped_program(path, self.machine.environ)
        if known := self._by_path.get(resolved(wrapped) if wrapped else ""):
            return known
        if name in ("libdevice", "libnvvm", "nvrtc", "nvjitlink"):
            # A library has several names, and the toolkit may list another of them.
            for toolkit in self.toolkits:
                own = toolkit.components.get(name)
                if own and real(os.path.dirname(own.path)) == os.path.dirname(real(path)):
                    return toolkit, own
        component = component_from(name, path, self.cache.ask(name, path))
        return Toolkit(path, Origin.STRAY, {name: component}), component

    def trace(self, program: str, environ: Environ | None = None) -> Traced:
        """Follow links and wrapper scripts from `program` to the root that it runs from."""
        environ = self.machine.environ if environ is None else environ
        key = (program, environ.get("CUDA_HOME"))  # conda's nvcc wrapper reads it
        if key not in self._traced:
            self._traced[key] = self._trace(program, environ)
        return self._traced[key]

    def site_of(self, distribution: str) -> str | None:
        """The folder in which importlib.metadata would find a Python distribution."""
        return self._distributions().get(distribution, (None,))[0]

    def distribution(self, name: str) -> Version | None:
        return Version.parse(self._distributions().get(name, ("", ""))[1])

    def has_package(self, name: str) -> bool:
        """Whether a distribution or a top-level package of this name is installed."""
        python = self.python
        if name in self._distributions() or python.hooked.get(name):
            return True
        return any(name in self.listings(entry) for entry in python.path)

    def packages_like(self, package: str) -> list[str]:
        """The other top-level packages that have this one's name in theirs."""
        entries = (name for folder in self.python.path for name in self.listings(folder))
        return list(dict.fromkeys(name for name in entries if is_like(name, package)))

    def _distributions(self) -> dict[str, tuple[str, str]]:
        if self._installed is None:
            self._installed = {
                name: (entry, versions[0])
                for entry in reversed(self.python.path)
                for name, versions in metadata.packages_in(entry, self.listings).items()
            }
        return self._installed

    def _trace(self, program: str, environ: Environ) -> Traced:
        path, by_link = program, False
        for _ in range(_MAX_HOPS):
            folder = self.listings.resolved(os.path.dirname(path))
            path = os.path.join(folder, os.path.basename(path))
            root = os.path.dirname(folder) if os.path.basename(folder) == "bin" else folder
            has_profile = reads.lexists(os.path.join(folder, "nvcc.profile"))
            if has_profile or self._is_root(root):
                return Traced(root, by_link and has_profile)
            target = self._link_target(path)
            following = target or wrapped_program(path, environ)
            if not following:
                break
            path, by_link = following, target is not None
        if self.machine.program_name(program) == "nvcc":
            here = self.cache.ask("launcher", program).get("folder")
            if here and reads.isdir(here):
                return Traced(os.path.dirname(resolved(here)))
        return Traced(root)

    def _is_root(self, folder: str) -> bool:
        if {"nvvm", OVERLAY_MARKER}.intersection(self.listings(folder)):
            return True
        marker = os.path.join(folder, OVERLAY_MARKER)
        return self.machine.windows and bool(self._link_target(marker))

    def _look_afresh(self) -> None:
        self.listings = Listings()
        self._link_target: Callable[[str], str | None] = link_target
        if self.machine.windows:
            from cudaup.inventory.windows_overlays import WindowsListings

            self.listings = listings = WindowsListings()
            self._link_target = listings.link_target

    def _root_of(self, folder: str) -> str:
        if folder not in self._roots:
            self._roots[folder] = true_root(folder, self.listings, self._link_target)
        return self._roots[folder]

    def _survey(self, roots: Iterable[str]) -> None:
        new = [root for root in roots if root not in self._by_root]
        trees = [tree_at(root, self.machine, self.listings, self.clues.bundles) for root in new]
        toolkits = survey(trees, self.machine, self.listings, self.cache)
        for root, toolkit in zip(new, toolkits, strict=True):
            self._by_root[root] = toolkit
            if toolkit:
                self._by_path.update({c.path: (toolkit, c) for c in toolkit.components.values()})


def _without_mirrors(toolkits: list[Toolkit]) -> list[Toolkit]:
    """Drop each root that is nothing but links to the files of one other toolkit."""
    kept = []
    for toolkit in toolkits:
        lead = next(iter(toolkit.components.values())).path
        if not (reads.islink(lead) or reads.islink(os.path.dirname(lead))):
            kept.append(toolkit)
            continue
        files = {resolved(part.path) for part in toolkit.components.values()}
        owners = [
            other
            for other in toolkits
            if other is not toolkit and resolved(lead).startswith(other.root + os.sep)
        ]
        if not any(files <= {resolved(c.path) for c in o.components.values()} for o in owners):
            kept.append(toolkit)
    return kept
