"""The user's Python environment, seen without importing anything from it."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cudaup.errors import BadInputError
from cudaup.inventory.probe_cache import ProbeCache
from cudaup.model.consumer import Clues
from cudaup.system import reads
from cudaup.system.files import folders_up, read_start
from cudaup.system.folders import expand_home, home_folder
from cudaup.system.machine import Machine
from cudaup.system.reads import absolute, is_executable, read_bytes, resolved, stamp

# What decides sys.path besides the interpreter's own files.
_PYTHON_VARIABLES = ("PYTHONHOME", "PYTHONNOUSERSITE", "PYTHONUSERBASE", "PYTHONPLATLIBDIR", "HOME")
# What decides which interpreter a version manager's shim starts.
_SHIM_VARIABLES = ("PYENV_VERSION", "ASDF_PYTHON_VERSION", "MISE_PYTHON_VERSION", "VIRTUAL_ENV")
# Windows keeps the user's packages under APPDATA, and the others guide py.exe.
_WINDOWS_VARIABLES = ("APPDATA", "VIRTUAL_ENV", "PY_PYTHON")
_NAME_ONE = "Name an interpreter or a virtual environment."
_SHIM_FILES = (".python-version", ".tool-versions", "mise.toml", ".mise.toml")


class PythonEnv(NamedTuple):
    executable: str
    path: tuple[str, ...] = ()
    prefix: str | None = None
    # Where import hooks put packages, which is how editable installs are found.
    hooked: Mapping[str, str | None] = {}
    problem: str | None = None
    # The site-packages folders proper, which some searches keep to.
    sites: tuple[str, ...] = ()

    def locate(self, package: str) -> str | None:
        """The folder that importing `package` would load."""
        for entry in self.path:
            folder = os.path.join(entry, *package.split("."))
            if reads.isfile(f"{folder}{os.sep}__init__.py"):
                return folder
        folder_by_hook = self.hooked.get(package)
        if folder_by_hook and reads.isfile(os.path.join(folder_by_hook, "__init__.py")):
            return folder_by_hook
        return None


def running_python(clues: Clues) -> PythonEnv:
    import site
    from importlib.util import find_spec

    # Python has made PYTHONPATH's relative entries absolute by now.
    given = [*os.environ.get("PYTHONPATH", "").split(os.pathsep), *sys.path]
    relative = {absolute(entry) for entry in given if entry and not os.path.isabs(entry)}
    path = tuple(
        absolute(entry) for entry in sys.path if os.path.isabs(entry) and entry not in relative
    )
    left_out = {*map(absolute, sys.path)}.difference(path)
    hooked = {}
    for name in clues.packages:
        try:
            spec = find_spec(name)
        except (ImportError, ValueError):
            continue
        folder = os.path.dirname(spec.origin) if spec and spec.origin else None
        hooked[name] = None if folder and os.path.dirname(folder) in left_out else folder
    sites = [*site.getsitepackages(), site.getusersitepackages()]
    return PythonEnv(sys.executable, path, sys.prefix, hooked, None, _in_use(sites, path))


def inspect_python(
    machine: Machine, cache: ProbeCache, clues: Clues, given: str | None, command: Sequence[str]
) -> PythonEnv:
    """Describe the Python that `--python` names, else the one that `command` will run."""
    words = [_given_python(machine, given)] if given is not None else python_of(machine, command)
    executable, *arguments = words or [python_on_path(machine)]
    answer = cache.ask(
        " ".join(["python", *clues.packages]), executable, _context(machine, executable)
    )
    if problem := answer.get("problem"):
        if given is not None:
            if not _is_python(machine, executable):  # what it made of the probe would only confuse
                raise BadInputError(f"{executable} is not a Python\n{_NAME_ONE}")
            raise BadInputError(f"the Python at {executable} {problem}")
        answer = {"path": [], "prefix": None, "packages": {}, "sites": []}
    isolated = not set("IE").isdisjoint(interpreter_flags(arguments))
    extra = [] if isolated else machine.search_folders("PYTHONPATH")
    path = tuple(dict.fromkeys([*map(absolute, extra), *answer["path"]]))
    sites = _in_use(answer["sites"], answer["path"])
    return PythonEnv(executable, path, answer["prefix"], answer["packages"], problem, sites)


def python_on_path(machine: Machine) -> str:
    """The job does not name this one, so it must not be the working folder's."""
    for name in ("python", "python3"):
        for folder in machine.search_folders("PATH"):
            if found := machine.command(os.path.join(folder, name)):
                return found
    return sys.executable


def _in_use(sites: Sequence[str], path: Sequence[str]) -> tuple[str, ...]:
    return tuple(entry for entry in path if entry in sites)


def _given_python(machine: Machine, given: str) -> str:
    path = expand_home(machine, given)
    places = ("bin/python", f"Scripts{os.sep}python.exe", "python.exe")
    inside = [os.path.join(path, place) for place in places]
    found = machine.command(given) or next(filter(is_executable, [path, *inside]), None)
    if not given or not found:
        raise BadInputError(f"no Python at {given!r}\n{_NAME_ONE}")
    return found


def python_of(machine: Machine, command: Sequence[str]) -> list[str]:
    """The interpreter and its arguments, if the command is a Python or a script for one."""
    program = machine.command(command[0]) if command else None
    # An inner cudaup looks at the Python on PATH, and not at the one that it is installed for.
    if not program or machine.program_name(program) == "cudaup":
        return []
    if _is_python(machine, program):
        return [program, *command[1:]]
    if machine.windows:
        # py.exe answers for its default Python, which is not the one that -3.12 or -V: picks.
        if machine.program_name(program) == "py":
            return [] if re.match(r"-(\d|V:)", "".join(command[1:2])) else [program, *command[1:]]
        return list(filter(is_executable, _behind_launcher(program)))[:1]
    words = _shebang(program)
    for index, word in enumerate(words):
        if _is_python(machine, word) and (python := machine.command(word)):
            return [python, *words[index + 1 :]]
    return []


def _behind_launcher(program: str) -> list[str]:
    """A console script's .exe holds a #! line. Failing that, its Python is beside or above it."""
    lines = re.findall(rb'(?i)#!"?([^\0\r\n"#]+pythonw?\.exe)', read_bytes(program, 1 << 19))
    folder = os.path.dirname(program)
    parent, name = os.path.split(folder)
    folders = (folder, parent) if name.lower() == "scripts" else (folder,)
    named = [line.decode(errors="replace") for line in lines[-1:]]
    return [
        *filter(os.path.isabs, named),
        *(os.path.join(folder, "python.exe") for folder in folders),
    ]


def _is_python(machine: Machine, path: str) -> bool:
    return machine.program_name(path).rstrip("0123456789.tdw") in ("python", "pypy")


def _shebang(script: str) -> list[str]:
    first, _, rest = read_start(script, 4096).partition("\n")
    if not first.startswith("#!"):
        return []
    # pip and uv start the interpreter through sh when its path is long, odd or relative.
    if rest.startswith("'''exec' "):
        line = rest.partition("\n")[0]
        if found := re.search(r"""\)"/'([^']+)' "\$0\"""", line):
            return [os.path.join(os.path.dirname(resolved(script)), found[1])]
        if found := re.match(r"""'''exec' (["']?)(.+?)\1 "\$0\"""", line):
            return [found[2]]
    return first[2:].split()


def interpreter_flags(arguments: Sequence[str]) -> str:
    """The letters of the options that Python takes for itself, before the script or -c or -m."""
    return _split_options(arguments)[0]


def module_command(arguments: Sequence[str]) -> list[str]:
    """The module that Python's -m runs, and its arguments; empty if there is no -m."""
    return _split_options(arguments)[1]


def _split_options(arguments: Sequence[str]) -> tuple[str, list[str]]:
    letters, words = "", iter(arguments)
    for word in words:
        if word == "--check-hash-based-pycs":
            next(words, None)
            continue
        if not word.startswith("-") or word.startswith("--") or word == "-":
            break
        for place, letter in enumerate(word[1:], 2):
            if letter in "cmWX":  # these take a value: the rest of the word, or the next word
                value = word[place:] or next(words, "")
                if letter in "cm":
                    return letters, [value, *words] if letter == "m" else []
                break
            letters += letter
    return letters, []


def _context(machine: Machine, executable: str) -> str:
    environ = machine.environ
    parts = [environ.get(name, "") for name in _PYTHON_VARIABLES]
    if machine.windows:
        parts += [environ.get(name, "") for name in _WINDOWS_VARIABLES]
    parts.append(stamp(os.path.join(os.path.dirname(os.path.dirname(executable)), "pyvenv.cfg")))
    if f"{os.sep}shims{os.sep}" in executable or read_start(executable, 2) == "#!":
        parts += [environ.get(name, "") for name in _SHIM_VARIABLES]
        parts.append(
            stamp(environ.get("PYENV_ROOT", f"{home_folder(machine)}/.pyenv") + "/version")
        )
        for folder in folders_up():
            parts += filter(None, (stamp(os.path.join(folder, name)) for name in _SHIM_FILES))
    return "|".join(parts)
