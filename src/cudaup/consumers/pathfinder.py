"""cuda-pathfinder's search, which Numba and CuPy use. No variable beats an installed wheel."""

import os
from collections.abc import Iterator

from cudaup.consumers.role import Role, Scene, same_series
from cudaup.inventory.loader import in_system, on_library_path
from cudaup.light_typing import NamedTuple
from cudaup.model.edits import Edit, Environ, apply_edits
from cudaup.model.fault import Fault, Remedy
from cudaup.model.toolkit import Component, Toolkit
from cudaup.model.version import Version

WHEEL = "the installed wheel"
# The names that the loader is asked for, the folder in CUDA 12's wheels, and those under a root.
_LIBRARIES = {
    "libnvvm": (("libnvvm.so.4", "libnvvm.so"), "cuda_nvcc/nvvm/lib64", ("nvvm/lib64",)),
    "nvrtc": (("libnvrtc.so.13", "libnvrtc.so.12"), "cuda_nvrtc/lib", ("lib64", "lib")),
    "nvjitlink": (("libnvJitLink.so.13", "libnvJitLink.so.12"), "nvjitlink/lib", ("lib64", "lib")),
}
# The same on Windows.
_DLLS = {
    "libnvvm": (("nvvm64_40_0.dll",), "cuda_nvcc/nvvm/bin", ("nvvm/bin/x64", "nvvm/bin")),
    "nvrtc": (("nvrtc64_130_0.dll", "nvrtc64_120_0.dll"), "cuda_nvrtc/bin", ("bin/x64", "bin")),
    "nvjitlink": (
        ("nvJitLink_130_0.dll", "nvJitLink_120_0.dll"),
        "nvjitlink/bin",
        ("bin/x64", "bin"),
    ),
}
_EXTRAS = {"libnvvm": "nvcc,nvvm", "nvrtc": "nvrtc,cudart"}


class Found(NamedTuple):
    toolkit: Toolkit
    component: Component
    why: str


def find(scene: Scene, name: str, environ: Environ) -> Found | None:
    """Find a library, or `nvcc` or `ptxas`."""
    search = _libraries if name in _LIBRARIES else _programs
    for path, why in search(scene, name, environ):
        return Found(*scene.inventory.identify(name, path), why)
    return None


def _programs(scene: Scene, name: str, environ: Environ) -> Iterator[tuple[str, str]]:
    sites = scene.inventory.python.sites
    roots = [(f"{site}/nvidia/{each}", WHEEL) for each in ("cu13", "cuda_nvcc") for site in sites]
    for root, why in (
        *roots,
        *_conda(scene, environ),
        *_named(environ),
        *_beside_cudart(scene, environ),
    ):
        if path := scene.machine.which(os.path.join(root, "bin", scene.machine.program(name))):
            yield path, why


def _libraries(scene: Scene, name: str, environ: Environ) -> Iterator[tuple[str, str]]:
    machine, listings = scene.machine, scene.inventory.listings
    sonames, in_old_wheel, folders = (_DLLS if machine.windows else _LIBRARIES)[name]
    in_wheel, variable = "cu13/lib", "LD_LIBRARY_PATH"
    starts: tuple[str, ...] = (sonames[0].rpartition(".")[0],)
    if machine.windows:
        on_arm = machine.cpu == "aarch64"
        in_wheel, variable, starts = f"cu13/bin/{'arm64' if on_arm else 'x86_64'}", "PATH", sonames
        folders = tuple(each.replace("x64", "arm64") if on_arm else each for each in folders)

    def within(roots: list[tuple[str, str]], folders: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        for root, why in roots:
            for folder in folders:
                for start in starts:
                    yield from ((p, why) for p in listings.paths(f"{root}/{folder}", start)[:1])

    for place in (in_wheel, in_old_wheel):
        package, _, folder = place.partition("/")
        sites = scene.inventory.python.sites
        yield from within([(f"{site}/nvidia/{package}", WHEEL) for site in sites], (folder,))
    yield from within(_conda(scene, environ), folders)
    for soname in sonames:
        yield from ((path, variable) for path in on_library_path(machine, soname, environ))
        yield from ((path, "the system's loader") for path in in_system(machine, soname))
    yield from within(_named(environ), folders)
    if name == "libnvvm":
        yield from within(_beside_cudart(scene, environ), folders)


def _conda(scene: Scene, environ: Environ) -> list[tuple[str, str]]:
    prefix = environ.get("CONDA_PREFIX")
    return (
        [(prefix + (f"{os.sep}Library" if scene.machine.windows else ""), "CONDA_PREFIX")]
        if prefix
        else []
    )


def _named(environ: Environ) -> list[tuple[str, str]]:
    return [(environ[name], name) for name in ("CUDA_PATH", "CUDA_HOME") if environ.get(name)][:1]


def _beside_cudart(scene: Scene, environ: Environ) -> list[tuple[str, str]]:
    pattern = "cudart64_{}.dll" if scene.machine.windows else "libcudart.so.{}"
    for name in map(pattern.format, (13, 12)):
        for path in (
            *on_library_path(scene.machine, name, environ),
            *in_system(scene.machine, name),
        ):
            root = os.path.dirname(os.path.dirname(scene.inventory.listings.resolved(path)))
            if scene.machine.windows and os.path.basename(root) == "bin":  # it was in bin/x64
                root = os.path.dirname(root)
            return [(root.partition(f"{os.sep}targets{os.sep}")[0], "beside the loader's cudart")]
    return []


class PathfinderRole(Role):
    """A consumer whose toolkit is wherever pathfinder finds its `lead` library."""

    lead: str

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        found = find(scene, self.lead, scene.machine.environ)
        self.fixed = found if found and found.why in (WHEEL, "CONDA_PREFIX") else None
        self.steerable = not self.fixed

    def counts_as(self, used: Toolkit, wanted: Toolkit) -> bool:
        # The system's loader beats the variables too, and may know another copy of the release.
        return used.root == wanted.root or same_series(used, wanted)

    def fixed_fault(self, toolkit: Toolkit) -> Fault | None:
        if self.fixed and toolkit.origin != "catalog" and toolkit.root != self.fixed.toolkit.root:
            text = f"it cannot be steered away from the {self.lead} of {self.fixed.why}"
            return Fault("override-ignored", text)
        return None

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        # Numba takes libdevice by CUDA_HOME first, and pathfinder all else by CUDA_PATH first.
        root = self.scene.roots.root(toolkit)
        edits = (Edit("CUDA_PATH", root), Edit("CUDA_HOME", root))
        return [*edits, *self.dll_edits(toolkit, tuple(_DLLS), apply_edits(environ, edits))]

    def dll_edits(self, toolkit: Toolkit, names: tuple[str, ...], environ: Environ) -> list[Edit]:
        """On Windows PATH outranks CUDA_PATH, under which a wheel's DLLs are not found at all."""
        scene, edits = self.scene, []
        for name, library in toolkit.parts(names).items() if scene.machine.windows else ():
            found = find(scene, name, environ)
            if not found or (found.component != library and found.why != WHEEL):
                folder = os.path.dirname(library.path)
                if folder.startswith(toolkit.root + os.sep):
                    folder = scene.roots.root(toolkit) + folder.removeprefix(toolkit.root)
                edits.append(scene.first_on_path(folder))
        return edits

    def remedy(self, release: Version | None) -> Remedy | None:
        return self._aligning(release) if release else None

    def _aligning(self, release: Version) -> Remedy:
        if self.fixed and self.fixed.why != WHEEL:
            command = (
                f"conda install -c conda-forge cuda-version={release.series} cuda-nvcc cuda-nvrtc"
            )
        else:
            extras = _EXTRAS[self.lead] + (",nvrtc,nvjitlink" if self.lead == "libnvvm" else "")
            command = f"pip install 'cuda-toolkit[{extras}]=={release.series}.*'"
        return Remedy("align its packages", command)

    def review(self, environ: Environ) -> Iterator[Fault]:
        for root, name in _named(environ) if self.fixed else ():
            named = self.scene.inventory.toolkit_at(root)
            assert self.fixed
            _, library, why = self.fixed
            wanted, actual = named and named.version, library.version
            if wanted and actual and wanted.series != actual.series:
                text = f"it ignores {name}, and takes {library} from {why}"
                command = self._aligning(wanted).command
                yield Fault("override-ignored", text, name, mild=True, command=command)
