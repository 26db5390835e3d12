"""Running pip or uv, in a folder of their own."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from cudaup.errors import InstallError
from cudaup.store.indexes.isolation import downloader_environ
from cudaup.store.task import StoreTask
from cudaup.system.folders import temporary_files_in
from cudaup.system.limits import MEMORY, PROCESSES, exhausted_by, raise_if_exhausted
from cudaup.system.stopping import stop_deferred

# A variable outranks pip.conf, so these switch off what that file says about environments.
_NOTHING = "nothing.txt"
_PIP_AS_INSTALLED = {
    **dict.fromkeys(("PIP_CONSTRAINT", "PIP_REQUIREMENT"), _NOTHING),
    **dict.fromkeys(("PIP_REQUIRE_VIRTUALENV", "PIP_REQUIRE_HASHES", "PIP_USER"), "0"),
    **dict.fromkeys(("PIP_PRE", "PIP_QUIET"), "0"),
}
_PR_SET_PDEATHSIG = 1
# How Python and Rust say it, with no word on which limit is the cause.
_NO_THREAD = re.compile(r"can't start new thread|Os \{ code: 11,|\(os error 11\)")
_NO_MEMORY = re.compile(r"^memory allocation of \d+ bytes failed", re.M)


def run_downloader(
    task: StoreTask, command: list[str], text: str = "", progress_on: str = ""
) -> subprocess.CompletedProcess[str]:
    """Run it with `text` as its input. The stream named by `progress_on` is shown to the user."""
    with started(task, command, progress_on) as process:
        output, errors = process.communicate(text)
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


@contextmanager
def started(
    task: StoreTask, command: list[str], progress_on: str
) -> Iterator[subprocess.Popen[str]]:
    """The running downloader, which is killed if it outlasts the block."""
    with ExitStack() as stack:
        with stop_deferred():
            process = stack.enter_context(_start(task, command, progress_on))
            stack.callback(process.kill)
        yield process


def _start(task: StoreTask, command: list[str], progress_on: str) -> subprocess.Popen[str]:
    folder = task.new_folder("cwd")
    open(os.path.join(folder, _NOTHING), "wb").close()
    # Its temporary files go with the job's, even if both are killed.
    temporary = temporary_files_in(task.new_folder("tmp"))
    environ = {**downloader_environ(task.machine), **temporary, **_PIP_AS_INSTALLED}
    # Off a terminal, pip has no progress bar, only lines about scratch files.
    is_watched = progress_on == "stderr" or os.isatty(2)
    shown = progress_on if task.report and is_watched else ""
    try:
        return subprocess.Popen(
            command,
            env=environ,
            cwd=folder,
            stdin=subprocess.PIPE,  # our own stdin belongs to the command that `run` starts
            stdout=2 if shown == "stdout" else subprocess.PIPE,
            stderr=2 if shown == "stderr" else subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            preexec_fn=_ending_with_us(),
        )
    except OSError as error:
        raise_if_exhausted(error, f"while starting {command[0]}")
        raise InstallError(f"cannot start {command[0]}: {error.strerror}") from None


def _ending_with_us() -> Callable[[], None] | None:
    """An orphaned downloader would go on writing while the next install clears its folder."""
    if sys.platform != "linux":
        return None
    import ctypes

    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def raise_if_limited(name: str, done: subprocess.CompletedProcess[str]) -> None:
    """Raise LimitError if a downloader failed for lack of memory, threads or descriptors."""
    lines = (done.stderr or "").strip().splitlines()
    # A stack trace quotes code, and a warning is about something that was survived.
    if any(line.startswith("Traceback") for line in lines):
        lines = lines[-1:]
    said = "\n".join(line for line in lines if not line.startswith("WARNING"))
    if _NO_MEMORY.search(said) or (MEMORY.limit and _NO_THREAD.search(said)):
        raise MEMORY.exhausted(f"while running {name}")
    if resource := PROCESSES if _NO_THREAD.search(said) else exhausted_by(done.returncode, said):
        raise resource.exhausted(f"while running {name}")


def failure(name: str, wanted: list[str], said: str | None) -> str:
    """Say what failed, with the downloader's own words but not its stack trace."""
    lines = [line for line in (said or "").strip().splitlines() if line.strip()]
    if any(line.startswith("Traceback") for line in lines):
        lines = lines[-1:]
    told = "\n".join(f"  {line}" for line in lines[-12:]) or f"See {name}'s message above."
    if re.search(r"Retrying|Failed to fetch", said or ""):
        told += (
            f"\n{name} cannot reach its index. With no network, take packages from a folder: "
            "use `cudaup install --from FOLDER`, or set CUDAUP_PACKAGES."
        )
    return f"{name} could not get {' '.join(wanted)}\n{told}"
