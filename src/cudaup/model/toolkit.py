"""Components, and the toolkits that hold them."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import NamedTuple

from cudaup.model.fix import Program, by_steps
from cudaup.model.problem import Code, Problem
from cudaup.model.text import legible
from cudaup.model.version import Version

NVCC_PARTS = ("nvcc", "ptxas", "nvlink", "cicc", "libdevice", "headers", "crt", "cudart")
COMPILER_PARTS = (*NVCC_PARTS, "libnvvm", "tileiras")
COMPONENTS = (*COMPILER_PARTS, "nvrtc", "nvjitlink", "cuobjdump", "nvdisasm", "ptxas-blackwell")
_BY_AUTHORITY = ("ptxas", *COMPONENTS)


class Origin(Enum):
    """How a toolkit was packaged."""

    SYSTEM = "system"
    HPC_SDK = "hpc-sdk"
    DEBIAN = "debian"
    CONDA = "conda"
    WHEEL = "wheel"
    STORE = "store"
    # Inside a framework's package, and private to it.
    BUNDLE = "bundle"
    # A single file that belongs to no toolkit.
    STRAY = "stray"
    # Not on this machine: one that `install` could fetch.
    CATALOG = "catalog"


class Flaw(Enum):
    """How a tree differs from a standard root. An overlay mends each of these."""

    NO_LINK_NAMES = "has no libcudart.so to link against"
    NO_LIB64 = "has no lib64 folder"
    SCATTERED = "keeps its headers in another folder than include"
    NVVM_ELSEWHERE = "keeps libNVVM in another folder than nvvm/lib64"
    SHARED_BIN = "shares its bin folder with other programs"


class Defect(Enum):
    """How a program failed its probe."""

    NOT_EXECUTABLE = "not-executable"
    NO_VERSION = "no-version"
    EXITED = "exited"
    CRASHED = "crashed"
    TIMED_OUT = "timed-out"
    OTHER = "other"


class Component(NamedTuple):
    """One file with its own version. `problem` says why it cannot be used."""

    name: str
    path: str
    version: Version | None = None
    archs: tuple[str, ...] = ()
    ptx_isa: Version | None = None
    problem: str | None = None
    # Of `crt` alone: the lowest and highest version of each host compiler family, and of glibc.
    host_limits: Mapping[str, list[int]] | None = None
    defect: Defect | None = None

    def predates(self, other: Version | None) -> bool:
        """Whether it is of an earlier series than `other`. An unknown version never is."""
        return bool(self.version and other and self.version < other.series)

    @property
    def failure(self) -> Problem | None:
        if not self.problem:
            return None
        can_chmod = self.defect is Defect.NOT_EXECUTABLE
        fix = by_steps(Program(("chmod", "+x", self.path))) if can_chmod else None
        code = Code.LIBDEVICE_NOT_FOUND if self.name == "libdevice" else Code.TOOL_NOT_EXECUTABLE
        return Problem(code, f"{self.name} {self.problem}", self.path, fix=fix, component=self.name)

    def __str__(self) -> str:
        return f"{self.name} {self.version}" if self.version else self.name


class Toolkit(NamedTuple):
    """The components under one root."""

    root: str
    kind: Origin
    components: Mapping[str, Component]
    release: Version | None = None
    found_by: tuple[str, ...] = ()
    flaws: tuple[Flaw, ...] = ()
    # False where nvcc has no nvcc.profile here, so it may take its parts from elsewhere.
    self_contained: bool = True
    # The package that holds it, if it is a bundle.
    bundled_in: str = ""
    # The root of the wheels from which its overlay takes the libraries that it lacks.
    lender: str = ""

    @property
    def origin(self) -> str:
        return self.bundled_in or self.kind.value

    def working(self, name: str) -> Component | None:
        component = self.components.get(name)
        return None if component is None or component.problem else component

    def present(self, names: Iterable[str]) -> dict[str, Component]:
        """Like `parts`, but with the broken ones."""
        return {name: self.components[name] for name in names if name in self.components}

    def parts(self, names: Iterable[str]) -> dict[str, Component]:
        return {name: part for name in names if (part := self.working(name))}

    @property
    def version(self) -> Version | None:
        """The compiler build, such as 13.0.88; with no compiler, another part's version."""
        for name in _BY_AUTHORITY:
            component = self.components.get(name)
            if component and component.version:
                return component.version
        return None

    @property
    def private(self) -> bool:
        """Whether this is a framework's own bundle."""
        return self.kind is Origin.BUNDLE

    @property
    def is_pythons_own(self) -> bool:
        """Whether this is a tree of wheels in the job's own Python environment."""
        return self.kind is Origin.WHEEL and "python" in self.found_by

    @property
    def privacy(self) -> Problem | None:
        """The problem that other consumers have with a bundle."""
        text = f"is private to {self.origin}"
        return Problem(Code.TOOLKIT_INCOMPLETE, text, is_predicate=True) if self.private else None

    @property
    def compiler(self) -> Component | None:
        """The program that speaks for the toolkit on which architectures it knows."""
        return self.working("ptxas") or self.working("nvcc") or self.working("tileiras")

    @property
    def archs(self) -> tuple[str, ...]:
        return self.compiler.archs if self.compiler else ()

    @property
    def ptx_isa(self) -> Version | None:
        return self.compiler.ptx_isa if self.compiler else None

    @property
    def mix(self) -> str | None:
        """The parts that disagree on their release, in words."""
        # Most toolkits are of one series, and ranking asks about each of them.
        if self.private or len({c.version[:2] for c in self.components.values() if c.version}) < 2:
            return None
        parts = list(self.parts((*COMPILER_PARTS, "nvrtc")).values())
        linker = self.working("nvjitlink")
        # nvJitLink may be newer than the rest, but not older.
        if linker and linker.predates(self.version):
            parts.append(linker)
        return describe_mix(parts)

    @property
    def coherent(self) -> bool:
        return self.mix is None

    @property
    def problems(self) -> tuple[str, ...]:
        return tuple(f"{c.name} {c.problem}" for c in self.components.values() if c.problem)

    def __str__(self) -> str:
        return f"CUDA {self.version or '(version unknown)'} at {legible(self.root)}"


def describe_mix(components: Iterable[Component]) -> str | None:
    """Name one component of each release, if there are several. Unknown versions never count."""
    first_of_series: dict[tuple[int, ...], Component] = {}
    for component in components:
        if component.version:
            first_of_series.setdefault(component.version[:2], component)
    if len(first_of_series) < 2:
        return None
    return "mixes " + " with ".join(map(str, first_of_series.values()))


def mix_problem(
    components: Iterable[Component], cause: str = "", mild: bool = False
) -> Problem | None:
    parts = list(components)
    mix = describe_mix(parts)
    if not mix:
        return None
    only_headers = not describe_mix(p for p in parts if p.name not in ("headers", "crt", "cudart"))
    code = Code.MIXED_HEADERS if only_headers else Code.MIXED_TOOLKIT
    return Problem(code, mix, cause, mild, is_predicate=True)
