"""SPEC: how a user names a toolkit."""

import operator
import re
from collections.abc import Iterable
from typing import NamedTuple

from cudaup.errors import BadInputError
from cudaup.model.releases import known_releases, releases_with_build
from cudaup.model.version import Version

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
_PLAIN = r"v?([0-9]+(?:\.[0-9]+)*)(?:\.\*)?"
_CLAUSE = r"(==|!=|>=|<=|~=|>|<|=)?\s*v?([0-9]{1,4}(?:\.[0-9]{1,4}){0,2})(?:\.\*|(?<=\.\d)\.0)?"
# As wheels have it: cu128, cu13, cuda12x, and the end of PyTorch's 2.8.0+cu128.
_WHEEL_TAG = r"(?:[0-9][\w.]*\+|\+)?cu(?:da)?(1[0-9]|[2-9])([0-9]?)x?"
_PACKAGE_NAME = r"^cuda(?:[ _-]?toolkit)?[ _@-]*"
_LATEST = "latest"


class Clause(NamedTuple):
    """One comparison. Only as many numbers count as the bound has, so `<=12.8` admits 12.8.93."""

    comparison: str
    bound: Version

    @property
    def names_a_build(self) -> bool:
        """Releases count 13.0.0, 13.0.1, ...; compiler builds start far higher, as 13.0.48."""
        return len(self.bound) == 3 and self.bound[2] >= 10

    def admits(self, build: Version, release: Version | None) -> bool:
        if len(self.bound) < 3 or self.names_a_build:
            versions = [build]
        else:
            versions = [release] if release else releases_with_build(build)
        if not versions:
            # The release is unknown, so only another series settles the comparison.
            if build.series == self.bound.series:
                return self.comparison == "!="
            versions = [build]
        compare = _COMPARISONS[self.comparison]
        return any(compare(version[: len(self.bound)], self.bound) for version in versions)


class Spec(NamedTuple):
    """A version, a range of versions, or a path."""

    text: str
    clauses: tuple[Clause, ...] = ()

    @property
    def is_path(self) -> bool:
        return not self.clauses

    @property
    def is_latest(self) -> bool:
        """It admits every version, until `among` has told it what there is."""
        return self.text == _LATEST and not self.is_path

    def among(self, builds: Iterable[Version | None]) -> "Spec":
        """Make `latest` stand for the newest of these builds. Any other SPEC stays as it is."""
        newest = max(filter(None, builds), default=None) if self.is_latest else None
        return self._replace(clauses=(Clause("==", newest),)) if newest else self

    def admits(self, build: Version | None, release: Version | None = None) -> bool:
        return build is not None and all(clause.admits(build, release) for clause in self.clauses)

    @property
    def why_impossible(self) -> str | None:
        """Why no release, known or yet to come, can be installed for it."""
        known, clauses = known_releases(), self.clauses
        exact = [
            clause.bound
            for clause in clauses
            if clause.comparison == "==" and len(clause.bound) > 1
        ]
        if len({bound.series for bound in exact}) > 1:
            return "a comma joins the bounds of one range, as in '>=12.4,<=13.0'"
        newest, series = max(known), dict.fromkeys(release.series for release in known)
        may_be_newer = all(
            clause.comparison in (">", ">=", "!=") or clause.bound >= newest[: len(clause.bound)]
            for clause in clauses
        )
        new_patch = any(
            len(clause.bound) == 3 and clause.bound.series in series for clause in clauses
        )
        exists = any(self.admits(build, release) for release, build in known.items())
        if exists or may_be_newer or new_patch:
            return None
        return f"there are {', '.join(map(str, series))}"

    def __str__(self) -> str:
        return self.text


def looks_like_path(text: str) -> bool:
    return "/" in text or "\\" in text or text in (".", "..", "~")


def parse_spec(text: str) -> Spec:
    if looks_like_path(text):
        return Spec(text)
    return _parse_versions(text, "a range ('>=12.8,<13') or a path (./cuda)")


def parse_release_spec(text: str) -> Spec:
    """For what is pinned or downloaded, which no path can name."""
    if looks_like_path(text):
        raise BadInputError(
            f"a version or a range is needed here, not the path {text}\n"
            "To use a path, set CUDAUP_TOOLKIT."
        )
    return _parse_versions(text, "or a range ('>=12.8,<13')")


def _parse_versions(text: str, other_forms: str) -> Spec:
    if text.strip().lower() == _LATEST:
        return Spec(_LATEST, (Clause(">=", Version((1,))),))
    clauses, plain = [], ",".join(map(_in_numbers, text.split(",")))
    for part in plain.lower().split(","):
        found = re.fullmatch(_CLAUSE, part.strip())
        bound = Version.parse(found[2]) if found else None
        if not found or not bound or (found[1] == "~=" and len(bound) == 1):
            raise BadInputError(
                f"malformed toolkit SPEC {text!r}\n"
                f"Write a version (13, 13.0, 13.0.2, 13.0.88, cu130), {other_forms}."
            )
        if found[1] == "~=":
            clauses += [Clause(">=", bound), Clause("==", Version(bound[:-1]))]
        else:
            clauses.append(Clause(found[1] if found[1] in _COMPARISONS else "==", bound))
    return Spec(plain.strip(), tuple(clauses))


def _in_numbers(part: str) -> str:
    """`12.8` for `cu128`, `cuda-12.8`, apt's `cuda-toolkit-12-8` and `12.8.x`."""
    word = part.strip().lower()
    if "cu" not in word and "x" not in word:
        return part
    version = word.lstrip("<>=!~ ")
    if tag := re.fullmatch(_WHEEL_TAG, version):
        return word.removesuffix(version) + ".".join(filter(None, tag.groups()))
    bare = re.sub(_PACKAGE_NAME, "", version)
    bare = re.sub(r"^([0-9]+)-([0-9])$", r"\1.\2", bare)
    return word.removesuffix(version) + re.sub(r"(?<=[0-9])(\.x)+$", "", bare)


def split_specs(texts: Iterable[str]) -> list[str]:
    """Each once. `12.4,13.0` admits nothing as a range, so it stands for each of its versions."""
    return list(dict.fromkeys(spec for text in texts for spec in _listed_in(text)))


def _listed_in(text: str) -> list[str]:
    parts = [part.strip() for part in text.split(",")]
    if _LATEST in map(str.lower, parts) and not looks_like_path(text):
        return parts
    plain = (re.fullmatch(_PLAIN, _in_numbers(part), re.I) for part in parts)
    versions = [f"{found[1]}." for found in plain if found]
    if len(versions) < len(parts) or all(map(max(versions, key=len).startswith, versions)):
        return [text]
    return parts
