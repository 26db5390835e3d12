"""Reading and checking the TOML of a pin."""

import codecs
import re
from typing import Any

from cudaup.errors import BadInputError
from cudaup.inventory.answers import Answer
from cudaup.model.choice import is_on, parse_choice, split_words
from cudaup.model.parts import parse_parts
from cudaup.model.pin import CHOICE_KEYS, PLATFORMS, PYPROJECT, SIZE_LIMIT
from cudaup.model.spec import parse_release_spec
from cudaup.model.text import choices_for, nearest
from cudaup.system.toml import parse_toml

_KEYS = (*CHOICE_KEYS, "with", "minimal", "platforms")
_MEANT = {"parts": "with", "consumers": "for", "version": "toolkit", "cuda": "toolkit"}
_NOT_FROM_A_FILE = {
    "python": "a project's file must not make cudaup run a program; name the Python in the call",
    "install": "a project's file must not make cudaup download; run `cudaup sync`",
}


def answer_for(path: str) -> Answer:
    """The pin in a file, in the form that the probe cache keeps; empty if it holds none."""
    try:
        table = _table(read_text(path)[0], path.endswith(PYPROJECT))
        return {} if table is None else checked(table)
    except BadInputError as error:
        return {"problem": str(error)}


def read_text(path: str) -> tuple[str, str]:
    """The text, with any byte-order mark, and its encoding."""
    with open(path, "rb") as file:
        content = file.read(SIZE_LIMIT + 1)
    if len(content) > SIZE_LIMIT:
        raise BadInputError(f"it is larger than {SIZE_LIMIT >> 20} MiB")
    marks = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    encoding = marks.get(content[:2], "utf-8")
    try:
        # A comment in another encoding does no harm, and is written back as it was.
        return content.decode(encoding, "surrogateescape"), encoding
    except UnicodeDecodeError as error:
        raise BadInputError(f"it is not valid {encoding}: {error.reason}") from None


def _table(text: str, in_pyproject: bool) -> Any:
    try:
        # As a float, 13.10 would become 13.1.
        document = _folded(parse_toml(text.removeprefix("\ufeff"), parse_float=str))
    except (ValueError, RecursionError) as error:
        if in_pyproject and not re.search(r"tool\W+cudaup", text, re.IGNORECASE):
            return None  # another tool's fault must not stop the job
        raise BadInputError(why_malformed(text, error)) from None
    nested = _folded(document.get("tool")).get("cudaup")
    if nested is None and in_pyproject:
        _refuse_misnamed(document)
    return nested if in_pyproject or nested is not None else document


def _refuse_misnamed(document: dict[str, Any]) -> None:
    """A pin in a table of nearly the right name would be ignored without a word."""
    parents = {"": document, "tool.": document.get("tool"), "tools.": document.get("tools")}
    for prefix, parent in parents.items():
        for name, table in _folded(parent).items():
            keys = _folded(table).keys()
            if keys and keys <= set(_KEYS) and nearest(name, ["cudaup"], 0.82):
                raise BadInputError(f"[{prefix}{name}] is not read\nDid you mean [tool.cudaup]?")


def why_malformed(text: str, error: Exception) -> str:
    hint = "\nSave it as UTF-8." if "\0" in text else ""
    if re.search(r"(?m)^\s*toolkit\s*=\s*([<>~!=]|\d+\.\d+\.)", text):
        hint = '\nPut the version in quotes, as in toolkit = "13.0.2".'
    if odd := re.search("(?m)^[^#\"'\n]*?([\u00a0\u2018\u2019\u201c\u201d])", text):
        what = "a no-break space" if odd[1] == "\u00a0" else "a curly quote"
        hint = f"\nIt has {what} (U+{ord(odd[1]):04X}); type a plain one in its place."
    return f"it is not valid TOML: {error}{hint}"


def _folded(table: Any) -> dict[str, Any]:
    items = table.items() if isinstance(table, dict) else ()
    return {key.strip().lower(): value for key, value in items}


def checked(table: Any) -> Answer:
    if not isinstance(table, dict):
        raise BadInputError("tool.cudaup must be a table")
    answer: Answer = {"variables": {}, "parts": [], "minimal": False, "platforms": []}
    for key, value in _folded(table).items():
        if key not in _KEYS:
            raise BadInputError(_about_unknown(key))
        if len(spellings := [repr(name) for name in table if name.strip().lower() == key]) > 1:
            raise BadInputError(f"{' and '.join(spellings)} are the same key\nKeep one of them.")
        try:
            _take(answer, key, _as_text(value))
        except BadInputError as error:
            reason = str(error).removeprefix(f"CUDAUP_{key.upper()}: ")
            raise BadInputError(f"{key}: {reason}") from None
    return answer


def _take(answer: Answer, key: str, text: str) -> None:
    words = split_words(text) if text else []
    if key == "toolkit" and parse_release_spec(text).is_latest:
        raise BadInputError(
            "`latest` is another release on each machine\n"
            "Pin a range such as '>=13'. The lock then takes the newest, and keeps it."
        )
    if key in CHOICE_KEYS:
        variable = {f"CUDAUP_{key.upper()}": text}
        parse_choice(variable)
        answer["variables"].update(variable)
    elif key == "with":
        answer["parts"] = sorted(parse_parts(words))
    elif key == "minimal":
        answer["minimal"] = is_on(text)
    else:
        answer["platforms"] = parse_platforms(words)


def parse_platforms(words: list[str]) -> list[str]:
    if unknown := [word for word in words if word.lower() not in PLATFORMS]:
        raise BadInputError(
            f"unknown platform {unknown[0]!r}\n{choices_for(unknown[0], PLATFORMS)}"
        )
    return sorted(set(map(str.lower, words)))


def _as_text(value: Any) -> str:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | int) for item in values):
        raise BadInputError("it must be text, a number, or a list of these")
    return ",".join(str(item).strip() for item in values)


def _about_unknown(key: str) -> str:
    if key in _NOT_FROM_A_FILE:
        return f"{key!r} cannot be pinned: {_NOT_FROM_A_FILE[key]}"
    near = _MEANT.get(key) or nearest(key, _KEYS)
    advice = f"Did you mean {near!r}?" if near else f"The keys are {', '.join(_KEYS)}."
    return f"unknown key {key!r}\n{advice}"
