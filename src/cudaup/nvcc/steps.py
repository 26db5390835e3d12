"""The nvcc commands that make up a build."""

import os
from itertools import count
from typing import NamedTuple

from cudaup.model.nvcc_options import values
from cudaup.nvcc import flags as nvcc_flags
from cudaup.nvcc.compiler import Compiler
from cudaup.nvcc.kinds import BINARY_SUFFIXES, suffix_of
from cudaup.nvcc.request import BuildRequest
from cudaup.nvcc.targets import target_flags

_KNOWN_TO_HAVE_LTOIR = (12, 8)


class NvccCall(NamedTuple):
    # nvcc and its flags.
    start: tuple[str, ...]
    inputs: tuple[str, ...]
    output: str
    # The file that this step leaves, which is `output` in all cases but one.
    product: str
    # Where nvcc keeps its intermediate files, the preprocessed sources among them.
    kept_in: str | None

    @property
    def command(self) -> list[str]:
        return [*self.start, *self.inputs, "-o", self.output]


def steps_for(request: BuildRequest, compiler: Compiler, work: str, result: str) -> list[NvccCall]:
    """Steps that leave `result`, and all else in the folder `work`."""
    kind, windows = request.kind, compiler.machine.windows
    common = target_flags(request.targets)
    if windows:
        common += ["-Xcompiler", "/Zc:preprocessor"]  # CCCL refuses MSVC's traditional one
    elif kind.position_independent:
        common += ["-Xcompiler", "-fPIC"]
    # So that one input can call the device functions of another.
    device_links = kind.name == "library" or len(request.inputs) > 1
    if device_links and not values(request.all_flags, nvcc_flags.RELOCATABLE):
        common.append("-rdc=true")

    numbers = count()

    def step(mode: tuple[str, ...], inputs: tuple[str, ...], output: str, keep: bool) -> NvccCall:
        sources = [path for path in inputs if suffix_of(path) not in BINARY_SUFFIXES]
        # -x would make nvcc read objects as source.
        flags = request.flags if sources else nvcc_flags.without(request.flags, nvcc_flags.LANGUAGE)
        # A folder for each step, since nvcc names the files after the source.
        if kept_in := os.path.join(work, f"step{next(numbers)}") if keep else None:
            os.mkdir(kept_in)
        keeping = ("-keep", "-keep-dir", kept_in) if kept_in else ()
        return NvccCall(
            (compiler.path, *mode, *common, *keeping, *flags), inputs, output, output, kept_in
        )

    if kind.name == "ltoir" and (compiler.version() or _KNOWN_TO_HAVE_LTOIR) < _KNOWN_TO_HAVE_LTOIR:
        # Older releases read -ltoir as a library's name, but make the file on the way to a fatbin.
        mode = ("-fatbin", "-dlto", "-rdc=true")
        only = step(mode, request.inputs, os.path.join(work, "out.fatbin"), keep=True)
        return [only._replace(product=f"{only.kept_in}{os.sep}{_stem(request.inputs[0])}.ltoir")]
    keep = not windows and not values(request.all_flags, nvcc_flags.KEEP)
    if len(request.inputs) == 1:
        return [step(kind.flags, request.inputs, result, keep)]

    # Given several sources at once, nvcc would keep only one of two that share a name.
    steps, objects = [], []
    for number, path in enumerate(request.inputs):
        if suffix_of(path) not in BINARY_SUFFIXES:
            made = os.path.join(work, f"{number}-{_stem(path)}{'.obj' if windows else '.o'}")
            steps.append(step(("-c",), (path,), made, keep))
            path = made
        objects.append(path)
    return [*steps, step(kind.flags, tuple(objects), result, keep)]


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]
