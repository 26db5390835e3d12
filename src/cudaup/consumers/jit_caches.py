"""The variables that place the frameworks' caches of compiled kernels."""

import os

from cudaup.system.machine import Machine

_FOLDERS = {
    "TRITON_CACHE_DIR": "triton",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TORCH_EXTENSIONS_DIR": "torch-extensions",
    "PYTORCH_KERNEL_CACHE_PATH": "torch-kernels",
    "CUDA_TILE_CACHE_DIR": "cutile",
    "CUPY_CACHE_DIR": "cupy",
    "NUMBA_CACHE_DIR": "numba",
    "TILELANG_CACHE_DIR": "tilelang",
    "FLASHINFER_WORKSPACE_BASE": "flashinfer",
    "DG_JIT_CACHE_DIR": "deepgemm",
    "VLLM_CACHE_ROOT": "vllm",
    "CUDA_CACHE_PATH": "driver",
}
# JAX keeps no cache unless it is given one.
_ONLY_IF_SET = "JAX_COMPILATION_CACHE_DIR"


def caches_in(folder: str) -> dict[str, str]:
    """Nothing is served from the user's caches, and nothing is left in them."""
    return _under(folder, {**_FOLDERS, _ONLY_IF_SET: "jax"})


def caches_apart(machine: Machine, folder: str, name: str) -> dict[str, str]:
    """A cache that the user has placed gets a subfolder there; the others go to `folder`."""
    caches = _under(folder, _FOLDERS)
    for variable in (*_FOLDERS, _ONLY_IF_SET):
        value = machine.environ.get(variable)
        if variable == "CUDA_TILE_CACHE_DIR" and value is not None and _is_off(value):
            del caches[variable]
        elif value:
            folders = machine.entries(value) if variable == "TILELANG_CACHE_DIR" else [value]
            apart = [os.path.join(each, f"cudaup-{name}") for each in folders]
            caches[variable] = machine.path_separator.join(apart)
    return caches


def _under(folder: str, names: dict[str, str]) -> dict[str, str]:
    return {variable: os.path.join(folder, name) for variable, name in names.items()}


def _is_off(value: str) -> bool:
    return value.strip().lower() in ("", "0", "off", "none")
