"""Where a choice comes from: why a consumer takes a tool, or who named a toolkit or a target."""

from enum import Enum
from typing import NamedTuple


class SourceKind(Enum):
    """Each value is the label that reports show, with the source's name filled in."""

    VARIABLE = "{}"
    OPTION = "--{}"
    PIN = "the project's pin"
    GPUS = "the visible GPUs"
    COMMAND = "the command"
    FIRST_ON_PATH = "first on PATH"
    NVCC_ON_PATH = "the nvcc on PATH"
    ABOVE_NVCC = "above the nvcc on PATH"
    USUAL_PLACE = "the default location"
    WHEEL = "the installed wheel"
    BUNDLE = "bundled with {}"
    NOT_FOUND = "not found"
    OTHER = "{0}"


class Source(NamedTuple):
    kind: SourceKind
    name: str = ""

    @property
    def variable(self) -> str:
        """The name of the variable, if it is one."""
        return self.name if self.kind is SourceKind.VARIABLE else ""

    def __str__(self) -> str:
        return self.kind.value.format(self.name)


def by_variable(name: str) -> Source:
    return Source(SourceKind.VARIABLE, name)


def elsewhere(label: str) -> Source:
    """A source that no code has to tell from the others."""
    return Source(SourceKind.OTHER, label)


TOOLKIT_OPTION = Source(SourceKind.OPTION, "toolkit")
ARCH_OPTION = Source(SourceKind.OPTION, "arch")
EARLIER_PLAN = elsewhere("the earlier plan's --arch")
PINNED = Source(SourceKind.PIN)
VISIBLE_GPUS = Source(SourceKind.GPUS)
FIRST_ON_PATH = Source(SourceKind.FIRST_ON_PATH)
USUAL_PLACE = Source(SourceKind.USUAL_PLACE)
INSTALLED_WHEEL = Source(SourceKind.WHEEL)
NOT_FOUND = Source(SourceKind.NOT_FOUND)
