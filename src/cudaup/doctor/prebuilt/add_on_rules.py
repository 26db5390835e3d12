"""Findings about other packages that hold GPU code, need CUDA's libraries, or extend PyTorch."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from cudaup.advice.coverage import code_of, problem_of
from cudaup.binaries.cache import Binaries
from cudaup.binaries.linkage import Need
from cudaup.doctor.observation import Layer, Observation, Severity
from cudaup.doctor.prebuilt.framework_rules import failures
from cudaup.doctor.prebuilt.kernels import Shipment, gaps_in, partial_gaps, project_of, unreadable
from cudaup.doctor.prebuilt.library_rules import missing_symbols
from cudaup.model.coverage import Runs
from cudaup.model.fix import LOAD_LIBRARIES, Fix
from cudaup.model.gpu_code import GpuCode
from cudaup.model.libraries import DRIVER_LIBRARY, cuda_major_of, family_of
from cudaup.model.problem import Code, PackageChange, Problem, Want
from cudaup.model.text import listing
from cudaup.prebuilt.alternatives import groups_of
from cudaup.prebuilt.scene import TORCH_LIBRARIES, Scene, dependencies_among
from cudaup.system import reads

# C++ names in PyTorch's namespaces, with their tables and guards, and its C interfaces.
_TORCH_SYMBOL = r"_Z(T[VISHW]|GV)?N?[KVRO]*(3c10|2at|5torch|6caffe2)|aoti_torch_|torch_|THP"
# Many packages have some units that are only for other GPUs.
_SHARE_WORTH_A_NOTE = 1 / 3


def shipments(scene: Scene) -> list[Shipment]:
    """Every package with a shared library, but the frameworks and NVIDIA's libraries."""
    torch, dependencies = scene.build_of("torch"), dependencies_among(scene.packages)
    return [
        Shipment(
            str(package),
            {path: _code_in(scene.binaries, path) for path in paths},
            is_dependency=package.name in dependencies,
            cuda=scene.cuda,
            torch=torch.version if torch else None,
        )
        for package, paths in scene.add_on_files()
    ]


def _code_in(binaries: Binaries, path: str) -> GpuCode:
    """Search all of a file's data only if the file has to do with CUDA."""
    needed = binaries.linkage(path).needed
    uses_cuda = binaries.code(path).units or DRIVER_LIBRARY in needed or any(map(family_of, needed))
    return binaries.code(path, everywhere=bool(uses_cuda))


def observe(scene: Scene, add_ons: list[Shipment]) -> Iterator[Observation]:
    loading = None if scene.machine.windows else _Loading(scene)
    failed = {code_of(failure.verdict): failure for failure in failures(scene)}
    for shipment in add_ons:
        found = [
            Observation(problem, Severity.WARNING, path)
            for problem, path in unreadable(shipment.name, shipment.files)
        ][:1]
        found += loading.faults_of(shipment) if loading else ()
        notes = () if failed else partial_gaps(shipment, scene.devices, _SHARE_WORTH_A_NOTE)
        found += [Observation(problem, Severity.INFO, path) for problem, path in notes]
        for gaps in gaps_in(shipment, scene.devices):
            problem = gaps.problem()
            if failure := failed.get(problem.code):
                # The framework has to change first, and its add-ons will change with it.
                own = problem_of(failure, scene.target.driver)
                found += [Observation(own, Severity.INFO, problem.detail)] if gaps.matter else []
            elif gaps.verdict.runs is Runs.NO:
                severity = Severity.WARNING if gaps.matter else Severity.INFO
                found.append(Observation(problem, severity, gaps.evidence()))
        yield from (seen._replace(layer=Layer.ADD_ONS) for seen in found)


class _Fault(NamedTuple):
    path: str
    problem: Problem
    evidence: str


class _Loading:
    """How a package finds its libraries is not known, so every usual way is allowed for."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._torch = scene, scene.build_of("torch")
        self._bare = scene.new_process()
        self._torch_files: list[str] = []
        if self._torch:
            paths = scene.context.inventory.listings.paths(f"{self._torch.folder}/lib", "lib")
            self._torch_files = [path for path in paths if path.endswith(".so")]

    def faults_of(self, shipment: Shipment) -> Iterator[Observation]:
        users = [
            path for path in shipment.files if self._extends_torch(path) or self._uses_cuda(path)
        ]
        groups = groups_of(users, shipment.cuda, shipment.torch)
        by_code: dict[Code, list[_Fault]] = {}
        for group in groups:
            faults = [self._fault(shipment, path) for path in group]
            if all(faults) and (fault := faults[-1]):
                by_code.setdefault(fault.problem.code, []).append(fault)
        for code, alike in by_code.items():
            # A plug-in that few jobs use often needs more than the rest of its package does.
            matters = (
                code is Code.TORCH_ABI_MISMATCH
                or len(alike) == len(groups)
                or any(shipment.files[fault.path].units_with_kernels for fault in alike)
            )
            evidence = tuple(fault.evidence for fault in alike)
            yield Observation(
                alike[0].problem, Severity.WARNING if matters else Severity.INFO, evidence
            )

    def _extends_torch(self, path: str) -> bool:
        return bool(self._torch_files) and self._scene.extends_torch(path)

    def _uses_cuda(self, path: str) -> bool:
        return any(map(family_of, self._scene.binaries.linkage(path).needed))

    def _fault(self, shipment: Shipment, path: str) -> _Fault | None:
        scene, extends_torch = self._scene, self._extends_torch(path)
        start = scene.processes.get("torch", self._bare) if extends_torch else self._bare
        process = start.copy()
        library = process.load(path, Need.NONE)
        assert library
        misses = [name for name in process.misses if name not in start.misses]
        siblings = tuple(other for other in shipment.files if other != path)
        if extends_torch and (lacking := self._absent_parts_of_torch(path)):
            return self._other_torch(shipment, path, f"needs {listing(lacking)}")
        missing = [n for n in misses if family_of(n) and not self._can_preload(n, path)]
        if missing:
            return self._missing(shipment, path, missing)
        if extends_torch:
            providers = [*self._torch_files, *(p.path for p in process.dependencies(library))]
            providers = list(dict.fromkeys([*providers, *siblings]))
            if symbols := scene.binaries.unresolved(path, _TORCH_SYMBOL, providers):
                return self._other_torch(shipment, path, f"needs {listing(symbols, at_most=2)}")
        for provider, symbols in missing_symbols(scene, process, library, siblings).items():
            # Outside PyTorch, a package may preload its wheel's copy in place of the loader's.
            if extends_torch or not scene.listed_copies(provider.name):
                text = f"{shipment.name} needs a newer library than {scene.describe(provider)}"
                fix = Fix(
                    f"install a build of {project_of(shipment.name)} for the CUDA that is here"
                )
                problem = Problem(Code.LIBRARY_CONFLICT, text, text, fix=fix)
                return _Fault(path, problem, f"{path} needs {listing(symbols, at_most=2)}")
        return None

    def _absent_parts_of_torch(self, path: str) -> list[str]:
        own = set(map(os.path.basename, self._torch_files))
        needed = self._scene.binaries.linkage(path).needed
        wanted = (name for name in needed if name.startswith(TORCH_LIBRARIES) and name not in own)
        return [name for name in wanted if not self._scene.listed_copies(name)]

    def _can_preload(self, name: str, path: str) -> bool:
        """An extension leaves that to PyTorch, which loads only the libraries of its own CUDA."""
        scene = self._scene
        major = cuda_major_of(scene.binaries.linkage(path).needed)
        if self._extends_torch(path) and self._torch and major not in (0, self._torch.cuda_major):
            return False
        prefix = scene.context.inventory.python.prefix
        return any(map(reads.isfile, [*scene.listed_copies(name), f"{prefix}/lib/{name}"]))

    def _other_torch(self, shipment: Shipment, path: str, clause: str) -> _Fault:
        assert self._torch
        kind = "" if self._torch.cuda else ", which is a CPU build"
        text = f"{shipment.name} was built for another PyTorch than {self._torch}{kind}"
        fix = Fix(f"install or make a build of {project_of(shipment.name)} for {self._torch}")
        return _Fault(
            path,
            Problem(Code.TORCH_ABI_MISMATCH, text, text, fix=fix, want=_matching(shipment)),
            f"{path} {clause}",
        )

    def _missing(self, shipment: Shipment, path: str, names: list[str]) -> _Fault:
        major = cuda_major_of(tuple(names))
        others = [b for b in self._scene.all_builds if b.cuda_major]
        if major and others and all(build.cuda_major != major for build in others):
            theirs = others[0].cuda_major
            text = f"{shipment.name} is built for CUDA {major}, but {others[0]} for CUDA {theirs}"
            fix = Fix(f"install or make a build of {project_of(shipment.name)} for CUDA {theirs}")
            problem = Problem(
                Code.BUILT_FOR_OTHER_CUDA, text, text, fix=fix, want=_matching(shipment)
            )
        else:
            text = f"{shipment.name} cannot load {listing(names)}"
            problem = Problem(Code.LIBRARY_NOT_FOUND, text, text, fix=LOAD_LIBRARIES)
        return _Fault(path, problem, f"{path} needs {listing(names)}")


def _matching(shipment: Shipment) -> Want:
    return Want(PackageChange.MATCH_TORCH, project_of(shipment.name))
