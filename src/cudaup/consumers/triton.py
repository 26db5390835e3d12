"""Triton, which assembles with a bundled ptxas unless a variable names another."""

import os
import re
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import NamedTuple

from cudaup.consumers.base.host import host_compiler_fix
from cudaup.consumers.base.ptxas import PtxasRole
from cudaup.consumers.base.role import Context, Prediction, Role, not_found, was_called
from cudaup.consumers.lookup import framework_release
from cudaup.consumers.triton_releases import (
    BLACKWELL,
    HYPHENATED,
    NEWEST_KNOWN,
    ON_WINDOWS,
    PTXAS,
    first_triton,
    first_triton_for,
    ptxas_rules,
)
from cudaup.model.arch import Arch, join_archs
from cudaup.model.environ import Environ
from cudaup.model.fix import Fix, PipInstall, by_steps, unsetting
from cudaup.model.problem import Code, PackageChange, Problem, Want
from cudaup.model.source import FIRST_ON_PATH, Source, SourceKind, by_variable
from cudaup.model.toolkit import Component, Defect
from cudaup.model.version import Version
from cudaup.system import reads
from cudaup.system.files import assigned_text, read_start
from cudaup.system.reads import is_executable

LIBDEVICE = "TRITON_LIBDEVICE_PATH"
FUSION = "TRITON_DEFAULT_FP_FUSION"
BUNDLED = Source(SourceKind.BUNDLE, "Triton")


class Installation(NamedTuple):
    """`folder` is None for a Triton that is required but not there."""

    folder: str | None
    version: Version | None
    package: str = "triton"

    @property
    def is_fork(self) -> bool:
        return self.package != "triton"

    @property
    def behaves_like(self) -> tuple[int, ...]:
        return self.version or NEWEST_KNOWN

    @property
    def libdevice(self) -> str:
        return self.in_backend("lib", "libdevice.10.bc")

    def in_backend(self, *names: str) -> str:
        return os.path.join(self.folder or "", "backends", "nvidia", *names)


def roles(context: Context, required: bool) -> list[Role]:
    triton = find_triton(context) or (Installation(None, None) if required else None)
    return [Triton(context, triton, *slot) for slot in slots(context, triton)] if triton else []


def find_triton(context: Context) -> Installation | None:
    return _installed_as(context, "triton")


def find_forks(context: Context) -> list[Installation]:
    """Copies of Triton that are installed under other names."""
    names = context.inventory.packages_like("triton")
    found = (_installed_as(context, name) for name in names)
    return [fork for fork in found if fork and reads.isfile(fork.in_backend("compiler.py"))]


def _installed_as(context: Context, package: str) -> Installation | None:
    folder = context.inventory.python.locate(package)
    if not folder:
        return None
    backends = context.inventory.listings(os.path.join(folder, "backends"))
    if backends and "nvidia" not in backends:  # a build for other GPUs
        return None
    version = Version.parse(assigned_text(os.path.join(folder, "__init__.py"), "__version__"))
    return Installation(folder, version or context.inventory.distribution(package), package)


def slots(context: Context, triton: Installation) -> list[tuple[str, list[Arch]]]:
    """Each variable that Triton reads for the target, with the architectures that it serves."""
    archs = context.target.archs
    if context.machine.windows:
        return [(ON_WINDOWS if triton.behaves_like >= (3, 4) else PTXAS, list(archs))]
    if triton.is_fork and not reads.lexists(triton.in_backend("bin", "ptxas-blackwell")):
        return [(PTXAS, list(archs))]
    second, first_served = ptxas_rules(triton.behaves_like).second or ("", 1000)
    served = {
        PTXAS: [arch for arch in archs if arch.number < first_served],
        second: [arch for arch in archs if arch.number >= first_served],
    }
    return [(name, own) for name, own in served.items() if name and (own or not archs)]


class Triton(PtxasRole):
    consumer = "triton"

    def __init__(
        self, context: Context, triton: Installation, variable: str, archs: list[Arch]
    ) -> None:
        super().__init__(context)
        self.triton = triton
        self.version = triton.version
        self.variable = variable
        self.second_tool = "ptxas-blackwell" if variable in (BLACKWELL, HYPHENATED) else ""
        self.unquoted = triton.behaves_like < (3, 2)
        # From sm_90 on, Triton always builds the architecture-specific form.
        self.archs = [Arch(arch.number, "a" if arch.number >= 90 else "") for arch in archs]
        self.limit = self._limit() or self._import_problem()
        if not triton.folder:
            self.assumption = (
                f"triton is not installed for {context.inventory.python.executable}, "
                f"so it is planned for as {Version(NEWEST_KNOWN)}"
            )

    def problem_with(self, ptxas: Component) -> Problem | None:
        if objection := self.context.target.objection(ptxas, self.archs):
            return objection
        oldest, newest, _ = ptxas_rules(self.triton.behaves_like)
        triton = f"Triton {Version(self.triton.behaves_like)}"
        if ptxas.version and ptxas.version.series < oldest:
            text = f"{ptxas} is too old for {triton}, which needs {Version(oldest)} or newer"
            return Problem(Code.TOOLKIT_TOO_OLD, text, ptxas.path)
        if ptxas.version and newest and ptxas.version.series > newest:
            text = f"{ptxas} is too new for {triton}, which takes up to {Version(newest)}"
            return Problem(Code.TOOLKIT_TOO_NEW, text, ptxas.path)
        return None

    def search(self, environ: Environ) -> Prediction:
        value = environ.get(self.variable)
        if value is not None:
            searches_path = self.triton.behaves_like >= (3, 5)
            found = self.context.machine.which(value, environ) if searches_path and value else None
            prediction = self.predict_ptxas(found or value, by_variable(self.variable))
            if not self._falls_back(value, prediction.tools["ptxas"]):
                return prediction
        name = self.context.machine.program(self.second_tool or "ptxas")
        if not self.triton.folder:
            return not_found("it is not installed", self.variable)
        if reads.lexists(bundled := self.triton.in_backend("bin", name)):
            return self.predict_ptxas(bundled, self._bundle)
        return self._unbundled(name, environ)

    @property
    def _bundle(self) -> Source:
        return Source(SourceKind.BUNDLE, self.triton.package) if self.triton.is_fork else BUNDLED

    def _unbundled(self, name: str, environ: Environ) -> Prediction:
        """conda-forge's Triton has no ptxas, and is patched to look for the environment's."""
        knobs = os.path.join(self.triton.folder or "", "knobs.py")
        source = read_start(knobs) or read_start(self.triton.in_backend("compiler.py"))
        if not re.search(r"shutil\.which\((self\.)?binary\)", source):
            return not_found(f"it has no bundled {name}", self.variable)
        which, prefix = self.context.machine.which, environ.get("CONDA_PREFIX")
        if path := which(name, environ):
            return self.predict_ptxas(path, FIRST_ON_PATH)
        if prefix and "CONDA_PREFIX" in source and (path := which(f"{prefix}/bin/ptxas")):
            return self.predict_ptxas(path, by_variable("CONDA_PREFIX"))
        return not_found(f"it has no bundled {name}, and none is on PATH", self.variable)

    def other_tools(self, environ: Environ) -> Prediction | None:
        path, source = environ.get(LIBDEVICE), by_variable(LIBDEVICE)
        if not path:
            path = self.triton.libdevice
            if not reads.lexists(path):
                return None
            source = self._bundle
        toolkit, libdevice = self.context.inventory.identify("libdevice", path)
        prediction = Prediction(toolkit, {"libdevice": libdevice}, source)
        if not libdevice.problem:
            return prediction
        fix = unsetting(LIBDEVICE) if source.variable else None
        text = f"{path} ({source}) {libdevice.problem}"
        return prediction._replace(
            problems=(Problem(Code.LIBDEVICE_NOT_FOUND, text, path, fix=fix),)
        )

    def review(self, environ: Environ) -> Iterator[Problem]:
        read = [name for name, _ in slots(self.context, self.triton)]
        source = self.predict(environ).source
        every_copy = filter(None, [find_triton(self.context), *find_forks(self.context)])
        read_by_any = {name for copy in every_copy for name, _ in slots(self.context, copy)}
        for name in (name for name in (PTXAS, BLACKWELL, HYPHENATED) if name in environ):
            if name not in read and name not in read_by_any:
                where = (
                    f" for {join_archs(self.context.target.archs)}"
                    if self.context.target.archs
                    else ""
                )
                text = f"it does not read {name}{where}, but {' and '.join(read)}"
            elif name == self.variable and source.variable != name:
                text = f"it passes over {name}={environ[name]!r}, which is not a working ptxas"
            else:
                continue
            yield Problem(
                Code.OVERRIDE_IGNORED,
                text,
                name,
                fix=None if name == HYPHENATED else unsetting(name),
            )
        yield from self._launcher_problems(environ)

    def _launcher_problems(self, environ: Environ) -> Iterator[Problem]:
        tiny_cc = os.path.join(self.triton.folder or "", "runtime", "tcc", "tcc.exe")
        if "CC" not in environ and self.context.machine.windows and reads.isfile(tiny_cc):
            return
        compilers = [environ["CC"]] if environ.get("CC") else ["gcc", "clang", "cl"]
        programs = [name.split()[0] for name in compilers if name.strip()]
        if not any(self.context.machine.which(program, environ) for program in programs):
            text = f"it builds its launchers with {compilers[0]}, which is not found"
            yield Problem(Code.HOST_COMPILER_MISSING, text, fix=host_compiler_fix(self.context))

    def neutral_values(self, prediction: Prediction) -> dict[str, str]:
        return {self.variable: prediction.tools["ptxas"].path} if prediction.tools else {}

    def too_late(self, modules: Mapping[str, ModuleType]) -> str | None:
        if "triton" not in modules:
            return None
        knob = "ptxas_blackwell" if self.second_tool else "ptxas"
        if knob in _assigned_knobs(modules, "nvidia"):
            return f"triton.knobs.nvidia.{knob} has been assigned, which hides {self.variable}"
        compiled = _has_compiled(modules)
        if compiled:
            return "it has already compiled, and keeps its first ptxas in its cache keys"
        return "it is already imported" if compiled is None else None

    def _falls_back(self, value: str, ptxas: Component) -> bool:
        """Whether Triton passes over an unusable value without a word, rather than failing."""
        if not ptxas.problem:
            return False
        if ptxas.defect is Defect.NO_VERSION or (value and not reads.exists(value)):
            return True
        version = self.triton.behaves_like
        if version < (3, 4):
            return not reads.isfile(value)
        if ptxas.defect in (Defect.EXITED, Defect.CRASHED):
            return True
        return version < (3, 5) and not (is_executable(value) or reads.isdir(value))

    def _limit(self) -> Problem | None:
        version = self.triton.behaves_like
        lacking = [Arch(arch.number) for arch in self.archs if version < first_triton(arch)]
        on_sm_103 = any(arch.number == 103 for arch in self.archs)
        if lacking:
            text = f"Triton {Version(version)} cannot generate code for {join_archs(lacking)}"
            return self._too_old(text, first_triton_for(self.archs))
        if version == (3, 5, 0) and on_sm_103:
            text = "Triton 3.5.0 aborts on tl.dot for sm_103"
            return self._too_old(text, (3, 5, 1))._replace(mild=True)
        return None

    def _import_problem(self) -> Problem | None:
        """Before 3.3 it imports setuptools without requiring it, and uv installs none."""
        inventory, folder = self.context.inventory, self.triton.folder
        if not folder or self.triton.behaves_like >= (3, 3) or inventory.has_package("setuptools"):
            return None
        if "\nimport setuptools" not in read_start(os.path.join(folder, "runtime", "build.py")):
            return None
        text = f"`import {self.triton.package}` fails, as setuptools is not installed"
        fix = by_steps(PipInstall(("setuptools",)))
        return Problem(Code.BUILD_TOOL_MISSING, text, "setuptools", fix=fix)

    def _too_old(self, text: str, first: tuple[int, ...]) -> Problem:
        fix = by_steps(PipInstall((f"triton>={Version(first)}",)), advice="upgrade Triton")
        if self.context.inventory.distribution("torch") and framework_release(self.context)[0]:
            # A CUDA build of PyTorch pins its Triton, and torch.compile breaks under another.
            fix = Fix(
                f"move to a PyTorch whose Triton is {Version(first)} or later; doctor names one"
            )
        want = Want(PackageChange.NEWER, "triton", first)
        return Problem(Code.ARCH_TOO_NEW, f"{text}, whatever the toolkit", fix=fix, want=want)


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
