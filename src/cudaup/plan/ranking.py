"""The order in which toolkits are tried."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cudaup.model.problem import Problem, absence
from cudaup.model.releases import MISCOMPILING
from cudaup.model.source import Source
from cudaup.model.target import Target
from cudaup.model.toolkit import COMPILER_PARTS, Origin, Toolkit, describe_mix
from cudaup.model.version import Version


class Hint(NamedTuple):
    """A toolkit that the environment points to."""

    source: Source
    toolkit: Toolkit


class Ranking(NamedTuple):
    target: Target
    hints: Sequence[Hint] = ()
    # The release that an installed framework was built with, and that framework's name.
    framework_release: Version | None = None
    framework: str = ""

    def ordered(self, toolkits: Iterable[Toolkit]) -> list[Toolkit]:
        by_root = {toolkit.root: toolkit for toolkit in toolkits}
        # The sort is stable, so among equals the first path wins.
        order = sorted((by_root[root] for root in sorted(by_root)), key=self._merit, reverse=True)
        # Every project shares the store, so what one installs must not displace another's own.
        own = next((place for place, toolkit in enumerate(order) if _is_own(toolkit)), -1)
        hinted = [hint.toolkit.root for hint in self.hints]
        ahead = sorted(
            order[: own + 1], key=lambda t: t.kind is Origin.STORE and t.root not in hinted
        )
        return [*ahead, *order[own + 1 :]]

    def unfitness(self, toolkit: Toolkit) -> Problem | None:
        """Why `toolkit` cannot be the main one."""
        components = toolkit.components
        compiler = components.get("ptxas") or components.get("nvcc") or components.get("tileiras")
        if compiler is None:
            return absence("compiler")
        return self.target.objection(compiler, () if compiler.name == "nvcc" else None)

    def _merit(self, toolkit: Toolkit) -> tuple[object, ...]:
        version = toolkit.version or Version()
        hinted = [hint.toolkit.root for hint in self.hints]
        return (
            not toolkit.private,
            not miscompiles(toolkit),
            -hinted.index(toolkit.root) if toolkit.root in hinted else -len(hinted),
            self.matches_framework(toolkit),
            self.is_fully_supported(toolkit),
            version.series,
            toolkit.coherent,
            "nvcc" in toolkit.components,
            version,
            len(toolkit.components),
            toolkit.release or (),
        )

    def matches_framework(self, toolkit: Toolkit) -> bool:
        wanted, version = self.framework_release, toolkit.version
        return bool(wanted and version and version.series == wanted.series)

    def is_fully_supported(self, toolkit: Toolkit) -> bool:
        driver, version = self.target.driver, toolkit.version
        return bool(version and (not driver or version.series <= driver))


def _is_own(toolkit: Toolkit) -> bool:
    """Whether it is a whole, sound compiler in the job's own Python environment."""
    is_whole = bool(toolkit.working("nvcc")) and toolkit.coherent and not miscompiles(toolkit)
    return is_whole and toolkit.is_pythons_own


def miscompiles(toolkit: Toolkit) -> bool:
    return toolkit.version in MISCOMPILING


def compiler_mix(toolkit: Toolkit) -> str | None:
    """A mix that makes the toolkit's own programs fail. A lone ptxas has nothing to mix with."""
    if "nvcc" not in toolkit.components and "tileiras" not in toolkit.components:
        return None
    return describe_mix(toolkit.parts(COMPILER_PARTS).values())


def newest_first(toolkits: Iterable[Toolkit]) -> list[Toolkit]:
    """The order of listings: with nothing asked for, and frameworks' bundles at the end."""
    by_root = sorted(toolkits, key=lambda toolkit: toolkit.root)
    return sorted(by_root, key=lambda t: (not t.private, t.version or ()), reverse=True)
