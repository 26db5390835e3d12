"""Caches that were filled by other tools than today's, and whose keys do not notice."""

import os
import re
from collections.abc import Iterator
from itertools import islice

from cudaup.consumers.role import Role, Use
from cudaup.consumers.torch import CACHE_TAG, Inductor, cache_folder, cache_tag
from cudaup.doctor.observation import Observation
from cudaup.model.fault import Fault
from cudaup.model.shell import export, quoted
from cudaup.plan.choose import Party
from cudaup.system.files import read_start
from cudaup.system.machine import absolute

_KERNELS_SAMPLED = 40


def observe(parties: list[Party]) -> Iterator[Observation]:
    for party in (party for party in parties if not party.before.problem):
        if isinstance(party.role, Inductor):
            yield from _inductor(party.role, party.before)
        elif party.role.consumer == "cmake":
            yield from _cmake(party.role, party.before)


def _inductor(role: Role, use: Use) -> Iterator[Observation]:
    """Triton writes its ptxas's PTX level into each kernel, which dates the cache."""
    machine, ptxas = role.scene.machine, use.tools["ptxas"]
    environ, tag = machine.environ, cache_tag(ptxas.version)
    folder = cache_folder(machine)
    if not os.path.isdir(folder) or not ptxas.ptx_isa or tag in environ.get(CACHE_TAG, ""):
        return
    import glob

    kernels = glob.iglob(os.path.join(glob.escape(folder), "triton", "*", "*", "*.ptx"))
    for path in islice(kernels, _KERNELS_SAMPLED):
        header = re.search(r"^\.version (\S+)\s+\.target (\w+)", read_start(path, 1024), re.M)
        ours = header and header[2] in map(str, role.archs)
        if header and ours and header[1] != str(ptxas.ptx_isa):
            text = f"its cache may serve kernels from another ptxas than {ptxas.version}"
            command = export(CACHE_TAG, "+".join(filter(None, [environ.get(CACHE_TAG), tag])))
            evidence = f"{path} is PTX {header[1]}; {ptxas} gives {ptxas.ptx_isa}"
            # Only info: another PyTorch may share the folder, and its entries have other keys.
            yield Observation(
                Fault("stale-cache", text, folder, command=command), "info", evidence, role
            )
            return


def _cmake(role: Role, use: Use) -> Iterator[Observation]:
    """CMake heeds the environment only when it first configures a folder."""
    now = use.version_of("nvcc")
    for cache in map(absolute, ("CMakeCache.txt", "build/CMakeCache.txt")):
        found = re.search(r"^CMAKE_CUDA_COMPILER:\w+=(.+?)\r?$", read_start(cache, 1 << 20), re.M)
        if (
            not found
            or not os.path.isabs(found[1])
            or not os.path.basename(found[1]).startswith("nvcc")
        ):
            continue
        then = role.scene.inventory.identify("nvcc", found[1])[1].version
        if then != now:
            text = f"its build folder keeps nvcc {then or '(now gone)'}, not today's {now}"
            fault = Fault("stale-cache", text, cache, command=f"rm {quoted(cache)}")
            yield Observation(fault, "warning", f"{cache}: {found[0].strip()}", role)
