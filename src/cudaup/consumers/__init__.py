"""Programs that find CUDA components by their own rules: one module each."""

from collections.abc import Iterable
from types import ModuleType

from cudaup.consumers.role import Role, Scene
from cudaup.errors import BadInputError

# Each consumer's module has `roles(scene, required)`. It is imported only if the consumer is
# required or one of these Python packages is there. Earlier consumers are served first.
CONSUMERS: dict[str, tuple[str, ...]] = {
    "nvcc": (),
    "triton": ("triton",),
    "torch": ("torch",),
    "cutile": (),
    "lit": (),
    "jax": ("jax_plugins", "jax_cuda13_plugin", "jax_cuda12_plugin"),
    "cmake": (),
    "clang": (),
    "numba": ("numba_cuda",),
    "cupy": ("cupy", "cupy_cuda13x", "cupy_cuda12x"),
    "flashinfer": ("flashinfer", "flashinfer_python"),
    "deepgemm": ("deep_gemm",),
    "tilelang": ("tilelang",),
}
# Required for a server, and its kernel libraries, which are required where they are installed.
_SERVER = ("triton", "torch", "nvcc"), ("flashinfer", "deepgemm", "tilelang")
GROUPS = {"vllm": _SERVER, "sglang": _SERVER}
# Commands that are consumers themselves.
COMMANDS = {"nvcc": "nvcc", "tileiras": "cutile", "cmake": "cmake"}


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in CONSUMERS and name not in GROUPS:
            from cudaup.model.spelling import choices_for

            choices = choices_for(name, [*CONSUMERS, *GROUPS])
            raise BadInputError(f"unknown consumer {name!r}\n{choices}")


def expand(scene: Scene, names: Iterable[str]) -> frozenset[str]:
    expanded: set[str] = set()
    for name in names:
        always, if_installed = GROUPS.get(name, ((name,), ()))
        expanded.update(always, (each for each in if_installed if _may_be_here(scene, each)))
    return frozenset(expanded)


def roles_of(name: str, scene: Scene, required: bool) -> list[Role]:
    here = _may_be_here(scene, name)
    if not required and not here:
        return []
    roles: list[Role] = _module(name).roles(scene, required)
    for role in () if here else roles:
        absent = f"{name} is not installed for {scene.inventory.python.executable}"
        role.assumption = role.assumption or f"{absent}, so its version is unknown"
    return roles


def why_idle(name: str, scene: Scene) -> str | None:
    """Why an installed consumer has less use for a toolkit than its name suggests, or none."""
    ask = getattr(_module(name), "why_idle", None)
    return ask(scene) if ask else None


def _module(name: str) -> ModuleType:
    return __import__(f"{__name__}.{name}", fromlist=["roles"])


def _may_be_here(scene: Scene, name: str) -> bool:
    return not CONSUMERS[name] or any(map(scene.inventory.has_package, CONSUMERS[name]))
