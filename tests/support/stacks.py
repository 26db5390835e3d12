"""Small frameworks with the real ones' layouts, run paths and preloads, on a fake machine."""

from cudaup.model.libraries import FAMILIES
from support.binaries import fatbin, library, record
from support.machine import write

MODERN = fatbin("75", "80", "90", "100", "120")
VERSIONS = {"cudnn": "9.20.0.1", "nccl": "2.30.7"}
CUDNN_PARTS = ("graph", "ops", "cnn", "adv", "engines_precompiled", "engines_runtime_compiled")
CUDNN_PARTS += ("heuristic",)
CHECK = "_ZN3c104cuda5checkEi"


def wheel_folder(stem, major):
    """Where a library's wheel puts it, below site-packages."""
    family = FAMILIES[stem]
    is_shared = family.is_in_toolkit and major >= 13
    return f"nvidia/cu{major}/lib" if is_shared else f"nvidia/{family.folder}/lib"


def nvidia(site, stem, major=13, version=None, has=None, code=MODERN):
    """Install the wheel of one library, and return the library's path."""
    family = FAMILIES[stem]
    folder = site / wheel_folder(stem, major)
    files = cuda_library(folder, stem, major, has, code)
    record(site, family.wheel(major), version or VERSIONS.get(stem, f"{major}.1.0"), files)
    return files[0]


def cuda_library(folder, stem, major=13, has=None, code=MODERN):
    name, symbols = FAMILIES[stem].soname(major), [f"{stem}New"] if has is None else has
    if stem == "cublas":
        light = FAMILIES["cublasLt"].soname(major)
        links = {"needs": [light], "uses": ["cublasLtNew"], "runpath": "$ORIGIN"}
        front = library(folder / name, code, has=symbols, **links)
        return [front, *cuda_library(folder, "cublasLt", major, code=code)]
    if stem == "cudnn":
        front = library(folder / name, has=symbols, rpath="$ORIGIN")
        parts = (f"libcudnn_{part}.so.9" for part in CUDNN_PARTS)
        return [front, *(library(folder / part, code, runpath="$ORIGIN") for part in parts)]
    return [library(folder / name, code if stem != "cudart" else b"", has=symbols)]


def torch(machine, code=MODERN, cuda="13.0", version="2.14.1", requires=(), symbol=CHECK):
    """It can really be imported, and then loads what PyTorch would."""
    site, major = machine.site, int(cuda.split(".")[0])
    stems = ("cudart", "cublas", "cudnn", "nccl")
    for stem in stems:
        nvidia(site, stem, major)
    folders = dict.fromkeys(f"$ORIGIN/../../{wheel_folder(stem, major)}" for stem in stems)
    rpath, lib = ":".join([*folders, "$ORIGIN"]), site / "torch/lib"
    sonames = [FAMILIES[stem].soname(major) for stem in stems]
    uses = ["ncclNew", "cublasNew"]
    files = [
        library(lib / "libtorch_global_deps.so", needs=sonames[:1], rpath=rpath),
        library(lib / "libc10.so", has=[symbol]),
        library(lib / "libtorch_cuda.so", code, [*sonames, "libc10.so"], uses, rpath=rpath),
        library(site / "torch/_C.abi3.so", needs=["libtorch_cuda.so"], rpath="$ORIGIN/lib"),
        write(site / "torch/version.py", f"__version__ = '{version}'\ncuda = '{cuda}'\n"),
        write(site / "torch/__init__.py", _TORCH),
    ]
    record(site, "torch", version, files, requires)


_TORCH = """
import ctypes, glob, os
here = os.path.dirname(__file__)
ctypes.CDLL(here + "/lib/libtorch_global_deps.so")
for wheel, name in [("cublas", "libcublasLt.so.*[0-9]"), ("cublas", "libcublas.so.*[0-9]")]:
    paths = (glob.glob(f"{here}/../nvidia/{folder}/lib/{name}") for folder in (wheel, "cu13"))
    ctypes.CDLL(sum(paths, [])[0])
ctypes.CDLL(here + "/_C.abi3.so")
"""


def jax(machine, code=MODERN):
    site, folder = machine.site, machine.site / "jax_plugins/xla_cuda13"
    for stem in ("cudart", "cublas", "cudnn", "cufft", "cupti", "cusparse", "cusolver"):
        nvidia(site, stem)
    rpath = "$ORIGIN/../../nvidia/cu13/lib:$ORIGIN/../../nvidia/cudnn/lib"
    plugin = library(folder / "xla_cuda_plugin.so", code, rpath=rpath)
    write(folder / "__init__.py", '_load("cu13", ["libcublas.so.13", "libcublasLt.so.13"])\n')
    record(site, "jax-cuda13-pjrt", "0.10.2", [plugin])
    floor = 'nvidia-cudnn-cu13<10.0,>=9.12.0.46; extra == "with-cuda"'
    record(site, "jax-cuda13-plugin", "0.10.2", [], [floor])


def tensorflow(machine):
    site, folder = machine.site, machine.site / "tensorflow"
    stems = ("cudart", "cublas", "cudnn", "cufft", "cusparse", "cusolver")
    for stem in stems:
        nvidia(site, stem, 12, "12.9.0" if stem == "cublas" else None)
    runpath = ":".join(f"$ORIGIN/../{wheel_folder(stem, 12)}" for stem in stems)
    core = library(folder / "libtensorflow_framework.so.2", MODERN, runpath=runpath)
    write(folder / "__init__.py")
    write(folder / "python/platform/build_info.py", "build_info = [('is_cuda_build', True)]")
    write(
        folder / "include/third_party/gpus/cuda/cuda_config.h", '#define TF_CUDA_VERSION "12.5.1"'
    )
    record(site, "tensorflow", "2.22.1", [core], ["nvidia-cublas-cu12<13.0,>=12.5.3.2"])


def onnxruntime(machine, major=13):
    """With `major` None, the CPU build."""
    folder, version = machine.site / "onnxruntime", "1.16.3" if major == 11 else "1.32.0"
    files = [write(folder / "__init__.py", "def preload_dlls(): pass")]
    module = folder / "capi/onnxruntime_pybind11_state.so"
    text = "CUDA_PATH is set but CUDA wasn't able to be loaded" if major == 11 else ""
    files.append(library(module, has=["x" * (10 if major else 5000)], text=text))
    if major:
        needs = [FAMILIES[stem].soname(major) for stem in ("cublas", "cudart")]
        files.append(library(folder / "capi/libonnxruntime_providers_cuda.so", MODERN, needs))
    record(machine.site, "onnxruntime-gpu" if major else "onnxruntime", version, files)


def ctranslate2(machine):
    path = machine.site / "ctranslate2.libs/libctranslate2-8e20a9c9.so.4.9.5"
    library(path, MODERN, text="libcublas.so.12")
    files = [path, write(machine.site / "ctranslate2/__init__.py")]
    record(machine.site, "ctranslate2", "4.9.5", files)


def add_on(machine, name, version="1.0", files=None, requires=(), **only_file):
    """`files` maps names to the arguments of `library`. By default there is one, `_C.so`."""
    folder = machine.site / name.replace("-", "_")
    made = [library(folder / file, **how) for file, how in (files or {"_C.so": only_file}).items()]
    record(machine.site, name, version, [*made, write(folder / "__init__.py")], requires)
    return made[0]
