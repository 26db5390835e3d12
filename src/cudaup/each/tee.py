"""Copying a command's output to a log, while it still goes where it would have gone."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator

from cudaup.system.threads import starting_threads

_CHUNK = 1 << 16
_SLICE_SECONDS = 0.1


class Tee:
    """`failure` says why the log is not whole. The command is not disturbed by that."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._lock = threading.Lock()
        self.failure: OSError | None = None

    @contextlib.contextmanager
    def copying(self, stdout: int) -> Iterator[None]:
        """What is started within this, and writes to `stdout` or stderr, is logged."""
        descriptors = list(filter(_is_open, dict.fromkeys([stdout, 2])))
        # Streams that go to one place share a channel, which keeps their order.
        is_one_place = len(descriptors) == 2 and os.path.sameopenfile(*descriptors)
        groups = [descriptors] if is_one_place else [[one] for one in descriptors]
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        with contextlib.ExitStack() as stack:
            try:
                self._log = stack.enter_context(open(self._path, "xb", 0, opener=_privately))
            except OSError as error:
                self.failure, groups = error, []
            for group in groups:
                stack.enter_context(self._channel(group))
            yield

    @contextlib.contextmanager
    def _channel(self, descriptors: list[int]) -> Iterator[None]:
        originals = {descriptor: os.dup(descriptor) for descriptor in descriptors}
        reader, writer = _like(descriptors[0])
        pump = _Pump(self, reader, os.dup(descriptors[0]))
        with starting_threads():
            pump.start()
        try:
            for descriptor in descriptors:
                os.dup2(writer, descriptor)
            yield
        finally:
            for descriptor, original in originals.items():
                os.dup2(original, descriptor)
                os.close(original)
            pump.catch_up(writer)

    def record(self, chunk: bytes) -> None:
        with self._lock:
            try:
                if not (self.failure or self._log.closed):
                    _write_all(self._log.fileno(), chunk)
            except OSError as error:
                self.failure = error


class _Pump(threading.Thread):
    """A server that the command leaves running holds the channel open, so no end is awaited."""

    def __init__(self, tee: Tee, reader: int, target: int) -> None:
        super().__init__(daemon=True)
        self._tee, self._reader, self._target = tee, reader, target
        self._mark: bytes | None = None
        self._caught_up = threading.Event()

    def catch_up(self, writer: int) -> None:
        """Wait until all that is in the channel has been passed on."""
        self._mark = os.urandom(16).hex().encode()
        with contextlib.suppress(OSError):  # the pump has ended
            _write_all(writer, self._mark)
        os.close(writer)
        while not self._caught_up.wait(_SLICE_SECONDS):
            pass

    def run(self) -> None:
        # If the target's reader has gone, closing the channel tells the command so.
        with contextlib.suppress(OSError):
            held = b""
            while chunk := os.read(self._reader, _CHUNK):
                if not self._mark or self._caught_up.is_set():
                    self._pass_on(chunk)
                    continue
                before, mark, after = (held := held + chunk).partition(self._mark)
                if mark:
                    self._pass_on(before + after)
                    self._caught_up.set()
        os.close(self._reader)
        os.close(self._target)
        self._caught_up.set()

    def _pass_on(self, chunk: bytes) -> None:
        self._tee.record(chunk)
        _write_all(self._target, chunk)


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)  # a job may print secrets


def _like(descriptor: int) -> tuple[int, int]:
    """A terminal for a terminal, so that the command keeps its colours and progress bars."""
    if sys.platform != "win32" and os.isatty(descriptor):
        import fcntl
        import termios

        with contextlib.suppress(OSError, termios.error):
            size = fcntl.ioctl(descriptor, termios.TIOCGWINSZ, bytes(8))
            reader, writer = os.openpty()
            modes = termios.tcgetattr(writer)
            modes[1] &= ~termios.OPOST  # the real terminal does that
            termios.tcsetattr(writer, termios.TCSANOW, modes)
            fcntl.ioctl(writer, termios.TIOCSWINSZ, size)
            return reader, writer
    return os.pipe()


def _write_all(descriptor: int, content: bytes) -> None:
    while content:
        try:
            content = content[os.write(descriptor, content) :]
        except BlockingIOError:  # another program has made the stream non-blocking
            import select

            select.select([], [descriptor], [])


def _is_open(descriptor: int) -> bool:
    try:
        os.fstat(descriptor)
    except OSError:
        return False
    return True
