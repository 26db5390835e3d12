"""Reading nvcc.profile, the file beside nvcc in which packagers tell it where its parts are."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from cudaup.model.environ import Changed, Environ
from cudaup.model.nvcc_options import values
from cudaup.system.files import read_start

INCLUDE_OPTIONS = ("-I", "--include-path", "-isystem", "--system-include")


class Profile(NamedTuple):
    """The folders that a profile names."""

    # CICC_PATH, which nvcc reads from 12.5 on.
    cicc: str = ""
    libdevice: str = ""
    # What nvcc puts before PATH, in which it then looks for ptxas and the host compiler.
    programs: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()
    libs: tuple[str, ...] = ()
    # The default for -ccbin.
    host_compiler: str = ""


def read_profile(folder: str, target: str, environ: Environ) -> Profile | None:
    """`target` is the root's folder in `targets`, if it has one. None if nothing is set."""
    # nvcc would add to these lists. Only the profile's own entries are wanted.
    lists = dict.fromkeys(
        ("PATH", "LD_LIBRARY_PATH", "INCLUDES", "SYSTEM_INCLUDES", "LIBRARIES"), ""
    )
    built_in = {
        "_HERE_": folder,
        "_THERE_": folder,
        "_SPACE_": " ",
        "_NVVM_BRANCH_": "nvvm",
        "_TARGET_DIR_": f"targets/{target}" if target else "",
        "_TARGET_SIZE_": "" if target else "64",
    }
    text = read_start(os.path.join(folder, "nvcc.profile"))
    if not (settings := _evaluate(text, Changed(environ, {**lists, **built_in}))):
        return None

    def one(name: str) -> str:
        return next(iter(_folders([settings.get(name, "")])), "")

    includes = flags_in(f"{settings.get('INCLUDES', '')} {settings.get('SYSTEM_INCLUDES', '')}")
    return Profile(
        one("CICC_PATH"),
        one("NVVMIR_LIBRARY_DIR"),
        _folders(settings.get("PATH", "").split(":")),
        _folders(values(includes, INCLUDE_OPTIONS)),
        _folders(values(flags_in(settings.get("LIBRARIES", "")), ("-L",))),
        settings.get("compiler-bindir", ""),
    )


def flags_in(text: str) -> list[str]:
    """Split as the shell will, to which nvcc hands these flags."""
    words = re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", text)
    return [word.replace('"', "").replace("'", "") for word in words]


def _evaluate(text: str, environ: Environ) -> dict[str, str]:
    """`+=` prepends, `=+` appends and `?=` gives a default. `$(NAME)` may be a variable too."""
    settings: dict[str, str] = {}
    known = Changed(environ, settings)
    for line in text.splitlines():
        name, equals, value = line.partition("=")
        if not equals or name.lstrip().startswith("#"):
            continue
        prepends, is_default = name.endswith("+"), name.endswith("?")
        appends = value.startswith("+")
        name, value = name.rstrip("+?").strip(), _expanded(value.removeprefix("+").strip(), known)
        if prepends:
            value += known.get(name, "")
        elif appends:
            value = known.get(name, "") + value
        elif is_default:
            value = known.get(name) or value
        settings[name] = value
    return settings


def _expanded(value: str, known: Environ) -> str:
    start, *uses = value.split("$(")
    parts = (use.partition(")") for use in uses)
    return start + "".join(known.get(name, "") + rest for name, _, rest in parts)


def _folders(paths: Sequence[str]) -> tuple[str, ...]:
    """A relative one is the working folder's, which is never searched."""
    return tuple(dict.fromkeys(os.path.normpath(path) for path in paths if os.path.isabs(path)))
