"""Waiting for a coroutine from ordinary code."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from threading import Event, Thread
from traceback import walk_stack
from typing import TypeVar

from cudaup.system.threads import awaited, starting_threads

_T = TypeVar("_T")
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 5
# py-rattler's thread enters Python once more to see that it was cancelled, and panics if Python has
# exited. It gives no sign of having done so.
_SETTLING_SECONDS = 0.25


def wait_for(start: Callable[[], Awaitable[_T]]) -> _T:
    """In a thread of its own, since the caller's may have a running loop, as Jupyter's does.

    A signal that ends the wait cancels the work.
    """
    outcome: Future[_T] = Future()

    async def work() -> None:
        try:
            outcome.set_result(await start())
        except BaseException as error:
            outcome.set_exception(error)

    async def main() -> None:
        task = asyncio.create_task(work())
        while not task.done() and not abandoned.is_set():
            await asyncio.wait([task], timeout=_POLL_SECONDS)
        # asyncio.run cancels what is left.

    abandoned = Event()
    thread = Thread(target=lambda: asyncio.run(main()), daemon=True)
    try:
        # A signal can come while `start` waits for the thread, which is then already at work.
        with starting_threads():
            thread.start()
        return awaited(outcome)
    finally:
        if outcome.done():  # its loop must close before Python does
            thread.join()
        else:
            abandoned.set()
            if thread.is_alive():
                thread.join(_GRACE_SECONDS)  # work that blocks must not hold up Ctrl-C
            time.sleep(_SETTLING_SECONDS)
        while _is_delivering():
            time.sleep(0.001)


def _is_delivering() -> bool:
    """Whether a thread is still in the call by which it handed a result to a loop.

    Those of py-rattler cannot be joined, and one that is there when Python exits aborts the
    process (pyo3-async-runtimes, issue 40).
    """
    delivery = asyncio.BaseEventLoop.call_soon_threadsafe.__code__
    stacks = map(walk_stack, sys._current_frames().values())
    return any(frame.f_code is delivery for stack in stacks for frame, _ in stack)
