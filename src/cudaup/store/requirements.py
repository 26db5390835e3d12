"""Turning a SPEC into a specifier for NVIDIA's `cuda-toolkit` package."""

from cudaup.errors import InstallError
from cudaup.model.releases import known_releases
from cudaup.model.spec import Clause, Spec
from cudaup.model.version import Version


def specifier_for(spec: Spec) -> str:
    """It may admit too much, where `spec` names a build that came out after cudaup."""
    check_possible(spec)
    known = known_releases()
    bounds = [bound for clause in spec.clauses for bound in _bounds(clause, known)]
    return ",".join(dict.fromkeys(bounds)) or ">0"


def check_possible(spec: Spec) -> None:
    if reason := spec.why_impossible:
        raise InstallError(f"NVIDIA has no wheels of CUDA {spec}: {reason}")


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
