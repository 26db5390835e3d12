"""Wheels through pip."""

import json
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement

from cudaup.errors import InstallError
from cudaup.model.package import Package
from cudaup.store.indexes.base import METAPACKAGE, Index, exactly, platform_tags, wheel_named
from cudaup.store.indexes.folder import Folder
from cudaup.store.indexes.isolation import place_from
from cudaup.store.indexes.program import failure, raise_if_limited, run_downloader, started
from cudaup.store.task import NotOfferedError, StoreTask
from cudaup.system.machine import Machine


class Pip(Index):
    def __init__(self, task: StoreTask, start: list[str]) -> None:
        super().__init__(task)
        self._start = [*start, "--no-input", "--disable-pip-version-check"]
        self._ahead: tuple[subprocess.Popen[str], str] | None = None
        self._noted: str | None = None

    @contextmanager
    def expecting(self, requirement: str, constraint: str, platform: str) -> Iterator[None]:
        """pip takes a second to start, so the download begins while the release is looked up."""
        if not self.task.downloads or platform != Machine.current().platform:
            yield
            return
        folder = self.task.new_folder("wheels")
        with open(constraints := f"{folder}.txt", "w", encoding="utf-8") as file:
            file.write(constraint)
        options = ["--only-binary", ":all:", "--dest", folder, "--constraint", constraints]
        command = [*self._start, "download", *options, requirement]
        with started(self.task, command, progress_on="stdout") as process:
            self._ahead = process, folder
            try:
                yield
            finally:
                self._ahead = None

    def releases(self) -> list[str]:
        return self._versions_of(METAPACKAGE)

    def newest_version(self, requirement: str) -> str:
        """Before 25.3, any other way of asking downloads the wheel."""
        wanted = Requirement(requirement)
        return next(iter(wanted.specifier.filter(self._versions_of(wanted.name))), "")

    def _versions_of(self, name: str) -> list[str]:
        said = self._run(["index", "versions"], [name])
        found = re.search(r"^Available versions: (.*)", said, re.MULTILINE)
        return found[1].strip().split(", ") if found else []

    def search(self, requirements: Sequence[str], platform: str) -> list[Package]:
        if not self.task.downloads and (packages := self._reported(requirements, platform)):
            return packages
        here = self._arrived(requirements, platform)
        rest = [requirement for requirement in requirements if requirement not in here]
        paths = [*here.values(), *(self._download(rest, platform) if rest else ())]
        return list(map(self.found_at, paths))

    def _arrived(self, requirements: Sequence[str], platform: str) -> dict[str, str]:
        """The files that the download ahead has brought. If it failed, the next one says why."""
        if not self._ahead or _is_look_up(requirements):
            return {}
        process, folder = self._ahead
        if process.returncode is None:
            self.task.say("downloading the wheels")
            process.communicate()
        here = {}
        for requirement in () if process.returncode else requirements:
            with suppress(NotOfferedError):
                here[requirement] = Folder(self.task, folder).newest(requirement, platform)
        return here

    def download(self, packages: Sequence[Package], platform: str) -> list[str]:
        paths = self._download(exactly(packages), platform)
        by_name = {wheel_named(os.path.basename(path), "").name: path for path in paths}
        return [by_name[package.name] for package in packages]

    def _download(self, requirements: Sequence[str], platform: str) -> list[str]:
        folder = self.task.new_folder("wheels")
        if shown := not _is_look_up(requirements):
            self.task.say(f"downloading {' '.join(requirements)}")
        self._run(["download", "--dest", folder, *_options(platform)], requirements, shown)
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]

    def _reported(self, requirements: Sequence[str], platform: str) -> list[Package]:
        """From 25.3 on, a dry run downloads no wheel. It has no hashes if the index has none."""
        report = os.path.join(folder := self.task.new_folder("report"), "report.json")
        arguments = ["install", "--dry-run", "--ignore-installed", "--target", folder]
        try:
            self._run([*arguments, "--report", report, *_options(platform)], requirements)
            with open(report, encoding="utf-8") as file:
                sources = [item["download_info"] for item in json.load(file)["install"]]
            return [
                wheel_named(
                    unquote(urlsplit(source["url"]).path).rpartition("/")[2],
                    source["archive_info"]["hashes"]["sha256"],
                )
                for source in sources
            ]
        except KeyError:
            return []
        except InstallError as error:
            if "no such option" in str(error):  # before 22.2
                return []
            raise

    def _run(self, arguments: list[str], wanted: Sequence[str], shown: bool = False) -> str:
        command = [*self._start, *arguments, *wanted]
        done = run_downloader(self.task, command, progress_on="stdout" if shown else "")
        note = _about_a_relative_place(done.stderr)
        if not done.returncode:
            if note and note != self._noted:
                self.task.say(note)
                self._noted = note
            return done.stdout or ""
        raise_if_limited("pip", done)
        noise = r"(?m)^WARNING: (Location|pip index|Retrying.*total=[1-9]).*"
        message = failure("pip", list(wanted), re.sub(noise, "", done.stderr))
        if note:
            message += f"\n{note}"
        # pip has one exit status, and ends in these words also for an index that it cannot reach.
        lacking = re.search(r"No matching distribution(?: found for (\S+))?", done.stderr)
        if lacking and "Retrying" not in done.stderr:
            raise NotOfferedError(message, lacking[1])
        raise InstallError(message)


def _about_a_relative_place(said: str) -> str | None:
    """A path in pip.conf starts from where pip runs, which is not the user's working folder."""
    for place in re.findall(r"(?m)^WARNING: Location '(.+)' is ignored", said):
        if place_from(".", place) != place:
            return (
                f"pip's settings name the relative path {place}, which is not used, since pip "
                "runs in a folder of its own. Make it absolute."
            )
    return None


def _is_look_up(requirements: Sequence[str]) -> bool:
    return len(requirements) == 1 and requirements[0].startswith(METAPACKAGE)


def _options(platform: str) -> list[str]:
    tags = [] if platform == Machine.current().platform else platform_tags(platform)
    return ["--no-deps", "--only-binary", ":all:", *(f"--platform={tag}" for tag in tags)]
