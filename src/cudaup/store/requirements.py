"""Turning a SPEC into a specifier for NVIDIA's `cuda-toolkit` package."""

from cudaup.errors import InstallError
from cudaup.model.releases import known_releases
from cudaup.model.spec import Clause, Spec
from cudaup.model.version import Version


def specifier_for(spec: Spec) -> str:
    """It may admit too much, where `spec` names a build that came out after cudaup."""
    known = known_releases()
    admitted = [release for release, build in known.items() if spec.admits(build, release)]
    newest_known = max(known)
    may_be_newer = all(
        clause.comparison in (">", ">=", "!=") or clause.bound >= newest_known[: len(clause.bound)]
        for clause in spec.clauses
    )
    patch_of_known_series = any(
        len(clause.bound) == 3 and clause.bound.series in (release.series for release in known)
        for clause in spec.clauses
    )
    if not admitted and not may_be_newer and not patch_of_known_series:
        series = ", ".join(dict.fromkeys(str(release.series) for release in known))
        raise InstallError(f"NVIDIA has no wheels of CUDA {spec}\nThere are {series}.")

    bounds = [bound for clause in spec.clauses for bound in _bounds(clause, known)]
    return ",".join(dict.fromkeys(bounds)) or ">0"


def _bounds(clause: Clause, known: dict[Version, Version]) -> list[str]:
    comparison, bound = clause
    if clause.names_a_build:
        # Builds are not versions of this package: allow the series, less the releases that fail.
        around = {"==": "==", ">": ">=", ">=": ">=", "<": "<=", "<=": "<="}.get(comparison)
        bounds = _bounds(Clause(around, bound.series), known) if around else []
        for release, build in known.items():
            if release.series == bound.series and not clause.admits(build, release):
                bounds.append(f"!={release}.*")
        return bounds
    following = Version((*bound[:-1], bound[-1] + 1))
    spelled = {"<=": f"<{following}", ">": f">={following}", "<": f"<{bound}", ">=": f">={bound}"}
    return [spelled.get(comparison, f"{comparison}{bound}.*")]
