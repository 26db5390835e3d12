"""Work in threads, with waits that a signal can end.

The system may hand a signal to any thread, and Python acts on it only once the main one wakes. So
the main thread never waits for long at a time.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    _Item = TypeVar("_Item")
    _Result = TypeVar("_Result")

_SLICE_SECONDS = 0.1


def awaited(future: "Future[_Result]") -> "_Result":
    while not future.done():
        wait([future], _SLICE_SECONDS)
    return future.result()


def in_parallel(
    work: "Callable[[_Item], _Result]",
    items: "Iterable[_Item]",
    threads: int,
    stop: Callable[[], None] = lambda: None,
) -> "list[_Result]":
    """The results in order, or the first failure. `stop` then ends the work that is under way."""
    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(map(awaited, [pool.submit(work, each) for each in items]))
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            stop()
            raise
