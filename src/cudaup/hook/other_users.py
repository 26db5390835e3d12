"""Whether other users, such as a service's, can read all that a hook needs."""

import os
import stat
from pathlib import Path

from cudaup.hook.planning import HookPlan
from cudaup.hook.settings import Settings
from cudaup.model.fix import Fix, Message


def closed_to_others(site: str, settings: Settings, plan: HookPlan) -> list[Message]:
    """A warning for each such place. An environment that only its owner can enter gets none."""
    if _closed_folder(site):
        return []
    warnings = []
    if closed := _closed_folder(settings.cudaup_python) or _closed_folder(settings.library):
        text = f"other users get no plan, as they cannot enter {closed}, which holds cudaup"
        fix = Fix("for a service, install cudaup where all can read it, and the hook again")
        warnings.append(Message(text, fix))
    store = settings.variables.get("CUDAUP_HOME")
    is_used = store and any(os.path.join(store, "") in (new or "") for new in plan.changes.values())
    if store and is_used and (closed := _closed_folder(store)):
        text = f"other users may get no plan, as they cannot enter {closed}, which holds the store"
        fix = Fix("for a service, set CUDAUP_HOME to a folder that all can read, and install again")
        warnings.append(Message(text, fix))
    return warnings


def _closed_folder(path: str) -> Path | None:
    """The first folder on the way to it, or to where it leads, that only its owner may enter."""
    for whole in (Path(path), Path(path).resolve()):
        for folder in filter(os.path.isdir, (*reversed(whole.parents), whole)):
            if not folder.stat().st_mode & (stat.S_IXGRP | stat.S_IXOTH):
                return folder
    return None
