"""The file that `cudaup shim` writes: a launcher whose last line holds its settings, as JSON."""

import json
import os
import sys
from typing import NamedTuple

import cudaup
from cudaup.consumers import clues
from cudaup.errors import BadInputError, RefusedError
from cudaup.inventory.sources import variables_read
from cudaup.inventory.wrappers import SHIM_MARK, is_shim
from cudaup.model.environ import Environ
from cudaup.model.fix import Cudaup, by_steps
from cudaup.model.shell import quoted
from cudaup.ptx.cache import SIZE_VARIABLE
from cudaup.system.files import read_start
from cudaup.system.folders import cache_folder, expand_home, store_folder
from cudaup.system.machine import Machine
from cudaup.system.user_files import put_file

FORMAT = 1
# Shims that exist already name this function. -I keeps a test's files from shadowing modules.
_START = (
    "import sys; sys.path.append(sys.argv.pop(1)); "
    # A Ctrl-C during the imports is quiet too.
    "sys.excepthook = lambda *e: e[0] is KeyboardInterrupt or sys.__excepthook__(*e); "
    "from cudaup.cli.stand_in import main; sys.exit(main())"
)
_OTHER_PATHS = ("PYTHONPATH", "HOME", "USERPROFILE", "_CUDAUP_SYSROOT")
_SWITCHES = ("CUDAUP_NO_SYSTEM", "CUDAUP_PROBE_TIMEOUT", SIZE_VARIABLE)


class ShimSettings(NamedTuple):
    toolkits: list[str]
    python: str | None
    flags: list[str]
    strict: bool
    timeout: float
    jobs: int | None
    use_cache: bool
    # Where to look for toolkits. None stands for a variable that was unset.
    variables: dict[str, str | None]
    # Whether the oldest release answers --version. A shim from before this setting lacks it.
    oldest_version: bool = False

    def environ(self, current: Environ) -> dict[str, str]:
        merged = {**current, **self.variables}
        return {name: value for name, value in merged.items() if value is not None}


def variables_to_carry(machine: Machine) -> dict[str, str | None]:
    """lit strips the environment and changes the working folder."""
    environ = machine.environ
    carried = {name: environ.get(name) for name in _SWITCHES}
    for name in map(machine.variable, (*variables_read(machine, clues()), *_OTHER_PATHS)):
        entries = machine.entries(environ.get(name))
        if name in ("PATH", "PYTHONPATH") and entries:
            entries = machine.search_folders(name)
        entries = [expand_home(machine, entry) for entry in entries]
        carried[name] = machine.path_separator.join(entries) or None
    return {
        **carried,
        "CUDAUP_HOME": store_folder(machine),
        "CUDAUP_CACHE_DIR": cache_folder(machine),
    }


def write_shim(machine: Machine, given: str, settings: ShimSettings, force: bool) -> str:
    """Return its path, which on Windows ends in .cmd or .bat."""
    path = expand_home(machine, given)
    if os.path.isdir(path) or given.endswith(("/", os.sep)):
        example = quoted(os.path.join(given, "ptxas-all"))
        fault = f"{path} is a folder" if os.path.isdir(path) else f"{given} ends in a slash"
        raise BadInputError(f"{fault}\nName the file to write: cudaup shim {example}")
    if machine.windows and not path.lower().endswith((".cmd", ".bat")):
        path = f"{path[:-4] if path.lower().endswith('.exe') else path}.cmd"
    if os.path.exists(path) and not os.path.isfile(path):
        raise BadInputError(f"{path} is not a regular file\nName another path.")
    if os.path.lexists(path) and not is_shim(path) and not force:
        raise BadInputError(f"{path} exists and is no shim\nName another path, or give --force.")
    record = json.dumps({"format": FORMAT, **settings._asdict()})
    library = os.path.dirname(os.path.dirname(os.path.abspath(cudaup.__file__)))
    words = [sys.executable, "-I", "-c", _START, library]
    text = _batch_file(words, record) if machine.windows else _shell_script(words, record)
    try:
        put_file(path, [os.fsencode(text)], executable=True)  # a test suite may be running it
    except OSError as error:
        raise BadInputError(f"cannot write {path}: {error.strerror}") from None
    return path


def _shell_script(words: list[str], record: str) -> str:
    return f'#!/bin/sh\n# {SHIM_MARK}\nexec {" ".join(map(quoted, words))} "$0" "$@"\n# {record}\n'


def _batch_file(words: list[str], record: str) -> str:
    """cmd never reads the line after `exit`. In quotes, only % is special to it."""
    command = " ".join('"{}"'.format(word.replace("%", "%%")) for word in words)
    lines = [
        f"@rem {SHIM_MARK}",
        "@setlocal DisableDelayedExpansion",
        *([] if command.isascii() else ["@chcp 65001 <nul >nul"]),
        f'@{command} "%~f0" %*',
        "@exit /b %errorlevel%",
        f"@rem {record}",
    ]
    return "".join(f"{line}\r\n" for line in lines)


def read_settings(path: str) -> ShimSettings:
    last_line = read_start(path, 1 << 22).strip().rpartition("\n")[2]
    again = Cudaup(("shim", path))
    try:
        record = json.loads(last_line.partition(" ")[2])
        if record["format"] > FORMAT:
            raise RefusedError(
                f"a newer cudaup wrote {path}",
                fix=by_steps(again, advice="upgrade cudaup, or write it again"),
            )
        return ShimSettings(
            **{name: record[name] for name in ShimSettings._fields if name in record}
        )
    except (ValueError, TypeError, KeyError):
        raise BadInputError(
            f"the settings in {path} are damaged", fix=by_steps(again, advice="write it again")
        ) from None
