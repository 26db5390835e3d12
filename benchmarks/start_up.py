"""What a warm `cudaup run`, a hooked Python and `cudaup doctor` cost, each beside its peer.

    python benchmarks/start_up.py [ROUNDS] [--offline]

Run it where the `test` extra is installed. It uses the tests' real toolchains: 16 releases from
11.8 to 13.5, and Triton 3.4.0, which has to be steered for sm_103. `run` and the hook get no
--arch, so on a machine with a GPU they plan for that.

--offline is for a machine that can download nothing. The toolkits are then 16 copies of the one
in CUDA_HOME, and Triton and CMake are those of PATH. A warm run only checks that files
are unchanged, so it does not matter which release they are.
"""

import compileall
import itertools
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

from pairing import CUDAUP, ROOT, against, peak_megabytes, running, timed
from support import toolchains
from support.machine import link, write

RELEASES = (
    "11.8.0 12.0.1 12.1.1 12.2.2 12.3.2 12.4.1 12.5.1 12.6.3 12.8.1 12.9.1 "
    "13.0.2 13.1.1 13.2.2 13.3.1 13.4.2 13.5.0"
)
OFFLINE = "--offline" in sys.argv
RUN = [CUDAUP, "run", "--", "true"]
DOCTOR = [CUDAUP, "doctor", "--arch", "sm_103"]
LOOK_UP = "from cuda.pathfinder import find_nvidia_binary_utility as f; assert f('ptxas')"


def with_triton(home):
    for name in ("gcc", "true") if not (home / "bin").exists() else ():
        link(home / "bin" / name, shutil.which(name))
    return {
        "HOME": str(home),
        "PATH": f"{Path(sys.executable).parent}:{home}/bin",
        "CUDAUP_NO_SYSTEM": "1",
        **(own_toolchains(home / "own") if OFFLINE else downloaded_toolchains()),
        # A container finds its driver by this.
        **{name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
    }


def downloaded_toolchains():
    return {
        "PYTHONPATH": str(toolchains.triton("3.4.0")),
        "CUDA_HOME": str(toolchains.cuda("13.0.2")),
        "CUDAUP_PATH": ":".join(str(toolchains.cuda_site(each)) for each in RELEASES.split()),
    }


def own_toolchains(folder):
    roots = [folder / f"cuda-{number}" for number in range(len(RELEASES.split()))]
    if not folder.exists():
        toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")).resolve()
        for part in ("bin", "nvvm", "include"):
            shutil.copytree(toolkit / part, roots[0] / part, ignore_dangling_symlinks=True)
        for library in toolkit.glob("lib64/libcuda[rd]*"):
            link(roots[0] / "lib64" / library.name, library)
        for root in roots[1:]:
            subprocess.run(["cp", "-al", roots[0], root], check=True)
        find = "import triton; print(triton.__path__[0], end='')"
        triton = Path(subprocess.check_output(["python3", "-c", find], text=True))
        for part in triton.parent.glob("triton*"):
            link(folder / "site" / part.name, part)
    paths = {"PYTHONPATH": folder / "site", "CUDA_HOME": roots[0]}
    return {**{k: str(v) for k, v in paths.items()}, "CUDAUP_PATH": ":".join(map(str, roots))}


def with_every_consumer(home):
    """cudaup reads only these frameworks' metadata, so that stands in for them."""
    packages = "cuda_tile jax_cuda13_plugin jax_triton numba_cuda cupy_cuda13x flashinfer_python"
    for name in (*packages.split(), "deep_gemm", "tilelang", "lit"):
        write(home / f"site/{name}-0.11.dist-info/METADATA")
    write(home / "site/torch/__init__.py")
    write(home / "site/torch/version.py", "__version__ = '2.9.0'\ncuda = '13.0'\n")
    link(home / "more/cmake", shutil.which("cmake") if OFFLINE else toolchains.cmake() / "cmake")
    if clang := shutil.which("clang") if OFFLINE else toolchains.clang():
        link(home / "more/clang", clang)
    environ = with_triton(home)
    environ["PATH"] += f":{home}/more"
    environ["PYTHONPATH"] += f":{home}/site"
    return environ


def run_ratio(environ, rounds):
    look_up = running([sys.executable, "-c", LOOK_UP], environ)
    running(RUN, environ)()  # a plan that makes overlays is not yet saved
    return against(look_up, running(RUN, environ), rounds=rounds)[0]


def new_command_ratio(environ, rounds):
    """Each run has other arguments, so it makes a plan and saves it."""
    look_up, numbers = running([sys.executable, "-c", LOOK_UP], environ), itertools.count()
    return against(look_up, lambda: running([*RUN, str(next(numbers))], environ)(), rounds=rounds)[
        0
    ]


def doctor_peer(environ):
    site = toolchains.site("cuda-doctor-0.2.0", "cuda-doctor==0.2.0")
    peer = [toolchains.python(), site / "bin/cuda-doctor", "diagnose"]
    subprocess.run([toolchains.python(), "-m", "compileall", "-q", site], check=True)
    return running(peer, {**environ, "PYTHONPATH": str(site)}, (0, 1, 2))


def doctor_ratio(environ, rounds):
    return against(doctor_peer(environ), running(DOCTOR, environ, (0, 1)), rounds=rounds)[0]


def with_more_toolkits(environ, folder, scale):
    """`folder` must be beside the originals, since the copies are hard links."""
    sites = environ["CUDAUP_PATH"].split(":")
    copies = [f"{folder}/{number}" for number in range(len(sites) * (scale - 1))]
    for site, copy in zip(sites * (scale - 1), copies, strict=True):
        subprocess.run(["cp", "-al", site, copy], check=True)
    return {**environ, "CUDAUP_PATH": ":".join(sites + copies)}


def installed_cudaup(prefix):
    """A copy in site-packages, as users have. In a checkout, a plan rests on every module too."""
    venv.create(prefix, symlinks=True)
    [site] = prefix.glob("lib/*/site-packages")
    shutil.copytree(ROOT / "src/cudaup", site / "cudaup")
    write(site / "dependencies.pth", sysconfig.get_path("purelib"))
    compileall.compile_dir(site, quiet=1)
    return [prefix / "bin/python", "-m", "cudaup"]


def hook_ratio(cudaup, environ, rounds):
    """Both environments are empty, so that nothing else lengthens the bare start."""
    with tempfile.TemporaryDirectory() as folder:
        bare, hooked = (Path(folder, name, "bin/python") for name in ("bare", "hooked"))
        for python in (bare, hooked):
            venv.create(python.parents[1], symlinks=True)
        running([*cudaup, "hook", "install", "--python", hooked], environ)()
        check = "import os; assert os.environ['CUDAUP_HOOK_APPLIED']"
        running([hooked, "-c", check], environ)()
        starts = (running([python, "-c", "pass"], environ) for python in (bare, hooked))
        return against(*starts, rounds=rounds)[0]


def main(rounds=100):
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory(dir=folder if OFFLINE else toolchains.FOLDER) as copies,
    ):
        plain, crowded = with_triton(Path(folder)), with_every_consumer(Path(folder))
        print(f"first run, with an empty cache: {timed(running(RUN, plain))[0]:.1f} s")
        installed = installed_cudaup(Path(folder, "installed"))
        plan = json.loads(running([CUDAUP, "env", "--json"], crowded)())
        toolkits = json.loads(running([CUDAUP, "list", "--json"], crowded)())["toolkits"]
        print(f"{len(toolkits)} toolkits, for {', '.join(plan['target']['archs']) or 'no GPU'}")
        for title, environ in (("Triton", plain), ("every consumer", crowded)):
            print(f"with {title}")
            print(f"  run / cuda-pathfinder: {run_ratio(environ, rounds)}; target 0.4")
            print(f"  the same for a new command: {new_command_ratio(environ, rounds // 2 + 1)}")
            print(f"  peak memory {peak_megabytes(RUN[1:], environ):.1f} MB; target 30")
            print(
                f"  hooked / bare Python: {hook_ratio(installed, environ, rounds * 3)}; target 1.4"
            )
            print(f"  the same from a checkout: {hook_ratio([CUDAUP], environ, rounds * 3)}")
            if not OFFLINE:
                ratio = doctor_ratio(environ, rounds // 4 + 1)
                print(f"  doctor / cuda-doctor: {ratio}; target 0.5")
        environ = with_more_toolkits(crowded, copies, 10)
        print("with every consumer and 160 toolkits")
        print(f"  run / cuda-pathfinder: {run_ratio(environ, rounds)}; target 0.6")
        print(f"  hooked / bare Python: {hook_ratio(installed, environ, rounds)}")


if __name__ == "__main__":
    main(*(int(word) for word in sys.argv[1:] if word != "--offline"))
