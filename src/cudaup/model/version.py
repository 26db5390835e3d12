"""Dotted version numbers."""

import re
from functools import lru_cache

_LEADING_NUMBERS = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9})*")


class Version(tuple[int, ...]):
    """A version that compares as a tuple of numbers and prints with dots."""

    __slots__ = ()

    @classmethod
    @lru_cache(maxsize=1024)  # a machine has few versions, and each many times
    def parse(cls, text: str | None) -> "Version | None":
        """Read the numbers that `text` starts with, so `3.4.0+git1a2b` is 3.4.0."""
        found = _LEADING_NUMBERS.match(text or "")
        return cls(map(int, found[0].split("."))) if found else None

    @classmethod
    def from_cuda_number(cls, number: int) -> "Version | None":
        """Read CUDA's own encoding, in which 12080 is 12.8."""
        return cls((number // 1000, number % 1000 // 10)) if number > 0 else None

    @property
    def series(self) -> "Version":
        """major.minor: what components that work together must share."""
        return Version(self[:2])

    @property
    def padded(self) -> "Version":
        """With three numbers, as releases have: an index may list 13.0.0 as 13.0."""
        return Version((*self, 0, 0, 0)[:3])

    def __str__(self) -> str:
        return ".".join(map(str, self))

    def __repr__(self) -> str:
        return f"Version({self})"


def as_text(version: Version | None) -> str | None:
    return None if version is None else str(version)
