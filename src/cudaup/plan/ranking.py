"""The order in which toolkits are tried."""

from collections.abc import Iterable, Sequence

from cudaup.light_typing import NamedTuple
from cudaup.model.releases import MISCOMPILING
from cudaup.model.target import Target
from cudaup.model.toolkit import COMPILER_PARTS, Toolkit, describe_mix
from cudaup.model.version import Version


class Hint(NamedTuple):
    """A toolkit that the environment points to. `source` is a variable, or a few words."""

    source: str
    toolkit: Toolkit


class Ranking(NamedTuple):
    target: Target
    hints: Sequence[Hint] = ()
    torch_release: Version | None = None

    def ordered(self, toolkits: Iterable[Toolkit]) -> list[Toolkit]:
        by_root = {toolkit.root: toolkit for toolkit in toolkits}
        # The sort is stable, so among equals the first path wins.
        return sorted((by_root[root] for root in sorted(by_root)), key=self._merit, reverse=True)

    def reason(self, toolkit: Toolkit) -> str:
        if hint := next((each for each in self.hints if each.toolkit.root == toolkit.root), None):
            return f"hinted by {hint.source}"
        if self.is_torchs(toolkit):
            return "the release that PyTorch was built with"
        if self.target.driver and self._fully_supported(toolkit):
            return (
                f"the newest that suits and that a CUDA {self.target.driver} driver fully supports"
            )
        return "the newest that suits"

    def unfitness(self, toolkit: Toolkit) -> str | None:
        """Why `toolkit` cannot be the main one."""
        components = toolkit.components
        compiler = components.get("ptxas") or components.get("nvcc") or components.get("tileiras")
        if compiler is None:
            return "has no compiler"
        return self.target.objection(compiler, () if compiler.name == "nvcc" else None)

    def _merit(self, toolkit: Toolkit) -> tuple[object, ...]:
        version = toolkit.version or Version()
        hinted = [hint.toolkit.root for hint in self.hints]
        return (
            not toolkit.private,
            not miscompiles(toolkit),
            -hinted.index(toolkit.root) if toolkit.root in hinted else -len(hinted),
            self.is_torchs(toolkit),
            self._fully_supported(toolkit),
            version.series,
            toolkit.coherent,
            "nvcc" in toolkit.components,
            version,
            len(toolkit.components),
            toolkit.release or (),
        )

    def is_torchs(self, toolkit: Toolkit) -> bool:
        wanted, version = self.torch_release, toolkit.version
        return bool(wanted and version and version.series == wanted.series)

    def _fully_supported(self, toolkit: Toolkit) -> bool:
        driver, version = self.target.driver, toolkit.version
        return bool(version and (not driver or version.series <= driver))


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
    return sorted(by_root, key=lambda each: (not each.private, each.version or ()), reverse=True)
