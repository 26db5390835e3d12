"""The real compile that `doctor --verify` does for a role, and the usual ways to do it."""

import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cudaup.consumers.base.cuda_home import CudaHomeRole
from cudaup.consumers.base.nvcc import nvcc_in
from cudaup.consumers.base.role import Prediction, Role
from cudaup.model.arch import Arch
from cudaup.model.fix import PipInstall, by_steps
from cudaup.model.problem import Code, Problem
from cudaup.system.process import ProbeError, Runner

CHECKS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "checks")


@dataclass
class Trial:
    """`paths` and `versions` collect the tools that were really used."""

    role: Role
    prediction: Prediction
    folder: str
    runner: Runner
    first_gpu: Arch | None
    paths: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    outcome: str = "compiled"
    # Failures that have nothing to do with the toolchain, and that the check got round.
    asides: list[Problem] = field(default_factory=list)

    @property
    def can_run(self) -> bool:
        numbers = [arch.number for arch in self.role.archs]
        return self.first_gpu is not None and self.first_gpu.number in numbers

    @property
    def gencodes(self) -> list[str]:
        """nvcc's flags for the role's architectures."""
        return [f"-gencode=arch=compute_{str(arch)[3:]},code={arch}" for arch in self.role.archs]

    def run(self, *command: str, read: Callable[[str], None] | None = None) -> None:
        """`read` sees the output even of a failure, which still tells what was resolved."""
        try:
            status, text = self.runner.attempt(command)
        except ProbeError as error:
            raise ProbeError(f"{command[0]} {error}") from None
        if read:
            read(text)
        if status:
            raise ProbeError(f"{telling_line(text)} (exit status {status})")

    def tool(self, name: str) -> str:
        if name not in self.prediction.tools:
            raise ProbeError(str(self.prediction.problem))
        return self.prediction.tools[name].path

    def file(self, name: str) -> str:
        """The path of a file in consumers/checks."""
        return os.path.join(CHECKS, name)

    def run_script(
        self,
        also_read: Callable[[str], None] = lambda text: None,
        name: str = "",
        arguments: Sequence[str] = (),
    ) -> None:
        """Run a script from consumers/checks in the user's Python: by default, the role's own."""

        def read(text: str) -> None:
            for line in re.findall(r"^cudaup:(\{.*\})\r?$", text, re.M):
                self.paths.update({name: path for name, path in json.loads(line).items() if path})
            for line in re.findall(r"^cudaup: aside (\[.*\])\r?$", text, re.M):
                message, error, requirement = json.loads(line)
                fix = by_steps(PipInstall((requirement,)))
                self.asides.append(Problem(Code.VERIFY_FAILED, message, error, fix=fix))
            self.outcome = (re.findall(r"^cudaup: (ran|skipped)\b", text, re.M) or ["compiled"])[0]
            also_read(text)

        role = self.role
        request = {"archs": sorted({arch.number for arch in role.archs}), "run": self.can_run}
        script = self.file(f"check_{name or (role.part or role.consumer).lower()}.py")
        python = role.context.inventory.python.executable
        self.run(python, "-B", script, json.dumps(request), *arguments, read=read)

    def run_answer(self) -> None:
        """Run the program that was built from answer.cu, if the GPU is one of the target's."""
        if self.can_run:
            self.run(os.path.join(self.folder, self.role.context.machine.program("answer")))
            self.outcome = "ran"

    def assemble(self, level: object) -> None:
        """Give the predicted ptxas an empty kernel of this PTX level."""
        for arch in self.role.archs:
            header = f".version {level}\n.target {arch}\n.address_size 64\n"
            with open(os.path.join(self.folder, "empty.ptx"), "w") as file:
                file.write(header + ".entry k() { ret; }\n")
            self.run(self.tool("ptxas"), f"-arch={arch}", "empty.ptx", "-o", "empty.cubin")


run_check_script = Trial.run_script


def assemble(trial: Trial) -> None:
    ptxas = trial.prediction.tools.get("ptxas")
    trial.assemble(ptxas and ptxas.ptx_isa)


def compile_with_nvcc(trial: Trial) -> None:
    role, machine = trial.role, trial.role.context.machine
    nvcc = "nvcc"
    if isinstance(role, CudaHomeRole):
        root, _ = role.root(machine.environ)
        nvcc = nvcc_in(machine.environ.get(role.override) or f"{root}/bin/nvcc")

    def read(text: str) -> None:
        said = dict(re.findall(r"^#\$ (_HERE_|PATH)=(.*?)\s*$", text, re.M))
        if said.keys() == {"_HERE_", "PATH"}:
            for name in ("ptxas", "cicc", "nvlink"):
                if name in trial.prediction.tools and (path := machine.which(name, said)):
                    trial.paths[name] = path

    program = os.path.join(trial.folder, machine.program("answer"))
    trial.run(nvcc, "--verbose", *trial.gencodes, trial.file("answer.cu"), "-o", program, read=read)
    trial.run_answer()


def telling_line(text: str) -> str:
    """A tool's own complaint, rather than the traceback or the build system's summary after it."""
    lines = [
        line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#$")
    ]
    for pattern in (r"fatal\s*:|LLVM ERROR|\berror:|cannot find", r"^[\w.]*(Error|Exception)\b"):
        if telling := [line for line in lines if re.search(pattern, line)]:
            return telling[0][:300]
    return lines[-1][:300] if lines else "no output"
