"""Starting the user's command on Windows, which has no exec."""

import errno
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cudaup.errors import BadInputError
from cudaup.system.machine import Machine, is_batch_file

# cmd has no escape for % on a command line. An empty slice of %cd% after it keeps it from pairing.
_PERCENT = "%%cd:~,%"
_EXTENDED_LIMITS, _KILL_ON_CLOSE, _SILENT_BREAKAWAY = 9, 0x2000, 0x1000
_SET_QUOTA_AND_TERMINATE = 0x101


def run_and_wait(
    machine: Machine, program: str, arguments: Sequence[str], stdout: int | None = None
) -> int:
    """Run `program` in the machine's environment, and return its status."""
    # Left to itself, Windows would search cudaup's own folder and PATH, not the plan's.
    if not os.path.dirname(program) or not os.path.isfile(program):
        raise FileNotFoundError(errno.ENOENT, "command not found")
    environ = {name: value for name, value in machine.environ.items() if name}
    words: str | list[str] = [program, *arguments]
    if is_batch_file(program):
        system = os.path.join(environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "cmd.exe")
        words, program = batch_command_line(program, arguments), system
    with _leaving_interrupts():
        try:
            process = subprocess.Popen(
                words, executable=program, env=environ, stdout=stdout, close_fds=False
            )
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            raise OSError(error.errno, "is not a program; put its interpreter before it") from None
        _end_with_us(process.pid)
        status = process.wait()
    # Crashes give statuses such as 0xC0000005, which sys.exit takes only as negative numbers.
    return status - (1 << 32) if status >= 1 << 31 else status


def batch_command_line(script: str, arguments: Sequence[str]) -> str:
    """A batch file's arguments pass through cmd, so each is quoted by cmd's rules."""
    words = [_quoted(script), *(w if _is_plain(w) else _quoted(w) for w in arguments)]
    return f'cmd.exe /d /e:on /v:off /s /c "{" ".join(words)}"'


def _is_plain(word: str) -> bool:
    return bool(re.fullmatch(r"[\w#$*+./:?@\\-]+", word, re.ASCII))


def _quoted(word: str) -> str:
    if "\n" in word or "\r" in word:
        raise BadInputError(
            f"a batch file cannot be given an argument with a line break: {word!r}\n"
            "Run the program that it starts instead."
        )
    # Backslashes before a quote are doubled for the program that the script hands them to.
    word = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word)
    return '"' + word.replace('"', '""').replace("%", _PERCENT) + '"'


@contextmanager
def _leaving_interrupts() -> Iterator[None]:
    """The command gets Ctrl-C and Ctrl-Break itself. It would inherit SIG_IGN, but not this."""
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGBREAK") if hasattr(signal, name)]
    former = [signal.signal(number, lambda *_: None) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, former, strict=True):
            signal.signal(number, handler)


def _end_with_us(pid: int) -> None:
    """As after an exec, killing cudaup kills the command, but not what the command has started."""
    if sys.platform == "win32":
        import ctypes

        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = ctypes.c_void_p
        # The job's handle stays open until this process ends.
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION: 144 bytes, with LimitFlags at byte 16.
        limits = (ctypes.c_uint32 * 36)(0, 0, 0, 0, _KILL_ON_CLOSE | _SILENT_BREAKAWAY)
        kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
        process = ctypes.c_void_p(kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        kernel.AssignProcessToJobObject(job, process)
        kernel.CloseHandle(process)
