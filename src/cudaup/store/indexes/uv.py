"""Wheels through uv, which can find and unpack them, but has no command that saves one."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from http.client import HTTPException
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement

from cudaup.errors import InstallError
from cudaup.model.fix import Fix
from cudaup.model.package import Package
from cudaup.model.version import Version
from cudaup.store.archives import move_into, prune
from cudaup.store.indexes.base import METAPACKAGE, Index, exactly, wheel_named
from cudaup.store.indexes.program import failure, raise_if_limited, run_downloader
from cudaup.store.indexes.uv_settings import index_settings
from cudaup.store.task import NotOfferedError, StoreTask
from cudaup.system.machine import Machine
from cudaup.system.toml import parse_toml

_FIRST_WITH_PYLOCK = Version((0, 6, 15))


class Uv(Index):
    def __init__(self, task: StoreTask, start: list[str]) -> None:
        super().__init__(task)
        # Given a file, uv looks for no other, neither here nor in the folders above.
        settings = os.path.join(task.new_folder("settings"), "uv.toml")
        with open(settings, "w", encoding="utf-8") as file:
            file.write(index_settings(task.machine))
        self._program = start
        self._start = [*start, "--config-file", settings, "pip"]
        self._options = ["--no-deps", "--only-binary", ":all:", "--python", sys.executable]
        self._urls: dict[str, str] = {}

    def releases(self) -> list[str]:
        found: list[str] = []
        try:
            while True:  # uv lists no versions, so ask for the newest below each in turn
                below = f"<{found[-1]}" if found else ""
                found.append(
                    self.find([METAPACKAGE + below], self.task.machine.platform)[0].version
                )
        except NotOfferedError:
            return found

    def search(self, requirements: Sequence[str], platform: str) -> list[Package]:
        system, _, cpu = platform.partition("-")
        triple = f"{cpu}-pc-windows-msvc" if system == "windows" else f"{cpu}-manylinux_2_39"
        other = [] if platform == Machine.current().platform else ["--python-platform", triple]
        command = [*self._start, "compile", "-", "--format", "pylock.toml", *self._options, *other]
        done = run_downloader(self.task, command, "\n".join(requirements))
        if done.returncode:
            raise_if_limited("uv", done)
            message = failure("uv", list(requirements), done.stderr)
            if "No solution found" not in done.stderr:
                self._refuse_if_old()
                raise InstallError(message)
            words = set(re.findall(r"[\w-]+", done.stderr))
            named = (
                requirement
                for requirement in requirements
                if Requirement(requirement).name in words
            )
            raise NotOfferedError(message, next(named, None))
        packages = []
        for wheel in (entry["wheels"][0] for entry in parse_toml(done.stdout)["packages"]):
            url = wheel.get("url") or self._file_url(wheel["path"])
            file = wheel.get("name") or unquote(urlsplit(url).path).rpartition("/")[2]
            self._urls[file] = url
            sha256 = wheel.get("hashes", {}).get("sha256")
            packages.append(
                wheel_named(file, sha256) if sha256 else self.found_at(self._save(file))
            )
        return packages

    def download(self, packages: Sequence[Package], platform: str) -> list[str]:
        if any(package.file not in self._urls for package in packages):
            files = {
                package.name: package.file for package in self.find(exactly(packages), platform)
            }
            return [self._save(files[package.name]) for package in packages]
        return [self._save(package.file) for package in packages]

    def unpack(self, packages: Sequence[Package], folder: str) -> None:
        # uv unpacks whole wheels, so those that are trimmed go apart.
        for trimmed in {bool(package.only) for package in packages}:
            group = [package for package in packages if bool(package.only) == trimmed]
            target = self.task.new_folder("unpacked")
            self._install(group, target)
            if trimmed:
                prune(target, group)
            move_into(target, folder)

    def _refuse_if_old(self) -> None:
        said = run_downloader(self.task, [*self._program, "--version"]).stdout
        version = Version.parse(said.partition(" ")[2])
        if version and version < _FIRST_WITH_PYLOCK:
            raise InstallError(
                f"uv {version} is too old; installing needs {_FIRST_WITH_PYLOCK} or later",
                fix=Fix("upgrade uv, or set CUDAUP_INSTALLER=pip to use pip and its index"),
            )

    def _install(self, packages: list[Package], target: str) -> None:
        wanted = exactly(packages)
        lines = (f"{w} --hash=sha256:{p.sha256}" for w, p in zip(wanted, packages, strict=True))
        # Never symbolic links, through which the store would depend on uv's cache.
        options = ["--require-hashes", "--link-mode=hardlink", "--target", target, *self._options]
        shown = "" if [package.name for package in packages] == [METAPACKAGE] else "stderr"
        command = [*self._start, "install", "--requirements", "-", *options]
        done = run_downloader(self.task, command, "\n".join(lines), progress_on=shown)
        if done.returncode:
            raise_if_limited("uv", done)
            self._refuse_if_old()
            raise InstallError(failure("uv", wanted, done.stderr))

    def _save(self, file: str) -> str:
        from urllib.request import urlopen

        path = os.path.join(self.task.new_folder("wheels"), file)
        self.task.say(f"downloading {file}")
        with open(path, "wb") as target:
            try:
                with urlopen(self._urls[file], timeout=120) as source:
                    shutil.copyfileobj(source, target)
            except (OSError, HTTPException, ValueError) as error:
                raise InstallError(
                    f"cannot download {file}: {getattr(error, 'reason', type(error).__name__)}\n"
                    "For an index that needs a login, set up pip and CUDAUP_INSTALLER=pip."
                ) from None
        return path

    def _file_url(self, path: str) -> str:
        """A relative path starts from where uv ran, which is a folder in the job's scratch."""
        from pathlib import Path

        return Path(os.path.normpath(os.path.join(self.task.scratch, "cwd", path))).as_uri()
