"""A fake machine: a temporary tree of small scripts, laid out as the real packages are."""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
import venv
from pathlib import Path
from typing import NamedTuple

import cudaup
from cudaup.cli.main import main
from cudaup.system.machine import Machine
from support import recorded
from support.speed import replayable

CUDAUP = [sys.executable, "-m", "cudaup"]
# The builds of ptxas and ptxas-blackwell that each Triton bundles.
TRITON_BUNDLES = {
    "3.1.0": ["12.4.99"],
    "3.2.0": ["12.4.99"],
    "3.3.1": ["12.4.99", "12.8.61"],
    "3.4.0": ["12.8.93"],
    "3.5.0": ["12.8.93"],
    "3.6.0": ["12.8.93", "12.9.86"],
    "3.7.1": ["12.8.93", "13.1.80"],
    "3.8.0": ["12.9.86", "13.3.33"],
    "3.9.0": ["12.9.86", "13.4.59"],
}


# Tests paste cudaup's fixes into a shell, and some of those are pip and uv commands.
NO_INSTALLS = {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull, "UV_OFFLINE": "1"}


class Result(NamedTuple):
    returncode: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.returncode == 0, self.stderr
        return json.loads(self.stdout)

    @property
    def warnings(self):
        return [line for line in self.stderr.splitlines() if line.startswith("cudaup: warning:")]


def write(path, text="", executable=False):
    try:
        path.write_text(text)
    except FileNotFoundError:  # most folders are there already
        path.parent.mkdir(parents=True)
        path.write_text(text)
    path.chmod(0o755 if executable else 0o644)
    return path


def script(path, body):
    return write(path, f"#!/bin/sh\n{body}\n", executable=True)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    return path


def real(path):
    return Path(os.path.realpath(path))


class FakeMachine:
    def __init__(self, root):
        self.root = root
        self.bin = root / "bin"
        self.site = root / "site"
        self.log = write(root / "calls.log")
        self.system = "linux"
        self.cpu = "x86_64"
        self.environ = {
            "PATH": str(self.bin),
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "PYTHONPATH": str(self.site),
            "CUDA_VISIBLE_DEVICES": "",
            "_CUDAUP_SYSROOT": str(root),
            "CUDAUP_PACKAGES": str(self.bin),  # which has none, so nothing is ever downloaded
            **NO_INSTALLS,
        }
        self.gcc(12)

    def set(self, **variables):
        self.environ.update({name: str(value) for name, value in variables.items()})

    def allow_downloads(self):
        for name in NO_INSTALLS:
            del self.environ[name]

    def put_on_path(self, folder):
        self.set(PATH=f"{folder}:{self.environ['PATH']}")

    def search(self, folder):
        """Add to CUDAUP_PATH."""
        self.set(CUDAUP_PATH=":".join(filter(None, [self.environ.get("CUDAUP_PATH"), str(folder)])))

    def gcc(self, version, name="gcc", glibc=36):
        macro = "__clang_major__" if "clang" in name else "__GNUC__"
        lines = f'echo "#define {macro} {version}"; echo "#define __GLIBC_MINOR__ {glibc}"'
        return write(self.bin / name, replayable(f"#!/bin/sh\n{lines}\n", lines), executable=True)

    def program(self, path, build):
        name = path.name.removesuffix(".exe")
        text = replayable(recorded.program(name, build, self.log), (name, build), self.log)
        return write(path, text, executable=True)

    def _compilers(self, root, build, nvvm=None):
        for name in ("nvcc", "ptxas", "nvlink"):
            self.program(root / "bin" / name, build)
        if recorded.series(build) >= (13, 1):
            self.program(root / "bin/tileiras", build)
        write(root / "bin/nvcc.profile")
        write(root / "nvvm/bin/cicc", recorded.banner(nvvm or build) + "\0", executable=True)
        write(root / "nvvm/libdevice/libdevice.10.bc")

    def _library(self, path, build):
        write(path, recorded.banner(build) + "\0")

    def _crt(self, include, build):
        write(include / "crt/host_config.h", recorded.host_config(build))
        write(include / "crt/math_functions.h", recorded.math_functions(build))

    def _runtime(self, include, lib, build):
        write(include / "cuda.h", recorded.cuda_header(build))
        self._crt(include, build)
        link(lib / "libcudart.so", write(lib / f"libcudart.so.{build}").name)

    def toolkit(self, build, at=None, target="x86_64-linux"):
        """NVIDIA's installer layout. With no `at`, it is found through CUDAUP_PATH."""
        root = self.root / (at or f"toolkits/{build}")
        self._compilers(root, build)
        self._library(root / "nvvm/lib64/libnvvm.so", build)
        self._runtime(
            root / "targets" / target / "include", root / "targets" / target / "lib", build
        )
        link(root / "include", f"targets/{target}/include")
        link(root / "lib64", f"targets/{target}/lib")
        if not at:
            self.search(root)
        return root

    def conda(self, build, at="conda"):
        root = self.root / at
        self._compilers(root, build)
        self._library(root / "nvvm/lib64/libnvvm.so", build)
        self._runtime(
            root / "targets/x86_64-linux/include", root / "targets/x86_64-linux/lib", build
        )
        link(root / "targets/x86_64-linux/bin/nvcc", "../../../bin/nvcc")
        write(root / f"conda-meta/cuda-nvvm-tools-{build}-h0_1.json")
        script(root / "bin/python", "exit 1")
        return root

    def debian(self, build):
        usr = self.root / "usr"
        private = usr / "lib/nvidia-cuda-toolkit"
        script(usr / "bin/nvcc", f'exec {self.program(private / "bin/nvcc", build)} "$@"')
        self.program(usr / "bin/ptxas", build)
        script(usr / "bin/python3", "exit 1")
        write(private / "bin/nvcc.profile")
        write(private / "bin/cicc", recorded.banner(build) + "\0", executable=True)
        script(private / "bin/gcc", 'echo "#define __GNUC__ 11"')
        write(private / "libdevice/libdevice.10.bc")
        link(usr / "lib/cuda/nvvm/libdevice", private / "libdevice")
        self._runtime(usr / "include", usr / "lib/x86_64-linux-gnu", build)
        self._library(usr / "lib/x86_64-linux-gnu/libnvvm.so.4", build)
        return usr

    def wheels(self, build, site=None, nvvm=None):
        """With no `site`, a folder of its own that is found through CUDAUP_PATH."""
        if not site:
            self.search(site := self.root / f"wheels-{build}")
        major = recorded.series(build)[0]
        if major < 13:
            root, runtime = site / "nvidia/cuda_nvcc", site / "nvidia/cuda_runtime"
            self.program(root / "bin/ptxas", build)
            self._library(root / "nvvm/lib64/libnvvm.so", build)
            write(root / "nvvm/libdevice/libdevice.10.bc")
            packages = {f"nvidia_cuda_{name}_cu{major}": build for name in ("nvcc", "runtime")}
        else:
            root = runtime = site / f"nvidia/cu{major}"
            self._compilers(root, build, nvvm)
            self._library(root / "lib/libnvvm.so.4", nvvm or build)
            packages = {f"nvidia_cuda_{name}": build for name in ("nvcc", "runtime", "crt")}
            packages["nvidia_nvvm"] = nvvm or build
            if (root / "bin/tileiras").exists():
                packages["nvidia_cuda_tileiras"] = build
        self._crt(root / "include", build)
        write(runtime / "include/cuda.h", recorded.cuda_header(build))
        write(runtime / f"lib/libcudart.so.{major}")
        for name, version in packages.items():
            self.distribution(name, version, site)
        return root

    def distribution(self, name, version, site=None):
        write((site or self.site) / f"{name}-{version}.dist-info/METADATA")

    def triton(self, version, like=None, site=None):
        package = (site or self.site) / "triton"
        write(package / "__init__.py", f"__version__ = '{version}'\nraise SystemExit('imported')\n")
        folder = package / "backends/nvidia/bin"
        write(package / "backends/nvidia/lib/libdevice.10.bc", "Triton's own")
        bundle = TRITON_BUNDLES[like or version]
        for name, build in zip(("ptxas", "ptxas-blackwell"), bundle, strict=False):
            self.program(folder / name, build)
        return folder

    def triton_fork(self, name="tokenspeed_triton"):
        write(self.site / name / "__init__.py", "__version__ = '3.9.10'\n")
        write(self.site / name / "backends/nvidia/compiler.py")
        return self.program(self.site / name / "backends/nvidia/bin/ptxas", "13.4.92")

    def torch(self, cuda=None, ptxas=None):
        package = self.site / "torch"
        write(package / "__init__.py", "raise SystemExit('imported')\n")
        write(package / "version.py", f"__version__ = '2.11.0'\ncuda: Optional[str] = {cuda!r}\n")
        return self.program(package / "bin/ptxas", ptxas) if ptxas else None

    def cutile_python(self):
        write(self.site / "cuda/tile/__init__.py")
        self.distribution("cuda_tile", "1.9.0")

    def jax(self, version="0.10.2"):
        self.distribution("jax_cuda13_plugin", version)

    def tensorflow(self, version="2.22.1"):
        write(self.site / "tensorflow/__init__.py")
        write(self.site / "tensorflow/python/platform/build_info.py", "[('is_cuda_build', True)]")
        self.distribution("tensorflow", version)

    def nvrtc(self, lib, build):
        self._library(lib / f"libnvrtc.so.{build[:2]}", build)
        write(lib / f"libnvrtc-builtins.so.{build[:4]}")
        return lib / f"libnvrtc.so.{build[:2]}"

    def nvjitlink(self, lib, build):
        self._library(lib / f"libnvJitLink.so.{build[:2]}", build)

    def bare_python(self):
        """Put an empty environment on PATH. It spares a spawned doctor the tests' own packages."""
        venv.create(prefix := self.root / "venv", symlinks=True)
        self.put_on_path(prefix / "bin")
        return prefix

    def own_python(self):
        """Put a virtual environment on PATH, whose site-packages becomes `site`."""
        prefix = self.bare_python()
        [self.site] = prefix.glob("lib/*/site-packages")
        return prefix / "bin/python"

    def doctor(self, *flags):
        result = self.cli("doctor", "--json", *flags)
        assert result.returncode in (0, 1), result.stderr
        return json.loads(result.stdout)

    def paste(self, command):
        """Run a command in a real shell, and keep the environment that it leaves."""
        own = rf"{re.escape(sys.executable)}'? -m pip install|-p '?{re.escape(sys.executable)}"
        assert not re.search(own, command), f"this would change the tests' own Python: {command}"
        # `set -e` alone lets the first part of `a && b` fail.
        lines = f"set -e\n{command}\n(exit $?)\n/usr/bin/env -0"
        result = self.spawn("-c", lines, program=["/bin/bash"])
        assert result.returncode == 0, result.stderr
        entries = result.stdout.split("\0")[:-1]
        self.environ = dict(entry.split("=", 1) for entry in entries)

    def calls(self):
        """The fake NVIDIA programs that were started since the last look."""
        started = self.log.read_text().splitlines()
        self.log.write_text("")
        return started

    def cli(self, *arguments):
        """Run a command in this process, with this tree standing for the whole file system."""
        machine = Machine(dict(self.environ), self.system, self.cpu, str(self.root))
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = main([str(argument) for argument in arguments], machine)
        return Result(status, out.getvalue(), err.getvalue())

    def listing(self):
        return self.cli("list", "--json").json

    def roots(self):
        return [Path(toolkit["root"]) for toolkit in self.listing()["toolkits"]]

    def hermetic(self):
        return {**self.environ, "CUDAUP_NO_SYSTEM": "1"}

    def plan(self, **choice):
        return cudaup.resolve(environ=self.hermetic(), **{"python": sys.executable, **choice})

    def spawn(self, *arguments, program=CUDAUP, **options):
        command = [*program, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.hermetic(), capture_output=True, text=True, timeout=900, **options
        )
        return Result(done.returncode, done.stdout, done.stderr)


def uses(plan, consumer, tool="ptxas", part=None):
    """The versions of `tool` that a consumer uses under a plan, one for each of its roles."""
    return [
        str(each.tools[tool].version)
        for each in plan.consumers
        if each.consumer == consumer and tool in each.tools and part in (None, each.part)
    ]


def findings(report, *severities):
    """The findings by code; with no `severities`, the errors and warnings."""
    wanted = severities or ("error", "warning")
    return {each["code"]: each for each in report["findings"] if each["severity"] in wanted}


def consumer(report, name):
    [found] = [each for each in report["consumers"] if each["name"] == name]
    return found
