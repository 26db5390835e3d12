"""What every consumer that runs an nvcc needs of it."""

import os
from collections.abc import Sequence

from cudaup.consumers.host import HostSetup, words_in
from cudaup.consumers.role import Role, Scene, Use, first_fault
from cudaup.inventory.loader import in_system
from cudaup.model.edits import Edit, Environ
from cudaup.model.fault import Fault, Remedy
from cudaup.model.toolkit import (
    NO_LIB64,
    NO_LINK_NAMES,
    NVCC_PARTS,
    Component,
    Toolkit,
    mix_fault,
)
from cudaup.model.version import Version

_ESSENTIAL_PARTS = ("ptxas", "cicc", "libdevice", "headers")


def nvcc_remedy(role: Role, wanted: Version | None = None) -> Remedy | None:
    """What to do when no installable toolkit would serve a role that runs nvcc."""
    from cudaup.consumers.needs import parts_for
    from cudaup.inventory.extras import can_use_conda, conda_remedy
    from cudaup.model.catalog import installable

    scene = role.scene
    offers = [offer for offer in installable(conda=True) if offer.version]
    objections = [role.objection(toolkit) for toolkit in (*scene.inventory.toolkits, *offers)]
    able = [o.version.series for o in offers if o.version and not role.objection(o)]
    able = [series for series in able if series < (13,)]
    if able and not can_use_conda(scene.machine):
        series = wanted.series if wanted and wanted.series in able else max(able)
        return conda_remedy(scene.machine, series, parts_for([role]))
    if any(each and each.code.startswith("host-compiler") for each in objections):
        if scene.machine.windows:
            return Remedy("install a version of Visual Studio's C++ tools that this nvcc accepts")
        return Remedy("install a C++ compiler that this nvcc accepts, such as g++")
    return None


def driver_stub_edits(scene: Scene, root: str) -> list[Edit]:
    """Let any linker find -lcuda where no driver is. nvcc's own link step finds the stub anyway."""
    stubs = os.path.join(root, "lib64", "stubs")
    if not os.path.exists(f"{stubs}/libcuda.so") or in_system(scene.machine, "libcuda.so"):
        return []
    return [Edit("LIBRARY_PATH", stubs, scene.machine.path_separator)]


def root_edits(scene: Scene, toolkit: Toolkit) -> list[Edit]:
    """Name one toolkit in every variable from which build tools take a root or an nvcc."""
    machine, root = scene.machine, scene.roots.root(toolkit)
    nvcc = os.path.join(root, "bin", machine.program("nvcc"))
    edits = [Edit("CUDA_HOME", root), Edit("CUDA_PATH", root)]
    if not cudacxx_is_clang(scene):
        edits.append(Edit("CUDACXX", nvcc))
    for name in map(machine.variable, ("CUDA_ROOT", "CUDA_TOOLKIT_PATH", "CUDAToolkit_ROOT")):
        if name in machine.environ:
            edits.append(Edit(name, root))
    return edits + replace_inherited(scene, "NVCC", root) + driver_stub_edits(scene, root)


def cudacxx_is_clang(scene: Scene) -> bool:
    return scene.machine.program_name(scene.machine.environ.get("CUDACXX", "")).startswith("clang")


def nvcc_in(command_line: str) -> str:
    """The nvcc in a variable's value, which may also hold a launcher (`ccache nvcc`) or flags."""
    if os.path.isfile(command_line) or os.path.isfile(f"{command_line}.exe"):
        return command_line
    words = (word.strip('"') for word in words_in(command_line))
    named = [word for word in words if os.path.basename(word).startswith("nvcc")]
    return named[0] if named else command_line


def replace_inherited(scene: Scene, name: str, root: str) -> list[Edit]:
    """Point a variable that names an nvcc, if it is set, at the one under `root`."""
    nvcc = os.path.join(root, "bin", scene.machine.program("nvcc"))
    value = scene.machine.environ.get(name)
    if value is None:
        return []
    return [Edit(name, value.replace(nvcc_in(value), nvcc, 1) if value.strip() else nvcc)]


def host_setup(
    scene: Scene, toolkit: Toolkit, environ: Environ, arguments: Sequence[str]
) -> HostSetup:
    """The set-up once `toolkit` has been steered to, and so is seen through a standard root."""
    return HostSetup(scene, toolkit._replace(flaws=()), environ, arguments)


def toolkit_objection(scene: Scene, toolkit: Toolkit) -> Fault | None:
    """Why this toolkit's nvcc cannot compile for the target, the host compiler aside."""
    components = toolkit.components
    needed = ("nvcc", *(_ESSENTIAL_PARTS if toolkit.self_contained else ()))
    present = toolkit.present(NVCC_PARTS)
    if fault := first_fault(components, (*needed, *present)):
        return fault
    nvcc, ptxas = components["nvcc"], components.get("ptxas")
    # nvcc's own list omits the a and f targets, so its ptxas answers for it.
    archs = None if ptxas else ()
    nvcc = nvcc._replace(archs=ptxas.archs if ptxas else ())
    mix = mix_fault(present.values(), toolkit.root)
    return mix or scene.target.objection(nvcc, archs)


def use_of_nvcc(
    scene: Scene, path: str, why: str, environ: Environ, arguments: Sequence[str]
) -> Use:
    """What happens when the nvcc at `path` is run."""
    inventory = scene.inventory
    root, lone_link = inventory.trace(path, environ)
    toolkit = inventory.toolkit_at(root)
    if not toolkit or "nvcc" not in toolkit.components:
        toolkit, _ = inventory.identify("nvcc", path)
    tools = toolkit.parts(NVCC_PARTS)
    faults: list[Fault | None] = []
    if fault := toolkit_objection(scene, toolkit):
        names_nvcc = fault.startswith("nvcc")
        faults.append(fault if names_nvcc else fault.worded(f"{toolkit} {fault}"))
    # Debian's nvcc has no ptxas beside it, and takes the first on PATH.
    elif toolkit.origin == "debian" and (ptxas := scene.machine.which("ptxas", environ)):
        tools["ptxas"] = inventory.identify("ptxas", ptxas)[1]
        if mix := mix_fault(tools.values(), "PATH"):
            faults.append(mix.worded(f"it {mix}, the first on PATH"))
    if lone_link:
        text = f"{path} is a lone link, through which nvcc cannot find its own files"
        faults.append(Fault("toolkit-incomplete", text, path))
    host = HostSetup(scene, toolkit, environ, arguments)
    compiler = host.in_use()
    tools["host-compiler"] = Component("host-compiler", compiler.path)
    faults.append(host.fault(compiler))
    for flaw in [each for each in toolkit.flaws if each in (NO_LINK_NAMES, NO_LIB64)][:1]:
        faults.append(
            Fault("toolkit-incomplete", f"{toolkit.root} {flaw}", toolkit.root, mild=True)
        )
    return Use(toolkit, tools, why, tuple(filter(None, faults)))
