"""Installing a toolkit from NVIDIA's wheels: unpack to scratch, check it, then rename."""

import json
import os
import shutil
from collections.abc import Callable

from filelock import FileLock, Timeout

from cudaup.errors import BadInputError, InstallError
from cudaup.inventory import stored
from cudaup.inventory.files import Listings
from cudaup.inventory.folders import store_folder
from cudaup.inventory.inventory import Inventory
from cudaup.inventory.machine import Machine, resolved
from cudaup.inventory.metadata import packages_in
from cudaup.inventory.probe_cache import ProbeCache
from cudaup.inventory.python_env import PythonEnv
from cudaup.inventory.sources import anything_at
from cudaup.model.request import Request
from cudaup.model.spec import Spec
from cudaup.model.toolkit import Toolkit
from cudaup.store.downloader import download
from cudaup.store.requirements import requirements_for

Report = Callable[[str], None]


def install(machine: Machine, request: Request, report: Report | None) -> Toolkit:
    """Return the newest stored toolkit that `spec` admits, downloading one if there is none."""
    spec = request.spec
    if spec.is_path:
        raise BadInputError(f"install takes a version or a range, not the path {spec}")
    store = store_folder(machine)
    if not store:
        raise InstallError("there is no home folder to keep the store in\nFix: set CUDAUP_HOME")
    say = report or (lambda _: None)
    if toolkit := _in_store(machine, store, spec):
        say(f"CUDA {toolkit.release or toolkit.version} is already installed")
        return toolkit
    requirements = requirements_for(spec)
    shelf = stored.shelf_of(store, machine)
    try:
        os.makedirs(shelf, exist_ok=True)
        lock = FileLock(os.path.join(shelf, ".lock"))
        try:
            lock.acquire(timeout=0)
        except Timeout:
            say("waiting for another cudaup that is installing")
            lock.acquire()
        try:
            if not (toolkit := _in_store(machine, store, spec)):
                say(f"installing CUDA {spec} from NVIDIA's wheels, under NVIDIA's CUDA licence")
                toolkit = _fetch(machine, spec, requirements, shelf, quiet=report is None)
        finally:
            lock.release()
    except OSError as error:
        raise InstallError(
            f"cannot write to the store {store}: {error.strerror}\n"
            "Fix: set CUDAUP_HOME to a writable folder with 1 GB free"
        ) from None
    lacking = "" if toolkit.working("nvcc") else "; its wheels have ptxas and libNVVM, but no nvcc"
    say(
        f"installed CUDA {toolkit.release or toolkit.version} (compiler {toolkit.version}){lacking}"
    )
    return toolkit


def _fetch(
    machine: Machine, spec: Spec, requirements: list[str], shelf: str, quiet: bool
) -> Toolkit:
    # Under the lock, any scratch folder is what a killed install left.
    for debris in Listings().paths(shelf, ".partial-"):
        shutil.rmtree(debris, ignore_errors=True)
    scratch = os.path.join(shelf, f".partial-{os.urandom(6).hex()}")
    site = os.path.join(scratch, stored.SITE)
    try:
        download(machine, requirements, site, quiet)
        toolkit = _checked(machine, site, spec)
        release = str(toolkit.release or toolkit.version)
        packages = {name: versions[0] for name, versions in packages_in(site, Listings()).items()}
        manifest = {"format": stored.FORMAT, "release": release, "packages": packages}
        with open(os.path.join(scratch, stored.MANIFEST), "w", encoding="utf-8") as file:
            json.dump(manifest, file, indent=2)
        entry = os.path.join(shelf, release)
        if os.path.lexists(entry):
            if (stored.format_of(entry) or 0) > stored.FORMAT:
                raise InstallError(f"{entry} {stored.why_unusable(entry)}")
            # It is damaged, or it would have served.
            os.rename(entry, f"{scratch}-damaged")
        os.rename(scratch, entry)
    finally:
        for leftover in (scratch, f"{scratch}-damaged"):
            shutil.rmtree(leftover, ignore_errors=True)
    return _checked(machine, os.path.join(entry, stored.SITE), spec)


def _checked(machine: Machine, site: str, spec: Spec) -> Toolkit:
    toolkit = next(iter(_toolkits_under(machine, site)), None)
    if not toolkit:
        raise InstallError(f"the wheels of CUDA {spec} hold no toolkit for {machine.platform}")
    if fault := _fault(toolkit):
        raise InstallError(f"the wheels of CUDA {spec} gave an unusable toolkit: {fault}")
    if not spec.admits(toolkit.version, toolkit.release):
        raise InstallError(f"the wheels of CUDA {spec} hold compiler {toolkit.version} instead")
    return toolkit


def _fault(toolkit: Toolkit) -> str | None:
    lacking = None if "ptxas" in toolkit.components else "it has no ptxas"
    return next(iter(toolkit.problems), None) or lacking or toolkit.mix


def _in_store(machine: Machine, store: str, spec: Spec) -> Toolkit | None:
    found = [each for each in _toolkits_under(machine, store) if each.origin == "store"]
    whole = [each for each in found if spec.admits(each.version, each.release) and not _fault(each)]
    return max(whole, key=lambda each: (each.version, each.release or ()), default=None)


def _toolkits_under(machine: Machine, folder: str) -> list[Toolkit]:
    listings = Listings()
    places = anything_at(resolved(folder), "store", machine, listings)
    return Inventory(machine, ProbeCache(machine), PythonEnv(""), places).toolkits
