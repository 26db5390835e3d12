"""Reading pyvenv.cfg and .pth files by the rules of Python's `site` module."""

import os
from collections.abc import Iterator

from cudaup.system.files import read_start
from cudaup.system.reads import names_in_folder


def venv_settings(prefix: str) -> dict[str, str]:
    """Keys may be in any case, and quotes are part of a value."""
    lines = read_start(os.path.join(prefix, "pyvenv.cfg")).splitlines()
    pairs = (line.split("=", 1) for line in lines if "=" in line)
    return {key.strip().lower(): value.strip() for key, value in pairs}


def pth_files(site: str) -> list[str]:
    return [os.path.join(site, name) for name in names_in_folder(site) if name.endswith(".pth")]


def paths_named_in(pth_file: str) -> Iterator[str]:
    """What the file adds to Python's path, if it exists. Lines of code are passed over."""
    for line in read_start(pth_file).splitlines():
        if line.strip() and not line.startswith(("#", "import ", "import\t")):
            yield os.path.join(os.path.dirname(pth_file), line.rstrip())
