"""The packages of a Python environment, each with its shared libraries."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

from cudaup.binaries.cache import Binaries
from cudaup.binaries.names import LIBRARY_NAME
from cudaup.model.version import Version
from cudaup.system import reads
from cudaup.system.reads import names_in_folder, read_bytes

# A folder on Python's path may be a whole project, with its data.
_WALK_LIMIT = 20_000
_NOT_PACKAGES = ("__pycache__", "build", "node_modules", "site-packages", "bin", "include")
_METADATA_LIMIT = 1 << 20


class InstalledPackage(NamedTuple):
    """A distribution, or a top-level package that no distribution's RECORD lists."""

    name: str
    version: str = ""
    # Its files of the kind that was asked for, each with the size that its RECORD gives, or 0.
    files: Mapping[str, int] = {}
    # Its Requires-Dist lines.
    requires: tuple[str, ...] = ()
    # Its dist-info folder, if it has one.
    record: str = ""
    # Whether its folder was too large to be searched to the end.
    is_cut_short: bool = False

    def __str__(self) -> str:
        return f"{self.name} {self.version}".rstrip()

    @property
    def cuda_major(self) -> int:
        """As the name of a wheel such as nvidia-nccl-cu12 tells it, or 0."""
        found = re.search(r"-cu(?:da)?(\d\d)x?$", self.name)
        return int(found[1]) if found else 0

    def requirement_for(self, name: str) -> str | None:
        """What this one asks of another distribution, with any extra or marker."""
        lines = (line for line in self.requires if required_name(line) == name)
        return next((re.sub(r"[ ()]", "", line.partition(";")[0]) for line in lines), None)

    def floor_of(self, name: str) -> Version | None:
        """The lowest version of another distribution that this one takes."""
        bound = re.search(r"[>=~]=([\d.]+)", self.requirement_for(name) or "")
        return Version.parse(bound[1]) if bound else None


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def required_name(line: str) -> str:
    return canonical(re.split(r"[^\w.-]", line.lstrip(), maxsplit=1)[0])


def installed_in(
    folders: Sequence[str], binaries: Binaries, wanted: re.Pattern[str] = LIBRARY_NAME
) -> list[InstalledPackage]:
    """`folders` is Python's path. Of two packages with one name, the first hides the other."""
    packages: dict[str, InstalledPackage] = {}
    for folder in folders:
        if not _is_standard_library(folder):
            for package in _packages_in(folder, binaries, wanted):
                packages.setdefault(package.name, package)
    return list(packages.values())


def _is_standard_library(folder: str) -> bool:
    return os.path.basename(folder) in ("lib-dynload", "DLLs") or reads.isfile(f"{folder}/os.py")


def _packages_in(
    folder: str, binaries: Binaries, wanted: re.Pattern[str]
) -> Iterator[InstalledPackage]:
    names = names_in_folder(folder)
    recorded: set[str] = set()
    for entry in (name for name in names if name.endswith(".dist-info")):
        record = os.path.join(folder, entry)
        facts = binaries.remembered(
            f"record {wanted.pattern}",
            [os.path.join(record, "RECORD"), record],
            partial(_read_record, record, wanted),
        )
        recorded.update(facts["tops"])
        name, _, version = entry.removesuffix(".dist-info").partition("-")
        files = {os.path.join(folder, path): size for path, size in facts["files"]}
        package = InstalledPackage(
            canonical(name), version, files, tuple(facts["requires"]), record
        )
        if facts["project"]:
            sources = list(_unrecorded(facts["project"], set(), wanted))
            sources += _unrecorded(os.path.join(facts["project"], "src"), set(), wanted)
            files = {**files, **{path: 0 for source in sources for path in source.files}}
            is_cut_short = any(source.is_cut_short for source in sources)
            package = package._replace(files=files, is_cut_short=is_cut_short)
        yield package
    yield from _unrecorded(folder, recorded, wanted)


def _read_record(record: str, wanted: re.Pattern[str]) -> dict[str, Any]:
    import csv
    import json
    from urllib.parse import urlparse
    from urllib.request import url2pathname

    def text(name: str, limit: int = -1) -> str:
        return read_bytes(os.path.join(record, name), limit).decode("utf-8-sig", "surrogateescape")

    lines = text("RECORD").replace("\0", "").splitlines()
    # Most lines are of no interest, and csv is only needed for a path with a comma in it.
    rows = csv.reader(line[:4096] for line in lines if wanted.search(_path_in(line)))
    header = takewhile(bool, re.split(r"\r\n?|\n", text("METADATA", _METADATA_LIMIT)))
    try:
        origin = json.loads(text("direct_url.json", _METADATA_LIMIT))
        project = origin["dir_info"]["editable"] and url2pathname(urlparse(origin["url"]).path)
    except (ValueError, KeyError, TypeError):
        project = ""
    return {
        "files": [
            [os.path.normpath(row[0]), int(row[-1]) if row[-1].isdecimal() else 0] for row in rows
        ],
        "tops": sorted({re.split(r"[/\\]", _path_in(line), maxsplit=1)[0] for line in lines}),
        "requires": [
            line.partition(":")[2].strip() for line in header if line.startswith("Requires-Dist:")
        ],
        "project": project,
    }


def _path_in(line: str) -> str:
    return line.rsplit(",", 2)[0].strip('"')


def _unrecorded(
    folder: str, recorded: set[str], wanted: re.Pattern[str]
) -> Iterator[InstalledPackage]:
    """What was copied, built in place, or put on PYTHONPATH."""
    is_site = os.path.basename(folder).endswith("-packages")
    for name in names_in_folder(folder):
        path, module = os.path.join(folder, name), name.partition(".")[0]
        if name in recorded or name in _NOT_PACKAGES or not module.isidentifier():
            continue
        if wanted.search(name):
            yield InstalledPackage(canonical(module), files={path: 0})
        elif name == module and (is_site or _looks_like_a_package(path, wanted)):
            files, is_cut_short = _walk(path, wanted)
            yield InstalledPackage(canonical(name), "", files, is_cut_short=is_cut_short)


def _looks_like_a_package(folder: str, wanted: re.Pattern[str]) -> bool:
    names = names_in_folder(folder)
    return "__init__.py" in names or folder.endswith("nvidia") or any(map(wanted.search, names))


def _walk(top: str, wanted: re.Pattern[str]) -> tuple[dict[str, int], bool]:
    files, seen = {}, 0
    for folder, subfolders, names in os.walk(top):
        names_in_folder(folder)  # for a recording, which cannot see into os.walk
        subfolders[:] = sorted(set(filter(str.isidentifier, subfolders)) - set(_NOT_PACKAGES))
        files.update(
            {os.path.join(folder, name): 0 for name in sorted(filter(wanted.search, names))}
        )
        seen += len(names) + len(subfolders)
        if seen > _WALK_LIMIT:
            return files, True
    return files, False
