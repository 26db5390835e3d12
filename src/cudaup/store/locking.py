"""Making and keeping a project's cudaup.lock."""

import json
import os

from cudaup.errors import BadInputError, InstallError, RefusedError, headline
from cudaup.inventory.conda_support import conda_fix, getting_conda
from cudaup.inventory.lock import Lock, lock_path, read_lock
from cudaup.model.fix import LOCK_AGAIN, Fix, Message, Reporter, by_steps
from cudaup.model.package import CONDA, Selection
from cudaup.model.pin import PLATFORMS, Pin
from cudaup.model.releases import can_get_nvcc
from cudaup.model.request import Request
from cudaup.model.spec import parse_spec
from cudaup.store.resolve import Resolver
from cudaup.store.task import NotOfferedError, looking_up
from cudaup.system.machine import Machine
from cudaup.system.user_files import edit_file

_USUAL_PLATFORMS = PLATFORMS[:3]


def update_lock(machine: Machine, pin: Pin, upgrade: bool, report: Reporter | None) -> Lock:
    """Bring the lock into line with the pin. Unless `upgrade`, its release stays if it may."""
    former = _former(pin, upgrade)
    if pin.platforms and machine.platform not in pin.platforms:
        raise BadInputError(f"{pin.path}: `platforms` does not list this one, {machine.platform}")
    to_keep = None if upgrade else former
    request = _request_for(pin, to_keep)
    is_same_pin = to_keep and to_keep.settings == pin.locked_settings()
    selections = dict(to_keep.platforms) if to_keep and is_same_pin else {}
    others = () if selections else pin.platforms or _USUAL_PLATFORMS
    with looking_up(machine, report) as task:
        resolver = Resolver(task)
        task.say(f"locking CUDA {request.spec}")
        if machine.platform not in selections:
            selections[machine.platform] = resolver.select(request, machine.platform)
        own = selections[machine.platform]
        if not resolver.has_conda:
            _keep_nvcc(machine, pin, former, own)
        for platform in (other for other in others if other not in selections):
            try:
                selections[platform] = _like(resolver, request, own, platform)
            except NotOfferedError as error:
                if pin.platforms:
                    raise
                task.say(f"leaving {platform} out of the lock: {headline(error)}")
    lock = Lock(pin.locked_settings(), selections)
    try:
        edit_file(lock_path(pin), (json.dumps(lock.as_json(), indent=2) + "\n").encode())
    except OSError as error:
        raise InstallError(f"cannot write {lock_path(pin)}: {error.strerror}") from None
    task.say(f"locked CUDA {own.release} for {', '.join(sorted(selections))}")
    if not pin.minimal and "nvcc" not in own.parts:
        could = can_get_nvcc(own.release, with_conda=True) and not resolver.has_conda
        task.say(Message("this lock has no nvcc", conda_fix(LOCK_AGAIN) if could else None))
    return lock


def _request_for(pin: Pin, lock: Lock | None) -> Request:
    """The pin's request, narrowed to the release of `lock` if the pin still admits that."""
    request = pin.request
    assert request
    if not (lock and lock.platforms):
        return request
    release, clauses = next(iter(lock.platforms.values())).release, request.spec.clauses
    if all(not clause.names_a_build and clause.admits(release, release) for clause in clauses):
        return request._replace(spec=parse_spec(str(release)))
    return request


def _former(pin: Pin, upgrade: bool) -> Lock | None:
    try:
        return read_lock(pin)  # also under `upgrade`, which must not overwrite a newer format
    except BadInputError:
        # What a link leads to may be any file of the user's.
        if not upgrade or os.path.islink(lock_path(pin)):
            raise
    return None


def _keep_nvcc(machine: Machine, pin: Pin, before: Lock | None, own: Selection) -> None:
    """One member of a team who lacks the `conda` extra must not take nvcc from the others."""
    former = before.platforms.get(machine.platform) if before else None
    drops = former and "nvcc" in former.parts - own.parts and not pin.minimal
    if (
        drops
        and can_get_nvcc(own.release, with_conda=True)
        and not machine.is_set("CUDAUP_NO_CONDA")
    ):
        raise RefusedError(
            f"{lock_path(pin)} has an nvcc, and a new one of CUDA {own.release} would have none\n"
            "To drop it all the same, set CUDAUP_NO_CONDA=1.",
            fix=by_steps(getting_conda(), advice="add cudaup's `conda` extra"),
        )


def _like(resolver: Resolver, request: Request, own: Selection, platform: str) -> Selection:
    """The same release on another platform, and with an nvcc if ours has one."""
    parts = request.parts | ({"nvcc"} if own.layout == CONDA else set())
    return resolver.select(Request(parse_spec(str(own.release)), parts, request.minimal), platform)


def current_lock(
    machine: Machine, pin: Pin, report: Reporter | None, upgrade: bool = False
) -> Lock:
    lock = None if upgrade else read_lock(pin)
    if lock and not lock.why_stale(pin, machine.platform):
        return lock
    return update_lock(machine, pin, upgrade, report)


def frozen_lock(machine: Machine, pin: Pin) -> Lock:
    lock = read_lock(pin)
    stale = lock and lock.why_stale(pin, machine.platform)
    if lock and not stale:
        return lock
    problem = f"is stale: {stale}" if stale else "does not exist"
    raise RefusedError(f"{lock_path(pin)} {problem}", fix=Fix("run `cudaup lock`, and commit it"))
