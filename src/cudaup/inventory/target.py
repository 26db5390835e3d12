"""Finding out what to compile for."""

from cudaup.errors import BadInputError, headline
from cudaup.inventory.driver import driver_level
from cudaup.inventory.probe_cache import ProbeCache
from cudaup.model.arch import in_order, parse_build_list
from cudaup.model.choice import Choice
from cudaup.model.environ import Environ
from cudaup.model.source import VISIBLE_GPUS, by_variable, elsewhere
from cudaup.model.target import BUILD_LISTS, Target
from cudaup.system.machine import Machine


def find_target(
    machine: Machine, choice: Choice, cache: ProbeCache, earlier: Target | None = None
) -> tuple[Target, list[str]]:
    """The target, and remarks on it. With no architecture, `source` says why.

    `earlier` is an earlier plan's, which stands in for a GPU or a driver that is not here.
    """
    driver = choice.driver or driver_level(machine, cache)
    if choice.archs:
        target, remarks = Target(choice.archs, None, choice.archs_from), list[str]()
    else:
        target, remarks = detect_target(machine.environ, cache)
        if earlier and earlier.archs and target.source != VISIBLE_GPUS:
            target = target._replace(archs=earlier.archs, source=earlier.source)
    fallback = earlier.driver if earlier else None
    return target._replace(driver=driver or target.driver or fallback), remarks


def detect_target(environ: Environ, cache: ProbeCache | None = None) -> tuple[Target, list[str]]:
    """From the GPUs, else from the build tools' lists. The driver's level is NVML's."""
    from cudaup.inventory.gpu import gpus_for, query_gpus, visible

    report = gpus_for(cache) if cache else query_gpus()
    driver, selection = report.driver, environ.get("CUDA_VISIBLE_DEVICES")
    remarks = []
    if archs := in_order(gpu.arch for gpu in visible(report.gpus, selection)):
        unlike = len({gpu.arch for gpu in report.gpus if gpu}) > len(archs)
        by_index = (selection or "").strip()[:1].isdigit()
        if unlike and by_index and environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
            remarks.append(
                "the GPUs here differ, and CUDA_VISIBLE_DEVICES was read in nvidia-smi's order; "
                "set CUDA_DEVICE_ORDER=PCI_BUS_ID so that CUDA counts them the same way"
            )
        return Target(archs, driver, VISIBLE_GPUS), remarks
    for name in BUILD_LISTS:
        try:
            if archs := parse_build_list(environ.get(name, "")):
                return Target(archs, driver, by_variable(name)), remarks
        except BadInputError as error:
            remarks.append(f"{name} is ignored: {headline(error)}")
    hidden = selection is not None and any(report.gpus)
    reason = f"CUDA_VISIBLE_DEVICES={selection!r} selects no GPU" if hidden else "no GPU found"
    return Target((), driver, elsewhere(report.problem or reason)), remarks
