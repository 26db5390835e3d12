"""What the planner needs to know of a consumer."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType

from cudaup.consumers.memo import Watched
from cudaup.inventory.inventory import Inventory
from cudaup.light_typing import NamedTuple, Protocol
from cudaup.model.edits import Edit, Environ
from cudaup.model.fault import Fault, Remedy
from cudaup.model.target import Target
from cudaup.model.toolkit import Component, Toolkit
from cudaup.model.version import Version
from cudaup.system.machine import Machine

# Values of `Use.why` that several consumers share, and that others test for.
NOT_FOUND, USUAL_PLACE = "not found", "the default location"


class Roots(Protocol):
    """Paths through which a toolkit can safely be handed to a consumer."""

    def root(self, toolkit: Toolkit) -> str:
        """A root in the standard layout, whose `bin` holds only CUDA's programs."""

    def alone(self, *programs: Component) -> str:
        """A folder that holds these programs and no others."""


class Scene(NamedTuple):
    """What stays the same while a plan is made. `command` is empty if there is none."""

    inventory: Inventory
    target: Target
    roots: Roots
    command: tuple[str, ...] = ()

    @property
    def machine(self) -> Machine:
        return self.inventory.machine

    def runs(self, program: str) -> bool:
        return bool(self.command) and self.machine.program_name(self.command[0]) == program

    def first_on_path(self, folder: str) -> Edit:
        return Edit("PATH", folder, self.machine.path_separator, in_front=True)


class Use(NamedTuple):
    """What a role would use in some environment, why, and what would go wrong."""

    toolkit: Toolkit | None
    tools: Mapping[str, Component]
    why: str
    faults: tuple[Fault, ...] = ()
    # For tools that are found in another way than `why` says.
    whys: Mapping[str, str] = {}

    @property
    def problem(self) -> Fault | None:
        return self.faults[0] if self.faults else None

    def version_of(self, name: str) -> Version | None:
        return self.tools[name].version if name in self.tools else None


def nothing(problem: str, lacking: str = "nvcc") -> Use:
    return Use(None, {}, NOT_FOUND, (Fault("toolkit-not-found", problem, lacking),))


def same_series(one: Toolkit, other: Toolkit) -> bool:
    return bool(one.version and other.version and one.version.series == other.version.series)


def absence(name: str) -> Fault:
    """The objection to a toolkit that lacks this component."""
    code = "libdevice-not-found" if name == "libdevice" else "toolkit-incomplete"
    return Fault(code, f"has no {name}")


def first_fault(components: Mapping[str, Component], names: Iterable[str]) -> Fault | None:
    """The first of `names` that is missing or broken."""
    for name in names:
        if name not in components:
            return absence(name)
        if fault := components[name].fault:
            return fault
    return None


class Limit(NamedTuple):
    """A fault that no toolkit cures. If it is mild, a toolkit still helps some programs."""

    problem: Fault
    remedy: Remedy

    @property
    def partial(self) -> bool:
        return self.problem.mild


class Role(ABC):
    """One look-up that a consumer makes. Triton has one for each ptxas variable that it reads."""

    consumer: str
    version: Version | None = None
    # Which part of the consumer this is, where it has several.
    part = ""
    # The one variable that names its tool, if there is such a variable.
    variable = ""
    # A role that is neither installed nor required is served if possible, and is silent if not.
    installed = True
    # Mostly used for other things than CUDA, so treated as if it were not installed.
    general_purpose = False
    # Steering it would touch its other uses, so it is only kept working unless it is required.
    only_if_required = False
    # Many jobs never use it, so that doctor need not take finding no toolkit for an error.
    occasional = False
    # Headers, programs and `-l` libraries that it needs besides the compiler's own.
    needs: tuple[str, ...] = ()
    # The module whose import fixes its tools for the life of the process.
    settled_by = ""
    limit: Limit | None = None
    # Said as a warning, when the plan rests on a guess.
    assumption: str | None = None
    # Whether mending the toolkit that it found is better than moving it to the main one.
    prefers_own_toolkit = False
    # False if the role takes its tools from one place, whatever the environment says.
    steerable = True
    # False if `cudaup install` does not fetch the parts that it needs.
    fetchable = True

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        # Those of the target that it compiles for, as it spells them.
        self.archs = list(scene.target.archs)
        self._predictions: list[tuple[int, Watched, Use]] = []

    def predict(self, environ: Environ) -> Use:
        """What `search` finds. The planner asks after every edit, and most concern other roles."""
        revision = self.scene.inventory.revision
        for made_at, watched, use in reversed(self._predictions):
            if made_at == revision and watched.holds_in(environ):
                return use
        use = self.search(watched := Watched(environ))
        self._predictions.append((revision, watched, use))
        return use

    @abstractmethod
    def search(self, environ: Environ) -> Use:
        """Follow the consumer's own search rules."""

    @abstractmethod
    def objection(self, toolkit: Toolkit) -> Fault | None:
        """Why `toolkit` cannot serve this role, however it is steered."""

    @abstractmethod
    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        """The edits that make this role use a toolkit that it has no objection to."""

    def counts_as(self, used: Toolkit, wanted: Toolkit) -> bool:
        """Where it cannot be steered, its own copy of the wanted release is as good."""
        return used.root == wanted.root or (not self.steerable and same_series(used, wanted))

    def other_tools(self, environ: Environ) -> Use | None:
        """Tools that it uses too, but that no plan changes."""
        return None

    def review(self, environ: Environ) -> Iterator[Fault]:
        """What else doctor should say, which does not decide a choice of toolkit."""
        return iter(())

    def arch_lists(self) -> dict[str, str]:
        """Variables from which it takes its architectures, with their values for the target."""
        return {}

    def cache_edits(self, before: Use, after: Use) -> list[Edit]:
        """The edits that keep a cache from serving what the former tools made."""
        return []

    def defaults(self, use: Use) -> dict[str, str]:
        """For each variable of this role, a value that acts as leaving it unset does."""
        return {}

    def too_late(self, modules: Mapping[str, ModuleType]) -> str | None:
        """Why a process that has loaded `modules` no longer heeds a change of tools."""
        return f"{self.settled_by} is already imported" if self.settled_by in modules else None

    def remedy(self, release: Version | None) -> Remedy | None:
        """Advice that replaces `cudaup install`, given an installable release that would serve."""
        return None

    def __str__(self) -> str:
        name = f"{self.consumer} {self.version}" if self.version else self.consumer
        return f"{name} ({self.part})" if self.part else name


def was_called(function: object) -> bool | None:
    """Whether a functools cache holds a result; None if `function` is no such cache."""
    cache_info = getattr(function, "cache_info", None)
    return bool(cache_info().currsize) if cache_info else None


def built_for_newer_driver(role: Role, major: int | None) -> Iterator[Fault]:
    """A framework's own kernels need a driver of the CUDA major version that built them."""
    driver = role.scene.target.driver
    if major and driver and major > driver[0]:
        text = f"it is built for CUDA {major}, which a CUDA {driver} driver cannot load"
        command = f"# upgrade the driver to CUDA {major}, or install a build for CUDA {driver[0]}"
        yield Fault("code-newer-than-driver", text, "builds", command=command)
