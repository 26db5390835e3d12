"""Exact packages, as the store's manifests and a project's lock record them."""

import re
from typing import Any, NamedTuple

from cudaup.model.version import Version

WHEEL, CONDA = "wheel", "conda"
# These values reach command lines and file names, and a lock may come from anyone.
_WORD = r"[A-Za-z0-9_][A-Za-z0-9_.+!-]*"
_FORMS = {
    "name": _WORD,
    "version": _WORD,
    "source": f"{WHEEL}|{CONDA}",
    "file": f"({_WORD}/)?{_WORD}",
    "sha256": "[0-9a-f]{64}",
}


class Package(NamedTuple):
    """One archive. A conda package's `file` starts with its subdir."""

    name: str
    version: str
    source: str
    file: str
    sha256: str
    # The names of the only files to take from it; empty for all.
    only: tuple[str, ...] = ()

    def covers(self, other: "Package") -> bool:
        return self.sha256 == other.sha256 and self.only in ((), other.only)

    def keeps(self, path: str) -> bool:
        """Whether a file of this package belongs in the store. Its licence always does."""
        folder, _, name = path.replace("\\", "/").rpartition("/")
        return not self.only or name.removesuffix(".exe") in self.only or ".dist-info" in folder


class Selection(NamedTuple):
    """The packages that give one release's `parts`, on one platform."""

    release: Version
    # CONDA for a conda prefix, WHEEL for a tree of wheels.
    layout: str
    parts: frozenset[str]
    packages: tuple[Package, ...]

    def covers(self, other: "Selection") -> bool:
        return not self.lacking(other)

    def can_take(self, other: "Selection") -> bool:
        """Whether `other` can be added without replacing a package."""
        hashes = {package.name: package.sha256 for package in self.packages}
        agree = all(
            hashes.get(package.name, package.sha256) == package.sha256 for package in other.packages
        )
        return agree and (self.release, self.layout) == (other.release, other.layout)

    def lacking(self, other: "Selection") -> list[Package]:
        return [
            package
            for package in other.packages
            if not any(own.covers(package) for own in self.packages)
        ]

    def plus(self, other: "Selection") -> "Selection":
        by_name = {package.name: package for package in (*self.packages, *self.lacking(other))}
        return self._replace(parts=self.parts | other.parts, packages=tuple(by_name.values()))

    def as_json(self) -> dict[str, Any]:
        return {
            "release": str(self.release),
            "layout": self.layout,
            "parts": sorted(self.parts),
            "packages": [
                {key: value for key, value in package._asdict().items() if value}
                for package in sorted(self.packages)
            ],
        }


def selection_from(data: Any, hashed: bool = True) -> Selection:
    """Read what `as_json` wrote. Raises ValueError, saying what is wrong."""
    try:
        release = Version.parse(data["release"])
        packages = tuple(_package_from(record, hashed) for record in data["packages"])
        if not release or not packages or data["layout"] not in (WHEEL, CONDA):
            raise ValueError("its release, layout or packages are malformed")
        return Selection(release, data["layout"], frozenset(map(str, data["parts"])), packages)
    except KeyError as error:
        raise ValueError(f"{error} is missing") from None
    except (TypeError, AttributeError):
        raise ValueError("a value has the wrong type") from None


def _package_from(data: Any, hashed: bool) -> Package:
    fields = {key: data.get(key, "").strip() for key in _FORMS}
    fields["sha256"] = fields["sha256"].lower()
    for key, form in _FORMS.items() if hashed else ():
        if not re.fullmatch(form, fields[key]):
            raise ValueError(f"the {key} of {fields['name']!r} is malformed: {fields[key]!r}")
    return Package(**fields, only=tuple(map(str, data.get("only", ()))))
