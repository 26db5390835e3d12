"""One real compile for each kind of role. Python frameworks are driven by the files in checks/."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from cudaup.consumers.clang import Clang
from cudaup.consumers.cuda_home import CudaHomeRole
from cudaup.consumers.cutile import CuTile
from cudaup.consumers.jax import SecondAssembly
from cudaup.consumers.nvcc_use import nvcc_in
from cudaup.consumers.role import Role, Use
from cudaup.model.arch import Arch
from cudaup.model.fault import Fault
from cudaup.system.files import read_bytes
from cudaup.system.process import ProbeError, Runner

_CHECKS = os.path.join(os.path.dirname(__file__), "checks")
_KERNEL = os.path.join(_CHECKS, "answer.cu")


@dataclass
class Trial:
    """`paths` and `versions` collect the tools that were really used."""

    role: Role
    use: Use
    folder: str
    runner: Runner
    first_gpu: Arch | None
    paths: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    outcome: str = "compiled"
    # Failures that have nothing to do with the toolchain, and that the check got round.
    asides: list[Fault] = field(default_factory=list)

    @property
    def can_run(self) -> bool:
        numbers = [arch.number for arch in self.role.archs]
        return self.first_gpu is not None and self.first_gpu.number in numbers

    def run(self, *command: str, read: Callable[[str], None] | None = None) -> None:
        """`read` sees the output even of a failure, which still tells what was resolved."""
        try:
            status, text = self.runner.attempt(command)
        except ProbeError as error:
            raise ProbeError(f"{command[0]} {error}") from None
        if read:
            read(text)
        if status:
            raise ProbeError(f"{_telling_line(text)} (exit status {status})")

    def tool(self, name: str) -> str:
        if name not in self.use.tools:
            raise ProbeError(str(self.use.problem))
        return self.use.tools[name].path

    def note_assembler(self, cubin: str) -> None:
        if stamp := re.search(rb"release [\d.]+, V([\d.]+)", read_bytes(f"{self.folder}/{cubin}")):
            self.versions["ptxas"] = stamp[1].decode()


def trial_for(role: Role) -> Callable[[Trial], None]:
    if isinstance(role, SecondAssembly):
        return _second_assembly
    if isinstance(role, CuTile) and not role.in_python:
        return _tileiras
    native = {"nvcc": _nvcc, "deepgemm": _nvcc, "lit": _ptxas, "cmake": _cmake, "clang": _clang}
    return native.get(role.consumer, _in_python)


def _in_python(trial: Trial) -> None:
    role = trial.role
    request = {"archs": sorted({arch.number for arch in trial.role.archs}), "run": trial.can_run}

    def read(text: str) -> None:
        for line in re.findall(r"^cudaup:(\{.*\})\r?$", text, re.M):
            trial.paths.update({name: path for name, path in json.loads(line).items() if path})
        for line in re.findall(r"^cudaup: aside (\[.*\])\r?$", text, re.M):
            message, error, command = json.loads(line)
            trial.asides.append(Fault("verify-failed", message, error, command=command))
        trial.outcome = (re.findall(r"^cudaup: (ran|skipped)\b", text, re.M) or ["compiled"])[0]
        # XLA tells only its log.
        for path, name in re.findall(r"\] Using (/.*/(ptxas|nvlink)) with version", text):
            if name in trial.use.tools or name == "ptxas":
                trial.paths.setdefault(name, path)
        for folder in re.findall(r"\] Found libdevice dir (.*)", text):
            trial.paths["libdevice"] = f"{folder.strip()}/libdevice.10.bc"
        if role.consumer == "jax":  # it loads nvJitLink for cuSPARSE even when XLA does not use it
            trial.paths.pop("ptxas" if "Using libnvjitlink" in text else "nvjitlink", None)

    script = os.path.join(_CHECKS, f"check_{(role.part or role.consumer).lower()}.py")
    trial.run(role.scene.inventory.python.executable, "-B", script, json.dumps(request), read=read)


def _nvcc(trial: Trial) -> None:
    role, machine = trial.role, trial.role.scene.machine
    nvcc = "nvcc"
    if isinstance(role, CudaHomeRole):
        root, _ = role.root(machine.environ)
        nvcc = nvcc_in(machine.environ.get(role.override) or f"{root}/bin/nvcc")

    def read(text: str) -> None:
        said = dict(re.findall(r"^#\$ (_HERE_|PATH)=(.*?)\s*$", text, re.M))
        if said.keys() == {"_HERE_", "PATH"}:
            for name in ("ptxas", "cicc", "nvlink"):
                if name in trial.use.tools and (path := machine.which(name, said)):
                    trial.paths[name] = path

    codes = [f"-gencode=arch=compute_{str(arch)[3:]},code={arch}" for arch in trial.role.archs]
    program = os.path.join(trial.folder, machine.program("answer"))
    trial.run(nvcc, "--verbose", *codes, _KERNEL, "-o", program, read=read)
    _run_program(trial, program)


def _run_program(trial: Trial, program: str) -> None:
    if trial.can_run:
        trial.run(program)
        trial.outcome = "ran"


def _cmake(trial: Trial) -> None:
    def read(text: str) -> None:
        trial.paths.update(re.findall(r"^-- cudaup (\w+)=(.+?)\r?$", text, re.M))

    archs = ";".join(f"{arch.number}{arch.suffix}-real" for arch in trial.role.archs)
    trial.run("cmake", "-S", _CHECKS, "-B", ".", f"-DCMAKE_CUDA_ARCHITECTURES={archs}", read=read)
    trial.run("cmake", "--build", ".")
    _run_program(trial, os.path.join(trial.folder, trial.role.scene.machine.program("answer")))


def _clang(trial: Trial) -> None:
    def read(text: str) -> None:
        if found := re.search(r'^ "([^"]*ptxas(?:\.exe)?)"', text, re.M):
            trial.paths["ptxas"] = found[1]

    assert isinstance(trial.role, Clang)
    program = trial.role.program or "clang++"
    for arch in trial.role.archs:
        flags = ("-v", "--cuda-device-only", f"--cuda-gpu-arch={arch}", "-c", "-o", "answer.cubin")
        trial.run(program, *flags, _KERNEL, read=read)


def _tileiras(trial: Trial) -> None:
    for arch in trial.role.archs:
        flags = ("--gpu-name", f"sm_{arch.number}", "-o", "product.cubin")
        trial.run(trial.tool("tileiras"), os.path.join(_CHECKS, "product.tilebc"), *flags)
        trial.note_assembler("product.cubin")


def _ptxas(trial: Trial) -> None:
    _assemble(trial, trial.use.tools.get("ptxas") and trial.use.tools["ptxas"].ptx_isa)


def _second_assembly(trial: Trial) -> None:
    assert isinstance(trial.role, SecondAssembly)
    environ = trial.role.scene.machine.environ
    for producer in trial.role.producers:
        if theirs := producer.predict(environ).tools.get("ptxas"):
            _assemble(trial, theirs.ptx_isa)


def _assemble(trial: Trial, level: object) -> None:
    for arch in trial.role.archs:
        with open(os.path.join(trial.folder, "empty.ptx"), "w") as file:
            file.write(
                f".version {level}\n.target {arch}\n.address_size 64\n.entry k() {{ ret; }}\n"
            )
        trial.run(trial.tool("ptxas"), f"-arch={arch}", "empty.ptx", "-o", "empty.cubin")


def _telling_line(text: str) -> str:
    """A tool's own complaint, rather than the traceback or the build system's summary after it."""
    lines = [
        line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#$")
    ]
    for pattern in (r"fatal\s*:|LLVM ERROR|\berror:|cannot find", r"^[\w.]*(Error|Exception)\b"):
        if telling := [line for line in lines if re.search(pattern, line)]:
            return telling[0][:300]
    return lines[-1][:300] if lines else "no output"
