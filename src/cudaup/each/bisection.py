"""Finding where a result changes along a list of releases, some of which cannot be judged."""

from collections.abc import Callable, Iterable
from typing import NamedTuple


class Change(NamedTuple):
    """Positions in the list. Any between the two were skipped."""

    before: int
    after: int


def find_change(
    count: int, attempt: Callable[[int], int | None], at_hand: Callable[[int], bool]
) -> Change | None:
    """`attempt` gives an exit status, or None to skip, and is called once for a position.

    A change is one between passing and failing; if both ends fail, any other exit status is one.
    Where the ends agree, the positions `at_hand` are searched for a window of other results.
    """
    statuses: dict[int, int | None] = {}

    def status(position: int) -> int | None:
        if position not in statuses:
            statuses[position] = attempt(position)
        return statuses[position]

    def first_judged(positions: Iterable[int]) -> int | None:
        return next((position for position in positions if status(position) is not None), None)

    low = first_judged(range(count))
    high = None if low is None else first_judged(range(count - 1, low, -1))
    if low is None or high is None:
        return None
    start, both_fail = status(low), bool(status(low) and status(high))

    def differs(position: int) -> bool:
        found = status(position)
        return found is not None and (found != start if both_fail else bool(found) != bool(start))

    if not differs(high):
        high = next((at for at in range(low + 1, high) if at_hand(at) and differs(at)), None)
        if high is None:
            return None
        low = max(at for at, found in statuses.items() if at < high and found is not None)
    while (middle := first_judged(_from_the_middle(low, high))) is not None:
        low, high = (low, middle) if differs(middle) else (middle, high)
    return Change(low, high)


def _from_the_middle(low: int, high: int) -> list[int]:
    return sorted(range(low + 1, high), key=lambda position: abs(2 * position - low - high))
