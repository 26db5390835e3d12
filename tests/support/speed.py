"""What keeps the fake tier quick: files in memory, and no work done twice."""

import importlib
import os
import re
import sys

import pytest

from cudaup.inventory import probes
from cudaup.system.process import Runner

_ROOM_NEEDED = 1 << 30
_ANY_HOME = "<home>"
_descriptions = {}


def memory_folder():
    """A RAM-backed folder that can hold the fake machines and run their scripts, or None."""
    folder = "/dev/shm"
    if sys.platform != "linux" or not os.access(folder, os.W_OK | os.X_OK):
        return None
    status = os.statvfs(folder)
    fits = status.f_bavail * status.f_frsize >= _ROOM_NEEDED
    return folder if fits and not status.f_flag & os.ST_NOEXEC else None


def import_as_it_is(name):
    """Without the rewriting of assertions, which pytest applies to all of a plugin's package."""
    with pytest.MonkeyPatch.context() as patch:
        finders = [each for each in sys.meta_path if not each.__module__.startswith("_pytest.")]
        patch.setattr(sys, "meta_path", finders)
        importlib.import_module(name)


class RememberingRunner(Runner):
    """Has the tests' own Python describe itself once, where each new machine would ask it again.

    Every other program and Python is really started, and so is this one by a spawned cudaup.
    fake/test_probing.py checks the replay against the original.
    """

    def __init__(self, environ, *arguments):
        super().__init__(environ, *arguments)
        self._home = home = environ.get("HOME", "")
        # Whatever could change the answer, or keep it from coming, calls for a real run.
        self._may_replay = (
            re.fullmatch(r"(/[\w.-]+)*", home, re.ASCII)  # nothing that JSON would escape
            and not os.path.exists(f"{home}/.local/lib")
            and not any(name.startswith(("PYTHON", "LD_", "CUDAUP_PROBE")) for name in environ)
        )

    def attempt(self, command):
        describes = command[0] == sys.executable and probes._DESCRIBE_PYTHON in command
        if not (describes and self._may_replay):
            return super().attempt(command)
        # The user's site-packages is all that differs between machines.
        home = self._home
        if known := _descriptions.get(bool(home)):
            return 0, known.replace(_ANY_HOME, home)
        status, text = super().attempt(command)
        general = text.replace(f'"{home}/.local/lib/', f'"{_ANY_HOME}/.local/lib/')
        if status == 0 and not (home and home in general):
            _descriptions[bool(home)] = general
        return status, text
