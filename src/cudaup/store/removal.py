"""Deleting what cudaup made, and nothing else. No link is ever followed."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence

from cudaup.errors import BadInputError, RefusedError
from cudaup.inventory import stored
from cudaup.inventory.layouts import OVERLAY_MARKER
from cudaup.inventory.mirrors import recorded_links
from cudaup.model.releases import known_releases
from cudaup.model.spec import Spec
from cudaup.model.version import Version
from cudaup.store.holdings import SCRATCH, has_debris, toolkit_in
from cudaup.store.job import Report
from cudaup.store.shelf import changing_store, own_shelf, withdraw
from cudaup.system.files import Listings, disk_use, link_target
from cudaup.system.folders import (
    WORK_FOLDERS,
    cache_folder,
    store_folder,
    temporary_folder,
    work_folder,
)
from cudaup.system.machine import Machine, resolved

_OVERLAY = re.compile(r"\.?[\w-]+-([\d.]+|unknown)-[0-9a-f]{8}(\.[0-9a-f]{12})?")
_PROBES = re.compile(r"\.?probes-\d+-[a-z0-9]+-\w+(\.[0-9a-f]{12}|\.[0-9a-f]{8}\.lock)?")

Removed = list[tuple[str, int]]


def uninstall(machine: Machine, specs: Sequence[Spec] | None, report: Report | None) -> Removed:
    """Remove every stored toolkit that a SPEC admits, or with None all, and their overlays."""
    shelf = own_shelf(machine)
    entries = [path for path in Listings().paths(shelf) if _is_entry(path)]
    if specs is not None:
        entries = sorted({path for spec in specs for path in _named(machine, spec, entries)})
    for path in entries:
        if (stored.format_of(path) or 0) > stored.FORMAT:
            if specs is not None:
                raise RefusedError(f"{path} {stored.why_unusable(path)}")
            entries = [each for each in entries if each != path]
            if report:
                report(f"leaving {path}, which {stored.why_unusable(path)}")
    if not entries:
        return []
    with changing_store(machine, report) as job:
        removed = [(path, disk_use(path)) for path in entries if os.path.lexists(path)]
        for path, _ in removed:
            withdraw(job, path)
    inside = tuple(resolved(path) + os.sep for path in entries)
    for overlay in _overlays(machine):
        if (_source_of(overlay) or "").startswith(inside):
            _delete(overlay)
    return removed


def clean_cache(machine: Machine, with_overlays: bool, report: Report | None) -> Removed:
    """Overlays whose source is there stay unless `with_overlays`, since jobs may be using them."""
    paths = list(cache_contents(machine))
    for overlay in _overlays(machine):
        source = _source_of(overlay)
        is_debris = os.path.basename(overlay).startswith(".")
        if with_overlays or is_debris or not source or not os.path.exists(source):
            paths.append(overlay)
    removed = [(path, disk_use(path)) for path in paths]
    removed = [(path, size) for path, size in removed if _delete(path)]
    if has_debris(machine):
        before = disk_use(shelf := own_shelf(machine))
        with changing_store(machine, report):
            removed.append((os.path.join(shelf, f"{SCRATCH}*"), before - disk_use(shelf)))
    return removed


def cache_contents(machine: Machine) -> Iterator[str]:
    """By name, since CUDAUP_CACHE_DIR may be a folder that also holds the user's files."""
    for folder in filter(None, (cache_folder(machine), temporary_folder(machine, create=False))):
        yield from (p for p in Listings().paths(folder) if _PROBES.fullmatch(os.path.basename(p)))
    folders = (work_folder(machine, name) for name in WORK_FOLDERS)
    yield from (each for each in folders if each and os.path.lexists(each))


def _is_entry(path: str) -> bool:
    hidden = os.path.basename(path).startswith(".")
    return not hidden and not link_target(path) and os.path.isfile(f"{path}/{stored.MANIFEST}")


def _named(machine: Machine, spec: Spec, entries: list[str]) -> list[str]:
    if spec.is_path:
        path = resolved(spec.text)
        found = [each for each in entries if resolved(each) in (path, stored.entry_around(path))]
        if not found:
            raise BadInputError(f"{spec} is not in cudaup's store, so cudaup leaves it alone")
        return found
    found = [path for path in entries if spec.admits(*_versions(machine, path))]
    if not found:
        there = ", ".join(os.path.basename(path) for path in entries) or "no toolkit"
        raise RefusedError(f"the store has no CUDA {spec}; it has {there}")
    return found


def _versions(machine: Machine, entry: str) -> tuple[Version | None, Version | None]:
    """The compiler build and the release, also of a toolkit that no longer works."""
    release, toolkit = Version.parse(os.path.basename(entry)), toolkit_in(machine, entry)
    guess = known_releases().get(release, release) if release else None
    return (toolkit.version if toolkit else None) or guess, release


def _overlays(machine: Machine) -> Iterator[str]:
    places = (store_folder(machine), cache_folder(machine), temporary_folder(machine, create=False))
    for place in dict.fromkeys(filter(None, places)):
        for path in Listings().paths(os.path.join(place, "overlays", machine.platform)):
            if _OVERLAY.fullmatch(os.path.basename(path)):
                yield path


def _source_of(overlay: str) -> str | None:
    links = [os.path.join(overlay, OVERLAY_MARKER), *Listings().paths(f"{overlay}/bin")]
    return next(filter(None, (*map(link_target, links), *recorded_links(overlay).values())), None)


def _delete(path: str) -> bool:
    """False if it cannot go, as in a read-only store."""
    try:
        if os.path.isdir(path) and not link_target(path):  # islink would miss a junction
            shutil.rmtree(path)
        else:
            os.unlink(path)
    except OSError:
        return False
    return True
