"""Writing a pin, with the rest of its file left as it was."""

import os
from collections.abc import Mapping, MutableMapping
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from cudaup.errors import BadInputError, RefusedError
from cudaup.inventory.pin import project_files
from cudaup.inventory.pin_file import checked, read_text, why_malformed
from cudaup.model.pin import OWN_FILE, PYPROJECT
from cudaup.system.files import folders_up
from cudaup.system.user_files import edit_file


def pin_target() -> str:
    """The nearest project file, within the repository if there is one; else a new one here."""
    nearest = next(project_files(), "")
    for folder in folders_up():
        if folder == os.path.dirname(nearest):
            return nearest
        if os.path.lexists(os.path.join(folder, ".git")):
            break
    if not (here := next(folders_up(), None)):
        raise RefusedError("the working folder has been deleted\nChange to the project's folder.")
    return os.path.join(here, OWN_FILE)


def write_pin(path: str, settings: Mapping[str, Any]) -> None:
    """Set these keys, and keep the others."""
    try:
        text, encoding = read_text(path) if os.path.exists(path) else ("", "utf-8")
        mark = "\ufeff" if text.startswith("\ufeff") else ""
        crlf = "\r\n" in text and "\n" not in text.replace("\r\n", "")
        text = text.removeprefix(mark).replace("\r\n", "\n") if crlf else text.removeprefix(mark)
        edited = _edited(text, settings, path.endswith(PYPROJECT))
        edited = edited.replace("\n", "\r\n") if crlf else edited
        edit_file(path, (mark + edited).encode(encoding, "surrogateescape"))
    except TOMLKitError as error:
        raise BadInputError(f"{path}: {why_malformed(text, error)}") from None
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from None
    except OSError as error:
        raise RefusedError(f"cannot write {path}: {error.strerror}") from None


def _edited(text: str, settings: Mapping[str, Any], in_pyproject: bool) -> str:
    document = tomlkit.parse(text)
    tools = _value(document, "tool")
    table = _value(tools, "cudaup")
    if table is None and in_pyproject:
        checked(settings)
        gap = "" if not text or text.endswith("\n\n") else "\n" if text.endswith("\n") else "\n\n"
        if not isinstance(tools, tomlkit.items.InlineTable):
            # Plain appending cannot disturb what is there.
            appended = f"{text}{gap}[tool.cudaup]\n{tomlkit.dumps(settings)}"
            tomlkit.parse(appended)
            return appended
        tools["cudaup"] = tomlkit.inline_table()
        table = tools["cudaup"]
    table = document if table is None else table
    if not isinstance(table, MutableMapping):
        raise BadInputError("tool.cudaup must be a table")
    for key, value in settings.items():
        spelled = next((name for name in table if name.strip().lower() == key), key)
        table[spelled] = value
    checked({key: _plain(value) for key, value in table.items()})
    return tomlkit.dumps(document)


def _value(table: Any, key: str) -> Any:
    items = table.items() if isinstance(table, Mapping) else ()
    return next((value for name, value in items if name.strip().lower() == key), None)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.as_string() if isinstance(value, tomlkit.items.Float) else value
