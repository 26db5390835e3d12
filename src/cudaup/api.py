"""The Python API. docs/python-api.md describes it."""

import os
import shlex
import sys
import warnings
from collections.abc import Mapping, Sequence

from cudaup.doctor.report import Report
from cudaup.errors import CudaupWarning, RefusedError
from cudaup.inventory.inventory import Inventory
from cudaup.inventory.pin import choice_in_project
from cudaup.inventory.probe_cache import ProbeCache
from cudaup.inventory.python_env import inspect_python, running_python
from cudaup.model.choice import Choice, StrPath, Words, spec_text
from cudaup.model.toolkit import Toolkit
from cudaup.plan.planner import Planner
from cudaup.plan.ranking import newest_first
from cudaup.plan.result import Plan
from cudaup.planning import planner_for
from cudaup.system.machine import Machine, set_variables


def toolkits(
    *, python: StrPath | None = None, environ: Mapping[str, str] | None = None
) -> list[Toolkit]:
    """Every toolkit here, newest first. `python` defaults to the running interpreter."""
    machine = Machine.current(environ)
    cache = ProbeCache(machine)
    found = inspect_python(machine, cache, os.fspath(python), ()) if python else running_python()
    return newest_first(Inventory(machine, cache, found).toolkits)


def resolve(
    *,
    arch: Words = None,
    driver: str | float | None = None,
    toolkit: StrPath | Toolkit | None = None,
    consumers: Words = None,
    python: StrPath | None = None,
    install: bool = False,
    strict: bool | None = None,
    exact: bool | None = None,
    command: Sequence[StrPath] = (),
    environ: Mapping[str, str] | None = None,
) -> Plan:
    """Make the plan that `cudaup run` would, and change no variable.

    The arguments are the command line's, with `consumers` for `--for`. Unless `python` or
    `command` is given, the plan is for the running interpreter. Raises RefusedError.
    """
    machine = Machine.current(environ)
    choice = _choice(machine, arch, driver, toolkit, consumers, python, install, strict, exact)
    if isinstance(command, str):
        command = shlex.split(command.replace("\\", "\\\\") if machine.windows else command)
    words = [os.fspath(word) for word in command]
    own = running_python() if python is None and not words else None
    return planner_for(machine, choice, words, own, _tell).plan()


def activate(
    *,
    arch: Words = None,
    driver: str | float | None = None,
    toolkit: StrPath | Toolkit | None = None,
    consumers: Words = None,
    install: bool = False,
    strict: bool | None = None,
    exact: bool | None = None,
    quiet: bool = False,
) -> Plan:
    """Apply a plan to `os.environ`. Call it before importing any framework.

    Issues a CudaupWarning for each of the plan's warnings, and for each consumer that has already
    chosen its tools. With `strict`, these raise RefusedError and nothing is changed.
    """
    machine = Machine.current()
    choice = _choice(machine, arch, driver, toolkit, consumers, None, install, strict, exact)
    planner = planner_for(machine, choice, python=running_python(), report=None if quiet else _tell)
    plan = planner.plan()
    late = _too_late(planner) + (planner.exact.too_late(sys.modules) if planner.exact else [])
    if late and choice.strict:
        raise RefusedError("\n".join(late))
    set_variables(plan.changes())
    if planner.exact:
        planner.exact.take_effect()
    for message in () if quiet else (*plan.warnings, *late):
        warnings.warn(message, CudaupWarning, stacklevel=2)
    return plan


def diagnose(
    *,
    arch: Words = None,
    driver: str | float | None = None,
    toolkit: StrPath | Toolkit | None = None,
    consumers: Words = None,
    python: StrPath | None = None,
    verify: bool = False,
    environ: Mapping[str, str] | None = None,
) -> Report:
    """What `cudaup doctor` reports. `python` defaults to the running interpreter."""
    from cudaup.doctor import diagnose as doctor

    machine = Machine.current(environ)
    choice = _choice(machine, arch, driver, toolkit, consumers, python)
    own = running_python() if python is None else None
    return doctor.diagnose(machine, choice, python=own, verify=verify)


def _tell(message: str) -> None:
    """What an install says: its licence, and its progress."""
    print(f"cudaup: {message}", file=sys.stderr)


def _too_late(planner: Planner) -> list[str]:
    reasons: dict[str, list[str]] = {}
    for outcome, use in planner.uses():
        role = outcome.party.role
        now = role.predict(planner.start)
        if (now.tools, now.problem) != (use.tools, use.problem):
            reasons.setdefault(role.consumer, []).extend(filter(None, [role.too_late(sys.modules)]))
    return [
        f"activate() comes too late for {consumer}: {'; '.join(dict.fromkeys(found))}. "
        "Call it before the import, or start the program with `cudaup run`."
        for consumer, found in reasons.items()
        if found
    ]


def _choice(
    machine: Machine,
    arch: Words,
    driver: str | float | None,
    toolkit: StrPath | Toolkit | None,
    consumers: Words,
    python: StrPath | None,
    install: bool = False,
    strict: bool | None = None,
    exact: bool | None = None,
) -> Choice:
    return choice_in_project(
        machine,
        arch=arch,
        driver=driver,
        toolkit=None if toolkit is None else spec_text(toolkit),
        consumers=consumers,
        python=None if python is None else os.fspath(python),
        install=install,
        strict=strict,
        exact=exact,
    )
