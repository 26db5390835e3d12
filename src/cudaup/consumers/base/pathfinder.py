"""cuda-pathfinder's search, which Numba and CuPy use. No variable beats an installed wheel."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from cudaup.binaries.loader import search
from cudaup.consumers.base.role import Context, Role, same_series
from cudaup.model.edits import Edit, apply_edits
from cudaup.model.environ import Environ
from cudaup.model.fix import Fix, Program, Step, by_steps, toolkit_wheels
from cudaup.model.problem import Code, Problem
from cudaup.model.source import INSTALLED_WHEEL, Source, by_variable, elsewhere
from cudaup.model.toolkit import Component, Origin, Toolkit
from cudaup.model.version import Version

# The names that the loader is asked for, the folder in CUDA 12's wheels, and those under a root.
Places = tuple[tuple[str, ...], str, tuple[str, ...]]
_LIBRARIES: dict[str, Places] = {
    "libnvvm": (("libnvvm.so.4", "libnvvm.so"), "cuda_nvcc/nvvm/lib64", ("nvvm/lib64",)),
    "nvrtc": (("libnvrtc.so.13", "libnvrtc.so.12"), "cuda_nvrtc/lib", ("lib64", "lib")),
    "nvjitlink": (("libnvJitLink.so.13", "libnvJitLink.so.12"), "nvjitlink/lib", ("lib64", "lib")),
}
# The same on Windows.
_DLLS: dict[str, Places] = {
    "libnvvm": (("nvvm64_40_0.dll",), "cuda_nvcc/nvvm/bin", ("nvvm/bin/x64", "nvvm/bin")),
    "nvrtc": (("nvrtc64_130_0.dll", "nvrtc64_120_0.dll"), "cuda_nvrtc/bin", ("bin/x64", "bin")),
    "nvjitlink": (
        ("nvJitLink_130_0.dll", "nvJitLink_120_0.dll"),
        "nvjitlink/bin",
        ("bin/x64", "bin"),
    ),
}
_CONDA = by_variable("CONDA_PREFIX")
_EXTRAS = {"libnvvm": "nvcc,nvvm,nvrtc,nvjitlink", "nvrtc": "nvrtc,cudart"}


class Found(NamedTuple):
    toolkit: Toolkit
    component: Component
    source: Source


def find(context: Context, name: str, environ: Environ) -> Found | None:
    """Find a library, or `nvcc` or `ptxas`."""
    if name in _LIBRARIES:
        places = (_DLLS if context.machine.windows else _LIBRARIES)[name]
        candidates = library_copies(context, places, environ, in_any_toolkit=name == "libnvvm")
    else:
        candidates = _programs(context, name, environ)
    for path, source in candidates:
        return Found(*context.inventory.identify(name, path), source)
    return None


def _programs(context: Context, name: str, environ: Environ) -> Iterator[tuple[str, Source]]:
    sites = context.inventory.python.sites
    roots = [
        (f"{site}/nvidia/{wheel}", INSTALLED_WHEEL)
        for wheel in ("cu13", "cuda_nvcc")
        for site in sites
    ]
    for root, source in (
        *roots,
        *_conda(context, environ),
        *_named(environ),
        *_beside_cudart(context, environ),
    ):
        if path := context.machine.which(context.machine.program_under(root, name)):
            yield path, source


def library_copies(
    context: Context, places: Places, environ: Environ, in_any_toolkit: bool = False
) -> Iterator[tuple[str, Source]]:
    """In pathfinder's order. `in_any_toolkit` adds the one that the loader's cudart belongs to."""
    machine, listings = context.machine, context.inventory.listings
    sonames, in_old_wheel, folders = places
    in_wheel = "cu13/lib"
    starts: tuple[str, ...] = (sonames[0].rpartition(".")[0],)
    if machine.windows:
        on_arm = machine.cpu == "aarch64"
        in_wheel, starts = f"cu13/bin/{'arm64' if on_arm else 'x86_64'}", sonames
        folders = tuple(folder.replace("x64", "arm64") if on_arm else folder for folder in folders)

    def within(
        roots: list[tuple[str, Source]], folders: tuple[str, ...]
    ) -> Iterator[tuple[str, Source]]:
        for root, source in roots:
            for folder in folders:
                for start in starts:
                    yield from ((p, source) for p in listings.paths(f"{root}/{folder}", start)[:1])

    for place in (in_wheel, in_old_wheel):
        package, _, folder = place.partition("/")
        sites = context.inventory.python.sites
        yield from within(
            [(f"{site}/nvidia/{package}", INSTALLED_WHEEL) for site in sites], (folder,)
        )
    yield from within(_conda(context, environ), folders)
    for soname in sonames:
        yield from search(machine, soname, environ)
    yield from within(_named(environ), folders)
    if in_any_toolkit:
        yield from within(_beside_cudart(context, environ), folders)


def _conda(context: Context, environ: Environ) -> list[tuple[str, Source]]:
    prefix = environ.get("CONDA_PREFIX")
    if not prefix:
        return []
    return [(f"{prefix}{os.sep}Library" if context.machine.windows else prefix, _CONDA)]


def _named(environ: Environ) -> list[tuple[str, Source]]:
    return [
        (environ[name], by_variable(name))
        for name in ("CUDA_PATH", "CUDA_HOME")
        if environ.get(name)
    ][:1]


def _beside_cudart(context: Context, environ: Environ) -> list[tuple[str, Source]]:
    pattern = "cudart64_{}.dll" if context.machine.windows else "libcudart.so.{}"
    for name in map(pattern.format, (13, 12)):
        for path, _ in search(context.machine, name, environ):
            root = os.path.dirname(os.path.dirname(context.inventory.listings.resolved(path)))
            if context.machine.windows and os.path.basename(root) == "bin":  # it was in bin/x64
                root = os.path.dirname(root)
            root = root.partition(f"{os.sep}targets{os.sep}")[0]
            return [(root, elsewhere("beside the loader's cudart"))]
    return []


class PathfinderRole(Role):
    """A consumer whose toolkit is wherever pathfinder finds its `lead` library."""

    lead: str

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        found = find(context, self.lead, context.machine.environ)
        self.fixed = found if found and found.source in (INSTALLED_WHEEL, _CONDA) else None
        self.steerable = not self.fixed

    def counts_as(self, used: Toolkit, wanted: Toolkit) -> bool:
        # The system's loader beats the variables too, and may know another copy of the release.
        return used.root == wanted.root or same_series(used, wanted)

    def fixed_problem(self, toolkit: Toolkit) -> Problem | None:
        if (
            self.fixed
            and toolkit.kind is not Origin.CATALOG
            and toolkit.root != self.fixed.toolkit.root
        ):
            text = f"it cannot be steered away from the {self.lead} of {self.fixed.source}"
            return Problem(Code.OVERRIDE_IGNORED, text)
        return None

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        # Numba takes libdevice by CUDA_HOME first, and pathfinder all else by CUDA_PATH first.
        root = self.context.roots.root(toolkit)
        edits = (Edit("CUDA_PATH", root), Edit("CUDA_HOME", root))
        return [*edits, *self.dll_edits(toolkit, tuple(_DLLS), apply_edits(environ, edits))]

    def dll_edits(self, toolkit: Toolkit, names: tuple[str, ...], environ: Environ) -> list[Edit]:
        """On Windows PATH outranks CUDA_PATH, under which a wheel's DLLs are not found at all."""
        context, edits = self.context, []
        for name, library in toolkit.parts(names).items() if context.machine.windows else ():
            found = find(context, name, environ)
            if not found or (found.component != library and found.source != INSTALLED_WHEEL):
                folder = os.path.dirname(library.path)
                if folder.startswith(toolkit.root + os.sep):
                    folder = context.roots.root(toolkit) + folder.removeprefix(toolkit.root)
                edits.append(context.first_on_path(folder))
        return edits

    def own_fix(self, release: Version | None) -> Fix | None:
        return self._aligning(release) if release else None

    def _aligning(self, release: Version) -> Fix:
        step: Step
        if self.fixed and self.fixed.source != INSTALLED_WHEEL:
            packages = (f"cuda-version={release.series}", "cuda-nvcc", "cuda-nvrtc")
            step = Program(("conda", "install", "-c", "conda-forge", *packages))
        else:
            step = toolkit_wheels(_EXTRAS[self.lead], release)
        return by_steps(step, advice="align its packages")

    def review(self, environ: Environ) -> Iterator[Problem]:
        for root, named_by in _named(environ) if self.fixed else ():
            named = self.context.inventory.toolkit_at(root)
            assert self.fixed
            _, library, source = self.fixed
            wanted, actual = named and named.version, library.version
            if wanted and actual and wanted.series != actual.series:
                text = f"it ignores {named_by}, and takes {library} from {source}"
                fix = self._aligning(wanted)
                yield Problem(Code.OVERRIDE_IGNORED, text, named_by.name, mild=True, fix=fix)
