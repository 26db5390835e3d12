"""The Python API. docs/python-api.md describes it."""

import importlib.util
import os
import shlex
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from cudaup.activation import activate_plan
from cudaup.advice.reader import Caller, Reader
from cudaup.advice.verdict import plan_from
from cudaup.auditing.report import Audit
from cudaup.consumers import clues
from cudaup.consumers.lookup import take_inventory
from cudaup.doctor.report import Report
from cudaup.errors import BadInputError, CudaupWarning, RefusedError
from cudaup.inventory.pin import choice_in_project
from cudaup.inventory.probe_cache import ProbeCache
from cudaup.inventory.python_env import running_python
from cudaup.model.choice import Choice, StrPath, Words, spec_text
from cudaup.model.fix import Message
from cudaup.model.toolkit import Toolkit
from cudaup.plan.ranking import newest_first
from cudaup.plan.result import Plan
from cudaup.planning import planner_for
from cudaup.system.machine import Machine

if TYPE_CHECKING:
    from cudaup.comparing.result import Comparison


def toolkits(
    *, python: StrPath | None = None, environ: Mapping[str, str] | None = None
) -> list[Toolkit]:
    """Every toolkit here, newest first. `python` defaults to the running interpreter."""
    machine = Machine.current(environ)
    with _reader(machine).wording_errors():
        found = os.fspath(python) if python else running_python(clues())
        return newest_first(take_inventory(machine, ProbeCache(machine), found).toolkits)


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
    libs: bool | None = None,
    command: Sequence[StrPath] = (),
    environ: Mapping[str, str] | None = None,
) -> Plan:
    """Make the plan that `cudaup run` would, and change no variable.

    The arguments are the command line's, with `consumers` for `--for`. Unless `python` or
    `command` is given, the plan is for the running interpreter. Raises RefusedError.
    """
    machine = Machine.current(environ)
    if isinstance(command, str):
        command = shlex.split(command.replace("\\", "\\\\") if machine.windows else command)
    words = [os.fspath(word) for word in command]
    own = running_python(clues()) if python is None and not words else None
    with (reader := _reader(machine)).wording_errors():
        choice = _choice(
            machine, arch, driver, toolkit, consumers, python, install, strict, exact, libs
        )
        return plan_from(planner_for(machine, choice, words, own, _tell), reader)


def activate(
    *,
    arch: Words = None,
    driver: str | float | None = None,
    toolkit: StrPath | Toolkit | None = None,
    consumers: Words = None,
    install: bool = False,
    strict: bool | None = None,
    exact: bool | None = None,
    libs: bool | None = None,
    quiet: bool = False,
) -> Plan:
    """Apply a plan to `os.environ`. Call it before importing any framework.

    Issues a CudaupWarning for each of the plan's warnings, and for each consumer that has already
    chosen its tools. With `strict`, these raise RefusedError and nothing is changed.
    """
    machine = Machine.current()
    with (reader := _reader(machine)).wording_errors():
        choice = _choice(
            machine, arch, driver, toolkit, consumers, None, install, strict, exact, libs
        )
        plan, messages = activate_plan(machine, choice, reader, None if quiet else _tell)
    for message in () if quiet else messages:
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
    own = running_python(clues()) if python is None else None
    with _reader(machine).wording_errors():
        choice = _choice(machine, arch, driver, toolkit, consumers, python)
        return doctor.diagnose(machine, choice, python=own, verify=verify)


def audit(
    *paths: StrPath | Iterable[StrPath],
    arch: Words = None,
    driver: str | float | None = None,
    python: StrPath | None = None,
    environ: Mapping[str, str] | None = None,
) -> Audit:
    """What `cudaup audit` reports, for binaries, wheels and folders.

    With no path it is for the environment of `python`, which defaults to the running interpreter.
    """
    from cudaup.auditing import judge

    machine = Machine.current(environ)
    lists = ([given] if isinstance(given, str | os.PathLike) else given for given in paths)
    names = [os.fspath(path) for given in lists for path in given]
    with _reader(machine).wording_errors():
        if paths and (python is not None or not names):
            raise BadInputError(
                "give either paths or `python`" if names else "the list of paths is empty"
            )
        own = running_python(clues()) if python is None and not names else None
        return judge.audit(machine, _choice(machine, arch, driver, None, None, python), names, own)


def compare(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> "Comparison":
    """Run a function or module eagerly and under torch.compile, and compare the bits.

    It runs several times, on copies of its inputs and state. Outputs, changed tensors and gradients
    are compared. If any differs, the result names the first operator that does, and the cause.
    """
    if not importlib.util.find_spec("torch"):
        raise RefusedError(f"compare needs PyTorch, which is not installed for {sys.executable}")
    from cudaup.comparing import comparer
    from cudaup.comparing.exact_plan import exact_plan

    machine = Machine.current()
    with (reader := _reader(machine)).wording_errors():
        return comparer.compare(function, args, kwargs, lambda: exact_plan(machine, reader))


def _reader(machine: Machine) -> Reader:
    return Reader(Caller.PYTHON, machine.windows)


def _tell(message: str | Message) -> None:
    """What an install says: its licence, and its progress."""
    print(f"cudaup: {_reader(Machine.current()).message(message)}", file=sys.stderr)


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
    libs: bool | None = None,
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
        libs=libs,
    )
