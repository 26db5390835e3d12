"""A package that pip or uv builds from source, with the nvcc on PATH or under CUDA_HOME."""

import re
from collections.abc import Iterator
from functools import lru_cache

from cudaup.binaries.loader import search
from cudaup.consumers import record_of, torch
from cudaup.consumers.base.role import Context, Importance, Prediction, Role
from cudaup.consumers.nvcc import Nvcc
from cudaup.consumers.pip_command import PipCommand, SourcePackage
from cudaup.consumers.pip_isolation import BuildTorch, isolated_torch
from cudaup.inventory.installed import required_name
from cudaup.inventory.installers import installer_of
from cudaup.model.environ import Environ
from cudaup.model.fix import Fix, Message, Option
from cudaup.model.libraries import FAMILIES
from cudaup.model.problem import Code, Problem
from cudaup.model.text import listing
from cudaup.model.toolkit import Origin, Toolkit
from cudaup.model.version import Version

# What packages include besides the runtime's headers, from their sources. They have no wheels with
# CUDA on PyPI, so that installing one means building it.
_HEADERS = {"pycuda": ("cudaProfiler.h", "curand.h")}
_WITH_GGML = ("llama-cpp-python", "pywhispercpp", "stable-diffusion-cpp-python")
_GGML_SWITCH = r"(?i)\b(GGML_CUDA|LLAMA_CUDA|LLAMA_CUBLAS|SD_CUDA)(:BOOL)?=\W?(on|1|true|yes)"
_GGML_VARIABLES = ("CMAKE_ARGS", "SKBUILD_CMAKE_ARGS", "SKBUILD_CMAKE_DEFINE", "GGML_CUDA")
_TORCH_EXTENSIONS = (
    *("causal-conv1d", "mamba-ssm", "flash-attn", "flash-attention", "grouped-gemm", "apex"),
    *("detectron2", "pytorch3d", "nvdiffrast", "torch-scatter", "torch-sparse", "torch-cluster"),
)
# Under --libs, what a package that is not named above gets.
_USUAL_HEADERS = (
    *("cublas_v2.h", "curand.h", "cufft.h", "cusparse.h", "cusolverDn.h", "nvrtc.h"),
    *("cudaProfiler.h", "nvml.h"),
)


def roles(context: Context, required: bool) -> list[Role]:
    role = _source_build(context)
    return [role] if required or role.needs else []


def built_with(context: Context) -> Version | None:
    """The CUDA release of the PyTorch that an isolated build will get."""
    isolated = _source_build(context).isolated
    return isolated.cuda if isolated else None


@lru_cache(maxsize=1)  # it parses the command's files, and one plan asks for it several times
def _source_build(context: Context) -> "SourceBuild":
    return SourceBuild(context)


class SourceBuild(Nvcc):
    consumer = "pip"
    leads = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.importance = Importance.ESSENTIAL
        self.isolated: BuildTorch | None = None
        self.cuda: Version | None = None
        # The packages that must load CUDA's libraries without PyTorch's help.
        self.standalone: list[str] = []
        installer = installer_of(context.machine, context.command)
        if not installer:
            return
        command = PipCommand(installer, context.machine.environ)
        sources = command.sources()
        known = {source: needs for source in sources if (needs := self._needs_of(source))}
        self.part = ", ".join(dict.fromkeys(source.name for source in known))
        self.needs = tuple(dict.fromkeys(need for needs in known.values() for need in needs))
        self.standalone = [source.name for source in known if not _extends_torch(source)]
        if context.libs and sources and not known:
            self.needs = _USUAL_HEADERS
        if extensions := list(filter(_extends_torch, sources)):
            if isolated := [source for source in extensions if command.isolates(source.name)]:
                self.isolated = isolated_torch(context, command, isolated[0])
                self.index_question = self.isolated.question
                self.assumption = self.isolated.doubt
            self.cuda = self.isolated.cuda if self.isolated else torch.built_with(context)

    def search(self, environ: Environ) -> Prediction:
        prediction = super().search(environ)
        if not (toolkit := prediction.toolkit):
            return prediction
        problems = [*prediction.problems, self._mismatch(toolkit)]
        for name in (name for name in ("CUDA_HOME", "CUDA_PATH") if environ.get(name)):
            named = self.context.inventory.toolkit_at(environ[name])
            if not named or (named.root, named.lender) != (toolkit.root, toolkit.lender):
                text = f"{name} does not name the toolkit of the nvcc on PATH"
                problems.append(Problem(Code.MIXED_TOOLKIT, text, name))
        return prediction._replace(problems=tuple(filter(None, problems)))

    def objection(self, toolkit: Toolkit) -> Problem | None:
        return super().objection(toolkit) or self._mismatch(toolkit)

    def remarks(self) -> Iterator[Message]:
        installed = self.context.inventory.distribution("torch")
        version = self.isolated and self.isolated.version
        if self.isolated and installed and (not version or version.series != installed.series):
            theirs = f"PyTorch {version}" if version else "its own PyTorch"
            yield Message(
                f"{self.part} is built in isolation, for {theirs}, "
                f"and may not load in the installed {installed}",
                Fix("give the installer --no-build-isolation"),
            )

    def cautions(self, environ: Environ) -> Iterator[Problem]:
        """Said before the build, since a second try would get the installer's cached wheel."""
        machine, toolkit = self.context.machine, self.predict(environ).toolkit
        if self.context.libs or machine.windows or not self.standalone:
            return
        if not toolkit or not toolkit.version or toolkit.kind not in (Origin.STORE, Origin.WHEEL):
            return
        if not any(search(machine, FAMILIES["cudart"].soname(toolkit.version[0]), environ)):
            text = f"once built, {listing(self.standalone)} will not find CUDA's libraries"
            fix = Fix("give the build a run path", options=(Option("libs"),))
            yield Problem(Code.LIBRARY_NOT_FOUND, text, toolkit.root, fix=fix)

    def _mismatch(self, toolkit: Toolkit) -> Problem | None:
        is_sure = self.cuda and not self.assumption
        return torch.nvcc_mismatch(toolkit.version, self.cuda) if is_sure else None

    def _needs_of(self, source: SourcePackage) -> tuple[str, ...]:
        if _extends_torch(source):
            return record_of("torch").needs
        if source.name in _WITH_GGML:
            environ = self.context.machine.environ
            settings = (f"{name}={environ.get(name, '')}" for name in _GGML_VARIABLES)
            is_on = re.search(
                _GGML_SWITCH, " ".join([*settings, *self.context.command]).replace("-D", " ")
            )
            return ("cublas_v2.h",) if is_on else ()
        return _HEADERS.get(source.name, ())


def _extends_torch(source: SourcePackage) -> bool:
    return source.name in _TORCH_EXTENSIONS or "torch" in map(required_name, source.build_requires)
