"""Work in threads, with waits that a signal can end.

The system may hand a signal to any thread, and Python acts on it only once the main one wakes. So
the main thread never waits for long at a time.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from concurrent.futures import Future
    from typing import TypeVar

    _Item = TypeVar("_Item")
    _Result = TypeVar("_Result")

_SLICE_SECONDS = 0.1


def awaited(future: "Future[_Result]") -> "_Result":
    if not future.done():
        ended = threading.Event()
        future.add_done_callback(lambda _: ended.set())
        _wait_for(ended)
    return future.result()


def in_parallel(
    work: "Callable[[_Item], _Result]",
    items: "Iterable[_Item]",
    threads: int,
    stop: Callable[[], None] = lambda: None,
) -> "list[_Result]":
    """The results in order, or the first failure. `stop` then ends the work that is under way.

    Not a ThreadPoolExecutor, which takes longer to import than most probes take to run.
    """
    tasks = [(number, item, threading.Event()) for number, item in enumerate(items)]
    pending = deque(tasks)
    results: dict[int, _Result] = {}
    failures: dict[int, BaseException] = {}

    def serve() -> None:
        while True:
            try:
                number, item, ended = pending.popleft()
            except IndexError:
                return
            try:
                results[number] = work(item)
            except BaseException as error:
                failures[number] = error
            ended.set()

    pool: list[threading.Thread] = []
    try:
        while pending and len(pool) < threads:
            (thread := threading.Thread(target=serve)).start()
            pool.append(thread)
        for number, _, ended in tasks:
            _wait_for(ended)
            if number in failures:
                raise failures[number]
    except BaseException:
        pending.clear()
        stop()
        raise
    finally:
        for thread in pool:
            thread.join()
    return [results[number] for number in range(len(tasks))]


def _wait_for(event: threading.Event) -> None:
    while not event.wait(_SLICE_SECONDS):
        pass
