"""Planning with `--install`: the one step that the command line and the Python API share."""

from collections.abc import Callable, Sequence
from functools import partial

from cudaup import trace
from cudaup.advice.reader import Reader
from cudaup.advice.verdict import plan_from
from cudaup.errors import InstallError, RefusedError, headline
from cudaup.inventory.python_env import PythonEnv
from cudaup.model.choice import Choice
from cudaup.model.fix import SYNC, Reporter, by_steps
from cudaup.model.releases import can_get_nvcc
from cudaup.model.request import Request
from cudaup.model.spec import Spec, parse_spec
from cudaup.model.toolkit import Toolkit
from cudaup.plan.planner import Planner
from cudaup.system.machine import Machine

_Replan = Callable[[Choice], Planner]


def planner_for(
    machine: Machine,
    choice: Choice,
    command: Sequence[str] = (),
    python: PythonEnv | None = None,
    report: Reporter | None = None,
) -> Planner:
    if choice.pin:
        _honour_lock(machine, choice, report)
    plan = partial(Planner, machine, command=command, python=python)
    planner = plan(choice)
    if choice.install:
        planner = _after_installing(planner, plan, report)
    if choice.parts:
        root = _with_parts(planner, report).root
        planner = plan(planner.choice._replace(toolkit=Spec(root)))
    if choice.install and choice.component and _fetch_component(planner, report):
        planner = plan(planner.choice)
    if trace.listener:
        from cudaup.advice.decisions import decisions

        for line in decisions(planner):
            trace.listener(line)
    return planner


def lacking(planner: Planner) -> list[Request]:
    """The releases and parts whose installation would improve the plan."""
    from cudaup.plan.downloads import downloads_for

    firm = [d for d in planner.decisions if not d.participant.role.is_best_effort]
    requests = downloads_for(planner.context, planner.candidates, firm)
    requests += planner.exact.lacks(requests) if planner.exact else ()
    return [*requests, *(planner.libraries.requests() if planner.libraries else ())]


def install_for(
    machine: Machine, choice: Choice, request: Request | None, report: Reporter | None
) -> Planner:
    """Install what the required consumers need: of the requested release, if there is one."""
    from cudaup.consumers.base.needs import parts_for
    from cudaup.store.install import install

    if request:
        participants = Planner(machine, choice).inputs.participants
        parts = parts_for(participant.role for participant in participants if participant.required)
        toolkit = install(machine, request._replace(parts=request.parts | parts), report)
        choice = choice._replace(toolkit=parse_spec(toolkit.root))
    return planner_for(machine, choice._replace(install=True), report=report)


def _after_installing(planner: Planner, plan: _Replan, report: Reporter | None) -> Planner:
    """Fetch what the plan lacks, and then, if they can be had, what its best-effort roles lack."""
    if (spec := planner.choice.toolkit) and spec.is_latest:
        planner = plan(planner.choice._replace(toolkit=_latest_series(planner, spec, report)))
    planner = _after_asking_the_index(planner, plan, report)
    tried: set[Request] = set()
    for wanted, fetch in ((_with_pin, _fetch), (_extras, _try_to_fetch)):
        # What a release's consumers lack of its parts shows only once it serves them.
        for _ in range(2):
            if not (requests := [request for request in wanted(planner) if request not in tried]):
                break
            for request in requests:
                fetch(planner, request, report)
            tried.update(requests)
            planner = plan(planner.choice)
    return planner


def _extras(planner: Planner) -> list[Request]:
    from cudaup.plan.downloads import downloads_for

    if not any(decision.participant.role.is_best_effort for decision in planner.decisions):
        return []
    return downloads_for(planner.context, planner.candidates, planner.decisions)


def _fetch(planner: Planner, request: Request, report: Reporter | None) -> Toolkit:
    from cudaup.store.install import install

    return install(planner.context.machine, request, report)


def _try_to_fetch(planner: Planner, request: Request, report: Reporter | None) -> Toolkit | None:
    try:
        return _fetch(planner, request, report)
    except (InstallError, RefusedError) as error:
        if report:
            report(f"going on without a download that failed: {headline(error)}")
        return None


def _after_asking_the_index(planner: Planner, plan: _Replan, report: Reporter | None) -> Planner:
    """Settle what the leading role is unsure of, or else say so before anything is downloaded."""
    leader = planner.leader
    if leader and leader.index_question:
        from cudaup.store.latest import newest_version

        answer = newest_version(planner.context.machine, leader.index_question, report)
        planner = plan(planner.choice._replace(index_answer=answer))
        leader = planner.leader
    if leader and leader.assumption and planner.choice.strict:
        raise RefusedError(leader.assumption)
    if leader and leader.assumption and report and lacking(planner):
        report(leader.assumption)
    return planner


def _latest_series(planner: Planner, latest: Spec, report: Reporter | None) -> Spec:
    """The newest series that is here or can be installed."""
    from cudaup.store.latest import newest_release

    offered = newest_release(planner.context.machine, Request(latest, minimal=True), report)
    here = [toolkit.version for toolkit in planner.candidates.named if toolkit.version]
    return parse_spec(str(max([offered, *here]).series))


def _fetch_component(planner: Planner, report: Reporter | None) -> Toolkit | None:
    from cudaup.plan.components import locate, request_for_component

    name = planner.choice.component
    plan_from(planner, Reader())  # a plan that is refused is worth no download
    request = None if locate(planner, name) else request_for_component(planner, name)
    return _fetch(planner, request, report) if request else None


def _with_parts(planner: Planner, report: Reporter | None) -> Toolkit:
    """The toolkit that nvcc would use, or its stored twin, once it has the parts of --with."""
    from cudaup.consumers.base.needs import lent_parts
    from cudaup.inventory.conda_support import can_use_conda
    from cudaup.inventory.stored import is_in_own_store
    from cudaup.store.install import held_for, install

    machine = planner.context.machine
    toolkit = planner.build_toolkit
    if not toolkit or not toolkit.version:
        plan_from(planner, Reader())  # which says why there is none, if one was named
        raise RefusedError("there is no toolkit to add the parts of --with to\nGive --toolkit.")
    is_own = toolkit.working("nvcc") and is_in_own_store(machine, toolkit.root)
    spec = Spec(toolkit.root) if is_own else parse_spec(str(toolkit.version.series))
    # Only a toolkit with an nvcc borrows from the Python's wheels.
    borrows = is_own or can_get_nvcc(toolkit.version, can_use_conda(machine))
    lent = lent_parts(planner.context, toolkit) if borrows else frozenset()
    request = Request(spec, planner.choice.parts - lent)
    return held_for(machine, request) or install(machine, request, report)


def _honour_lock(machine: Machine, choice: Choice, report: Reporter | None) -> None:
    from cudaup.inventory.lock import find_locked

    locked = find_locked(machine, choice) if choice.install or choice.strict else None
    if locked and locked.missing and choice.install:
        from cudaup.store.install import install_exactly

        install_exactly(machine, locked.missing, report)
    elif locked and locked.problem and choice.strict:
        raise RefusedError(locked.problem, fix=by_steps(SYNC))


def _with_pin(planner: Planner) -> list[Request]:
    """What the plan lacks, and what the pin asks of a stored toolkit."""
    from cudaup.inventory import stored

    choice = planner.choice
    requests, pinned = lacking(planner), choice.pin and choice.pin.request
    if not pinned or pinned.spec != choice.toolkit:
        return requests
    root = planner.candidates.main.root if planner.candidates.main else ""
    if not requests and root and stored.is_in_own_store(planner.context.machine, root):
        entry = stored.read_entry(stored.entry_around(root) or "")
        if entry and not pinned.parts <= entry.selection.parts:
            requests = [Request(Spec(root), minimal=True)]
    return [
        Request(request.spec, request.parts | pinned.parts, request.minimal or pinned.minimal)
        for request in requests
    ]
