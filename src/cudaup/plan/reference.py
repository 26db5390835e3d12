"""The libdevice that eager PyTorch's math comes from, which `--exact` gives to Triton."""

import os

from cudaup.consumers import torch
from cudaup.consumers.role import Scene
from cudaup.consumers.triton import LIBDEVICE
from cudaup.light_typing import NamedTuple
from cudaup.model.fault import Remedy
from cudaup.model.request import Request
from cudaup.model.spec import parse_spec
from cudaup.model.toolkit import Component, Toolkit
from cudaup.model.version import Version
from cudaup.plan.candidates import Candidates


class Reference(NamedTuple):
    """`libdevice` is None if it is not here. `series` is None if there is no telling which."""

    libdevice: Component | None
    series: Version | None
    # Completes "the libdevice of ...".
    whose: str

    @property
    def request(self) -> Request:
        return Request(parse_spec(str(self.series or _ANY_RELEASE)), minimal=True)

    @property
    def absence(self) -> str:
        return f"the libdevice of {self.whose}{',' * (',' in self.whose)} is not here"

    @property
    def remedy(self) -> Remedy:
        return Remedy("add --install, or run", f"cudaup install {self.request.spec} --minimal")


_ANY_RELEASE = 13


def find_reference(scene: Scene, candidates: Candidates) -> Reference:
    main = candidates.main
    if release := torch.built_with(scene):
        series: Version | None = release.series
        whose = f"CUDA {series}, which PyTorch was built with"
    elif main:
        series = main.version.series if main.version else None
        whose = f"the main toolkit, {main}"
        if own := main.working("libdevice"):
            return Reference(own, series, whose)
    else:
        from cudaup.plan.shopping import best_release

        offer = best_release(scene, candidates, ())
        series = offer.version.series if offer and offer.version else None
        return Reference(None, series, "a CUDA toolkit that suits the target")
    for toolkit in (*candidates.named, *candidates.ranked, *_of_variable(scene)):
        libdevice = None if toolkit.private else toolkit.working("libdevice")
        # Wheels can be mixed, so the file's own release counts before its toolkit's.
        version = libdevice and (libdevice.version or toolkit.version)
        if version and version.series == series:
            return Reference(libdevice, series, whose)
    return Reference(None, series, whose)


def _of_variable(scene: Scene) -> list[Toolkit]:
    """The toolkit that the user's own TRITON_LIBDEVICE_PATH leads into, which no search finds."""
    root, found, _ = scene.machine.environ.get(LIBDEVICE, "").rpartition(f"{os.sep}nvvm{os.sep}")
    toolkit = scene.inventory.toolkit_at(root) if found and root else None
    return [toolkit] if toolkit else []
