"""Where a hook's files are. No distribution owns them, so `uv sync` leaves them alone."""

import os

from cudaup.errors import RefusedError
from cudaup.inventory.python_env import PythonEnv
from cudaup.system import reads

PACKAGE = "_cudaup_hook"
FALLBACK = f"{PACKAGE}.py"
# PEP 829: from Python 3.15 on, the first turns off the import line of the second.
STARTERS = {
    "cudaup-hook.start": f"{PACKAGE}:start\n",
    "cudaup-hook.pth": f"import {PACKAGE}; {PACKAGE}.start()\n",
}


def hook_folder(python: PythonEnv) -> str | None:
    """That of the hook which this Python runs. It may be its base environment's."""
    for site in python.sites:
        if any(reads.lexists(os.path.join(site, name)) for name in STARTERS):
            return os.path.join(site, PACKAGE)
    return None


def own_site(python: PythonEnv) -> str:
    for site in python.sites:
        if python.prefix and site.startswith(os.path.join(python.prefix, "")):
            return site
    raise RefusedError(f"{python.executable} has no site-packages folder of its own")


def lacking_file(folder: str) -> str | None:
    paths = [os.path.join(os.path.dirname(folder), name) for name in STARTERS]
    paths.append(os.path.join(folder, "__init__.py"))
    return next((path for path in paths if not reads.isfile(path)), None)
