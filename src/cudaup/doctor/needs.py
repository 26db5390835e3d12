"""The parts that a consumer declares besides the compiler, and the packages that hold them."""

import os
from collections.abc import Iterator

from cudaup.consumers.needs import LINK_DRIVER, unmet_needs
from cudaup.consumers.role import Scene, Use
from cudaup.doctor.observation import Observation
from cudaup.doctor.wheels import pip_command
from cudaup.inventory.loader import in_system
from cudaup.inventory.stored import is_in_own_store
from cudaup.model.fault import Fault
from cudaup.model.parts import PARTS, parts_holding
from cudaup.model.shell import export, quoted
from cudaup.model.toolkit import Toolkit
from cudaup.plan.choose import Party


def missing_parts(party: Party, use: Use) -> Iterator[Observation]:
    role, toolkit = party.role, use.toolkit
    if not toolkit or toolkit.origin == "stray":
        return
    scene = role.scene
    severity = "info" if role.occasional and not party.required else "warning"
    missing = unmet_needs(role, toolkit)
    if files := [part for part in missing if part != LINK_DRIVER]:
        text = f"{toolkit} lacks {', '.join(files)}"
        fault = Fault("toolkit-incomplete", text, text, command=_adding(scene, toolkit, files))
        yield Observation(fault, severity, f"{role} needs {', '.join(role.needs)}", role)
    if LINK_DRIVER in missing:
        text = "it links -lcuda, and there is neither a stub nor the driver's libcuda.so"
        fault = Fault("toolkit-incomplete", text, "-lcuda", command=_linkable(scene, toolkit))
        yield Observation(fault, severity, f"no stubs/libcuda.so under {toolkit.root}", role)


def _adding(scene: Scene, toolkit: Toolkit, needs: list[str]) -> str:
    parts = sorted(parts_holding(needs))
    # NVIDIA's repositories name their packages as conda-forge does.
    packages = [PARTS[part].conda for part in parts] or ["cuda-driver-dev"]
    series = toolkit.version.series if toolkit.version else None
    if parts and is_in_own_store(scene.machine, toolkit.root):
        return f"cudaup install {quoted(toolkit.root)} --minimal --with {','.join(parts)}"
    if series and parts and toolkit.origin == "wheel":
        return pip_command(scene, toolkit, parts, series)
    if series and toolkit.origin == "conda":
        wanted = f"cuda-version={series} {' '.join(packages)}"
        return f"conda install -p {quoted(toolkit.root)} -c conda-forge {wanted}"
    if series and toolkit.origin == "system":
        suffix = str(series).replace(".", "-")
        return "sudo apt-get install " + " ".join(f"{name}-{suffix}" for name in packages)
    return f"# add {', '.join(packages)} to this toolkit"


def _linkable(scene: Scene, toolkit: Toolkit) -> str:
    """Offer the linker any toolkit's stub, or else the driver's library under its link name."""
    machine = scene.machine
    kept = machine.entries(machine.environ.get("LIBRARY_PATH"))
    for other in scene.inventory.toolkits:
        for lib in scene.inventory.tree_of(other).libs:
            if os.path.exists(f"{lib}/stubs/libcuda.so"):
                return export("LIBRARY_PATH", ":".join([*kept, f"{lib}/stubs"]))
    for driver in in_system(machine, "libcuda.so.1"):
        folder = '"$HOME/.local/lib/libcuda"'
        return (
            f"mkdir -p {folder} && ln -sf {quoted(driver)} {folder}/libcuda.so && "
            f'export LIBRARY_PATH="${{LIBRARY_PATH:+$LIBRARY_PATH:}}"{folder}'
        )
    return _adding(scene, toolkit, [LINK_DRIVER])
