"""Writing a hook into site-packages, and taking it away."""

import os
import re
import shutil
from contextlib import suppress

from cudaup import saved
from cudaup.errors import RefusedError
from cudaup.hook import fallback
from cudaup.hook.layout import FALLBACK, PACKAGE, STARTERS
from cudaup.hook.settings import FILE_NAME, Settings
from cudaup.saved.hook_start import plan_file
from cudaup.system import reads
from cudaup.system.machine import Machine
from cudaup.system.process import ProbeError, Runner, timeout_from
from cudaup.system.writing import scratch_beside, scratch_file

_HEADING = """\
# Written by `cudaup hook install`: it gives each start of this Python the right CUDA toolchain.
# `cudaup hook remove` takes it away, and CUDAUP_NO_HOOK=1 turns it off."""
_MODULES = ("evidence", "plan_file", "hook_start", "hook_guard")
_SETTINGS = r"(?m)^SETTINGS\b.*"
# A plan may wait for several batches of probes in turn.
_PROBE_BATCHES = 6
# An image may be read-only, and may have lost its files' times.
_COMPILE = """
import sys
if sys.version_info < (3, 9):
    sys.exit("a hook needs Python 3.9 or later")
import compileall, py_compile
mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
sys.exit(not compileall.compile_dir(sys.argv[1], ddir=sys.argv[2], quiet=1, invalidation_mode=mode))
"""


def is_outdated(folder: str) -> bool:
    """Whether its code is another than this cudaup would write."""
    written = reads.read_bytes(os.path.join(folder, "__init__.py")).decode(errors="replace")
    return re.sub(_SETTINGS, "", written) != re.sub(_SETTINGS, "", _code())


def write_hook(machine: Machine, site: str, settings: Settings) -> list[str]:
    """Return the paths. The package comes first, and whole, since Pythons may be starting."""
    folder = os.path.join(site, PACKAGE)
    new, old = scratch_beside(folder), scratch_beside(folder)
    beside = {name: line.encode() for name, line in STARTERS.items()}
    beside = {FALLBACK: reads.read_bytes(fallback.__file__), **beside}
    try:
        _fill(machine, new, folder, settings)
        if os.path.lexists(folder):
            os.rename(folder, old)
        os.rename(new, folder)
        for name, content in beside.items():
            path = os.path.join(site, name)
            with scratch_file(path, [content]) as scratch:
                os.chmod(scratch, 0o644)
                os.replace(scratch, path)
    except OSError as error:
        raise RefusedError(f"cannot write the hook into {site}: {error.strerror}") from None
    finally:
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)
    return [folder, *(os.path.join(site, name) for name in beside)]


def remove_hook(machine: Machine, site: str, cache: str | None) -> list[str]:
    """Return the paths that were there. This user's saved plans for it go too."""
    folder = os.path.join(site, PACKAGE)
    paths = [os.path.join(site, name) for name in (*STARTERS, PACKAGE, FALLBACK)]
    present = list(filter(os.path.lexists, paths))
    try:
        for path in present:
            if os.path.isdir(path) and not os.path.islink(path):
                shutil.rmtree(path)
            else:
                os.unlink(path)
    except OSError as error:
        raise RefusedError(f"cannot remove the hook from {site}: {error.strerror}") from None
    for path in plan_file(folder, cache, machine.environ).paths:
        with suppress(OSError):
            os.unlink(path)
    return present


def _fill(machine: Machine, scratch: str, folder: str, settings: Settings) -> None:
    timeout = timeout_from(machine.environ, "CUDAUP_PROBE_TIMEOUT", 10) * _PROBE_BATCHES
    cache = settings.variables.get("CUDAUP_CACHE_DIR")
    values = ascii((settings.cudaup_python, settings.library, cache, timeout))
    code = re.sub(_SETTINGS, lambda _: f"SETTINGS = {values}", _code())
    texts = {"__init__.py": code, FILE_NAME: settings.as_text()}
    os.mkdir(scratch)
    for name, text in texts.items():
        with open(os.path.join(scratch, name), "w", encoding="utf-8") as file:
            file.write(text)
    try:
        run = Runner(machine.without_relative_entries(), timeout)
        run([settings.python, "-I", "-c", _COMPILE, scratch, folder])
    except ProbeError as error:
        raise RefusedError(f"{settings.python} {error}") from None
    # Whatever the umask: a Python that could read only a part would fail at every start.
    for inner, _, names in os.walk(scratch):
        os.chmod(inner, 0o755)
        for name in names:
            os.chmod(os.path.join(inner, name), 0o644)


def _code() -> str:
    """One module, since each import would lengthen every start of the Python."""
    paths = (os.path.join(os.path.dirname(saved.__file__), f"{name}.py") for name in _MODULES)
    texts = (reads.read_bytes(path).decode() for path in paths)
    return "\n\n".join([_HEADING, *(re.sub(r"(?m)^from \..*\n", "", text) for text in texts)])
