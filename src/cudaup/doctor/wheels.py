"""The pip command that aligns or completes a tree of NVIDIA's wheels."""

from cudaup.consumers.role import Scene
from cudaup.inventory.metadata import for_wheel_root, packages_in
from cudaup.model.shell import quoted
from cudaup.model.toolkit import Toolkit
from cudaup.model.version import Version

_NOT_IN_THE_TOOLKIT = ("cudnn", "nccl", "nvshmem", "cusparselt", "cutlass", "ml_py")


def pip_command(scene: Scene, toolkit: Toolkit, extras: list[str], series: Version) -> str:
    inventory = scene.inventory
    site = inventory.tree_of(toolkit).metadata or toolkit.root
    if site in map(inventory.listings.resolved, inventory.python.sites):
        return f"pip install 'cuda-toolkit[{','.join(extras)}]=={series}.*'"
    # With --target, pip replaces the whole `nvidia` folder, so all that is there is named again.
    packages = packages_in(site, inventory.listings)
    own = for_wheel_root(packages, toolkit.root)
    kept = []
    for name, versions in packages.items():
        if (
            name in own
            and name != "cuda_toolkit"
            and not any(n in name for n in _NOT_IN_THE_TOOLKIT)
        ):
            part = name.removeprefix("nvidia_").removeprefix("cuda_").partition("_cu1")[0]
            extras = [*extras, "cudart" if part == "runtime" else part]
        elif name.startswith("nvidia_"):
            kept.append(quoted(f"{name}=={versions[-1]}"))
    wanted = quoted(f"cuda-toolkit[{','.join(dict.fromkeys(extras))}]=={series}.*")
    return " ".join(["pip install --upgrade --target", quoted(site), wanted, *kept])
