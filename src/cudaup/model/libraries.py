"""CUDA's run-time libraries: their names, their symbols and their wheels."""

import re
from typing import NamedTuple

DRIVER_LIBRARY = "libcuda.so.1"


class Family(NamedTuple):
    """All versions of one library."""

    # What stands between `lib` and `.so`.
    stem: str
    title: str
    # A pattern for the start of its symbols.
    symbols: str
    # Its folder in CUDA 12's wheels, from which the wheel has its name.
    folder: str
    # The part that holds it, as --with and the extras of `cuda-toolkit` name it.
    part: str
    # The soname's number under CUDA 11, 12 and 13.
    numbers: tuple[str, ...] = ("11", "12", "13")
    # False if it has releases and wheels of its own, whose folder is the same for every CUDA.
    is_in_toolkit: bool = True

    def soname(self, cuda_major: int) -> str:
        if 11 <= cuda_major < 11 + len(self.numbers):
            return f"lib{self.stem}.so.{self.numbers[cuda_major - 11]}"
        # Under a newer CUDA, a number that has always risen rises again.
        step = int(self.numbers[-1]) - int(self.numbers[-2])
        return f"lib{self.stem}.so.{int(self.numbers[-1]) + step * (cuda_major - 13)}"

    def cuda_majors(self, soname: str) -> list[int]:
        """The CUDA major versions under which the library has this soname."""
        return [major for major in range(11, 20) if self.soname(major) == soname]

    def wheel(self, cuda_major: int) -> str:
        name = f"nvidia-{self.folder.replace('_', '-')}"
        return name if self.is_in_toolkit and cuda_major >= 13 else f"{name}-cu{cuda_major}"


# Where one pattern of symbols starts with another, the longer comes first.
FAMILIES = {
    family.stem: family
    for family in (
        Family(
            "cudart", "cudart", "(__)?cuda[A-Z]", "cuda_runtime", "cudart", ("11.0", "12", "13")
        ),
        Family("cublasLt", "cuBLASLt", "cublasLt", "cublas", "cublas"),
        Family("cublas", "cuBLAS", "cublas", "cublas", "cublas"),
        Family("cudnn", "cuDNN", "cudnn|_ZN?K?5cudnn", "cudnn", "cudnn", ("8", "9", "9"), False),
        Family("nccl", "NCCL", "p?nccl", "nccl", "nccl", ("2", "2", "2"), False),
        Family("nvJitLink", "nvJitLink", "(__)?nvJitLink", "nvjitlink", "nvjitlink"),
        Family("nvrtc", "NVRTC", "nvrtc", "cuda_nvrtc", "nvrtc", ("11.2", "12", "13")),
        Family("cufft", "cuFFT", "cufft", "cufft", "cufft", ("10", "11", "12")),
        Family("curand", "cuRAND", "curand", "curand", "curand", ("10", "10", "10")),
        Family("cusolver", "cuSOLVER", "cusolver", "cusolver", "cusolver", ("11", "11", "12")),
        Family("cusparseLt", "cuSPARSELt", "cusparseLt", "cusparselt", "", ("0",) * 3, False),
        Family("cusparse", "cuSPARSE", "cusparse", "cusparse", "cusparse", ("11", "12", "12")),
        Family("cupti", "CUPTI", "cupti", "cuda_cupti", "cupti", ("11.8", "12", "13")),
        Family("cufile", "cuFile", "cuFile", "cufile", "cufile", ("0",) * 3),
        Family("nvshmem_host", "NVSHMEM", "nvshmem", "nvshmem", "", ("3",) * 3, False),
        Family("nvjpeg", "nvJPEG", "nvjpeg", "nvjpeg", "nvjpeg"),
        Family("nppc", "NPP", "npp[isG]", "npp", "npp"),
        Family("nvToolsExt", "NVTX", "nvtx", "nvtx", "nvtx", ("1",) * 3),
    )
}
# Libraries that come in several files.
_FAMILY_BY_START = {"libcudnn_": "cudnn", "libnpp": "nppc", "libnvrtc-": "nvrtc"}
_CUPTIS_OTHERS = ("checkpoint", "nvperf_host", "nvperf_target", "pcsamplingutil")
# Those with kernels for every GPU of their release. The others are only for some GPUs or for
# profiling, or like cuFFT make their kernels when they run.
FOR_EVERY_GPU = ("cublas", "cublasLt", "cudnn", "nccl", "curand", "cusolver", "cusparse")
CUDA_SYMBOL = "|".join(family.symbols for family in FAMILIES.values())


def family_of(file_name: str) -> Family | None:
    """The family of `libcublas.so.12` or `libcudnn_ops.so.9`; None for a renamed copy."""
    stem, is_shared, _ = file_name.partition(".so")
    if not is_shared or not stem.startswith("lib"):
        return None
    for start, name in _FAMILY_BY_START.items():
        if stem.startswith(start):
            return FAMILIES[name]
    return FAMILIES.get(stem[3:])


def family_of_symbol(symbol: str) -> Family | None:
    return next((family for family in FAMILIES.values() if re.match(family.symbols, symbol)), None)


def cuda_major_of(sonames: tuple[str, ...]) -> int:
    """The CUDA major version that a file with these needs was built for, or 0 if none tells."""
    for soname in sonames:
        family = family_of(soname)
        if family and family.is_in_toolkit and len(majors := family.cuda_majors(soname)) == 1:
            return majors[0]
    return 0


def is_nvidias(file_name: str) -> bool:
    """Whether this is one of NVIDIA's libraries, even if a wheel carries it under a new name."""
    found = re.match(r"(?:lib)?([A-Za-z_]+)", file_name)
    return bool(found and (found[1] in _CUPTIS_OTHERS or family_of(f"lib{found[1]}.so")))
