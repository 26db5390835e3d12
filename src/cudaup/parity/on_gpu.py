"""The comparison on a GPU: without --exact, with it, and then one factor at a time."""

import tempfile
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from cudaup.consumers import torch, triton
from cudaup.exact import NO_FTZ
from cudaup.model.edits import Edit, apply_edits
from cudaup.model.environ import Environ
from cudaup.parity import causes
from cudaup.parity.functions import Function
from cudaup.parity.pool import AT_ONCE, Batch, Result, SweepPool, Task

PLAIN, EXACT = "without_exact", "with_exact"
COMPILERS = ("triton", "inductor")
_FIELDS = ("inputs", "differing", "lone_nans", "max_ulp", "example", "seconds", "problem")
# A process takes as long to start as some twenty functions take to compile.
_WORTH_A_PROCESS = 20


class Progress(Protocol):
    def begin(self, stage: str, total: int) -> None: ...

    def advance(self, name: str) -> None: ...


class Setup(NamedTuple):
    python: str
    plain: Environ
    exact: Environ
    # The file that Triton uses without --exact.
    libdevice: str
    # PLAIN or EXACT: the one that gives each function its status.
    judged: str


def compare_on_gpu(
    setup: Setup, functions: Sequence[Function], compilers: Sequence[str], progress: Progress
) -> dict[str, Any]:
    """The report, as `--json` prints it."""
    tasks = [
        (function, tuple(name for name in compilers if function.triton or name != "triton"))
        for function in functions
    ]
    with tempfile.TemporaryDirectory(
        prefix="cudaup-parity-", ignore_cleanup_errors=True
    ) as scratch:
        pool = SweepPool(setup.python, scratch, progress.advance)
        both = [Batch(PLAIN, setup.plain, tasks), Batch(EXACT, setup.exact, tasks)]
        _run(pool, both, "comparing", progress)
        _run(pool, list(_switches(setup, tasks, pool)), "finding causes", progress)
    entries: dict[str, list[dict[str, Any]]] = {"functions": [], "optimizers": []}
    for task in tasks:
        kind = "functions" if task[0].foreach is None else "optimizers"
        entries[kind].append(_entry(task, pool, setup.judged))
    return {**pool.about, "judged": setup.judged, **entries}


def _run(pool: SweepPool, batches: list[Batch], stage: str, progress: Progress) -> None:
    total = sum(len(batch.tasks) for batch in batches)
    if not total:
        return
    progress.begin(stage, total)
    # Two shares for each worker, so that they end at about the same time.
    share = max(total / AT_ONCE / 2, _WORTH_A_PROCESS)
    parts = []
    for batch in (batch for batch in batches if batch.tasks):
        count = max(1, round(len(batch.tasks) / share))
        parts += [batch._replace(tasks=batch.tasks[start::count]) for start in range(count)]
    pool.run(sorted(parts, key=lambda batch: -len(batch.tasks)))


def _switches(setup: Setup, tasks: Sequence[Task], pool: SweepPool) -> Iterator[Batch]:
    def differing(settings: Sequence[str], among: Sequence[str] = COMPILERS) -> Iterator[Task]:
        for function, compilers in tasks:
            names = tuple(
                name
                for name in compilers
                if name in among
                if any(pool.results[s, function.name, name].get("differing") for s in settings)
            )
            if names:
                yield function, names

    def put_back(*names: str) -> tuple[Edit, ...]:
        return tuple(Edit(name, setup.plain.get(name)) for name in names)

    factors = {
        causes.LIBDEVICE: (Edit(triton.LIBDEVICE, setup.libdevice),),
        causes.FTZ: put_back(NO_FTZ),
        causes.FUSION: put_back(triton.FUSION, torch.PRECISION_CASTS),
        causes.DIVISION: put_back(torch.DIVISION_ROUNDING),
    }
    for factor, edits in factors.items():
        among = ("inductor",) if factor == causes.DIVISION else COMPILERS
        if (environ := apply_edits(setup.exact, edits)) != setup.exact:
            yield Batch(factor, environ, list(differing((PLAIN, EXACT), among)))
    yield Batch(causes.PRECISE, setup.exact, list(differing((EXACT,))), precise=True)


def _entry(task: Task, pool: SweepPool, judged: str) -> dict[str, Any]:
    function, compilers = task
    by_setting: dict[str, dict[str, Result]] = {PLAIN: {}, EXACT: {}}
    switched = {}
    for compiler in compilers:
        counts = {
            setting: result["differing"]
            for (setting, *rest), result in sorted(pool.results.items())
            if rest == [function.name, compiler] and "differing" in result
        }
        plain, exact = counts.pop(PLAIN, 0), counts.pop(EXACT, None)
        switched[compiler] = counts
        found = {PLAIN: [causes.UNKNOWN] if plain else [], EXACT: []}
        if exact is not None:
            found[PLAIN] = causes.causes_without_exact(plain, exact, counts)
            found[EXACT] = causes.causes_with_exact(exact, counts)
        for setting, results in by_setting.items():
            result = pool.results[setting, function.name, compiler]
            results[compiler] = _completed(result, found[setting])
    statuses = {result["status"] for result in by_setting[judged].values()}
    return {
        "name": function.name,
        "status": next(worst for worst in ("differs", "may-differ", "same") if worst in statuses),
        "eager": f"torch.{function.eager}",
        "dtype": function.dtype,
        **by_setting,
        "switched": switched,
    }


def _completed(result: Result, found: list[str]) -> Result:
    status = "may-differ" if "problem" in result else "differs" if result["differing"] else "same"
    return {"status": status, **dict.fromkeys(_FIELDS), **result, "causes": found}
