"""Guessing what a misspelt word stands for. Imported only for an error."""

from collections.abc import Iterable
from difflib import get_close_matches


def nearest(word: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    return next(iter(get_close_matches(word.lower(), list(known), 1, likeness)), None)


def choices_for(word: str, known: Iterable[str]) -> str:
    """The second line of an error about an unknown `word`."""
    names = list(known)
    guess = f"Did you mean {near!r}? " if (near := nearest(word, names)) else ""
    return f"{guess}Choose from {', '.join(names)}."
