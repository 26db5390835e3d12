"""What to install: a release, and which of its parts."""

from collections.abc import Iterable

from cudaup.light_typing import NamedTuple
from cudaup.model.shell import quoted
from cudaup.model.spec import Spec


class Request(NamedTuple):
    """`parts` come on top of the compilers, or if `minimal`, of ptxas and libdevice alone.

    A path as `spec` stands for a toolkit in the store, which gets the parts that it lacks.
    """

    spec: Spec
    parts: frozenset[str] = frozenset()
    minimal: bool = False


def install_command(spec: str, parts: Iterable[str] = ()) -> str:
    names = ",".join(sorted(parts))
    return f"cudaup install {quoted(spec)}" + (f" --with {names}" if names else "")
