"""Whole messages and JSON, for a spread of machines. CUDAUP_TEST_UPDATE=1 writes them again."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from support.machine import FakeMachine, link, script, write

import cudaup

FOLDER = Path(__file__).parents[1] / "snapshots"
MACHINES = {}
USUAL = ("env", "env --strict", "doctor")
WITH_JSON = (*USUAL, "env --json", "env -v", "doctor --json", "doctor --markdown")


def machine_with(flags, *commands):
    """Register a machine, and the commands to run there. Those that take `flags` get them."""

    def register(prepare):
        MACHINES[prepare.__name__] = prepare, flags, commands
        return prepare

    return register


@machine_with("", *USUAL, "list", "which nvcc", "check k.ptx", "each /bin/true", "build k.cu")
def nothing(machine):
    pass


@machine_with("--arch 90 --driver 13.0", *WITH_JSON, "list", "which ptxas --why", "which nvrtc")
def healthy(machine):
    machine.put_on_path(machine.toolkit("13.0.88") / "bin")
    machine.wheels("12.9.86")
    machine.triton("3.6.0")


@machine_with("--arch 103", *WITH_JSON, "which ptxas --for triton --why --json", "env --toolkit 13")
def triton_on_a_b300(machine):
    machine.toolkit("13.0.88")
    machine.wheels("12.9.86")
    machine.triton("3.4.0")
    machine.torch("12.8")


@machine_with("--arch 103", *USUAL, "env --for torch", "env --for triton", "doctor --for triton")
def nothing_serves(machine):
    machine.put_on_path(machine.toolkit("12.4.131") / "bin")
    machine.triton("3.4.0")
    machine.torch("12.4")
    machine.set(CUDAUP_NO_CONDA=1)


@machine_with("--arch 120", *USUAL, "env --for triton")
def triton_too_old_for_any_toolkit(machine):
    machine.toolkit("12.8.93")
    machine.triton("3.2.0")


@machine_with("--arch 90", *USUAL, "list", "env --format github")
def wrong_variables(machine):
    machine.toolkit("13.0.88")
    machine.put_on_path(machine.toolkit("12.8.93") / "bin")
    machine.triton("3.6.0")
    machine.torch("13.0")
    machine.set(CUDA_HOME="/gone", CUDA_PATH=machine.root / "toolkits/13.0.88", CUDACXX="nope")
    machine.set(TRITON_PTXAS_PATH="/gone/ptxas", TRITON_LIBDEVICE_PATH="/gone/libdevice.bc")
    machine.set(TORCH_CUDA_ARCH_LIST="9.0;10.3", CPATH=machine.root / "toolkits/13.0.88/include")
    script(machine.bin / "cmake", "")


@machine_with("--arch 90 --driver 12.8", *USUAL, "env --toolkit 13", "which ptxas --toolkit 13")
def old_driver(machine):
    machine.put_on_path(machine.toolkit("13.0.88") / "bin")
    machine.torch("13.0")
    machine.jax()


@machine_with("--arch 90", *USUAL, "list", "list --json")
def mixed_and_broken(machine):
    machine.put_on_path(machine.wheels("13.0.88", machine.site, nvvm="13.4.92") / "bin")
    (machine.toolkit("12.9.86") / "bin/ptxas").chmod(0o644)
    script(machine.toolkit("12.8.93") / "bin/nvlink", "exit 7")
    machine.set(CUDA_HOME=machine.root / "toolkits/12.8.93")
    machine.toolkit("13.2.78")
    machine.distribution("tilelang", "0.1.6")


@machine_with("--arch 90", *USUAL, "env --for nvcc")
def host_compiler_too_new(machine):
    machine.put_on_path(machine.toolkit("12.4.131") / "bin")
    machine.gcc(14)
    machine.gcc(13, "g++-13")


@machine_with("--arch 90", *USUAL)
def no_host_compiler(machine):
    machine.put_on_path(machine.toolkit("13.0.88") / "bin")
    machine.triton("3.6.0")
    (machine.bin / "gcc").unlink()
    write(machine.root / "etc/debian_version")


@machine_with("--arch 120", *WITH_JSON, "env --for vllm", "doctor --for vllm")
def serving(machine):
    machine.set(CUDA_HOME=machine.toolkit("12.8.93"), FLASHINFER_NVCC="/gone/nvcc")
    machine.wheels("13.0.88")
    machine.triton("3.6.0")
    machine.torch("13.0")
    script(machine.bin / "ninja", "")
    for name in ("flashinfer_python", "deep_gemm", "tilelang"):
        machine.distribution(name, "1.0")


@machine_with("--arch 103", *USUAL, "env --toolkit 13.4", "env --for cupy", "env --for cutile")
def pathfinder_and_cutile(machine):
    machine.own_python()
    root = machine.wheels("13.1.115", machine.site)
    machine.nvrtc(root / "lib", "13.1.115")
    machine.set(CUDA_PATH=machine.toolkit("13.4.92"))
    machine.cutile_python()
    machine.distribution("numba_cuda", "0.30.4")
    machine.distribution("cupy_cuda12x", "14.0")


@machine_with("--arch 90", *USUAL, "env --for jax --toolkit {root}/site/triton/backends/nvidia")
def jax_with_triton(machine):
    machine.put_on_path(machine.toolkit("12.4.131") / "bin")
    machine.wheels("13.0.88")
    machine.jax()
    machine.distribution("jax_triton", "0.3")
    machine.triton("3.6.0")
    machine.set(XLA_FLAGS="--xla_gpu_cuda_data_dir=/x --other", CUDA_ROOT="/gone")


@machine_with("--arch 90", *USUAL, "env --for clang", "env --for cmake,clang", "env --toolkit 13")
def clang_and_cmake(machine):
    machine.debian("12.0.140")
    machine.put_on_path(machine.root / "usr/bin")
    machine.conda("12.8.93")
    machine.search(machine.root / "conda")
    machine.gcc(18, "clang++")
    script(machine.bin / "cmake", "")
    write(machine.root / "work/build/CMakeCache.txt", "CMAKE_CUDA_COMPILER:FILEPATH=/gone/nvcc\n")


@machine_with("--arch 90 --exact", *USUAL, "which libdevice --why", "env --for nvcc", "parity")
def exact_with_no_libdevice(machine):
    machine.toolkit("13.0.88")
    machine.triton("3.6.0")
    machine.torch("12.8")


@machine_with("--arch 90", *USUAL, "which nvcc", "sync --locked")
def pinned_and_missing(machine):
    machine.toolkit("13.0.88")
    write(machine.root / "work/cudaup.toml", 'toolkit = "12.9"')


@machine_with("", "env --arch 130", "env --arch 70", "doctor --arch 70", "env --toolkit 9")
def unknown_architectures(machine):
    machine.put_on_path(
        link(machine.root / "links/nvcc", machine.toolkit("13.0.88") / "bin/nvcc").parent
    )
    machine.triton("3.9.0")


@machine_with(
    "--arch 100",
    "each ptxas --version",
    "each --json --for triton /bin/true",
    "bisect /bin/sh -c 'case $CUDAUP_TOOLKIT_ID in 13*) exit 4;; esac'",
    "bisect --json /bin/true",
    "each --toolkit 11 /bin/true",
)
def several_toolkits(machine):
    for build in ("12.4.131", "12.8.93", "13.4.92"):
        machine.toolkit(build)
    machine.wheels("12.9.86")
    machine.triton("3.4.0")


@machine_with("--arch 90", "env --format json", "doctor")
def on_windows(machine):
    machine.system = "windows"
    machine.set(CUDA_PATH="C:\\it's gone", TORCH_CUDA_ARCH_LIST="9.0")
    machine.distribution("numba_cuda", "0.30.4")
    machine.distribution("tilelang", "0.1.6")


def in_python(machine, flags):
    """What `cudaup.resolve` says for the same choice."""
    words = flags.replace("--exact", "--exact 1").split()
    choice = {flag[2:]: value for flag, value in zip(words[::2], words[1::2], strict=True)}
    for more in ({}, {"strict": True}, {"toolkit": "12.6"}):
        yield f">>> resolve({', '.join(f'{k}={v!r}' for k, v in {**choice, **more}.items())})"
        try:
            plan = machine.plan(python=None, command=["job"], **choice, **more)
        except cudaup.RefusedError as error:
            yield f"RefusedError: {error}"
        else:
            yield from (f"warning: {text}" for text in plan.warnings)
            yield from (f"note: {text}" for text in plan.notes)
            yield f"{plan.toolkit}: {plan.reason}"


def transcript(machine, flags, commands):
    for command in commands:
        name, *words = shlex.split(command.format(root=machine.root))
        takes_flags = name in ("env", "doctor", "which", "each", "bisect", "parity")
        result = machine.cli(name, *flags.split() * takes_flags, *words)
        said = [line for line in result.stderr.splitlines() if not line.startswith("cudaup: probe")]
        yield f"$ cudaup {command}  # exit status {result.returncode}"
        yield from (*said, *result.stdout.splitlines(), "")
    if machine.system == "linux":
        yield from in_python(machine, flags)


def without_particulars(text, machine):
    text = text.replace(sys.executable, "PYTHON").replace(str(machine.root), "/m")
    text = text.replace(os.path.dirname(cudaup.__file__), "CUDAUP")
    for pattern, replacement in {
        r"(?<=\d)-[0-9a-f]{6}(?:[0-9a-f]{2})?\b": "-HASH",
        r"cudaup-exact-[0-9a-f]{8}": "cudaup-exact-HASH",
        r"/logs/[0-9a-f]{8}": "/logs/HASH",
        r"/python3\.\d+/": "/python3.11/",
        r"1:ey[\w+/=]+": "RECORD",
        r'"host": "\S+"': '"host": "HOST"',
        r'\d+\.\d s\b|(?<="seconds": )[\d.]+|(?<="cache_bytes": )\d+|\d+ [kM]B': "N",
        r"- Python: .*|`Python: .*`": "Python: PYTHON",
        r"(?<=\S) {2,}": "  ",  # columns are as wide as the paths in them
    }.items():
        text = re.sub(pattern, replacement, text)
    return text


@pytest.mark.parametrize("name", MACHINES)
def test_snapshot(tmp_path, monkeypatch, name):
    prepare, flags, commands = MACHINES[name]
    machine = FakeMachine(tmp_path.resolve())
    monkeypatch.chdir(write(machine.root / "work/k.cu").parent)
    write(machine.root / "work/k.ptx")
    (machine.root / "tmp").mkdir()
    machine.set(LOGNAME="someone")
    script(machine.bin / "cudaup", "")
    monkeypatch.setattr(
        "cudaup.cli.diagnosis.doctor_text._clipped", str
    )  # it depends on the paths' length
    prepare(machine)
    text = without_particulars("\n".join(transcript(machine, flags, commands)) + "\n", machine)
    if os.environ.get("CUDAUP_TEST_UPDATE"):
        write(FOLDER / f"{name}.txt", text)
    assert text == (FOLDER / f"{name}.txt").read_text()
