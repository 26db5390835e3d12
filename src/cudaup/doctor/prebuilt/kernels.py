"""Whether a package's kernels serve a GPU. `doctor` and `audit` judge by the same rules."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from cudaup.advice.coverage import code_of, holdings, kernels_fix, partial_gap, why_unserved
from cudaup.model.coverage import (
    Device,
    Gap,
    Runs,
    Verdict,
    is_for_newer_gpus,
    is_specialized,
    verdict_on,
)
from cudaup.model.fix import Fix
from cudaup.model.gpu_code import GpuCode, merged
from cudaup.model.libraries import FOR_EVERY_GPU, family_of, is_nvidias
from cudaup.model.problem import Code, Problem
from cudaup.model.version import Version
from cudaup.prebuilt.alternatives import groups_of


class Piece(NamedTuple):
    """What a package loads as one: a file, the best of some alternatives, or a set of files."""

    label: str
    code: GpuCode
    verdict: Verdict


class Shipment(NamedTuple):
    """The GPU code of one package."""

    name: str
    files: Mapping[str, GpuCode]
    # True for what the user has named, where a gap in any one file counts.
    is_named: bool = False
    # Whether it is here only because another package requires it.
    is_dependency: bool = False
    # The environment's versions, by which it picks among alternatives.
    cuda: Version | None = None
    torch: Version | None = None

    def pieces(self, device: Device) -> list[Piece]:
        """The main piece comes first."""
        pieces = []
        for alternatives in self._alternatives():
            verdicts = ((label, code, verdict_on(code, device)) for label, code in alternatives)
            judged = [Piece(label, code, verdict) for label, code, verdict in verdicts if verdict]
            pieces += sorted(judged, key=lambda piece: piece.verdict.runs)[:1]
        return sorted(pieces, key=_importance)

    def _alternatives(self) -> Iterator[list[tuple[str, GpuCode]]]:
        files = {path: code for path, code in self.files.items() if code.units}
        # NVIDIA splits a library into several files, and a GPU needs only some of them.
        sets: dict[str, list[str]] = {}
        for path, code in files.items():
            name = os.path.basename(path)
            if family := family_of(name):
                sets.setdefault(f"{os.path.dirname(path)}/{family.stem}", []).append(path)
            elif code.is_loose and len(files) > 1:
                sets.setdefault("loose", []).append(path)
        for key, paths in sets.items():
            if key == "loose":  # a program picks among these by the GPU
                yield list({frozenset(files[p].units): (p, files[p]) for p in paths}.values())
            else:
                largest = max(paths, key=lambda path: sum(files[path].units.values()))
                yield [(largest, merged(files[path] for path in paths))]
        in_sets = {path for paths in sets.values() for path in paths}
        for group in groups_of((p for p in files if p not in in_sets), self.cuda, self.torch):
            yield [(path, files[path]) for path in group]


def _importance(piece: Piece) -> tuple[bool, bool, Runs, int]:
    """Any one of several fast paths will do, and otherwise the largest file speaks for all."""
    is_fast_path = is_specialized(piece.code)
    runs = piece.verdict.runs if is_fast_path else Runs.NATIVE
    return _is_side_library(piece), is_fast_path, runs, -sum(piece.code.units.values())


def _is_side_library(piece: Piece) -> bool:
    """Whether it is one of NVIDIA's that only some GPUs or some tools use."""
    name = os.path.basename(piece.label)
    family = family_of(name)
    return is_nvidias(name) and not (family and family.stem in FOR_EVERY_GPU)


class Gaps(NamedTuple):
    """The pieces of one package that fail for one reason."""

    package: str
    pieces: tuple[Piece, ...]
    devices: tuple[Device, ...]
    # Whether the job is likely to need them.
    matter: bool
    is_whole_package: bool

    @property
    def verdict(self) -> Verdict:
        return self.pieces[0].verdict

    def problem(self) -> Problem:
        driver = self.devices[0].driver
        file = os.path.basename(self.pieces[0].label)
        others = f" (and {len(self.pieces) - 1} more)" if len(self.pieces) > 1 else ""
        subject = self.package if self.is_whole_package else f"in {self.package}, {file}{others}"
        text = f"{subject} {why_unserved(self.verdict, self.devices, driver)}"
        fix = kernels_fix(project_of(self.package), self.verdict, self.devices, driver)
        return Problem(code_of(self.verdict), text, text, fix=fix)

    def evidence(self) -> tuple[str, ...]:
        return tuple(f"{piece.label}: {holdings(piece.code)}" for piece in self.pieces)


def gaps_in(shipment: Shipment, devices: Sequence[Device]) -> list[Gaps]:
    gaps: dict[object, Gaps] = {}
    for device in devices:
        pieces = shipment.pieces(device)
        failing = [piece for piece in pieces if not piece.verdict.runs.is_served]
        by_reason: dict[tuple[bool, Runs, Gap | None], list[Piece]] = {}
        for piece in failing:
            if (matters := _matters(shipment, piece, pieces, device)) is not None:
                by_reason.setdefault((matters, *piece.verdict[:2]), []).append(piece)
        for reason, alike in by_reason.items():
            is_whole = len(failing) == len(pieces) and alike[0] is pieces[0]
            new = Gaps(shipment.name, tuple(alike), (), reason[0], is_whole)
            known = gaps.setdefault(key := (reason, *(piece.label for piece in alike)), new)
            gaps[key] = known._replace(devices=(*known.devices, device))
    return list(gaps.values())


def _matters(shipment: Shipment, piece: Piece, pieces: list[Piece], device: Device) -> bool | None:
    """Whether a failing piece is likely to fail the job. None is for one that is meant to fail."""
    is_main = piece is pieces[0]
    if not is_main and (is_specialized(piece.code) or _is_side_library(piece)):
        return None
    if shipment.is_named:
        return True
    served = [other for other in pieces if other.verdict.runs.is_served]
    if _is_side_library(piece) or any(_is_successor(other, piece) for other in served):
        return None
    if piece.verdict.gap and piece.verdict.gap.is_the_drivers:
        return True
    # Code for later GPUs alone is usually a fast path, which the package tests for before use.
    is_fast_path = is_for_newer_gpus(piece.code, device)
    if not all(map(_is_side_library, served)):
        return not is_fast_path and not shipment.is_dependency
    return not (shipment.is_dependency and (is_fast_path or is_specialized(piece.code)))


def _is_successor(piece: Piece, other: Piece) -> bool:
    """Whether it is a fast path that takes the other's place, as FlashAttention 3 takes 2's."""
    names = {re.sub(r"\d+", "", label) for label in (piece.label, other.label)}
    return is_specialized(piece.code) and len(names) == 1


def partial_gaps(
    shipment: Shipment, devices: Sequence[Device], least_share: float = 0
) -> Iterator[tuple[Problem, str]]:
    """Notes on files that serve a GPU with only some of their units, each with the file's path.

    That is how NVIDIA's libraries are made, so they get none.
    """
    for device in devices:
        for path, _, verdict in shipment.pieces(device):
            name = os.path.basename(path)
            if verdict.lacking > least_share * verdict.total and not is_nvidias(name):
                subject = name if shipment.name == name else f"in {shipment.name}, {name}"
                text = f"{subject} {partial_gap(verdict, device)}"
                fix = kernels_fix(project_of(shipment.name), verdict, [device], device.driver)
                yield Problem(code_of(verdict), text, text, fix=fix), path


def unreadable(package: str, files: Mapping[str, GpuCode]) -> Iterator[tuple[Problem, str]]:
    """A problem for each file that is cut or corrupt, with the file's path."""
    for path, code in files.items():
        if code.problem:
            name = os.path.basename(path)
            subject = name if package in (name, path) else f"in {package}, {name}"
            fix = Fix(f"install, download or build {project_of(package)} again")
            yield Problem(Code.UNREADABLE_BINARY, f"{subject} {code.problem}", path, fix=fix), path


def project_of(package: str) -> str:
    """Its name without a version, or without the rest of a wheel's file name."""
    return package.partition("-" if package.endswith(".whl") else " ")[0]
