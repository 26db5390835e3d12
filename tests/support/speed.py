"""What keeps the fake tier quick: files in memory, and no work done twice."""

import os
import re
import sys
import sysconfig

from cudaup.binaries.cache import Binaries
from cudaup.inventory import probes
from cudaup.system.process import Runner
from cudaup.system.reads import read_bytes

OWN_SITE = sysconfig.get_path("purelib")
_ROOM_NEEDED = 1 << 30
_ANY_HOME = "<home>"
_descriptions, _scripts, _answers, _own_files = {}, {}, {}, {}
_remembered = Binaries.remembered


def memory_folder():
    """A RAM-backed folder that can hold the fake machines and run their scripts, or None."""
    folder = "/dev/shm"
    if sys.platform != "linux" or not os.access(folder, os.W_OK | os.X_OK):
        return None
    status = os.statvfs(folder)
    fits = status.f_bavail * status.f_frsize >= _ROOM_NEEDED
    return folder if fits and not status.f_flag & os.ST_NOEXEC else None


def replayable(text, name, log=None):
    """Note a script whose answers to a probe follow from `name`, and whose calls go to `log`."""
    _scripts[text.encode()] = name, log
    return text


def in_turn(work, items, *_):
    """Stands in for `in_parallel`, since a replay takes less time than starting a thread does."""
    return [work(item) for item in items]


def remembered_by_all(binaries, question, paths, work):
    """Stands in for `Binaries.remembered`. Each machine would read the tests' own packages anew."""
    if not all(path.startswith(f"{OWN_SITE}{os.sep}") for path in paths):
        return _remembered(binaries, question, paths, work)
    if (key := (question, *paths)) not in _own_files:
        _own_files[key] = _remembered(binaries, question, paths, work)
    return _own_files[key]


class RememberingRunner(Runner):
    """Starts each program once for a probe, where each new machine would start it again.

    That holds for the tests' own Python, and for scripts that are still as the fake machine wrote
    them. All else is really started, as is everything by a spawned cudaup and in test_probing.py,
    which also checks the replays against the originals.
    """

    def __init__(self, environ, *arguments):
        super().__init__(environ, *arguments)
        self._home = home = environ.get("HOME", "")
        given = set(environ) - {"PYTHONSAFEPATH"}  # which every probe gets
        # Whatever could change an answer, or keep it from coming, calls for a real run.
        self._may_replay = (
            re.fullmatch(r"(/[\w.-]+)*", home, re.ASCII)  # nothing that ascii() would escape
            and not os.path.exists(f"{home}/.local/lib")
            and not any(name.startswith(("PYTHON", "LD_", "CUDAUP_PROBE")) for name in given)
        )

    def attempt(self, command):
        program = command[0]
        if self._may_replay and program == sys.executable and probes._DESCRIBE_PYTHON in command:
            return self._describe_python(command)
        script = _scripts.get(read_bytes(program, 1 << 14)) if self._may_replay else None
        if not script or not os.access(program, os.X_OK):
            return super().attempt(command)
        name, log = script
        if (question := (name, *command[1:])) not in _answers:
            _answers[question] = super().attempt(command)
        elif log:
            with open(log, "a") as calls:
                calls.write(f"{program}\n")
        return _answers[question]

    def _describe_python(self, command):
        # The user's site-packages is all that differs between machines.
        home = self._home
        if known := _descriptions.get(question := (bool(home), *command)):
            return 0, known.replace(_ANY_HOME, home)
        status, text = super().attempt(command)
        general = text.replace(f"'{home}/.local/lib/", f"'{_ANY_HOME}/.local/lib/")
        if status == 0 and not (home and home in general):
            _descriptions[question] = general
        return status, text
