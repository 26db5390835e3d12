"""What a pip or uv command is going to install, read from its words and the files they name."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cudaup.inventory.installed import required_name
from cudaup.inventory.installers import Installer
from cudaup.model.environ import Environ
from cudaup.model.nvcc_options import values
from cudaup.system.reads import absolute, read_bytes

_SIZE_LIMIT = 1 << 20
_NESTING_LIMIT = 8
_LISTS = ("-r", "--requirement", "--requirements")
_BUILD_CONSTRAINTS = ("-b", "--build-constraint", "--build-constraints")
_INDEXES = ("-i", "--index-url", "--index", "--default-index", "--extra-index-url")
# Options whose value could be taken for a package or a project.
_WITH_VALUES = (
    *(*_LISTS, *_BUILD_CONSTRAINTS, *_INDEXES, "-c", "--constraint", "-f", "--find-links"),
    *("-p", "--python", "-t", "--target", "--prefix", "-w", "--wheel-dir", "-o", "--out-dir"),
    *("--no-binary", "--only-binary", "--no-build-isolation-package", "--cache-dir", "--src"),
)
_UV_INDEX_VARIABLES = (
    "UV_TORCH_BACKEND",
    "UV_INDEX",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "UV_EXTRA_INDEX_URL",
)
_PIP_INDEX_VARIABLES = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL")
_FALSE = ("0", "false", "no", "off", "n", "f")


class SourcePackage(NamedTuple):
    """A package that may be built. Only a local project tells what its build requires."""

    name: str
    build_requires: tuple[str, ...] = ()


class PipCommand(NamedTuple):
    installer: Installer
    environ: Environ

    def sources(self) -> list[SourcePackage]:
        words = self.installer.arguments
        pairs = zip(["", *words], words, strict=False)
        named = [word for before, word in pairs if before not in _WITH_VALUES and word[:1] != "-"]
        for path in values(words, _LISTS):
            named += _lines_of(path)
        if self.installer.takes_the_project:
            named.append(".")
        return [source for word in named for source in _sources_in(word)]

    def isolates(self, package: str) -> bool:
        """Whether the package is built in an environment of its own."""
        words, environ = self.installer.arguments, self.environ
        if "--no-build-isolation" in words:
            return False
        if not self.installer.is_uv:  # pip reads this variable the other way round
            return environ.get("PIP_NO_BUILD_ISOLATION", "1").lower() not in _FALSE
        settings = _at(_project("."), "tool", "uv")
        exempt = [
            *values(words, ("--no-build-isolation-package",)),
            *_texts(settings, "no-build-isolation-package"),
        ]
        is_off = environ.get("UV_NO_BUILD_ISOLATION", "0").lower() not in _FALSE
        is_off = is_off or _at(settings, "no-build-isolation") is True
        return not is_off and package not in map(required_name, exempt)

    def build_constraints(self) -> list[str]:
        """The requirements that hold in isolated builds. pip's own -c is not among them."""
        is_uv = self.installer.is_uv
        names = ("UV_BUILD_CONSTRAINT",) if is_uv else ("PIP_BUILD_CONSTRAINT", "PIP_CONSTRAINT")
        files = values(self.installer.arguments, _BUILD_CONSTRAINTS)
        files += [path for name in names for path in self.environ.get(name, "").split()]
        own = _texts(_project("."), "tool", "uv", "build-constraint-dependencies") if is_uv else []
        return [*own, *(line for path in files for line in _lines_of(path))]

    def indexes(self) -> list[str]:
        """The indexes and PyTorch backends that are asked for, on the command line first."""
        names = _UV_INDEX_VARIABLES if self.installer.is_uv else _PIP_INDEX_VARIABLES
        given = values(self.installer.arguments, (*_INDEXES, "--torch-backend"))
        return [*given, *(self.environ[name] for name in names if self.environ.get(name))]


def _sources_in(word: str) -> Iterator[SourcePackage]:
    word = word.partition("[")[0] if word[:1] in "./" else word
    file_name = re.split(r"[/\\]", word.rstrip("/\\"))[-1]
    if file_name.endswith(".whl"):
        return
    if re.match(r"[\w.\[\], -]+@", word):  # name @ url
        yield SourcePackage(required_name(word))
    elif archive := re.fullmatch(r"(.+?)-v?\d.*\.(tar\.gz|zip)", file_name):
        yield SourcePackage(required_name(archive[1]))
    elif "://" in word:  # a repository, which is usually named after its package
        yield SourcePackage(required_name(re.split(r"\.git|[@#]", word.split("/", 4)[-1])[0]))
    elif word[:1] == "." or file_name != word:
        project = _project(word)
        name = str(_at(project, "project", "name") or os.path.basename(absolute(word)))
        yield SourcePackage(required_name(name), tuple(_texts(project, "build-system", "requires")))
        yield from (
            SourcePackage(required_name(line))
            for line in _texts(project, "project", "dependencies")
        )
    else:
        yield SourcePackage(required_name(word))


def _lines_of(path: str, depth: int = 0) -> Iterator[str]:
    """The requirements in a file, and in those that it includes."""
    for line in _text_of(path).splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash.*|\s*\\$", "", line).strip()
        if nested := re.match(r"(?:-r|--requirement)[\s=]*(.+)", line):
            if depth < _NESTING_LIMIT:
                yield from _lines_of(os.path.join(os.path.dirname(path), nested[1]), depth + 1)
        elif (line := re.sub(r"^(-e|--editable)\s+", "", line)) and line[0] != "-":
            yield line


def _project(folder: str) -> dict[str, Any]:
    """A pyproject.toml that cannot be read is the installer's to report."""
    if not (text := _text_of(os.path.join(folder, "pyproject.toml"))):
        return {}
    from cudaup.system.toml import parse_toml

    try:
        return parse_toml(text)
    except (ValueError, RecursionError):
        return {}


def _text_of(path: str) -> str:
    content = read_bytes(absolute(path), _SIZE_LIMIT)
    return content.decode(json.detect_encoding(content), "replace")


def _at(document: object, *keys: str) -> object:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def _texts(document: object, *keys: str) -> Sequence[str]:
    found = _at(document, *keys)
    return [item for item in found if isinstance(item, str)] if isinstance(found, list) else []
