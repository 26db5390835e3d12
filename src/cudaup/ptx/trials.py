"""Running the user's command under one toolkit's plan, apart from the other toolkits."""

import contextlib
import errno
import hashlib
import os
import select
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

from cudaup.errors import RefusedError
from cudaup.inventory.files import read_start
from cudaup.inventory.folders import work_folders
from cudaup.inventory.machine import Machine, resolved
from cudaup.inventory.stopping import end_process
from cudaup.inventory.windows_commands import run_and_wait
from cudaup.light_typing import NamedTuple
from cudaup.model.choice import Choice
from cudaup.model.edits import Environ
from cudaup.model.spec import Spec
from cudaup.model.toolkit import Toolkit
from cudaup.plan.applied import undone
from cudaup.plan.result import Plan
from cudaup.planning import planner_for

_JIT_CACHES = {
    "TRITON_CACHE_DIR": "triton",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TORCH_EXTENSIONS_DIR": "torch-extensions",
    "PYTORCH_KERNEL_CACHE_PATH": "torch-kernels",
    "CUDA_TILE_CACHE_DIR": "cutile",
    "CUPY_CACHE_DIR": "cupy",
    "NUMBA_CACHE_DIR": "numba",
    "TILELANG_CACHE_DIR": "tilelang",
    "FLASHINFER_WORKSPACE_BASE": "flashinfer",
    "DG_JIT_CACHE_DIR": "deepgemm",
    "VLLM_CACHE_ROOT": "vllm",
    "CUDA_CACHE_PATH": "driver",
}
_CODE_MAKERS = ("nvcc", "ptxas", "cicc", "libnvvm", "libdevice")


class Trial(NamedTuple):
    """With no `exit_status` the command was not started, and `problem` says why."""

    toolkit: Toolkit
    exit_status: int | None
    seconds: float = 0.0
    problem: str | None = None
    # The consumers that the plan could not move to this toolkit, with what they used.
    elsewhere: tuple[str, ...] = ()


def toolkit_id(toolkit: Toolkit) -> str:
    """A folder name. Build folders record the compiler's path, so the root counts too."""
    builds = sorted({part.version for part in toolkit.parts(_CODE_MAKERS).values() if part.version})
    digest = hashlib.sha256(ascii([toolkit.root, builds]).encode()).hexdigest()
    return f"{toolkit.version or 'unknown'}-{digest[:6]}"


def plan_for(
    machine: Machine,
    choice: Choice,
    toolkit: Toolkit,
    command: Sequence[str],
    report: Callable[[str], None] | None,
) -> Plan:
    """The row's variables go beneath the plan, where a nested plan does not undo them."""
    base, _ = undone(machine.environ)
    name = toolkit_id(toolkit)
    base.update(_own_caches(machine._replace(environ=base), name))
    base.update(CUDAUP_TOOLKIT=toolkit.root, CUDAUP_TOOLKIT_ID=name)
    named = choice._replace(toolkit=Spec(toolkit.root))
    return planner_for(machine._replace(environ=base), named, command, report=report).plan()


def _own_caches(machine: Machine, name: str) -> dict[str, str]:
    """A cache that the user has placed gets a subfolder there; the others go to cudaup's."""
    home = _writable_home(machine, name)
    caches = {variable: os.path.join(home, folder) for variable, folder in _JIT_CACHES.items()}
    # JAX keeps no cache unless it is given one.
    for variable in (*_JIT_CACHES, "JAX_COMPILATION_CACHE_DIR"):
        value = machine.environ.get(variable)
        if variable == "CUDA_TILE_CACHE_DIR" and value is not None and _is_off(value):
            del caches[variable]
        elif value:
            folders = machine.entries(value) if variable == "TILELANG_CACHE_DIR" else [value]
            apart = [os.path.join(folder, f"cudaup-{name}") for folder in folders]
            caches[variable] = machine.path_separator.join(apart)
    return caches


def _is_off(value: str) -> bool:
    return value.strip().lower() in ("", "0", "off", "none")


def _writable_home(machine: Machine, name: str) -> str:
    for parent in work_folders(machine, "each"):
        with contextlib.suppress(OSError):
            os.makedirs(home := os.path.join(parent, name), exist_ok=True)
            if os.access(home, os.W_OK):
                return home
    raise RefusedError(
        "there is no folder to keep its JIT caches in\nFix: set CUDAUP_CACHE_DIR to a writable one"
    )


def run_trial(
    machine: Machine, toolkit: Toolkit, plan: Plan, command: Sequence[str], stdout: int | None
) -> Trial:
    elsewhere = dict.fromkeys(
        f"{each.consumer} uses {each.toolkit.version or each.toolkit.root}"
        for each in plan.consumers
        if each.toolkit and each.toolkit.root != toolkit.root and not each.problem
    )
    start, problem = time.monotonic(), None
    try:
        words, job = _resolved(machine, command, plan.environ()), plan.environ()
        if machine.windows:
            status = run_and_wait(machine._replace(environ=job), words[0], words[1:], stdout)
        else:
            status = _call(words, job, stdout)
    except (FileNotFoundError, NotADirectoryError):
        status, problem = 127, f"{command[0]}: command not found"
    except BrokenPipeError:
        raise
    except OSError as error:
        status, problem = 126, f"{command[0]}: {error.strerror}"
    return Trial(toolkit, status, time.monotonic() - start, problem, tuple(elsewhere))


def _resolved(machine: Machine, command: Sequence[str], environ: Environ) -> list[str]:
    program = machine.command(command[0], environ) or command[0]
    # The same file by way of its overlay, since nvcc takes its root from the path it is run by.
    planned = machine.program_name(program) == "nvcc" and machine.which("nvcc", environ)
    return [
        planned if planned and resolved(planned) == resolved(program) else program,
        *command[1:],
    ]


def _call(command: list[str], environ: dict[str, str], stdout: int | None) -> int:
    environ.pop("", None)  # Python can read a nameless variable, but not pass it on
    # At a terminal the command stays in the foreground, where all its processes get Ctrl-C.
    own_group = sys.platform != "win32" and not _in_foreground()

    def start(words: list[str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(words, env=environ, stdout=stdout, start_new_session=own_group)

    try:
        process = start(command)
    except OSError as error:
        if error.errno != errno.ENOEXEC or "\0" in read_start(command[0], 128):
            raise
        process = start(["/bin/sh", *command])  # a script with no #! line
    try:
        status = process.wait()
    except BaseException as stop:
        end_process(process, stop, own_group)
        raise
    if status and _is_closed(stdout or 1):
        raise BrokenPipeError
    return 128 - status if status < 0 else status


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _is_closed(descriptor: int) -> bool:
    """Whether this is a pipe whose reader has gone."""
    if sys.platform == "win32":
        return False
    poll = select.poll()
    poll.register(descriptor, select.POLLERR)
    return any(events & select.POLLERR for _, events in poll.poll(0))
