"""JAX's CUDA plugin, which compiles with XLA."""

import re
from collections.abc import Iterator

from cudaup.binaries.loader import RPATH, search
from cudaup.consumers import triton
from cudaup.consumers.base.ptxas import assemblers, objection_to_all
from cudaup.consumers.base.role import (
    Context,
    Importance,
    Prediction,
    Role,
    not_found,
)
from cudaup.consumers.base.xla import (
    DATA_FLAG,
    IN_THE_WORKING_FOLDER,
    PARTS,
    Place,
    Places,
    XlaRole,
    flag_in,
    prefixes_of,
    switch_in,
)
from cudaup.model.edits import Edit
from cudaup.model.environ import Environ
from cudaup.model.fix import setting
from cudaup.model.problem import Code, Problem
from cudaup.model.source import INSTALLED_WHEEL, by_variable, elsewhere
from cudaup.model.toolkit import Component, Toolkit
from cudaup.system import reads

TYPE_CHECKING = False
if TYPE_CHECKING:  # only --verify should pay for importing it
    from cudaup.consumers.base.trials import Trial

_CACHE = "JAX_COMPILATION_CACHE_DIR"
_LINKER_FLAG = "--xla_gpu_enable_libnvjitlink"
_FIRST_WITH_NVJITLINK = (0, 12)
_TRITON_CALLERS = ("jax_triton", "transformer_engine", "transformer_engine_jax")


def roles(context: Context, required: bool) -> list[Role]:
    xla = Xla(context)
    if not xla.site and not required:
        return []
    installation = triton.find_triton(context)
    if not installation:
        return [xla]
    producers = [
        triton.Triton(context, installation, *s) for s in triton.slots(context, installation)
    ]
    return [xla, TritonKernelPtxas(xla, producers)]


class Xla(XlaRole):
    consumer = "jax"
    settled_by = "jax"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        inventory, self.site, self.major = context.inventory, None, 13
        for major in (12, 13):
            if site := inventory.site_of(f"jax_cuda{major}_plugin"):
                self.site, self.major = site, major
                self.version = inventory.distribution(f"jax_cuda{major}_plugin")
        folder, _ = self.data_folder(context.machine.environ)
        if folder in IN_THE_WORKING_FOLDER and reads.isdir(folder):
            self.assumption = f"XLA looks in {folder} first, which is not examined"

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        edits = [Edit("CUDA_ROOT", self.context.roots.root(toolkit))]
        if any(self.linker(environ)):
            edits.append(Edit("XLA_FLAGS", f"{_LINKER_FLAG}=false", " "))
        return edits

    def cache_edits(self, before: Prediction, after: Prediction) -> list[Edit]:
        # The persistent cache's key leaves the toolkit out on purpose.
        folder = self.context.machine.environ.get(_CACHE)
        old, new = (_identity(prediction) for prediction in (before, after))
        if not folder or not new or new == old:
            return []
        return [Edit(_CACHE, f"{folder.rstrip('/')}/cudaup-{new}")]

    def neutral_values(self, prediction: Prediction) -> dict[str, str]:
        return {"XLA_FLAGS": ""}

    def review(self, environ: Environ) -> Iterator[Problem]:
        yield from super().review(environ)
        folder, source = self.data_folder(environ)
        flag = flag_in(environ, DATA_FLAG)
        # The flag is TensorFlow's only way, so it is no mistake beside that.
        is_for_others = self.context.inventory.has_package("tensorflow")
        if flag and source.variable != "XLA_FLAGS" and folder != flag and not is_for_others:
            text = f"it ignores {DATA_FLAG} in XLA_FLAGS, which {source} outranks"
            toolkit = self.context.inventory.toolkit_at(flag)
            others = [w for w in environ["XLA_FLAGS"].split() if not w.startswith(DATA_FLAG)]
            if toolkit and not self.objection(toolkit) and source.variable != "CUDA_ROOT":
                fix = setting("CUDA_ROOT", flag)
            else:
                fix = setting("XLA_FLAGS", " ".join(others))
            yield Problem(Code.OVERRIDE_IGNORED, text, "XLA_FLAGS", fix=fix)

    def data_folder(self, environ: Environ) -> Place:
        if "CUDA_ROOT" in environ:
            return environ["CUDA_ROOT"], by_variable("CUDA_ROOT")
        for name in ("cu13", "cuda_nvcc"):
            entries = self.context.inventory.python.path
            if folders := [f for entry in entries if reads.isdir(f := f"{entry}/nvidia/{name}")]:
                # Even a folder with no ptxas cancels the flag, and hides the next name.
                whole = [folder for folder in folders if reads.exists(f"{folder}/bin/ptxas")]
                return (whole or ["None"])[0], INSTALLED_WHEEL
        return super().data_folder(environ)

    def roots(self, environ: Environ) -> Places:
        yield from self.common_roots(environ)
        if self.site:
            wheel = "cu13" if self.major == 13 else "cuda_nvcc"
            yield f"{self.site}/nvidia/{wheel}", elsewhere("the wheel beside the plugin")
            yield from prefixes_of(self.site)

    def links_modules(self, environ: Environ) -> bool:
        # JAX turns XLA's flag on for the kernel cache.
        caches = environ.get("JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES", "")
        caches_kernels = caches == "all" or "xla_gpu_kernel_cache_file" in caches
        return (caches_kernels and bool(environ.get(_CACHE))) or super().links_modules(environ)

    def linker(self, environ: Environ) -> Places:
        switched_off = switch_in(environ, _LINKER_FLAG) is False
        if switched_off or not self.version or self.version < _FIRST_WITH_NVJITLINK:
            return
        # The plugin's RPATH leads there.
        beside = f"{self.site}/nvidia/{'cu13' if self.major == 13 else 'nvjitlink'}/lib"
        name = f"libnvJitLink.so.{self.major}"
        for path, source in search(self.context.machine, name, environ, rpath=[beside]):
            yield path, elsewhere("the wheel beside the plugin") if source == RPATH else source


class TritonKernelPtxas(Role):
    """jaxlib assembles a Triton kernel's PTX again, with the first ptxas on PATH."""

    consumer = "jax"
    part = "Triton kernels"

    def __init__(self, xla: Xla, producers: list[triton.Triton]) -> None:
        super().__init__(xla.context)
        self.xla, self.producers, self.version = xla, producers, xla.version
        if not any(map(self.context.inventory.has_package, _TRITON_CALLERS)):
            self.importance = Importance.UNLIKELY

    def search(self, environ: Environ) -> Prediction:
        for path, source in self.xla.program("ptxas", environ, []):
            toolkit, ptxas = self.context.inventory.identify("ptxas", path)
            problem = self._problem(ptxas, environ)
            return Prediction(toolkit, {"ptxas": ptxas}, source, (problem,) if problem else ())
        return not_found("it finds no ptxas on PATH", "ptxas")

    def objection(self, toolkit: Toolkit) -> Problem | None:
        return objection_to_all(toolkit, self.context.target.objection)

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        ptxas = min(assemblers(toolkit), key=lambda tool: bool(self._problem(tool, environ)))
        if self.predict(environ).tools.get("ptxas") == ptxas:
            return []
        return [self.context.first_on_path(self.context.roots.alone(ptxas._replace(name="ptxas")))]

    def _problem(self, ptxas: Component, environ: Environ) -> Problem | None:
        for producer in self.producers:
            # Triton writes the PTX level of its own ptxas into the header.
            theirs = producer.predict(environ).tools.get("ptxas")
            if theirs and theirs.ptx_isa and ptxas.ptx_isa and ptxas.ptx_isa < theirs.ptx_isa:
                text = f"{ptxas} takes PTX {ptxas.ptx_isa}, but {producer} emits {theirs.ptx_isa}"
                return self.context.target.objection(ptxas) or Problem(
                    Code.PTX_NEWER_THAN_PTXAS, text, ptxas.path
                )
        return self.context.target.objection(ptxas)


def _identity(prediction: Prediction) -> str:
    tools = [prediction.tools[name] for name in ("nvjitlink", *PARTS) if name in prediction.tools]
    return "-".join(f"{tool.name}-{tool.version}" for tool in tools if tool.version)


def verify(trial: "Trial") -> None:
    def read_log(text: str) -> None:
        """XLA tells only its log which tools it took."""
        for path, name in re.findall(r"\] Using (/.*/(ptxas|nvlink)) with version", text):
            if name in trial.prediction.tools or name == "ptxas":
                trial.paths.setdefault(name, path)
        for folder in re.findall(r"\] Found libdevice dir (.*)", text):
            trial.paths["libdevice"] = f"{folder.strip()}/libdevice.10.bc"
        # It loads nvJitLink for cuSPARSE even when XLA does not use it.
        trial.paths.pop("ptxas" if "Using libnvjitlink" in text else "nvjitlink", None)

    if not isinstance(trial.role, TritonKernelPtxas):
        trial.run_script(read_log)
        return
    for producer in trial.role.producers:
        if theirs := producer.predict(trial.role.context.machine.environ).tools.get("ptxas"):
            trial.assemble(theirs.ptx_isa)
