"""Parity reports for the terminal, within 80 columns."""

import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from cudaup.cli.terminal import printable, say
from cudaup.model.toolkit import Component
from cudaup.parity.sides import Side
from cudaup.parity.static import Verdict

_SETTINGS = {"without_exact": "without", "with_exact": "with"}
_ROW = "{:<16} {:<9} {:>15} {:>9}  {:>15} {:>9}"


def static_text(
    sides: Sequence[Side],
    library: Component,
    verdicts: Sequence[Verdict],
    of_triton: bool,
    exact: bool,
) -> str:
    lines = []
    for label, side in zip("AB", sides, strict=True):
        lines += [f"{label}: {_safe(side.why)}", f"   {_safe(side.path)}"]
    lines.append(f"Both compiled by {library}.")
    groups = {
        status: [each.name for each in verdicts if each.status == status]
        for status in ("may-differ", "same")
    }
    for status, names in groups.items():
        lines += _listed(status, names)
    lines += [
        f"{each.name} was not compared: {_safe(p)}" for each in verdicts if (p := each.problem)
    ]
    flagged = len(groups["may-differ"])
    lines += ["", f"{flagged} of {len(verdicts)} functions may differ."]
    if flagged and of_triton and exact:
        lines.append("That is without --exact. With it, Triton takes libdevice B itself.")
    elif flagged and of_triton:
        lines.append("`cudaup run --exact -- CMD` gives Triton libdevice B.")
    return "\n".join(lines)


def gpu_text(report: Mapping[str, Any], libdevices: Mapping[str, str]) -> str:
    lines = [_safe(f"{report['gpu']}, PyTorch {report['torch']}, Triton {report['triton']}")]
    for setting, word in _SETTINGS.items():
        lines.append(f"libdevice {word} --exact: {_safe(libdevices[setting])}")
    rows = {entry["name"]: list(_rows(entry)) for entry in report["functions"]}
    if any(rows.values()):
        lines += ["", f"{'WITHOUT --exact':>52}{'WITH --exact':>27}"]
        lines.append(_ROW.format("FUNCTION", "COMPILER", *("DIFFERING", "MAX ULP") * 2))
        lines += [line for each in rows.values() for line in each]
    lines += _listed("same either way", [name for name, each in rows.items() if not each])
    lines += ["", "Inputs: all 2^32 for unary float32 functions; for the rest, 2^22 samples."]
    for setting, word in _SETTINGS.items():
        summary = f"{word.capitalize()} --exact: {_summary(report['functions'], setting)}"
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
        return _safe(result["problem"] or "")
    causes, inputs = ", ".join(result["causes"]), ", ".join(example["inputs"])
    nans = f"{result['lone_nans']:,} NaN on one side only; " * bool(result["lone_nans"])
    return f"{causes}; {nans}{inputs} gives {example['compiled']}, eager {example['eager']}"


def _summary(entries: Sequence[Mapping[str, Any]], setting: str) -> str:
    parts = []
    for compiler, label in (("triton", "Triton"), ("inductor", "torch.compile")):
        statuses = [e[setting][compiler]["status"] for e in entries if compiler in e[setting]]
        if statuses:
            failed = statuses.count("may-differ")
            text = f"{statuses.count('differs')} of {len(statuses)} differ in {label}"
            parts.append(text + f" ({failed} not compared)" * bool(failed))
    return f"{', '.join(parts)}."


def _listed(title: str, names: Sequence[str]) -> list[str]:
    return ["", f"{title} ({len(names)})", *_wrapped(" ".join(names))] if names else []


def _wrapped(text: str, hanging: str = "  ") -> Iterable[str]:
    return textwrap.wrap(
        text, 80, initial_indent="  ", subsequent_indent=hanging, break_on_hyphens=False
    )


def _safe(text: str) -> str:
    return printable(text, keep="")


class Progress:
    """A bar on a terminal; elsewhere, a line for each quarter of a stage."""

    def __init__(self, quiet: bool) -> None:
        from rich import progress
        from rich.console import Console

        self._lines = not quiet and not (sys.stderr and sys.stderr.isatty())
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[latest]}"),
            console=Console(stderr=True),
            transient=True,
            disable=quiet or self._lines,
        )

    def __enter__(self) -> "Progress":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def begin(self, stage: str, total: int) -> None:
        self._stage, self._total, self._done = stage, total, 0
        self._task = self._bar.add_task(stage, total=total, latest="")
        if self._lines:
            say(f"{stage}: 0 of {total}")

    def advance(self, name: str) -> None:
        self._bar.update(self._task, advance=1, latest=name)
        self._done += 1
        if self._lines and self._done * 4 // self._total > (self._done - 1) * 4 // self._total:
            say(f"{self._stage}: {self._done} of {self._total}")
