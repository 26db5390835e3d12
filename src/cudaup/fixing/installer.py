"""Running pip or uv on the job's environment."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec

from cudaup.advice.commands import pip_words
from cudaup.errors import InstallError, RefusedError
from cudaup.fixing.repairs import PackageStep
from cudaup.inventory.installed import canonical
from cudaup.inventory.package_manager import is_by_uv
from cudaup.inventory.python_env import PythonEnv
from cudaup.model.fix import PipInstall, PipUninstall
from cudaup.store.indexes.isolation import downloader_environ, place_from
from cudaup.store.task import StoreTask
from cudaup.system.stopping import end_process, stop_deferred

_CONSTRAINTS = ("PIP_CONSTRAINT", "UV_CONSTRAINT")


class Installer:
    """It works in an empty folder, so that no project's modules or settings have a say."""

    def __init__(self, task: StoreTask, python: PythonEnv) -> None:
        machine, self._task = task.machine, task
        uv = machine.which("uv") if is_by_uv(machine, python) else None
        self._is_uv = bool(uv)
        if uv:
            self._install = [uv, "pip", "install", "-p", python.executable]
        elif python.locate("pip"):
            self._install = [python.executable, "-m", "pip", "install"]
        elif find_spec("pip"):
            self._install = [sys.executable, "-m", "pip", "--python", python.executable, "install"]
        else:
            raise RefusedError(f"{python.executable} has no pip, and uv is not on PATH")
        self._environ = downloader_environ(machine)
        # What is on PYTHONPATH would pass for installed.
        self._environ.pop("PYTHONPATH", None)
        for name in filter(machine.environ.get, _CONSTRAINTS):
            self._environ[name] = " ".join(
                place_from(".", p) for p in machine.environ[name].split()
            )

    def resolve(self, steps: Sequence[PackageStep]) -> dict[str, str | None]:
        """The version that each changed package would get, or None. Raises InstallError."""
        changes: dict[str, str | None] = {}
        for step in steps:
            if isinstance(step, PipUninstall):
                changes.update(dict.fromkeys(step.names))
            elif self._is_uv:
                said = self._run([*self._words(step), "--dry-run"], is_shown=False)
                changes.update(re.findall(r"(?m)^ \+ (\S+?)==(\S+)", said))
            else:
                report = os.path.join(self._task.scratch, "report.json")
                self._run([*self._words(step), "--dry-run", "--report", report], is_shown=False)
                with open(report, encoding="utf-8") as file:
                    packages = [entry["metadata"] for entry in json.load(file)["install"]]
                changes.update({canonical(p["name"]): p["version"] for p in packages})
        return changes

    def apply(self, step: PackageStep, inherited: Sequence[int]) -> None:
        self._run(self._words(step), bool(self._task.report), inherited)

    def _words(self, step: PackageStep) -> list[str]:
        if isinstance(step, PipUninstall):
            return pip_words(self._install, step)
        # Building a package would run its code, and could take an hour.
        flags = ["--only-binary", ":all:"]
        if folder := self._task.offline_folder:
            flags += ["--no-index", "--find-links", folder]
            step = step._replace(index_url="") if isinstance(step, PipInstall) else step
        return [*pip_words(self._install, step), *flags]

    def _run(self, words: list[str], is_shown: bool, inherited: Sequence[int] = ()) -> str:
        """A shown installer writes to stderr, since stdout is for the result."""
        with stop_deferred():
            process = subprocess.Popen(
                words,
                env=self._environ,
                cwd=self._task.scratch,
                stdin=subprocess.DEVNULL,
                stdout=sys.__stderr__ if is_shown else subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=() if sys.platform == "win32" else inherited,
            )
        try:
            said = (process.communicate()[0] or b"").decode(errors="replace")
        except BaseException as cause:
            end_process(process, cause, own_group=False)
            raise
        if process.returncode:
            lines = [line for line in said.splitlines() if line.strip()][-4:]
            name = "uv" if self._is_uv else "pip"
            raise InstallError(
                "\n  ".join([f"{name} exited with status {process.returncode}", *lines])
            )
        return said
