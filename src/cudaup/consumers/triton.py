"""Triton, which assembles with a bundled ptxas unless a variable names another."""

import os
from collections.abc import Iterator, Mapping
from types import ModuleType

from cudaup.consumers.ptxas_role import PtxasRole
from cudaup.consumers.role import Limit, Role, Scene, Use, nothing, was_called
from cudaup.light_typing import NamedTuple
from cudaup.model.arch import Arch, listed
from cudaup.model.edits import Environ
from cudaup.model.fault import Fault, Remedy
from cudaup.model.toolkit import CRASHED, EXITED, NO_VERSION, Component
from cudaup.model.version import Version
from cudaup.system.files import assigned_text

PTXAS = "TRITON_PTXAS_PATH"
LIBDEVICE = "TRITON_LIBDEVICE_PATH"
FUSION = "TRITON_DEFAULT_FP_FUSION"
# Read by startup/sitecustomize.py, since Triton has no variable for it.
NO_FTZ = "CUDAUP_NO_FTZ"
BUNDLED = "bundled with Triton"
_BLACKWELL = "TRITON_PTXAS_BLACKWELL_PATH"
_HYPHENATED = "TRITON_PTXAS-BLACKWELL_PATH"


class Habits(NamedTuple):
    """How Triton behaves from one release on."""

    oldest_ptxas: tuple[int, int]
    newest_ptxas: tuple[int, int] | None
    # The variable for its second ptxas, and the first architecture that this one serves.
    second: tuple[str, int] | None = None


# A newer Triton is treated like the last row, and an older one like the first.
_HABITS = {
    (3, 1): Habits((10, 0), (12, 5)),
    (3, 2): Habits((10, 0), (12, 6)),
    (3, 3): Habits((10, 0), (12, 9), (_HYPHENATED, 100)),
    (3, 4): Habits((10, 0), (12, 9)),
    (3, 5): Habits((10, 0), None),
    (3, 6): Habits((10, 0), None, (_BLACKWELL, 100)),
    (3, 7): Habits((12, 2), None, (_BLACKWELL, 100)),
    (3, 9): Habits((12, 2), None, (_BLACKWELL, 90)),
}
_NEWEST_KNOWN = max(_HABITS)
# The first Triton that compiles a reduction and a dot for each architecture after sm_90.
_FIRST_TRITON = {
    88: (3, 5),
    100: (3, 3),
    101: (3, 3),
    103: (3, 4),
    107: (3, 8),
    110: (3, 5),
    120: (3, 3, 1),
    121: (3, 4),
}


class Installation(NamedTuple):
    """`folder` is None for a Triton that is required but not there."""

    folder: str | None
    version: Version | None

    @property
    def behaves_like(self) -> tuple[int, ...]:
        return self.version or _NEWEST_KNOWN

    @property
    def libdevice(self) -> str:
        return os.path.join(self.folder or "", "backends", "nvidia", "lib", "libdevice.10.bc")


def roles(scene: Scene, required: bool) -> list[Role]:
    triton = find_triton(scene) or (Installation(None, None) if required else None)
    return [Triton(scene, triton, *slot) for slot in slots(scene, triton)] if triton else []


def find_triton(scene: Scene) -> Installation | None:
    folder = scene.inventory.python.locate("triton")
    if not folder:
        return None
    backends = scene.inventory.listings(os.path.join(folder, "backends"))
    if backends and "nvidia" not in backends:  # a build for other GPUs
        return None
    version = Version.parse(assigned_text(os.path.join(folder, "__init__.py"), "__version__"))
    return Installation(folder, version or scene.inventory.distribution("triton"))


def slots(scene: Scene, triton: Installation) -> list[tuple[str, list[Arch]]]:
    """Each variable that Triton reads for the target, with the architectures that it serves."""
    archs = scene.target.archs
    second, first_served = _habits(triton).second or ("", 1000)
    served = {
        PTXAS: [arch for arch in archs if arch.number < first_served],
        second: [arch for arch in archs if arch.number >= first_served],
    }
    return [(name, each) for name, each in served.items() if name and (each or not archs)]


def _habits(triton: Installation) -> Habits:
    reached = [since for since in _HABITS if since <= triton.behaves_like]
    return _HABITS[max(reached, default=min(_HABITS))]


class Triton(PtxasRole):
    consumer = "triton"

    def __init__(
        self, scene: Scene, triton: Installation, variable: str, archs: list[Arch]
    ) -> None:
        super().__init__(scene)
        self.triton = triton
        self.version = triton.version
        self.variable = variable
        self.unquoted = triton.behaves_like < (3, 2)
        # From sm_90 on, Triton always builds the architecture-specific form.
        self.archs = [Arch(arch.number, "a" if arch.number >= 90 else "") for arch in archs]
        self.limit = self._limit()
        if not triton.folder:
            self.assumption = (
                f"triton is not installed for {scene.inventory.python.executable}, "
                f"so it is planned for as {Version(_NEWEST_KNOWN)}"
            )

    def fault(self, ptxas: Component) -> Fault | None:
        if objection := self.scene.target.objection(ptxas, self.archs):
            return objection
        oldest, newest, _ = _habits(self.triton)
        triton = f"Triton {Version(self.triton.behaves_like)}"
        if ptxas.version and ptxas.version.series < oldest:
            text = f"{ptxas} is too old for {triton}, which needs {Version(oldest)} or newer"
            return Fault("toolkit-too-old", text, ptxas.path)
        if ptxas.version and newest and ptxas.version.series > newest:
            text = f"{ptxas} is too new for {triton}, which takes up to {Version(newest)}"
            return Fault("toolkit-too-new", text, ptxas.path)
        return None

    def search(self, environ: Environ) -> Use:
        value = environ.get(self.variable)
        if value is not None:
            searches_path = self.triton.behaves_like >= (3, 5)
            found = self.scene.machine.which(value, environ) if searches_path and value else None
            use = self.use_of(found or value, self.variable)
            if not self._falls_back(value, use.tools["ptxas"].problem):
                return use
        name = self.scene.machine.program("ptxas" if self.variable == PTXAS else "ptxas-blackwell")
        if not self.triton.folder:
            return nothing("it is not installed", self.variable)
        bundled = os.path.join(self.triton.folder, "backends", "nvidia", "bin", name)
        if not os.path.lexists(bundled):
            return nothing(f"it has no bundled {name}", self.variable)
        return self.use_of(bundled, BUNDLED)

    def other_tools(self, environ: Environ) -> Use | None:
        path, why = environ.get(LIBDEVICE), LIBDEVICE
        if not path:
            path = self.triton.libdevice
            if not os.path.lexists(path):
                return None
            why = BUNDLED
        toolkit, libdevice = self.scene.inventory.identify("libdevice", path)
        use = Use(toolkit, {"libdevice": libdevice}, why)
        if not libdevice.problem:
            return use
        cure = f"unset {LIBDEVICE}" if why == LIBDEVICE else ""
        text = f"{path} ({why}) {libdevice.problem}"
        return use._replace(faults=(Fault("libdevice-not-found", text, path, command=cure),))

    def review(self, environ: Environ) -> Iterator[Fault]:
        read = [name for name, _ in slots(self.scene, self.triton)]
        why = self.predict(environ).why
        for name in (name for name in (PTXAS, _BLACKWELL, _HYPHENATED) if name in environ):
            if name not in read:
                where = f" for {listed(self.scene.target.archs)}" if self.scene.target.archs else ""
                text = f"it does not read {name}{where}, but {' and '.join(read)}"
            elif name == self.variable and why != name:
                text = f"it passes over {name}={environ[name]!r}, which is not a working ptxas"
            else:
                continue
            yield Fault(
                "override-ignored", text, name, command=f"unset {name}" if "-" not in name else ""
            )
        compilers = [environ["CC"]] if environ.get("CC") else ["gcc", "clang", "cl"]
        if not any(
            self.scene.machine.which(name.split()[0], environ) for name in compilers if name.strip()
        ):
            text = f"it builds its launchers with {compilers[0]}, which is not found"
            yield Fault("host-compiler-missing", text)

    def defaults(self, use: Use) -> dict[str, str]:
        return {self.variable: use.tools["ptxas"].path} if use.tools else {}

    def too_late(self, modules: Mapping[str, ModuleType]) -> str | None:
        if "triton" not in modules:
            return None
        knob = "ptxas" if self.variable == PTXAS else "ptxas_blackwell"
        if knob in _assigned_knobs(modules, "nvidia"):
            return f"triton.knobs.nvidia.{knob} has been assigned, which hides {self.variable}"
        compiled = _has_compiled(modules)
        if compiled:
            return "it has already compiled, and keeps its first ptxas in its cache keys"
        return "it is already imported" if compiled is None else None

    def _falls_back(self, value: str, problem: str | None) -> bool:
        """Whether Triton passes over an unusable value without a word, rather than failing."""
        if not problem:
            return False
        if problem.startswith(NO_VERSION) or (value and not os.path.exists(value)):
            return True
        version = self.triton.behaves_like
        if version < (3, 4):
            return not os.path.isfile(value)
        if problem.startswith((EXITED, CRASHED)):
            return True
        return version < (3, 5) and not os.access(value, os.X_OK)

    def _limit(self) -> Limit | None:
        version = self.triton.behaves_like
        needs = {
            arch: _FIRST_TRITON.get(arch.number, _NEWEST_KNOWN if arch.number > 90 else ())
            for arch in self.archs
        }
        lacking = [Arch(arch.number) for arch, first in needs.items() if version < first]
        on_sm_103 = any(arch.number == 103 for arch in self.archs)
        if lacking:
            # 3.4 needs one particular ptxas for sm_103 and 3.5.0 aborts, so advise past both.
            first = max(*needs.values(), (3, 5, 1) if on_sm_103 else ())
            problem = f"Triton {Version(version)} cannot generate code for {listed(lacking)}"
            return Limit(Fault("arch-too-new", f"{problem}, whatever the toolkit"), _upgrade(first))
        if version == (3, 5, 0) and on_sm_103:
            problem = "Triton 3.5.0 aborts on tl.dot for sm_103, whatever the toolkit"
            return Limit(Fault("arch-too-new", problem, mild=True), _upgrade((3, 5, 1)))
        return None


def numerics_settled(modules: Mapping[str, ModuleType]) -> str | None:
    """Why a process that has loaded `modules` would keep its libdevice, fusion or FTZ."""
    if _has_compiled(modules):
        return "it has already compiled, and keeps those kernels"
    for group, knob in (("nvidia", "libdevice_path"), ("language", "default_fp_fusion")):
        if knob in _assigned_knobs(modules, group):
            return f"triton.knobs.{group}.{knob} has been assigned, which hides its variable"
    return None


def _assigned_knobs(modules: Mapping[str, ModuleType], group: str) -> Mapping[str, object]:
    return getattr(getattr(modules.get("triton.knobs"), group, None), "__dict__", {})


def _has_compiled(modules: Mapping[str, ModuleType]) -> bool | None:
    """None where there is no telling."""
    try:
        # Up to 3.3 the backend's module is not in sys.modules.
        backend = modules["triton.backends"].backends["nvidia"].compiler.__init__.__globals__
    except (KeyError, AttributeError):
        return None
    memos = ("get_ptxas_version", "_path_to_binary", "get_ptxas")
    called = {was_called(backend.get(name)) for name in memos} - {None}
    return any(called) if called else None


def _upgrade(version: tuple[int, ...]) -> Remedy:
    command = f"pip install 'triton>={Version(version)}'"
    return Remedy("upgrade Triton (and any PyTorch that pins it)", command)
