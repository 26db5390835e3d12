"""Signals that end cudaup, turned into an exception so that clean-up runs."""

import contextlib
import signal
from collections.abc import Iterator


class Stopped(SystemExit):
    """Ends the process quietly, with the status that a shell gives for the signal."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.number = number


@contextlib.contextmanager
def orderly_stop() -> Iterator[None]:
    """Only the first signal counts, so a second Ctrl-C cannot cut the clean-up short."""
    stopping = False

    def stop(number: int, _: object) -> None:
        nonlocal stopping
        if not stopping:
            stopping = True
            raise KeyboardInterrupt if number == signal.SIGINT else Stopped(number)

    former = {}
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) not in (signal.SIG_IGN, None):  # as under nohup
            with contextlib.suppress(ValueError):  # outside the main thread
                former[number] = signal.signal(number, stop)
    try:
        yield
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)
