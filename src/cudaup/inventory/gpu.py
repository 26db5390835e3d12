"""The GPUs that a job will see, through NVML, which makes no CUDA context, or else libcuda."""

import contextlib
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from cudaup.binaries.loader import search
from cudaup.inventory.driver import driver_copies
from cudaup.inventory.probe_cache import ProbeCache
from cudaup.model.arch import Arch
from cudaup.model.version import Version
from cudaup.saved.plan_file import PlanFile
from cudaup.system import reads
from cudaup.system.files import Listings
from cudaup.system.machine import Machine
from cudaup.system.saving import save

# The loader also looks in these subfolders of each entry.
_HWCAP_FOLDERS = ("glibc-hwcaps", "tls", "haswell", "xeon_phi", "avx512_1", "x86_64", "aarch64")
_CHILD = (
    "import pickle, sys; sys.path += sys.argv[1:]; from cudaup.inventory.gpu import query_here; "
    "print(); print(pickle.dumps(query_here()).hex())"
)
_CHILD_SECONDS = 120


class Gpu(NamedTuple):
    arch: Arch
    uuid: str
    name: str
    mig_uuids: tuple[str, ...] = ()


class GpuReport(NamedTuple):
    """`gpus` is in NVML's order, with None for one that does not answer."""

    gpus: tuple[Gpu | None, ...] = ()
    driver: Version | None = None
    problem: str | None = None
    has_nvml: bool = True
    # Whether NVML has found that it is of another release than the kernel module.
    is_mismatched: bool = False


@lru_cache(maxsize=1)
def gpus_for(cache: ProbeCache) -> GpuReport:
    """`query_gpus`, asked once for each look at the machine, which has a `cache` of its own."""
    return query_gpus()


def query_gpus() -> GpuReport:
    """For a plan that is to be saved, the answer is saved too: NVML takes as long as the plan."""
    if not reads.is_recording():
        return _query()
    machine = Machine.current()
    file = PlanFile(("gpus", __file__), machine.environ)
    with reads.Recording(machine.environ) as recording:
        devices, boot, *_ = _note_identity(machine)
        with reads.unrecorded():
            saved = file.recall(machine.environ)
            report = _from_plain(*saved) if saved else _query()
        is_whole = all(report.gpus) if report.gpus else not devices
        # Without NVML, a libcuda that names no GPU may only have failed to start.
        is_mute = not (report.has_nvml or report.gpus) and driver_copies(machine)
        if report.problem or is_mute or not is_whole or (report.gpus and not boot):
            reads.note_chance()
    if not saved:
        with reads.unrecorded():
            save(machine, file, recording, _as_plain(report))
    return report


def _note_identity(machine: Machine) -> list[object]:
    """Read, through the gate, all that NVML's answer rests on."""
    reads.note_variables("LD_LIBRARY_PATH", "LD_PRELOAD", "_CUDAUP_SYSROOT")
    for name in ("libnvidia-ml.so.1", "libcuda.so.1"):
        for found in search(machine, name, machine.environ):
            reads.status(found.path)
    return reads.gpu_identity(machine.sysroot)


def _as_plain(report: GpuReport) -> tuple[object, ...]:
    gpus = [(gpu.arch.number, *gpu[1:]) for gpu in report.gpus if gpu]
    return gpus, report.driver and str(report.driver), report.has_nvml


def _from_plain(gpus: list[Any], driver: str | None, has_nvml: bool) -> GpuReport:
    found = tuple(Gpu(Arch(number), *rest) for number, *rest in gpus)
    return GpuReport(found, Version.parse(driver), has_nvml=has_nvml)


def _query() -> GpuReport:
    report = _query_in_child() if _loader_could_stray() else query_here()
    is_mute = bool(report.gpus) and not any(report.gpus)
    if report.has_nvml and not is_mute:
        return report
    return report._replace(gpus=_gpus_of_libcuda() or report.gpus)


def _gpus_of_libcuda() -> tuple[Gpu, ...]:
    """Older Jetsons have no NVML, nor has a container that asks only for `compute`."""
    machine = Machine.current()
    for found in driver_copies(machine):
        from cudaup.inventory.driver_start import start_driver

        # All GPUs, in NVML's order, so that `visible` applies.
        environ = {**machine.without_relative_entries(), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
        environ.pop("CUDA_VISIBLE_DEVICES", None)
        start = start_driver(found.path, environ, _CHILD_SECONDS)
        if start.status is not None:
            return tuple(Gpu(Arch(n), uuid, name or "NVIDIA GPU") for n, uuid, name in start.gpus)
    return ()


def _loader_could_stray() -> bool:
    """Whether NVML, or a library that it loads, could come from the working folder."""
    value = os.environ.get("LD_LIBRARY_PATH")
    for entry in re.split("[:;]", value) if value else ():
        names = [] if os.path.isabs(entry) else Listings()(entry or ".")
        if any(".so" in name or name in _HWCAP_FOLDERS for name in names):
            return True
    return False


def _query_in_child() -> GpuReport:
    """The loader reads LD_LIBRARY_PATH when a process starts, so only a new one can ignore it."""
    import pickle

    from cudaup.system.process import ProbeError, Runner

    run = Runner(Machine.current().without_relative_entries(), _CHILD_SECONDS)
    library = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    try:
        said = run([sys.executable, "-I", "-c", _CHILD, library, *filter(os.path.isabs, sys.path)])
    except ProbeError as error:
        return GpuReport(problem=f"the query of NVML {error}")
    report: GpuReport = pickle.loads(bytes.fromhex(said.split()[-1]))
    return report


def query_here() -> GpuReport:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the old `pynvml` distribution warns on import
            import pynvml as nvml
    except ImportError:
        return GpuReport(problem="nvidia-ml-py is not installed", has_nvml=False)
    try:
        nvml.nvmlInit()
    except nvml.NVMLError as error:
        absent = (nvml.NVML_ERROR_LIBRARY_NOT_FOUND, nvml.NVML_ERROR_DRIVER_NOT_LOADED)
        return GpuReport(
            problem=None if error.value in absent else f"NVML failed: {error}",
            has_nvml=error.value != nvml.NVML_ERROR_LIBRARY_NOT_FOUND,
            is_mismatched=error.value == nvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH,
        )
    try:
        gpus = tuple(_gpu(nvml, handle) if handle else None for handle in _handles(nvml))
        return GpuReport(gpus, _driver(nvml))
    except nvml.NVMLError as error:
        return GpuReport(problem=f"NVML failed: {error}")
    finally:
        with contextlib.suppress(nvml.NVMLError):
            nvml.nvmlShutdown()


def visible(gpus: Sequence[Gpu | None], selection: str | None) -> list[Gpu]:
    """Apply CUDA_VISIBLE_DEVICES as CUDA does: the first invalid entry ends the list."""
    if selection is None:
        return [gpu for gpu in gpus if gpu]
    chosen = []
    for entry in (entry.strip() for entry in selection.split(",")):
        if entry.isascii() and entry.isdigit():
            matches = list(gpus[int(entry[:9]) :][:1])
        else:
            matches = [gpu for gpu in gpus if gpu and _is_named(gpu, entry)]
        if len(matches) != 1 or not matches[0]:
            break
        chosen.append(matches[0])
    return chosen


def _is_named(gpu: Gpu, entry: str) -> bool:
    if entry.startswith("MIG-GPU-"):  # the older form, MIG-GPU-<uuid>/<instance>/<slice>
        entry = entry[4:].partition("/")[0]
    uuids = (gpu.uuid, *gpu.mig_uuids)
    return len(entry) > 4 and any(uuid.lower().startswith(entry.lower()) for uuid in uuids)


def _handles(nvml: Any) -> Iterator[Any]:
    """NVML also counts the GPUs that a cgroup denies to this process, and CUDA does not."""
    for index in range(nvml.nvmlDeviceGetCount()):
        try:
            yield nvml.nvmlDeviceGetHandleByIndex(index)
        except nvml.NVMLError as error:
            if error.value != nvml.NVML_ERROR_NO_PERMISSION:
                yield None


def _gpu(nvml: Any, handle: object) -> Gpu | None:
    try:
        major, minor = nvml.nvmlDeviceGetCudaComputeCapability(handle)
    except nvml.NVMLError:
        return None
    slices = []
    with contextlib.suppress(nvml.NVMLError):  # most GPUs have no MIG
        for slot in range(nvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
            with contextlib.suppress(nvml.NVMLError):  # an empty slot
                slices.append(_uuid(nvml, nvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, slot)))
    name = _text(nvml, nvml.nvmlDeviceGetName, handle) or "NVIDIA GPU"
    return Gpu(Arch(major * 10 + minor), _uuid(nvml, handle), name, tuple(slices))


def _uuid(nvml: Any, handle: object) -> str:
    return _text(nvml, nvml.nvmlDeviceGetUUID, handle)


def _text(nvml: Any, query: Any, handle: object) -> str:
    try:
        text = query(handle)
    except nvml.NVMLError:
        return ""
    return text.decode() if isinstance(text, bytes) else str(text)


def _driver(nvml: Any) -> Version | None:
    for function in ("nvmlSystemGetCudaDriverVersion_v2", "nvmlSystemGetCudaDriverVersion"):
        with contextlib.suppress(nvml.NVMLError, AttributeError):
            return Version.from_cuda_number(getattr(nvml, function)())
    return None
