"""CHOICE: what the user asks of a plan, from arguments and from CUDAUP_* variables."""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cudaup.errors import BadInputError
from cudaup.model.arch import Arch, in_order, parse_archs, split_archs
from cudaup.model.pin import Pin
from cudaup.model.source import ARCH_OPTION, TOOLKIT_OPTION, Source
from cudaup.model.spec import Spec, parse_spec
from cudaup.model.target import Target
from cudaup.model.toolkit import Toolkit
from cudaup.model.version import Version

StrPath = str | os.PathLike[str]
Words = str | int | float | Iterable[str | int | float] | None
# Beside CUDAUP_TOOLKIT, where a plan took that from a pin: a later plan reads the pin again.
PINNED_VARIABLE = "CUDAUP_PINNED"
# Set by a plan with --libs, so that doctor's fixes keep it.
LIBS_MARK = "CUDAUP_LIBS_APPLIED"


class Choice(NamedTuple):
    archs: tuple[Arch, ...] = ()
    driver: Version | None = None
    toolkit: Spec | None = None
    consumers: tuple[str, ...] = ()
    python: str | None = None
    install: bool = False
    strict: bool = False
    exact: bool = False
    # The project's, whose settings are already among the above.
    pin: Pin | None = None
    # The toolkit that no flag named, and what did: the variable, or PINNED.
    default_toolkit: tuple[Spec | None, Source] = (None, TOOLKIT_OPTION)
    # What --with asks the main toolkit to have.
    parts: frozenset[str] = frozenset()
    # Where `archs` comes from: the flag, the variable, or PINNED.
    archs_from: Source = ARCH_OPTION
    # The component that `which` asks for, and that --install therefore fetches.
    component: str = ""
    # Whether to make CUDA's run-time libraries loadable.
    libs: bool = False
    # What the package index answered to a role's question, which only --install asks.
    index_answer: str = ""
    # The roots that the environment pointed to when a hook was installed.
    hints: tuple[str, ...] = ()
    # What --arch and --driver themselves gave, which a nested plan falls back on.
    flagged: Target = Target()

    @property
    def named_by(self) -> Source:
        spec, source = self.default_toolkit
        return source if spec and spec == self.toolkit else TOOLKIT_OPTION


def parse_choice(
    environ: Mapping[str, str],
    *,
    arch: Words = None,
    driver: str | float | None = None,
    toolkit: str | None = None,
    consumers: Words = None,
    python: str | None = None,
    install: bool = False,
    strict: bool | None = None,
    exact: bool | None = None,
    libs: bool | None = None,
) -> Choice:
    """An argument that is None takes its variable's value; a blank variable counts as unset."""
    variable = ""

    def default(name: str, given: object) -> str | None:
        nonlocal variable
        value = environ.get(name, "").strip() if given is None else ""
        variable = name if value else ""
        return value or None

    try:
        archs = _archs(default("CUDAUP_ARCH", arch) or arch)
        level = _driver_level(default("CUDAUP_DRIVER", driver) or driver)
        named = default("CUDAUP_TOOLKIT", toolkit) or toolkit
        spec = None if named is None else parse_spec(named)
        names = split_words(default("CUDAUP_FOR", consumers) or consumers)
        strict = is_on(default("CUDAUP_STRICT", strict) or "") or bool(strict)
        exact = is_on(default("CUDAUP_EXACT", exact) or "") or bool(exact)
        libs = is_on(default("CUDAUP_LIBS", libs) or "") or bool(libs)
    except BadInputError as error:
        raise BadInputError(f"{variable}: {error}" if variable else str(error)) from None
    listed = tuple(map(str.lower, names))
    flagged = Target(() if arch is None else archs, None if driver is None else level)
    return Choice(
        archs, level, spec, listed, python, install, strict, exact, libs=libs, flagged=flagged
    )


def spec_text(toolkit: StrPath | Toolkit) -> str:
    """The SPEC for what the Python API takes as `toolkit`."""
    if isinstance(toolkit, Toolkit):
        return toolkit.root
    return os.path.abspath(toolkit) if isinstance(toolkit, os.PathLike) else str(toolkit)


def is_on(value: str) -> bool:
    word = value.strip().lower()
    if word not in ("1", "true", "yes", "on", "", "0", "false", "no", "off"):
        raise BadInputError(f"{value!r} is neither on nor off\nWrite 1 or 0.")
    return word in ("1", "true", "yes", "on")


def split_words(given: Words) -> list[str]:
    """Split at commas, semicolons and spaces. A blank item stays, for its reader to refuse."""
    spaced = (item.replace(";", " ").replace(",", " ") for item in _items(given))
    return [word for item in spaced for word in item.split() or [""]]


def arch_words(given: Words) -> list[str]:
    """Like `split_words`, but a GPU's name stays whole."""
    if _is_native(given):
        return split_words(given)
    return [word for item in _items(given) for word in split_archs(item)]


def _items(given: Words) -> list[str]:
    return [str(given)] if isinstance(given, str | int | float) else list(map(str, given or ()))


def _is_native(given: Words) -> bool:
    """nvcc's word for the visible GPUs, which are the default."""
    return [word.lower() for word in split_words(given)] == ["native"]


def _archs(given: Words) -> tuple[Arch, ...]:
    items = _items(given)
    return () if _is_native(items) else in_order(a for item in items for a in parse_archs(item))


def _driver_level(given: str | float | None) -> Version | None:
    if given is None:
        return None
    from cudaup.model.driver_versions import parse_driver

    return parse_driver(str(given))
