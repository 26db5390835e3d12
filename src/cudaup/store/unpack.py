"""Putting packages into the store: unpack to scratch, check the result, then publish it.

A toolkit only ever gains packages, and keeps its path. Packages that would replace some of its
own, as another project's lock may ask, make a second toolkit of that release.
"""

import json
import os
from itertools import count

from cudaup.errors import InstallError
from cudaup.inventory import stored
from cudaup.inventory.conda_support import can_use_conda, getting_conda
from cudaup.inventory.probe_cache import ProbeCache
from cudaup.model.fix import Message, by_steps
from cudaup.model.package import Selection
from cudaup.model.releases import can_get_nvcc
from cudaup.model.request import Request
from cudaup.model.spec import parse_spec
from cudaup.model.text import spoken_size
from cudaup.model.toolkit import Toolkit
from cudaup.store.archives import move_into
from cudaup.store.installed import best_match, fault_of, toolkit_in, verified
from cudaup.store.permissions import inherit_permissions
from cudaup.store.requirements import check_possible
from cudaup.store.resolve import Resolver
from cudaup.store.task import StoreTask
from cudaup.store.transaction import linked_copy, own_shelf, publish
from cudaup.store.vetting import check_locked
from cudaup.system.files import disk_use
from cudaup.system.reads import resolved

LICENCE = "under NVIDIA's licence, the CUDA Toolkit End User License Agreement"


def add_packages(task: StoreTask, wanted: Request | Selection) -> Toolkit:
    """Call it with the store's lock held."""
    machine, resolver = task.machine, Resolver(task)
    if isinstance(wanted, Selection):
        task.say(f"installing the locked CUDA {wanted.release}, {LICENCE}")
        check_locked(resolver, wanted, machine.platform)
        return _put(resolver, wanted, None)
    check_possible(wanted.spec)
    own = best_match(machine, wanted.spec, lambda held: stored.is_in_own_store(machine, held.path))
    base = own.entry if own else None
    if wanted.spec.is_path and not base:
        raise InstallError(f"{wanted.spec} is in a shared store, to which cudaup adds nothing")
    name = base.selection.release if base else wanted.spec
    parts = f" with {', '.join(sorted(wanted.parts))}" if wanted.parts else ""
    task.say(f"installing CUDA {name}{parts}, {LICENCE}")
    selection = resolver.select(wanted, machine.platform, base.selection if base else None)
    toolkit = _put(resolver, selection, base)
    if not wanted.minimal and "nvcc" not in toolkit.components:
        release = selection.release
        could = can_get_nvcc(release, with_conda=True) and not can_use_conda(machine)
        steps = getting_conda(), Request(parse_spec(str(release)))
        fix = by_steps(*steps, advice="for one, add cudaup's `conda` extra") if could else None
        task.say(Message("its wheels have ptxas and libNVVM, but no nvcc", fix, in_full=True))
    return toolkit


def _put(resolver: Resolver, selection: Selection, preferred: stored.Entry | None) -> Toolkit:
    task, machine = resolver.task, resolver.task.machine
    place, base = _place_for(task, selection, preferred)
    new = base.selection.lacking(selection) if base else list(selection.packages)
    staged, unpacked = task.new_folder("toolkit"), task.new_folder("site")
    resolver.unpack(new, selection.layout, unpacked, os.path.join(place, stored.SITE))
    entry = stored.Entry(staged, base.selection.plus(selection) if base else selection)
    if base:
        linked_copy(base.site, entry.site)
    move_into(unpacked, entry.site)

    _write_manifest(entry)  # which tells the survey that this is a stored toolkit
    if os.path.isdir(place):
        inherit_permissions(staged, place)
    cache = ProbeCache(machine)
    toolkit = toolkit_in(machine, staged, cache)
    if not toolkit:
        raise InstallError(f"the packages of CUDA {selection.release} hold no toolkit")
    if fault := fault_of(toolkit):
        raise InstallError(f"the packages of CUDA {selection.release} are unusable: {fault}")
    if not toolkit.version or toolkit.version.series != selection.release.series:
        raise InstallError(
            f"the packages of CUDA {selection.release} hold the compiler {toolkit.version}\n"
            "Check the index or the folder that they came from."
        )
    size = disk_use(entry.site)
    _write_manifest(entry._replace(components=tuple(toolkit.components), disk_bytes=size))
    probed_at = resolved(staged)
    publish(staged, place)
    cache.moved(probed_at, resolved(place))
    task.say(
        f"installed CUDA {selection.release} (compiler {toolkit.version}, {spoken_size(size)})"
    )
    return toolkit_in(machine, place, cache) or toolkit


def _place_for(
    task: StoreTask, selection: Selection, preferred: stored.Entry | None
) -> tuple[str, stored.Entry | None]:
    """Where the packages go, and the toolkit there that they join."""
    if preferred and preferred.selection.can_take(selection):
        return preferred.path, preferred
    shelf = own_shelf(task.machine)
    names = (f"{selection.release}{f'+{number}' if number > 1 else ''}" for number in count(1))
    for place in (os.path.join(shelf, name) for name in names):
        if not os.path.lexists(place):
            break
        if (stored.format_of(place) or 0) > stored.FORMAT:
            raise InstallError(f"{place} {stored.why_unusable(place)}")
        if os.path.islink(place):
            continue
        entry = stored.read_entry(place)
        if entry and verified(task.machine, entry):
            if entry.selection.can_take(selection):
                return place, entry
        elif set(os.listdir(place)) <= {stored.SITE, stored.MANIFEST}:
            if entry and (lost := sorted(entry.selection.parts - selection.parts)):
                task.say(f"the damaged toolkit that this replaces also had {', '.join(lost)}")
            break
    return place, None


def _write_manifest(entry: stored.Entry) -> None:
    with open(os.path.join(entry.path, stored.MANIFEST), "w", encoding="utf-8") as file:
        json.dump(entry.manifest(), file, indent=2)
