"""The one value through which cudaup sees its platform and environment."""

import os
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cudaup.errors import BadInputError
from cudaup.model.choice import is_on
from cudaup.model.environ import Environ
from cudaup.system.reads import absolute, is_executable

# What Windows can start without being told the interpreter.
_RUNNABLE = (".com", ".exe", ".bat", ".cmd")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "COMPILER_PATH")


class _Facts(NamedTuple):
    environ: Environ
    system: str = "linux"
    cpu: str = "x86_64"
    # Put before every well-known absolute location, so that a folder can stand for a machine.
    sysroot: str = ""
    # The relative entry of PATH in which the job's command is a compiler. It counts like any other.
    command_entry: str = ""


class Machine(_Facts):
    __slots__ = ()

    def __new__(
        cls,
        environ: Environ,
        system: str = "linux",
        cpu: str = "x86_64",
        sysroot: str = "",
        command_entry: str = "",
    ) -> "Machine":
        if system == "windows":  # where Path and PATH are one variable, as in os.environ
            environ = {name.upper(): value for name, value in environ.items()}
        return super().__new__(cls, environ, system, cpu, sysroot, command_entry)

    @classmethod
    def current(cls, environ: Environ | None = None) -> "Machine":
        environ = dict(os.environ if environ is None else environ)
        if sys.platform == "win32":
            return cls(environ, "windows", "aarch64" if "ARM64" in sys.version else "x86_64")
        # The variable is for cudaup's own tests, which must not see this machine's driver.
        return cls(environ, sys.platform, os.uname().machine, environ.get("_CUDAUP_SYSROOT", ""))

    @property
    def windows(self) -> bool:
        return self.system == "windows"

    @property
    def platform(self) -> str:
        return f"{self.system}-{self.cpu}"

    @property
    def path_separator(self) -> str:
        return ";" if self.windows else ":"

    @property
    def searches_system(self) -> bool:
        return not self.is_set("CUDAUP_NO_SYSTEM")

    def is_set(self, switch: str) -> bool:
        try:
            return is_on(self.environ.get(switch, ""))
        except BadInputError as error:
            raise BadInputError(f"{switch}: {error}") from None

    def size_limit(self, variable: str, default_megabytes: int) -> int:
        """In bytes."""
        text = self.environ.get(variable, "").strip() or str(default_megabytes)
        if not (text.isascii() and text.isdigit() and len(text) < 12):
            raise BadInputError(f"{variable}: {text!r} is not a whole number of megabytes")
        return int(text) * 1_000_000

    def variable(self, name: str) -> str:
        """The key under which the environment holds `name`."""
        return name.upper() if self.windows else name

    def program(self, name: str) -> str:
        return f"{name}.exe" if self.windows and not name.lower().endswith(_RUNNABLE) else name

    def program_under(self, root: str, name: str) -> str:
        return os.path.join(root, "bin", self.program(name))

    def program_name(self, path: str) -> str:
        name = os.path.basename(path)
        if not self.windows:
            return name
        return name.lower()[: -4 if name.lower().endswith(_RUNNABLE) else None]

    def entries(self, value: str | None) -> list[str]:
        """The folders of a PATH-like value."""
        if value and '"' in value and self.windows:  # quotes are dropped, and protect a `;`
            pieces = enumerate(value.split('"'))
            value = "".join(text if n % 2 else text.replace(";", "\0") for n, text in pieces)
            return [entry for entry in value.split("\0") if entry]
        return [entry for entry in (value or "").split(self.path_separator) if entry]

    def search_folders(self, variable: str, environ: Environ | None = None) -> list[str]:
        """The entries of a search path in which cudaup may look for something to run or load.

        A relative entry stands for whatever the working folder holds, and so is left out.
        """
        value = (self.environ if environ is None else environ).get(variable)
        if variable != "PATH":
            return list(filter(os.path.isabs, self.entries(value)))
        entries = self.entries(os.defpath if value is None else value)
        return [entry for entry in entries if os.path.isabs(entry) or entry == self.command_entry]

    def without_relative_entries(self) -> dict[str, str]:
        """The environment for a program that cudaup starts for its own purposes."""
        # A hooked Python would make a plan of its own, and start this program again for that.
        environ = {**self.environ, "CUDAUP_NO_HOOK": "1"}
        for name in filter(environ.__contains__, _SEARCH_PATHS):
            environ[name] = self.path_separator.join(map(absolute, self.search_folders(name)))
            if not environ[name]:  # an empty entry is the working folder too
                del environ[name]
        return environ

    def which(self, name: str, environ: Environ | None = None) -> str | None:
        """The first such program in `search_folders`. A name with a folder stands for itself."""
        if os.path.dirname(name):
            if self.windows and is_executable(self.program(name)):
                name = self.program(name)
            return absolute(name) if is_executable(name) else None
        return next(self._on_path(name, environ), None)

    def command(self, name: str, environ: Environ | None = None) -> str | None:
        """The file that a shell would start for `name`, which may be the working folder's.

        This is only for what the job itself runs. On Windows it may be a batch file.
        """
        environ = self.environ if environ is None else environ
        if not self.windows:
            folders = (
                [""] if os.path.dirname(name) else self.entries(environ.get("PATH", os.defpath))
            )
            paths = [os.path.join(folder, name) for folder in folders]
            return next((absolute(path) for path in paths if is_executable(path)), None)
        listed = self.entries(environ.get("PATHEXT", "").lower())
        suffixes = [suffix for suffix in listed if suffix in _RUNNABLE] or _RUNNABLE
        names = (
            [name] if name.lower().endswith(_RUNNABLE) else [name + suffix for suffix in suffixes]
        )
        # cmd looks in the working folder first. Here it is last, so that it cannot shadow a plan.
        folders = [] if os.path.dirname(name) else self.entries(environ.get("PATH"))
        paths = [os.path.join(folder, file) for folder in (*folders, "") for file in names]
        return next((absolute(path) for path in (*paths, name) if is_executable(path)), None)

    def which_all(self, name: str) -> list[str]:
        return list(self._on_path(name, None))

    def _on_path(self, name: str, environ: Environ | None) -> Iterator[str]:
        for folder in self.search_folders("PATH", environ):
            if is_executable(path := f"{folder}{os.sep}{self.program(name)}"):
                yield absolute(path)


def is_batch_file(path: str) -> bool:
    return path.lower().endswith((".bat", ".cmd"))


def set_variables(changes: Mapping[str, str | None]) -> None:
    """Change this process's own environment. None unsets."""
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def cores() -> int:
    """Those that this process may use, which in a container or a batch job are not all."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def host_name() -> str:
    """Without importing socket, which is slow."""
    return os.environ.get("COMPUTERNAME", "") if sys.platform == "win32" else os.uname().nodename
