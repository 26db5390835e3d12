"""A framework's own build: the CUDA that it was made with, and its prebuilt kernels.

Each module in `consumers/builds` has `describe(context, binaries)`, which returns a Build, and
`load(build, process, context)`, which replays the loads that the framework makes on Linux.
"""

from collections.abc import Sequence
from typing import NamedTuple

from cudaup.binaries.cache import Binaries
from cudaup.consumers.base.role import Context
from cudaup.consumers.lookup import module_of
from cudaup.model.coverage import Device, Gap, Runs, Verdict, verdict_on
from cudaup.model.gpu_code import GpuCode, merged
from cudaup.model.version import Version


class Build(NamedTuple):
    consumer: str
    version: Version | None
    # Its package's folder. It is empty if only its metadata is there.
    folder: str
    # None for a build that has no CUDA.
    cuda: Version | None
    # The files with the kernels that most jobs use.
    kernels: tuple[str, ...] = ()
    # The distribution whose requirements name the CUDA libraries that it needs.
    distribution: str = ""
    # Whether many install it only for the CPU, beside another framework that is for the GPU.
    is_often_for_cpu: bool = False
    # The call with which a job can make it load its libraries from their wheels.
    preload_call: str = ""
    # Whether the loader checks its use of the libraries. Otherwise it looks up each symbol late.
    links_libraries: bool = True
    # A variable under which it raises an error where it would otherwise fall back to the CPU.
    fails_under: str = ""

    def __str__(self) -> str:
        return f"{self.consumer} {self.version}" if self.version else self.consumer

    @property
    def cuda_major(self) -> int:
        return self.cuda[0] if self.cuda else 0

    def code(self, binaries: Binaries) -> GpuCode:
        codes = [binaries.code(path) for path in self.kernels]
        return next((code for code in codes if code.problem), None) or merged(codes)


class Failure(NamedTuple):
    """Why a build cannot work. `devices` is empty if the driver alone is the reason."""

    build: Build
    verdict: Verdict
    devices: tuple[Device, ...] = ()


def framework_binaries(context: Context) -> Binaries:
    """A file of their own keeps doctor's many answers off the way of `run`."""
    return Binaries(context.machine, f"frameworks of {context.inventory.python.executable}")


def builds_of(names: Sequence[str], context: Context, binaries: Binaries) -> list[Build]:
    builds = (module_of(f"builds.{name}").describe(context, binaries) for name in names)
    return list(filter(None, builds))


def failure_of(
    build: Build, binaries: Binaries, devices: Sequence[Device], driver: Version | None
) -> Failure | None:
    """Missing kernels come first, since a newer driver would not help then."""
    code = build.code(binaries)
    verdicts = {device: verdict for device in devices if (verdict := verdict_on(code, device))}
    failed = {device: verdict for device, verdict in verdicts.items() if verdict.runs is Runs.NO}
    of_gpus = {d: v for d, v in failed.items() if v.gap and not v.gap.is_the_drivers}
    if not of_gpus and driver and build.cuda_major > driver[0]:
        return Failure(build, Verdict(Runs.NO, Gap.CUDA_TOO_NEW, Version((build.cuda_major, 0))))
    if failed := of_gpus or failed:
        return Failure(build, next(iter(failed.values())), tuple(failed))
    return None


def is_beside_the_point(build: Build, builds: Sequence[Build]) -> bool:
    """Whether the GPU is more likely to be meant for another of these frameworks."""
    return build.is_often_for_cpu and any(
        other.cuda and not other.is_often_for_cpu for other in builds
    )
