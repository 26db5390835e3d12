"""Installing: what the store already satisfies costs no lock, no network and no heavy import."""

from collections.abc import Callable

from cudaup.errors import BadInputError
from cudaup.model.package import Selection
from cudaup.model.request import Request
from cudaup.model.toolkit import Toolkit
from cudaup.store.holdings import Holding, admitted, covering, has_debris
from cudaup.system.machine import Machine

TYPE_CHECKING = False
if TYPE_CHECKING:  # importing it would slow a sync that has nothing to do
    from cudaup.store.job import Report


def install(machine: Machine, request: Request, report: "Report | None") -> Toolkit:
    """The newest stored toolkit that satisfies `request`, after fetching what is lacking."""
    if request.spec.is_path and not admitted(machine, request.spec):
        raise BadInputError(f"install takes a version or a range, not the path {request.spec}")

    return _ensure(machine, lambda: _satisfying(machine, request), request, report)


def held_for(machine: Machine, request: Request) -> Toolkit | None:
    holding = _satisfying(machine, request)
    return holding.toolkit if holding else None


def install_exactly(machine: Machine, wanted: Selection, report: "Report | None") -> Toolkit:
    """A stored toolkit that has these very packages."""
    return _ensure(machine, lambda: covering(machine, wanted), wanted, report)


def _satisfying(machine: Machine, request: Request) -> Holding | None:
    holdings = admitted(machine, request.spec)
    return next((each for each in holdings if each.satisfies(request, machine)), None)


def _ensure(
    machine: Machine,
    held: Callable[[], Holding | None],
    wanted: Request | Selection,
    report: "Report | None",
) -> Toolkit:
    if not (holding := held()):
        from cudaup.store.shelf import changing_store
        from cudaup.store.stocking import stock

        with changing_store(machine, report) as job:
            if not (holding := held()):  # another process may have been faster
                return stock(job, wanted)
    elif has_debris(machine):
        from cudaup.store.shelf import tidy_if_idle

        tidy_if_idle(machine)
    if report:
        report(f"CUDA {holding.entry.selection.release} is already installed")
    return holding.toolkit
