"""Stands in for the hook if its folder is deleted. `cudaup hook remove` takes it away.

`cudaup hook install` copies this module beside that folder, under the folder's name. Python prefers
the folder while it is there, so this costs a start nothing.
"""

import os

_has_run = False


def start() -> None:
    global _has_run
    # A virtual environment reads its .pth files twice.
    if _has_run or os.environ.get("CUDAUP_NO_HOOK") == "1":
        return
    _has_run = True
    folder = __file__.removesuffix(".py")
    line = f"cudaup: warning: the hook has no plan: {folder!a} is gone. See `cudaup hook status`.\n"
    try:
        os.write(2, line.encode())
    except OSError:
        pass  # a closed stderr must not stop the job
