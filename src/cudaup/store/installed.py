"""Which stored toolkits are whole, and which satisfy a request. Needs no lock and no network."""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cudaup.inventory import stored
from cudaup.inventory.conda_support import can_use_conda
from cudaup.inventory.inventory import Inventory
from cudaup.inventory.probe_cache import ProbeCache
from cudaup.inventory.python_env import PythonEnv
from cudaup.inventory.sources import places_in_entry
from cudaup.model.consumer import Clues
from cudaup.model.package import Selection
from cudaup.model.parts import with_dependencies
from cudaup.model.releases import can_get_nvcc
from cudaup.model.request import Request
from cudaup.model.spec import Spec
from cudaup.model.toolkit import Toolkit
from cudaup.system.files import Listings, disk_use
from cudaup.system.folders import store_folder
from cudaup.system.machine import Machine
from cudaup.system.reads import resolved

SCRATCH = ".partial-"
# A toolkit that has stepped aside for its successor. It goes back if none arrived.
ASIDE = ".replaced-"
_FIRST_WITH_TILEIRAS = (13, 1)


class Installed(NamedTuple):
    entry: stored.Entry
    toolkit: Toolkit


def has_parts(machine: Machine, selection: Selection, request: Request) -> bool:
    """Whether a toolkit of these packages has all that `request` would install."""
    wanted = set(with_dependencies(request.parts))
    if not request.minimal:
        wanted.add("cudart")
        if can_get_nvcc(selection.release, can_use_conda(machine)):
            wanted.add("nvcc")
        if selection.release >= _FIRST_WITH_TILEIRAS:
            wanted.add("tileiras")
    return wanted <= selection.parts


def toolkit_in(machine: Machine, entry: str, cache: ProbeCache | None = None) -> Toolkit | None:
    places = places_in_entry(resolved(entry), "store", Listings())
    found = Inventory(
        machine, cache or ProbeCache(machine), PythonEnv(""), Clues(), places
    ).toolkits
    return next(iter(found), None)


def fault_of(toolkit: Toolkit, components: tuple[str, ...] = ()) -> str | None:
    lost = [name for name in ("ptxas", *components) if name not in toolkit.components]
    return next(iter(toolkit.problems), None) or (f"it has no {lost[0]}" if lost else toolkit.mix)


def verified(machine: Machine, entry: stored.Entry) -> Installed | None:
    if isinstance(entry.disk_bytes, int) and disk_use(entry.site) < entry.disk_bytes:
        return None  # a file was deleted or cut
    toolkit = toolkit_in(machine, entry.path)
    return (
        Installed(entry, toolkit) if toolkit and not fault_of(toolkit, entry.components) else None
    )


def best_match(
    machine: Machine, spec: Spec, accepts: Callable[[stored.Entry], bool] = lambda entry: True
) -> Installed | None:
    """The newest and fullest whole toolkit that `spec` names, of those that `accepts` takes.

    Verifying a toolkit walks all of its files, so it comes last, and stops at the first whole one.
    """
    entries = sorted(
        filter(accepts, _entries_named(machine, spec)),
        key=lambda entry: (entry.selection.release, len(entry.selection.parts)),
        reverse=True,
    )
    for entry in entries:
        found = verified(machine, entry)
        if found and (spec.is_path or spec.admits(found.toolkit.version, entry.selection.release)):
            return found
    return None


def covering(machine: Machine, wanted: Selection) -> Installed | None:
    entries = (entry for entry in stored.all_entries(machine) if entry.selection.covers(wanted))
    return next(filter(None, (verified(machine, entry) for entry in entries)), None)


def has_debris(machine: Machine) -> bool:
    """Whether a killed install, or a running one, has files in a store that we could clear."""
    store = store_folder(machine)
    shelf = stored.shelf_of(store, machine) if store else ""
    found = any(name.startswith((SCRATCH, ASIDE)) for name in Listings()(shelf))
    return found and os.access(shelf, os.W_OK)


def _entries_named(machine: Machine, spec: Spec) -> Iterator[stored.Entry]:
    """As far as can be told without a probe, which alone knows a compiler's build."""
    around = stored.entry_around(resolved(spec.text)) if spec.is_path else None
    of_releases = [clause for clause in spec.clauses if not clause.names_a_build]
    for entry in stored.all_entries(machine):
        release = entry.selection.release
        if spec.is_path:
            if resolved(entry.path) == around:
                yield entry
        elif all(clause.admits(release, release) for clause in of_releases):
            yield entry
