"""Which PyTorch an isolated build gets, and so which CUDA it must be compiled with."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from cudaup.consumers.base.role import Context
from cudaup.consumers.pip_command import PipCommand, SourcePackage
from cudaup.inventory.installed import required_name
from cudaup.model.version import Version


class BuildTorch(NamedTuple):
    version: Version | None
    cuda: Version | None
    # The requirement to ask the index about, if its newest match decides.
    question: str = ""
    # Set if `cuda` is a guess.
    doubt: str | None = None


def isolated_torch(context: Context, command: PipCommand, source: SourcePackage) -> BuildTorch:
    from packaging.specifiers import SpecifierSet

    from cudaup.consumers.builds.published import torch_on_pypi

    allowed = SpecifierSet(
        ",".join(_clauses([*source.build_requires, *command.build_constraints()]))
    )
    pins = [clause.version for clause in allowed if clause.operator in ("==", "===")]
    chosen = next(iter(pins), context.index_answer)
    published = torch_on_pypi()
    version = Version.parse(chosen)
    if not version and not allowed.contains("999"):  # the table reaches to its upper bound
        version = max(
            (release for release in published if allowed.contains(str(release))), default=None
        )
    indexes = command.indexes()
    for place in (chosen, *indexes):
        if tag := re.search(r"(?:^|[+/])cu(1\d)(\d)\b", place):
            return BuildTorch(version, Version((int(tag[1]), int(tag[2]))))
    by_series = {release.series: cuda for release, cuda in published.items()}
    # uv's `auto` picks a build by the driver.
    if version and version.series in by_series and "auto" not in indexes:
        return BuildTorch(version, by_series[version.series])
    doubt = (
        f"{source.name} is built in isolation, and the CUDA of that build's PyTorch cannot be "
        "known; give the installer --no-build-isolation, or pin torch in a build constraint"
    )
    question = "" if version or "auto" in indexes else f"torch{allowed}"
    return BuildTorch(version, published[max(published)], question, doubt)


def _clauses(requirements: Iterable[str]) -> Iterable[str]:
    from packaging.requirements import InvalidRequirement, Requirement

    for text in requirements:
        try:
            requirement = Requirement(text) if required_name(text) == "torch" else None
        except InvalidRequirement:  # the installer will say so
            continue
        if requirement and (not requirement.marker or requirement.marker.evaluate()):
            yield from map(str, requirement.specifier)
