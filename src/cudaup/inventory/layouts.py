"""Where each way of packaging CUDA keeps its files."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cudaup.inventory.nvcc_profile import Profile, read_profile
from cudaup.inventory.wrappers import is_shim
from cudaup.model.consumer import Bundle
from cudaup.model.parts import APART
from cudaup.model.toolkit import Flaw, Origin
from cudaup.system import reads
from cudaup.system.files import Listings
from cudaup.system.machine import Machine

# In an overlay, a link to the root that it stands for.
OVERLAY_MARKER = ".cudaup-overlay"
# And one to the wheels that lend it libraries, if any do.
LENDER_MARKER = ".cudaup-lender"

PROGRAMS = ("nvcc", "ptxas", "ptxas-blackwell", "nvlink", "tileiras", "cuobjdump", "nvdisasm")
# The start of each library's file name, on Linux and on Windows.
_LIBRARIES = {
    "libnvvm": ("libnvvm.so", "nvvm64_"),
    "nvrtc": ("libnvrtc.so", "nvrtc64_"),
    "nvjitlink": ("libnvJitLink.so", "nvJitLink_"),
    "cudart": ("libcudart.so", "cudart64_"),
}
_CUDA_BIN_ENTRIES = frozenset(PROGRAMS).union(
    ("__nvcc_device_query", "bin2c", "compute-sanitizer", "crt", "cu++filt", "cuda-gdb"),
    ("cuda-gdbserver", "cuda-memcheck", "cudafe++", "fatbinary", "nvcc.profile", "nvprof"),
    ("nvprune", "tileirdisasm", "cicc"),
)
# On Windows the libraries are in bin too, or from CUDA 13 in a folder there. The installer's
# name for that folder comes first, then the wheels'.
_DLL_FOLDERS = {"x86_64": ("x64", "x86_64"), "aarch64": ("arm64",)}
_WINDOWS_LIBRARIES = ("cu", "nv", "npp")
# What a plan must never shadow on PATH.
_OTHERS_PROGRAMS = ("python", "pip", "gcc", "g++", "cc", "c++", "clang", "ld", "cl.exe")
TARGETS = {"x86_64": ("x86_64-linux",), "aarch64": ("sbsa-linux", "aarch64-linux")}
# CUDA 11 and 12 wheels have a folder each; the first that exists counts as the root.
SPLIT_WHEEL_ROOTS = ("cuda_nvcc", "cuda_nvrtc", "cuda_runtime", "nvjitlink")
_DEBIAN_PRIVATE = "lib/nvidia-cuda-toolkit"
FREELY_LAID_OUT = (Origin.SYSTEM, Origin.HPC_SDK)


class Tree(NamedTuple):
    """The folders of one toolkit."""

    root: str
    kind: Origin
    bins: tuple[str, ...]
    libs: tuple[str, ...]
    includes: tuple[str, ...]
    # Folders that hold `bin/cicc` and `libdevice/`.
    nvvms: tuple[str, ...]
    # Where package metadata is: beside `nvidia/`, or conda-meta.
    metadata: str | None = None
    bundled_in: str = ""
    # It is read only where no package's name tells the layout.
    profile: Profile | None = None


def true_root(folder: str, listings: Listings, link_target: Callable[[str], str | None]) -> str:
    """The root that `folder` stands for: links, overlays and inner folders lead to it."""
    root = listings.resolved(link_target(os.path.join(folder, OVERLAY_MARKER)) or folder)
    parent, name = os.path.split(root)
    grandparent, parent_name = os.path.split(parent)
    if parent_name == "targets":
        return grandparent
    if parent_name == "lib" and name in ("cuda", "nvidia-cuda-toolkit"):
        return grandparent if reads.isdir(f"{grandparent}/{_DEBIAN_PRIVATE}") else root
    if parent_name == "nvidia" and name in SPLIT_WHEEL_ROOTS:
        first = next((root for root in SPLIT_WHEEL_ROOTS if root in listings(parent)), name)
        return os.path.join(parent, first)
    if "conda-meta" in listings(root) and "Library" in listings(root):
        # NVIDIA's own conda channel has put Windows toolkits straight into the prefix.
        in_prefix = "ptxas.exe" in listings(os.path.join(root, "bin"))
        return root if in_prefix else os.path.join(root, "Library")
    return root


def tree_at(root: str, machine: Machine, listings: Listings, bundles: Sequence[Bundle]) -> Tree:
    def under(*paths: str) -> tuple[str, ...]:
        return tuple(f"{root}{os.sep}{path.replace('/', os.sep)}" for path in paths)

    parent, name = os.path.split(root)
    names = listings(root)
    for bundle in bundles:
        package, *below = root.split(os.sep)[-1 - len(bundle.subfolder) :]
        if tuple(below) == bundle.subfolder and bundle.is_in(package):
            nvvms = under(bundle.libdevice) if bundle.libdevice else ()
            return Tree(root, Origin.BUNDLE, under("bin"), (), (), nvvms, None, package)
    if "nvvm" not in names and reads.isdir(f"{root}/{_DEBIAN_PRIVATE}"):
        libs = under(f"lib/{machine.cpu}-linux-gnu")
        return Tree(
            root, Origin.DEBIAN, under("bin"), libs, under("include"), under(_DEBIAN_PRIVATE)
        )

    origin, metadata = Origin.HPC_SDK if "hpc_sdk" in root else Origin.SYSTEM, None
    bins, includes = under("bin") if "bin" in names else (root,), under("include")
    if machine.windows:
        inner = (*(f"/{name}" for name in _DLL_FOLDERS.get(machine.cpu, ())), "")
        libs = under(*(folder + below for folder in ("bin", "nvvm/bin") for below in inner))
    else:
        libs = under("lib64" if "lib64" in names else "lib")
    if "conda-meta" in names or (name == "Library" and "conda-meta" in listings(parent)):
        origin = Origin.CONDA
        metadata = os.path.join(root if "conda-meta" in names else parent, "conda-meta")
        libs = libs if machine.windows else under("lib")
    for target in TARGETS.get(machine.cpu, ()) if "targets" in names else ():
        if target in listings(under("targets")[0]) and (
            origin is Origin.CONDA or "lib64" not in names
        ):
            libs, includes = under(f"targets/{target}/lib"), under(f"targets/{target}/include")
            break
    if origin is Origin.CONDA and "nvidia" in names:  # in the store, which adds these as wheels
        added = [f"nvidia/{part}" for part in APART if part in listings(under("nvidia")[0])]
        libs += under(*(f"{part}/{'bin' if machine.windows else 'lib'}" for part in added))
        includes += under(*(f"{part}/include" for part in added))
    if os.path.basename(parent) == "nvidia" and (name in SPLIT_WHEEL_ROOTS or is_cu_folder(name)):
        origin, metadata = Origin.WHEEL, os.path.dirname(parent)
        # From CUDA 13 on, only cuDNN and NCCL have folders of their own.
        for other in listings(parent):
            is_part = name in SPLIT_WHEEL_ROOTS or other in APART
            if is_part and other != name and not is_cu_folder(other) and not other.startswith("__"):
                libs += (os.path.join(parent, other, "bin" if machine.windows else "lib"),)
                includes += (os.path.join(parent, other, "include"),)
    tree = Tree(root, origin, bins, libs, includes, under("nvvm"), metadata)
    if origin in FREELY_LAID_OUT and not machine.windows and "nvcc.profile" in listings(bins[0]):
        return _as_nvcc_sees_it(tree, machine, listings)
    return tree


def _as_nvcc_sees_it(tree: Tree, machine: Machine, listings: Listings) -> Tree:
    """Add the folders that nvcc is told of, by its profile or else by the environment."""
    targets = listings(f"{tree.root}/targets") if "targets" in listings(tree.root) else []
    target = next((name for name in TARGETS.get(machine.cpu, ()) if name in targets), "")
    if not (profile := read_profile(tree.bins[0], target, machine.environ)):
        return tree
    includes = _joined(tree.includes, profile.includes, listings)
    libs = _joined(tree.libs, profile.libs, listings)
    if not any("cuda_runtime_api.h" in listings(folder) for folder in includes):
        from cudaup.inventory.host_paths import inherited_includes, inherited_libs

        includes = _joined(includes, inherited_includes(machine, listings), listings)
        libs = _joined(libs, inherited_libs(machine, listings), listings)
    # Fedora's are in /usr/include/cuda, and an overlay must not take all of /usr/include.
    if len(includes) > 1 and {"cuda.h", "cuda_runtime_api.h", "crt"}.isdisjoint(
        listings(includes[0])
    ):
        includes = includes[1:]
    return tree._replace(includes=includes, libs=libs, profile=profile)


def _joined(own: tuple[str, ...], more: Sequence[str], listings: Listings) -> tuple[str, ...]:
    """`own`, and those of `more` that hold something else. `stubs` and `cccl` are parts of them."""
    joined = {listings.resolved(folder): folder for folder in own}
    for folder in more:
        if os.path.basename(folder) not in ("stubs", "cccl") and listings(folder):
            joined.setdefault(listings.resolved(folder), folder)
    return tuple(joined.values())


def is_cu_folder(name: str) -> bool:
    """`cu13` and its successors, which all of a release's wheels share."""
    return name.startswith("cu") and name[2:].isdigit()


def locate_components(tree: Tree, machine: Machine, listings: Listings) -> dict[str, str]:
    found: dict[str, str] = {}

    def look(name: str, folders: tuple[str, ...], *relative: str) -> None:
        for folder in folders:
            for place in relative:
                if name not in found and reads.lexists(path := f"{folder}{os.sep}{place}"):
                    found[name] = path

    for folder in tree.bins:
        for name in PROGRAMS:
            if machine.program(name) in listings(folder):
                found.setdefault(name, f"{folder}{os.sep}{machine.program(name)}")
    # A shim speaks for many releases. Packages hold none, which spares most toolkits the look.
    if tree.kind is Origin.SYSTEM and "ptxas" in found and is_shim(found["ptxas"]):
        del found["ptxas"]
    if profile := tree.profile:
        for name in ("ptxas", "nvlink"):
            look(name, profile.programs, name)
        look("cicc", (profile.cicc,) if profile.cicc else (*profile.programs, *tree.bins), "cicc")
        look("libdevice", (profile.libdevice,) if profile.libdevice else (), "libdevice.10.bc")
    else:
        look("cicc", tree.nvvms, f"bin{os.sep}{machine.program('cicc')}")
    look("libdevice", tree.nvvms, f"libdevice{os.sep}libdevice.10.bc", "libdevice.10.bc")
    look("headers", tree.includes, "cuda.h", "cuda_runtime_api.h")
    look("crt", tree.includes, f"crt{os.sep}host_config.h")
    starts = {name: pair[machine.windows] for name, pair in _LIBRARIES.items()}
    any_start = tuple(starts.values())
    for folder in (*(f"{nvvm}{os.sep}lib64" for nvvm in tree.nvvms), *tree.libs):
        for file in listings(folder):
            # nvrtc64_120_0.alt.dll sorts before the library that programs load.
            if file.startswith(any_start) and not file.endswith(".alt.dll"):
                name = next(name for name, start in starts.items() if file.startswith(start))
                found.setdefault(name, f"{folder}{os.sep}{file}")
    return found


def flaws_of(
    tree: Tree, paths: dict[str, str], machine: Machine, listings: Listings
) -> tuple[Flaw, ...]:
    """How the tree differs from a standard root."""
    flaws = [Flaw.SHARED_BIN] if has_shared_bin(tree, machine, listings) else []
    if machine.windows and not paths.get("headers", tree.root).startswith(tree.root):
        flaws.append(Flaw.SCATTERED)
    if machine.windows or tree.kind is Origin.DEBIAN:
        return tuple(flaws)
    if not paths.get("cudart", ".so").endswith(".so"):
        flaws.append(Flaw.NO_LINK_NAMES)
    if tree.kind is not Origin.CONDA and tree.libs == (f"{tree.root}/lib",) and "cudart" in paths:
        flaws.append(Flaw.NO_LIB64)
    for name, folder, flaw in (
        ("headers", "include", Flaw.SCATTERED),
        ("libnvvm", "nvvm/lib64", Flaw.NVVM_ELSEWHERE),
    ):
        if name in paths and os.path.dirname(paths[name]) != f"{tree.root}/{folder}":
            flaws.append(flaw)
    return tuple(flaws)


def has_shared_bin(tree: Tree, machine: Machine, listings: Listings) -> bool:
    if tree.kind in (Origin.CONDA, Origin.DEBIAN) or tree.bins == (tree.root,):
        return True
    names = listings(tree.bins[0])
    if "nvcc.profile" in names:
        return any(name.startswith(_OTHERS_PROGRAMS) for name in names)
    is_cudas = is_in_windows_toolkit if machine.windows else is_cuda_program
    return tree.kind is not Origin.WHEEL and not all(map(is_cudas, names))


def is_cuda_program(file_name: str) -> bool:
    return file_name.removesuffix(".exe") in _CUDA_BIN_ENTRIES


def is_in_windows_toolkit(name: str) -> bool:
    """Whether this entry of a `bin` or `lib` folder is CUDA's."""
    if name.endswith((".dll", ".lib")):
        return name.startswith(_WINDOWS_LIBRARIES) and not name.startswith("curl")
    return is_cuda_program(name) or any(name in value for value in _DLL_FOLDERS.values())


def has_driver_stub(tree: Tree) -> bool:
    return any(reads.exists(f"{lib}/stubs/libcuda.so") for lib in tree.libs)
