"""Commands that install Python packages, and the environment that each installs into."""

from collections.abc import Sequence
from typing import NamedTuple

from cudaup.inventory.python_env import module_command
from cudaup.system.machine import Machine

_UV_PROJECT_VERBS = ("sync", "add", "build")
_UV_VERBS = (*_UV_PROJECT_VERBS, "pip", "run", "tool")


class Installer(NamedTuple):
    is_uv: bool
    # Its words, less its name and its subcommand.
    arguments: tuple[str, ...]
    # Whether it installs the working folder's project without being told to.
    takes_the_project: bool = False


def installer_of(machine: Machine, command: Sequence[str]) -> Installer | None:
    """pip and uv, by name or after `python -m`, with a subcommand that can build a package."""
    if not command:
        return None
    name, words = machine.program_name(command[0]).rstrip("0123456789."), list(command[1:])
    if name.startswith("py") and (module := module_command(words)):
        name, *words = module
    # Later words may be packages or groups of the same names.
    verb = next((word for word in words if word in _UV_VERBS), "") if name == "uv" else ""
    if name == "pip":
        subcommands: tuple[str, ...] = ("install", "wheel")
    elif verb == "pip":
        subcommands = ("install", "sync")
    elif verb in _UV_PROJECT_VERBS:
        subcommands = (verb,)
    else:
        return None
    through_pip = "pip" in (name, verb)
    place = next((place for place, word in enumerate(words) if word in subcommands), None)
    if place is None:
        return None
    options = [word for word in words[:place] if word != "pip"]
    arguments = words[place + 1 :]
    if through_pip and words[place] == "sync":  # its arguments are files
        arguments = [word if word[:1] == "-" else f"--requirement={word}" for word in arguments]
    return Installer(name == "uv", (*options, *arguments), not through_pip)
