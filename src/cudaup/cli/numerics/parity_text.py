"""Parity reports for the terminal, within 80 columns."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from cudaup.cli.columns import one_line
from cudaup.model.toolkit import Component
from cudaup.parity.sides import Side
from cudaup.parity.static import Comparison

_SETTINGS = {"without_exact": "without", "with_exact": "with"}
_ROW = "{:<22} {:<8} {:>13} {:>9}  {:>13} {:>9}"


def static_text(
    sides: Sequence[Side],
    library: Component,
    comparisons: Sequence[Comparison],
    of_triton: bool,
    exact: bool,
) -> str:
    lines = []
    for label, side in zip("AB", sides, strict=True):
        lines += [f"{label}: {one_line(side.why)}", f"   {one_line(side.path)}"]
    lines.append(f"Both compiled by {library}.")
    groups = {
        status: [comparison.name for comparison in comparisons if comparison.status == status]
        for status in ("may-differ", "same")
    }
    for status, names in groups.items():
        lines += _listed(status, names)
    lines += [
        f"{comparison.name} was not compared: {one_line(p)}"
        for comparison in comparisons
        if (p := comparison.problem)
    ]
    flagged = len(groups["may-differ"])
    lines += ["", f"{flagged} of {len(comparisons)} functions may differ."]
    if flagged and of_triton and exact:
        lines.append("That is without --exact. With it, Triton takes libdevice B itself.")
    elif flagged and of_triton:
        lines.append("`cudaup run --exact -- CMD` gives Triton libdevice B.")
    return "\n".join(lines)


def gpu_text(report: Mapping[str, Any], libdevices: Mapping[str, str]) -> str:
    lines = [one_line(f"{report['gpu']}, PyTorch {report['torch']}, Triton {report['triton']}")]
    for setting, word in _SETTINGS.items():
        lines.append(f"libdevice {word} --exact: {one_line(libdevices[setting])}")
    entries = (*report["functions"], *report["optimizers"])
    rows = {entry["name"]: list(_rows(entry)) for entry in entries}
    if any(rows.values()):
        lines += ["", f"{'WITHOUT --exact':>55}{'WITH --exact':>25}"]
        lines.append(_ROW.format("FUNCTION", "COMPILER", *("DIFFERING", "MAX ULP") * 2))
        lines += [line for value in rows.values() for line in value]
    lines += _listed("same either way", [name for name, each in rows.items() if not each])
    lines += ["", "Inputs: all 2^32 for unary float32 functions; for the rest, 2^22 samples."]
    if report["optimizers"]:
        lines.append("Optimizers: 2^16 parameters, after 20 steps with weight decay.")
    for setting, word in _SETTINGS.items():
        summary = f"{word.capitalize()} --exact: {_summary(report, setting)}"
        lines += textwrap.wrap(summary, 80, subsequent_indent="  ")
    return "\n".join(lines)


def _rows(entry: Mapping[str, Any]) -> Iterator[str]:
    """For each compiler that is not the same throughout. Two that agree share their lines."""
    by_compiler = {
        compiler: [{**entry[setting][compiler], "seconds": None} for setting in _SETTINGS]
        for compiler in entry["with_exact"]
    }
    if len(by_compiler) > 1 and by_compiler["triton"] == by_compiler["inductor"]:
        by_compiler = {"both": by_compiler["triton"]}
    for compiler, results in by_compiler.items():
        if all(result["status"] == "same" for result in results):
            continue
        cells = [cell for result in results for cell in _cells(result)]
        yield _ROW.format(entry["name"], compiler, *cells).rstrip()
        details = dict(zip(_SETTINGS.values(), map(_detail, results), strict=True))
        if len(set(details.values())) == 1:
            details = {"either way": details["with"]}
        for word, detail in details.items():
            yield from _wrapped(f"{word}: {detail}", hanging="    ") if detail else ()


def _cells(result: Mapping[str, Any]) -> tuple[str, str]:
    if result["problem"]:
        return "not compared", ""
    if not result["differing"]:
        return "0", ""
    ulp = result["max_ulp"]
    distance = "NaN" if not ulp else f"{ulp:,}" if ulp < 10**7 else f"{ulp:.1e}"
    return f"{result['differing']:,}", distance


def _detail(result: Mapping[str, Any]) -> str:
    if not (example := result["example"]):
        return one_line(result["problem"] or "")
    causes, inputs = ", ".join(result["causes"]), ", ".join(example["inputs"])
    nans = f"{result['lone_nans']:,} NaN on one side only; " if result["lone_nans"] else ""
    return f"{causes}; {nans}{inputs} gives {example['compiled']}, eager {example['eager']}"


def _summary(report: Mapping[str, Any], setting: str) -> str:
    parts = []
    for kind, compiler, label in (
        ("functions", "triton", "differ in Triton"),
        ("functions", "inductor", "differ in torch.compile"),
        ("optimizers", "inductor", "optimizers differ"),
    ):
        statuses = [e[setting][compiler]["status"] for e in report[kind] if compiler in e[setting]]
        if statuses:
            failed = statuses.count("may-differ")
            text = f"{statuses.count('differs')} of {len(statuses)} {label}"
            parts.append(text + (f" ({failed} not compared)" if failed else ""))
    return f"{', '.join(parts)}."


def _listed(title: str, names: Sequence[str]) -> list[str]:
    return ["", f"{title} ({len(names)})", *_wrapped(" ".join(names))] if names else []


def _wrapped(text: str, hanging: str = "  ") -> Iterable[str]:
    return textwrap.wrap(
        text, 80, initial_indent="  ", subsequent_indent=hanging, break_on_hyphens=False
    )
