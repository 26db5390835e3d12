"""cuTile: tileiras, started directly, by cuTile Python or by cutile-rs.

tileiras loads libNVVM and ptxas from whichever root a variable names, and only its own release
is safe. CUDA_ROOT outranks the other variables, so setting it leaves CUDA_HOME free for nvcc.
"""

import os
from collections.abc import Iterator, Mapping
from types import ModuleType

from cudaup.consumers.role import USUAL_PLACE, Role, Scene, Use, first_fault, nothing, was_called
from cudaup.inventory.sources import HINT_VARIABLES, system_roots
from cudaup.light_typing import NamedTuple
from cudaup.model.arch import Arch
from cudaup.model.edits import Edit, Environ
from cudaup.model.fault import Fault, Remedy
from cudaup.model.toolkit import Component, Toolkit, mix_fault
from cudaup.model.version import Version

_PARTS = ("tileiras", "libnvvm", "ptxas")
_ROOT_VARIABLES = ("CUDA_ROOT", "CUDA_HOME", "CUDA_PATH")
_WHEELS = ("nvidia_cuda_tileiras", "nvidia_cuda_nvcc", "nvidia_nvvm")


class Launch(NamedTuple):
    """How one front end starts tileiras, and which root variables it lets through."""

    path: str | None
    why: str
    variables: tuple[str, ...] = _ROOT_VARIABLES


def roles(scene: Scene, required: bool) -> list[Role]:
    role = CuTile(scene)
    return [role] if required or role.installed else []


class CuTile(Role):
    consumer = "cutile"
    # Bytecode is written for one tileiras, and an older one rejects it.
    prefers_own_toolkit = True

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        environ = scene.machine.environ
        self.version = scene.inventory.distribution("cuda_tile")
        self.in_python = bool(self.version or scene.inventory.python.locate("cuda.tile"))
        self.from_wheels = self._wheel_tileiras() if self.in_python else None
        self.steerable = not self.from_wheels
        self.installed = bool(
            self.in_python
            or environ.get("CUTILE_TILEIRAS_PATH")
            or scene.machine.which("tileiras")
            or any(self._under(environ.get(name)) for name in HINT_VARIABLES)
        )

    def search(self, environ: Environ) -> Use:
        uses = [self._use(launch, environ) for launch in self._launches(environ)]
        if not uses:
            return nothing("it finds no tileiras", "tileiras")
        return uses[0]._replace(faults=next((use.faults for use in uses if use.faults), ()))

    def objection(self, toolkit: Toolkit) -> Fault | None:
        if fault := first_fault(toolkit.components, _PARTS):
            return fault
        if self.from_wheels and toolkit.origin != "catalog":
            installed, _ = self.scene.inventory.identify("tileiras", self.from_wheels)
            if installed.root != toolkit.root:
                text = "cuTile Python cannot be steered away from its installed wheels"
                return Fault("override-ignored", text)
        parts = toolkit.parts(_PARTS)
        return self._fault(parts["tileiras"]) or mix_fault(parts.values())

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        scene, tileiras = self.scene, toolkit.components["tileiras"]
        root = scene.roots.root(toolkit)
        edits = [Edit("CUDA_ROOT", root), Edit("CUDA_TOOLKIT_PATH", root)]
        # cutile-rs takes this first, so a later change of CUDA_TOOLKIT_PATH cannot part the two.
        edits.append(Edit("CUTILE_TILEIRAS_PATH", self._in(root)))
        on_path = scene.machine.which("tileiras", environ)
        if not on_path or scene.inventory.identify("tileiras", on_path)[1] != tileiras:
            # Not the whole bin folder, which would move nvcc too. cuTile Python looks for the
            # disassembler beside tileiras.
            beside = self._in(toolkit.root, "tileirdisasm")
            extra = [Component("tileirdisasm", beside)] if os.path.isfile(beside) else []
            edits.append(scene.first_on_path(scene.roots.alone(tileiras, *extra)))
        return edits

    def defaults(self, use: Use) -> dict[str, str]:
        return {"CUTILE_TILEIRAS_PATH": use.tools["tileiras"].path} if use.tools else {}

    def too_late(self, modules: Mapping[str, ModuleType]) -> str | None:
        finder = getattr(modules.get("cuda.tile._compile"), "_find_compiler_bin", None)
        if "cuda.tile" in modules and was_called(finder) is not False:
            return "cuTile Python has already chosen its tileiras"
        return None

    def remedy(self, release: Version | None) -> Remedy | None:
        if self.from_wheels and release:
            command = f"pip install 'cuda-toolkit[tileiras,nvcc,nvvm]=={release.series}.*'"
            return Remedy("align its wheels", command)
        return None

    def _fault(self, tileiras: Component) -> Fault | None:
        # tileiras takes plain names, and adds the suffix itself.
        archs = [Arch(arch.number) for arch in self.scene.target.archs]
        return self.scene.target.objection(tileiras, archs)

    def _launches(self, environ: Environ) -> Iterator[Launch]:
        """Each way in which tileiras may be started, the likeliest first."""
        on_path = Launch(self.scene.machine.which("tileiras", environ), "first on PATH")
        if self.in_python:
            yield self._from_python(environ, on_path)
        if self.scene.runs("tileiras"):
            yield on_path
        if path := environ.get("CUTILE_TILEIRAS_PATH"):
            yield Launch(self.scene.machine.which(path, environ) or path, "CUTILE_TILEIRAS_PATH")
        elif path := self._under(environ.get("CUDA_TOOLKIT_PATH")):
            yield Launch(path, "CUDA_TOOLKIT_PATH")
        elif not self.in_python and not on_path.path and (path := self._in_default_roots()):
            yield Launch(path, USUAL_PLACE)
        if on_path.path:
            yield on_path

    def _from_python(self, environ: Environ, on_path: Launch) -> Launch:
        if self.from_wheels:
            return Launch(self.from_wheels, "installed wheels", ("CUDA_ROOT",))
        if on_path.path:
            return on_path
        prefers_path = self.scene.machine.windows and environ.get("CUDA_PATH")
        name = "CUDA_PATH" if prefers_path else "CUDA_HOME"
        if path := self._under(environ.get(name)):
            return Launch(path, name)
        return Launch(self._in_default_roots(), USUAL_PLACE, ("CUDA_ROOT",))

    def _use(self, launch: Launch, environ: Environ) -> Use:
        if not launch.path:
            return nothing("it finds no tileiras", "tileiras")
        inventory, machine = self.scene.inventory, self.scene.machine
        toolkit, tileiras = inventory.identify("tileiras", launch.path)
        tools = {"tileiras": tileiras}
        if fault := self._fault(tileiras):
            return Use(toolkit, tools, launch.why, (fault,))
        # A blank value counts as set.
        variable = next((name for name in launch.variables if name in environ), None)
        # An overlay's file on Windows is no link, so it does not lead tileiras to its source.
        started = launch.path if machine.windows else inventory.listings.resolved(tileiras.path)
        own_root = os.path.dirname(os.path.dirname(started))
        root = environ[variable] if variable else own_root
        where = f"{variable}={root}" if variable else root
        library = self._libnvvm(root, tileiras) if root else None
        ptxas = machine.which(self._in(root, "ptxas")) or machine.which("ptxas", environ)
        if not library or not ptxas:
            text = f"{tileiras} finds no {'ptxas' if library else 'libNVVM'} under {where}"
            other = inventory.toolkit_at(root) if root else None
            code = "toolkit-incomplete" if other and other.root == toolkit.root else "mixed-toolkit"
            return Use(toolkit, tools, launch.why, (Fault(code, text, variable or toolkit.root),))
        tools["libnvvm"] = inventory.identify("libnvvm", library)[1]
        tools["ptxas"] = inventory.identify("ptxas", ptxas)[1]
        mix = mix_fault(tools.values(), variable or toolkit.root)
        fault = first_fault(tools, _PARTS) or (mix and mix.worded(f"under {where} it {mix}"))
        whys = dict.fromkeys(("libnvvm", "ptxas"), variable or "beside tileiras")
        return Use(toolkit, tools, launch.why, (fault,) if fault else (), whys)

    def _libnvvm(self, root: str, tileiras: Component) -> str | None:
        if self.scene.machine.windows:
            toolkit = self.scene.inventory.toolkit_at(root)
            library = toolkit.working("libnvvm") if toolkit else None
            return library.path if library else None
        places = [f"{root}/nvvm/lib64/libnvvm.so"]
        if not tileiras.version or tileiras.version >= (13, 2):
            places.append(f"{root}/lib/libnvvm.so.4")
        return next(filter(os.path.exists, places), None)

    def _wheel_tileiras(self) -> str | None:
        inventory = self.scene.inventory
        versions = [inventory.distribution(name) for name in _WHEELS]
        if len({version and version.series for version in versions}) != 1 or not versions[0]:
            return None
        roots = (os.path.join(entry, "nvidia", "cu13") for entry in inventory.python.path)
        return self._under(next(filter(os.path.isdir, roots), None))

    def _in_default_roots(self) -> str | None:
        machine = self.scene.machine
        if not machine.searches_system:
            return None

        def newness(root: str) -> tuple[int, ...]:
            version = Version.parse(os.path.basename(root).removeprefix("cuda-").removeprefix("v"))
            return (*(version or ()), 999)  # `cuda` is newer than `cuda-13`, and that than 13.4

        roots = sorted(system_roots(machine, self.scene.inventory.listings), key=newness)
        return next(filter(None, map(self._under, reversed(roots))), None)

    def _in(self, root: str, program: str = "tileiras") -> str:
        return os.path.join(root, "bin", self.scene.machine.program(program))

    def _under(self, root: str | None) -> str | None:
        return self.scene.machine.which(self._in(root)) if root else None
