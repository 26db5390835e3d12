"""Installing: what the store already satisfies costs no lock, no network and no heavy import."""

from collections.abc import Callable

from cudaup.errors import BadInputError
from cudaup.model.package import Selection
from cudaup.model.request import Request
from cudaup.model.spec import parse_spec
from cudaup.model.toolkit import Toolkit
from cudaup.store.installed import Installed, best_match, covering, has_debris, has_parts
from cudaup.system.machine import Machine

TYPE_CHECKING = False
if TYPE_CHECKING:  # importing it would slow a sync that has nothing to do
    from cudaup.model.fix import Reporter


def install(machine: Machine, request: Request, report: "Reporter | None") -> Toolkit:
    """The newest stored toolkit that satisfies `request`, after fetching what is lacking."""
    if request.spec.is_path and not best_match(machine, request.spec):
        raise BadInputError(f"install takes a version or a range, not the path {request.spec}")
    if request.spec.is_latest:
        from cudaup.store.latest import newest_release

        request = request._replace(spec=parse_spec(str(newest_release(machine, request, report))))
    return _ensure(machine, lambda: _satisfying(machine, request), request, report)


def held_for(machine: Machine, request: Request) -> Toolkit | None:
    """The stored toolkit that already satisfies `request`, if there is one."""
    found = _satisfying(machine, request)
    return found.toolkit if found else None


def install_exactly(machine: Machine, wanted: Selection, report: "Reporter | None") -> Toolkit:
    """A stored toolkit that has these very packages."""
    return _ensure(machine, lambda: covering(machine, wanted), wanted, report)


def _satisfying(machine: Machine, request: Request) -> Installed | None:
    return best_match(
        machine, request.spec, lambda entry: has_parts(machine, entry.selection, request)
    )


def _ensure(
    machine: Machine,
    held: Callable[[], Installed | None],
    wanted: Request | Selection,
    report: "Reporter | None",
) -> Toolkit:
    if not (found := held()):
        from cudaup.store.transaction import changing_store
        from cudaup.store.unpack import add_packages

        with changing_store(machine, report) as task:
            if not (found := held()):  # another process may have been faster
                return add_packages(task, wanted)
    elif has_debris(machine):
        from cudaup.store.transaction import tidy_if_idle

        tidy_if_idle(machine)
    if report:
        report(f"CUDA {found.entry.selection.release} is already installed")
    return found.toolkit
