"""cuTile: tileiras, started directly, by cuTile Python or by cutile-rs.

tileiras loads libNVVM and ptxas from whichever root a variable names, and only its own release
is safe. CUDA_ROOT outranks the other variables, so setting it leaves CUDA_HOME free for nvcc.
"""

import os
import re
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import NamedTuple

from cudaup.consumers.base.role import (
    Context,
    Importance,
    Prediction,
    Role,
    first_problem,
    not_found,
    was_called,
)
from cudaup.consumers.lookup import is_dependency
from cudaup.inventory.sources import HINT_VARIABLES, system_roots
from cudaup.model.arch import Arch
from cudaup.model.edits import Edit
from cudaup.model.environ import Environ
from cudaup.model.fix import Fix, by_steps, toolkit_wheels
from cudaup.model.problem import Code, Problem
from cudaup.model.source import FIRST_ON_PATH, USUAL_PLACE, Source, by_variable, elsewhere
from cudaup.model.toolkit import Component, Origin, Toolkit, mix_problem
from cudaup.model.version import Version
from cudaup.system import reads
from cudaup.system.reads import read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:  # only --verify should pay for importing it
    from cudaup.consumers.base.trials import Trial

_PARTS = ("tileiras", "libnvvm", "ptxas")
_ROOT_VARIABLES = ("CUDA_ROOT", "CUDA_HOME", "CUDA_PATH")
_WHEELS = ("nvidia_cuda_tileiras", "nvidia_cuda_nvcc", "nvidia_nvvm")


class Launch(NamedTuple):
    """How one front end starts tileiras, and which root variables it lets through."""

    path: str | None
    source: Source
    variables: tuple[str, ...] = _ROOT_VARIABLES


def roles(context: Context, required: bool) -> list[Role]:
    role = CuTile(context)
    return [role] if required or role.importance is not Importance.ABSENT else []


class CuTile(Role):
    consumer = "cutile"
    # Bytecode is written for one tileiras, and an older one rejects it.
    prefers_own_toolkit = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        environ = context.machine.environ
        self.version = context.inventory.distribution("cuda_tile")
        self.in_python = bool(self.version or context.inventory.python.locate("cuda.tile"))
        self.from_wheels = self._wheel_tileiras() if self.in_python else None
        self.steerable = not self.from_wheels
        is_here = (
            self.in_python
            or environ.get("CUTILE_TILEIRAS_PATH")
            or context.machine.which("tileiras")
            or any(self._under(environ.get(name)) for name in HINT_VARIABLES)
        )
        self.importance = Importance.ESSENTIAL if is_here else Importance.ABSENT
        # Whoever wants it for its own sake installs its compiler, or names one.
        is_wanted = self.from_wheels or environ.get("CUTILE_TILEIRAS_PATH")
        if self.in_python and not is_wanted and is_dependency(context, self.consumer):
            self.importance = Importance.UNLIKELY

    def search(self, environ: Environ) -> Prediction:
        uses = [self._use(launch, environ) for launch in self._launches(environ)]
        if not uses:
            return not_found("it finds no tileiras", "tileiras")
        return uses[0]._replace(
            problems=next((prediction.problems for prediction in uses if prediction.problems), ())
        )

    def objection(self, toolkit: Toolkit) -> Problem | None:
        if problem := first_problem(toolkit.components, _PARTS):
            return problem
        if self.from_wheels and toolkit.kind is not Origin.CATALOG:
            installed, _ = self.context.inventory.identify("tileiras", self.from_wheels)
            if installed.root != toolkit.root:
                text = "cuTile Python cannot be steered away from its installed wheels"
                return Problem(Code.OVERRIDE_IGNORED, text)
        parts = toolkit.parts(_PARTS)
        return self._problem(parts["tileiras"]) or mix_problem(parts.values())

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        context, tileiras = self.context, toolkit.components["tileiras"]
        root = context.roots.root(toolkit)
        edits = [Edit("CUDA_ROOT", root), Edit("CUDA_TOOLKIT_PATH", root)]
        # cutile-rs takes this first, so a later change of CUDA_TOOLKIT_PATH cannot part the two.
        edits.append(Edit("CUTILE_TILEIRAS_PATH", self._in(root)))
        on_path = context.machine.which("tileiras", environ)
        if not on_path or context.inventory.identify("tileiras", on_path)[1] != tileiras:
            # Not the whole bin folder, which would move nvcc too. cuTile Python looks for the
            # disassembler beside tileiras.
            beside = self._in(toolkit.root, "tileirdisasm")
            extra = [Component("tileirdisasm", beside)] if reads.isfile(beside) else []
            edits.append(context.first_on_path(context.roots.alone(tileiras, *extra)))
        return edits

    def neutral_values(self, prediction: Prediction) -> dict[str, str]:
        return (
            {"CUTILE_TILEIRAS_PATH": prediction.tools["tileiras"].path} if prediction.tools else {}
        )

    def too_late(self, modules: Mapping[str, ModuleType]) -> str | None:
        finder = getattr(modules.get("cuda.tile._compile"), "_find_compiler_bin", None)
        if "cuda.tile" in modules and was_called(finder) is not False:
            return "cuTile Python has already chosen its tileiras"
        return None

    def own_fix(self, release: Version | None) -> Fix | None:
        if self.from_wheels and release:
            return by_steps(
                toolkit_wheels("tileiras,nvcc,nvvm", release), advice="align its wheels"
            )
        return None

    def _problem(self, tileiras: Component) -> Problem | None:
        # tileiras takes plain names, and adds the suffix itself.
        archs = [Arch(arch.number) for arch in self.context.target.archs]
        return self.context.target.objection(tileiras, archs)

    def _launches(self, environ: Environ) -> Iterator[Launch]:
        """Each way in which tileiras may be started, the likeliest first."""
        on_path = Launch(self.context.machine.which("tileiras", environ), FIRST_ON_PATH)
        if self.in_python:
            yield self._from_python(environ, on_path)
        if self.context.runs("tileiras"):
            yield on_path
        if path := environ.get("CUTILE_TILEIRAS_PATH"):
            yield Launch(
                self.context.machine.which(path, environ) or path,
                by_variable("CUTILE_TILEIRAS_PATH"),
            )
        elif path := self._under(environ.get("CUDA_TOOLKIT_PATH")):
            yield Launch(path, by_variable("CUDA_TOOLKIT_PATH"))
        elif not self.in_python and not on_path.path and (path := self._in_default_roots()):
            yield Launch(path, USUAL_PLACE)
        if on_path.path:
            yield on_path

    def _from_python(self, environ: Environ, on_path: Launch) -> Launch:
        if self.from_wheels:
            return Launch(self.from_wheels, elsewhere("installed wheels"), ("CUDA_ROOT",))
        if on_path.path:
            return on_path
        prefers_path = self.context.machine.windows and environ.get("CUDA_PATH")
        name = "CUDA_PATH" if prefers_path else "CUDA_HOME"
        if path := self._under(environ.get(name)):
            return Launch(path, by_variable(name))
        return Launch(self._in_default_roots(), USUAL_PLACE, ("CUDA_ROOT",))

    def _use(self, launch: Launch, environ: Environ) -> Prediction:
        if not launch.path:
            return not_found("it finds no tileiras", "tileiras")
        inventory, machine = self.context.inventory, self.context.machine
        toolkit, tileiras = inventory.identify("tileiras", launch.path)
        tools = {"tileiras": tileiras}
        if problem := self._problem(tileiras):
            return Prediction(toolkit, tools, launch.source, (problem,))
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
            code = (
                Code.TOOLKIT_INCOMPLETE
                if other and other.root == toolkit.root
                else Code.MIXED_TOOLKIT
            )
            return Prediction(
                toolkit, tools, launch.source, (Problem(code, text, variable or toolkit.root),)
            )
        tools["libnvvm"] = inventory.identify("libnvvm", library)[1]
        tools["ptxas"] = inventory.identify("ptxas", ptxas)[1]
        mix = mix_problem(tools.values(), variable or toolkit.root)
        problem = first_problem(tools, _PARTS) or (mix and mix.reworded(f"under {where} it {mix}"))
        sources = dict.fromkeys(
            ("libnvvm", "ptxas"),
            by_variable(variable) if variable else elsewhere("beside tileiras"),
        )
        return Prediction(toolkit, tools, launch.source, (problem,) if problem else (), sources)

    def _libnvvm(self, root: str, tileiras: Component) -> str | None:
        if self.context.machine.windows:
            toolkit = self.context.inventory.toolkit_at(root)
            library = toolkit.working("libnvvm") if toolkit else None
            return library.path if library else None
        places = [f"{root}/nvvm/lib64/libnvvm.so"]
        if not tileiras.version or tileiras.version >= (13, 2):
            places.append(f"{root}/lib/libnvvm.so.4")
        return next(filter(reads.exists, places), None)

    def _wheel_tileiras(self) -> str | None:
        inventory = self.context.inventory
        versions = [inventory.distribution(name) for name in _WHEELS]
        if len({version and version.series for version in versions}) != 1 or not versions[0]:
            return None
        roots = (os.path.join(entry, "nvidia", "cu13") for entry in inventory.python.path)
        return self._under(next(filter(reads.isdir, roots), None))

    def _in_default_roots(self) -> str | None:
        machine = self.context.machine
        if not machine.searches_system:
            return None

        def newness(root: str) -> tuple[int, ...]:
            version = Version.parse(os.path.basename(root).removeprefix("cuda-").removeprefix("v"))
            return (*(version or ()), 999)  # `cuda` is newer than `cuda-13`, and that than 13.4

        roots = sorted(system_roots(machine, self.context.inventory.listings), key=newness)
        return next(filter(None, map(self._under, reversed(roots))), None)

    def _in(self, root: str, program: str = "tileiras") -> str:
        return self.context.machine.program_under(root, program)

    def _under(self, root: str | None) -> str | None:
        return self.context.machine.which(self._in(root)) if root else None


def verify(trial: "Trial") -> None:
    if isinstance(trial.role, CuTile) and trial.role.in_python:
        trial.run_script()
        return
    for arch in trial.role.archs:
        flags = ("--gpu-name", f"sm_{arch.number}", "-o", "product.cubin")
        trial.run(trial.tool("tileiras"), trial.file("product.tilebc"), *flags)
        cubin = read_bytes(os.path.join(trial.folder, "product.cubin"))
        if banner := re.search(rb"release [\d.]+, V([\d.]+)", cubin):
            trial.versions["ptxas"] = banner[1].decode()
