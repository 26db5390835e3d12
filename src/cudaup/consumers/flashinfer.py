"""FlashInfer, which builds its kernels with nvcc on first use."""

from collections.abc import Iterator

from cudaup.consumers.cuda_home import CudaHomeRole, too_old
from cudaup.consumers.role import Role, Scene
from cudaup.model.edits import Environ
from cudaup.model.fault import Fault
from cudaup.model.version import Version


def roles(scene: Scene, required: bool) -> list[Role]:
    return [FlashInfer(scene)]


class FlashInfer(CudaHomeRole):
    consumer = "flashinfer"
    settled_by = "flashinfer"
    override = "FLASHINFER_NVCC"
    passes_cc = True
    needs = ("-lcuda", "cublasLt.h", "curand_kernel.h", "nvrtc.h")

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self.version = scene.inventory.distribution("flashinfer_python")
        # With prebuilt kernels it compiles only what those lack.
        self.occasional = scene.inventory.has_package("flashinfer_jit_cache")

    def release_fault(self, nvcc_version: Version) -> Fault | None:
        if any(arch.number // 10 == 12 for arch in self.scene.target.archs):
            return too_old(self, nvcc_version, (12, 9), " for sm_120")
        return None

    def review(self, environ: Environ) -> Iterator[Fault]:
        nvcc = self.predict(environ).version_of("nvcc")
        if nvcc and (fault := too_old(self, nvcc, (12, 6), " for its GDN kernels")):
            command = "eval \"$(cudaup env --install --toolkit '>=12.6')\""
            yield Fault(fault.code, fault, "GDN", mild=True, command=command)

    def arch_lists(self) -> dict[str, str]:
        archs = self.scene.target.archs
        specific = (a._replace(suffix=a.suffix or ("a" if a.number >= 90 else "")) for a in archs)
        return {"FLASHINFER_CUDA_ARCH_LIST": " ".join(arch.dotted for arch in specific)}
