"""Asking a file what it is. Imported only on a cache miss.

Each probe returns JSON values. A change to what one returns needs a new `probe_cache.FORMAT`.
"""

import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from itertools import filterfalse

from cudaup.inventory.answers import Answer
from cudaup.inventory.venv_files import paths_named_in, pth_files
from cudaup.model.environ import Environ
from cudaup.model.toolkit import Defect
from cudaup.model.version import Version
from cudaup.system.files import read_start
from cudaup.system.limits import raise_if_exhausted
from cudaup.system.machine import is_batch_file
from cudaup.system.process import (
    NOT_EXECUTABLE,
    KilledError,
    ProbeError,
    Runner,
    excerpt,
    timeout_from,
)
from cudaup.system.reads import absolute, read_bytes, stamp
from cudaup.system.threads import in_parallel

# Shipped, not written on demand: a read-only container may have no temporary folder.
_IMPOSSIBLE_PTX = os.path.join(os.path.dirname(__file__), "impossible_version.ptx")
_HOST_SOURCE = os.path.join(os.path.dirname(__file__), "host_macros.h")
_GLIBC_HEADER = "/usr/include/features.h"
# Many more than cores, so that programs that hang time out together.
_THREADS = 32
# These read a small file at most, which is less work than starting a thread.
_QUICK = ("libdevice", "cudart", "headers", "crt", "manifest", "pin")
_MEANT_FOR_THE_JOB = ("PYTHONPATH", "PYTHONIOENCODING", "PYTHONINSPECT")
_BANNER_START = b"Cuda compilation tools, release "
_BANNER = re.compile(r"release (\d+\.\d+)(?:, V(\d+\.\d+\.\d+))?")

# Runs in the user's Python, of any version. A finder locates a package without importing it.
# Importing json or importlib.util would double its time.
_DESCRIBE_PYTHON = """
import site, sys
sys.path[:] = [entry for entry in sys.path if entry]
def place(name):
    try:
        finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
        specs = (finder.find_spec(name, None) for finder in finders)
        return list(next(filter(None, specs)).submodule_search_locations)[0]
    except Exception:
        return None
facts = {
    "path": sys.path,
    "prefix": sys.prefix,
    "sites": site.getsitepackages() + [site.getusersitepackages()],
    "packages": {name: place(name) for name in sys.argv[1:]},
}
print("\\ncudaup:" + (ascii if sys.version_info[0] > 2 else repr)(facts))
"""
# Needs no cuInit, so it makes no context. The link-time stub answers with an error.
_ASK_LIBCUDA = """
import ctypes, sys
level = ctypes.c_int()
failed = ctypes.CDLL(sys.argv[1]).cuDriverGetVersion(ctypes.byref(level))
print("cudaup:", 0 if failed else level.value)
"""


def answer_all(questions: Sequence[tuple[str, str]], environ: Environ) -> list[Answer]:
    """Answer each (kind, path) in parallel. Words after the kind are its probe's arguments."""
    # Without PYTHONPATH, one answer serves for all of its values.
    plain = {name: value for name, value in environ.items() if name not in _MEANT_FOR_THE_JOB}
    plain["PYTHONSAFEPATH"] = "1"  # or `-c` in 3.13 imports the working folder's linecache.py
    timeout = timeout_from(environ, "CUDAUP_PROBE_TIMEOUT", 10)
    # nvcc gives its tools an LD_LIBRARY_PATH with an empty entry, so none runs in the user's
    # folder. A Python does, since a version manager's shim picks the interpreter by it.
    elsewhere, here = Runner(plain, timeout, os.path.dirname(__file__)), Runner(plain, timeout)

    def stop() -> None:
        elsewhere.stop()
        here.stop()

    def answer(question: tuple[str, str]) -> Answer:
        (kind, *arguments), path = question[0].split(), question[1]
        try:
            whole = path if os.path.isabs(path) else absolute(path)
            return _PROBES[kind](here if kind == "python" else elsewhere, whole, *arguments)
        except ProbeError as error:
            failure = {"problem": str(error), "defect": error.defect.value}
            return {**failure, "transient": True} if isinstance(error, KilledError) else failure
        except OSError as error:
            raise_if_exhausted(error, f"while reading {path}")
            return {"problem": f"cannot be read ({error.strerror})"}

    slow = [question for question in questions if question[0] not in _QUICK]
    answers = dict(zip(slow, in_parallel(answer, slow, _THREADS, stop), strict=True))
    return [answers[asked] if asked in answers else answer(asked) for asked in questions]


def _program(run: Runner, path: str) -> Answer:
    text = run([path, "--version"])
    found = _BANNER.search(text)
    if not found:
        raise ProbeError(f"printed no CUDA version: {excerpt(text)}", Defect.NO_VERSION)
    return {"version": found[2] or found[1]}


def _build_system(run: Runner, path: str) -> Answer:
    found = re.search(r"^(?:\S+ version )?(\d+\.\d+\.\d+)", run([path, "--version"]), re.M)
    return {"version": found[1]} if found else {}


def _ptxas(run: Runner, path: str) -> Answer:
    answer = _program(run, path)
    option = re.search(r"^\s*--gpu-name.*?(?=^--|\Z)", run([path, "--help"]), re.M | re.S)
    answer["archs"] = _arch_names(r"'sm_(\d+)([a-z]?)'", option[0] if option else "")
    # Every release answers an impossible .version by naming its own highest one. 12.0 then crashes.
    text = run.attempt([path, _IMPOSSIBLE_PTX])[1]
    if found := re.search(r"current version is '(\d+\.\d+)'", text):
        answer["ptx_isa"] = found[1]
    return answer


def _tileiras(run: Runner, path: str) -> Answer:
    answer = _program(run, path)
    return {**answer, "archs": _arch_names(r"=sm_(\d+)([a-z]?)\b", run([path, "--help"]))}


def _arch_names(pattern: str, text: str) -> str:
    found = {(int(number), suffix) for number, suffix in re.findall(pattern, text)}
    if not found:
        raise ProbeError("names no architecture in its --help")
    return " ".join(f"sm_{number}{suffix}" for number, suffix in sorted(found))


def _launcher(run: Runner, path: str) -> Answer:
    """Where the nvcc is that a launcher, such as the HPC SDK's, ends up running."""
    text = run([path, "--dryrun", "-E", "-x", "cu", os.devnull], may_fail=True)
    found = re.search(r"^#\$ _HERE_=(.+?)\r?$", text, re.M)
    return {"folder": found[1] if found else None}


def _embedded_banner(_: Runner, path: str, major: str = r"\d+") -> Answer:
    """cicc and the libraries hold the banner that they put into PTX, so nothing need be run."""
    with open(path, "rb") as file:
        tail = b""
        while chunk := file.read(1 << 20):
            window = tail + chunk
            start = window.find(_BANNER_START)
            while start >= 0:
                text = window[start : start + 64].decode("latin-1")
                if (found := re.search(rf", V({major}\.\d+\.\d+)\D", text)) is not None:
                    return {"version": found[1]}
                start = window.find(_BANNER_START, start + 1)
            tail = window[-64:]
    return {}


def _nvcc_floor(_: Runner, path: str) -> Answer:
    """The oldest nvcc that a library accepts, from the text of its own check."""
    check = rb"NVCC version (?:must|should) be (?:at least|>=) (\d+\.\d+)"
    found = re.search(check, read_bytes(path, 1 << 26))
    return {"version": found[1].decode()} if found else {}


def _cicc(run: Runner, path: str) -> Answer:
    if not os.access(path, os.X_OK):
        raise ProbeError(*NOT_EXECUTABLE)
    return _embedded_banner(run, path)


def _readable(_: Runner, path: str) -> Answer:
    """For files that hold no version."""
    with open(path, "rb"):
        return {}


def _headers(_: Runner, path: str) -> Answer:
    found = re.search(r"#\s*define\s+CUDA(?:RT)?_VERSION\s+(\d{4,6})", read_start(path))
    return {"version": str(Version.from_cuda_number(int(found[1])))} if found else {}


def _host_config(_: Runner, path: str) -> Answer:
    text, limits = read_start(path), {}
    if gcc := re.findall(r"#if __GNUC__ > (\d+)", text):
        limits["gcc"] = [0, int(gcc[-1])]
    # Tests for vendors' clangs come first; the plain one is last.
    if clang := re.findall(r"#if \(?__clang_major__ >= +(\d+)", text):
        limits["clang"] = [4, int(clang[-1]) - 1]
    if msvc := re.search(r"#if _MSC_VER < (\d+) \|\| _MSC_VER >= (\d+)", text):
        limits["msvc"] = [int(msvc[1]), int(msvc[2]) - 1]
    # glibc 2.41 declares cospi, and 2.42 rsqrt, as noexcept. Headers that do not, clash with it.
    math = os.path.join(os.path.dirname(path), "math_functions.h")
    declarations = read_start(math, 1 << 20)
    for function, last_minor in (("rsqrt", 41), ("cospi", 40)):
        if re.search(rf"double +{function}\(double x\);", declarations):
            limits["glibc"] = [0, last_minor]
    return {"host_limits": limits, "depends_on": {math: stamp(math)}}


def _host_compiler(run: Runner, path: str) -> Answer:
    if os.path.basename(path).lower() == "cl.exe":
        text = run([path], may_fail=True)
        # The banner is translated, so only its numbers and names can be relied on.
        if found := re.search(r"\b(\d\d)\.(\d\d)\.\d+.*", text):
            if re.search(r"\bx86\b", found[0]):
                raise ProbeError("compiles for 32 bits, and nvcc needs 64")
            return {"family": "msvc", "version": int(found[1] + found[2])}
        raise ProbeError(f"printed no version: {excerpt(text)}")
    # The macros that host_config.h tests. This also fails for a gcc with no C++ front end.
    text = run([path, "-E", "-dM", "-x", "c++", _HOST_SOURCE])
    macros = {name: int(value) for name, value in re.findall(r"#define (\w+) (\d+)\b", text)}
    families = {"__NVCOMPILER_MAJOR__": "other", "__clang_major__": "clang", "__GNUC__": "gcc"}
    for macro, family in families.items():
        if macro in macros:
            return {
                "family": family,
                "version": macros[macro],
                "glibc": macros.get("__GLIBC_MINOR__", 0),
                "depends_on": {_GLIBC_HEADER: stamp(_GLIBC_HEADER)},
            }
    text = run([path, "--version"])
    found = re.search(r" (\d+)\.\d+\.\d+", text)
    family = "clang" if "clang" in text else "gcc"
    return {"family": family if found else "other", "version": int(found[1]) if found else 0}


def _libcuda(run: Runner, library: str) -> Answer:
    found = re.search(r"cudaup: (\d+)", run([sys.executable, "-I", "-c", _ASK_LIBCUDA, library]))
    level = Version.from_cuda_number(int(found[1])) if found else None
    return {"version": level and str(level)}


def _manifest(_: Runner, path: str) -> Answer:
    """The packages in the version.json of NVIDIA's installers."""
    try:
        packages = json.loads(read_bytes(path, 1 << 20))
        return {"packages": {name: str(entry["version"]) for name, entry in packages.items()}}
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return {}


def _python(run: Runner, path: str, *packages: str) -> Answer:
    import ast

    code = _DESCRIBE_PYTHON
    if is_batch_file(path):  # pyenv-win's shim; cmd passes on no line breaks or quotes
        code = f"exec( bytes.fromhex('{code.encode().hex()}') )"
    text = run([path, "-B", "-c", code, *packages])
    found = re.search(r"^cudaup:(\{.*\})\r?$", text, re.M)
    try:
        answer: Answer = ast.literal_eval(found[1] if found else "")
    except (SyntaxError, ValueError):
        raise ProbeError(f"did not answer as a Python does: {excerpt(text)}") from None
    watched = list(answer["sites"])
    for file in (file for site in answer["sites"] for file in pth_files(site)):
        # Python leaves out a folder that is not there, until it is.
        watched += [file, *filterfalse(os.path.exists, paths_named_in(file))]
    watched.append(os.path.join(answer["prefix"], "pyvenv.cfg"))
    return {**answer, "depends_on": {place: stamp(place) for place in watched}}


def _pin(_: Runner, path: str) -> Answer:
    from cudaup.inventory.pin_file import answer_for

    return answer_for(path)


_PROBES: dict[str, Callable[..., Answer]] = {
    "pin": _pin,
    "ptxas": _ptxas,
    "ptxas-blackwell": _ptxas,
    "tileiras": _tileiras,
    "nvcc": _program,
    "nvlink": _program,
    "cuobjdump": _program,
    "nvdisasm": _program,
    "cicc": _cicc,
    "libnvvm": _embedded_banner,
    "nvrtc": _embedded_banner,
    "nvjitlink": _embedded_banner,
    "libdevice": _readable,
    "cudart": _readable,
    "headers": _headers,
    "crt": _host_config,
    "launcher": _launcher,
    "build-system": _build_system,
    "nvcc-floor": _nvcc_floor,
    "host-compiler": _host_compiler,
    "libcuda": _libcuda,
    "manifest": _manifest,
    "python": _python,
}
