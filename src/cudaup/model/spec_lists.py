"""The SPECs of an option that takes several."""

import re
from collections.abc import Iterable

_PLAIN = re.compile(r"v?([0-9]+(?:\.[0-9]+)*)(?:\.\*)?", re.I)


def each_spec(texts: Iterable[str]) -> list[str]:
    """Each once. `12.4,13.0` admits nothing as a range, so it stands for each of its versions."""
    return list(dict.fromkeys(spec for text in texts for spec in _listed_in(text)))


def _listed_in(text: str) -> list[str]:
    parts = [part.strip() for part in text.split(",")]
    versions = [f"{found[1]}." for part in parts if (found := _PLAIN.fullmatch(part))]
    if len(versions) < len(parts) or all(map(max(versions, key=len).startswith, versions)):
        return [text]
    return parts
