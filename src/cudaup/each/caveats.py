"""Why the results of `each` or `bisect` may not be about the releases."""

from collections.abc import Sequence

from cudaup.each.line import Line
from cudaup.each.repeater import Repeater


def caveats_of_all(repeater: Repeater, lines: Sequence[Line]) -> list[str]:
    # Tests that skip where there is no nvcc would pass for having compiled.
    passed = [line for line in lines if line.status == "pass" and not line.has_nvcc]
    silent = [str(line.version) for line in passed if not line.elsewhere]
    said = _about_strays(lines)
    if silent and not repeater.minimal and not repeater.runs_ptxas:
        said.insert(0, _about_no_nvcc(f"the toolkit here has no nvcc for {', '.join(silent)}"))
    return said


def caveats_of_search(compared: Sequence[Line], changed: bool, only_ptxas: bool) -> list[str]:
    lacking = [line for line in compared if not (line.has_nvcc or only_ptxas)]
    doubtful = len(lacking) == 1 if changed else any(line.status == "fail" for line in lacking)
    said = _about_strays(compared)
    if doubtful:
        versions = ", ".join(str(line.version) for line in lacking)
        fact = f"the toolkit here has no nvcc for {versions}"
        if changed:
            [other] = [line for line in compared if line.has_nvcc]
            fact = f"{other.version} has an nvcc here and {versions} has none"
        said.insert(0, _about_no_nvcc(fact))
    unfit = [line for line in compared if line.unfit and line.status == "fail"]
    return said + [f"{line.version} may fail only because {line.unfit}" for line in unfit]


def _about_no_nvcc(fact: str) -> str:
    return f"{fact}; if the command needs one, give --for nvcc"


def _about_strays(lines: Sequence[Line]) -> list[str]:
    """For each tool that came from another toolkit: where, and the flag that prevents it."""
    rows: dict[str, dict[str, None]] = {}
    for line in lines:
        for consumer, _ in line.trial.elsewhere if line.trial else ():
            rows.setdefault(consumer, {})[str(line.version or "unknown")] = None
    return [
        f"under {', '.join(versions)}, {consumer} came from another toolkit; "
        f"--for {consumer} leaves such releases out"
        for consumer, versions in rows.items()
    ]
