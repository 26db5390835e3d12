"""The nvcc commands that make up a build."""

import os

from cudaup.light_typing import NamedTuple
from cudaup.model.nvcc_options import values
from cudaup.nvcc import flags as reading
from cudaup.nvcc.compiler import Compiler
from cudaup.nvcc.job import Job
from cudaup.nvcc.kinds import BINARY_SUFFIXES, suffix_of
from cudaup.nvcc.targets import target_flags

_KNOWN_TO_HAVE_LTOIR = (12, 8)


class Step(NamedTuple):
    # nvcc and its flags.
    start: tuple[str, ...]
    inputs: tuple[str, ...]
    output: str
    # The file that this step leaves, which is `output` in all cases but one.
    product: str
    # The file or folder that tells which headers were read, if the input can include any.
    headers_in: str | None

    @property
    def command(self) -> list[str]:
        return [*self.start, *self.inputs, "-o", self.output]


def steps_for(job: Job, compiler: Compiler, work: str, result: str) -> list[Step]:
    """Steps that leave `result`, and all else in the folder `work`."""
    kind, windows = job.kind, compiler.machine.windows
    common = target_flags(job.targets)
    if windows:
        common += ["-Xcompiler", "/Zc:preprocessor"]  # CCCL refuses MSVC's traditional one
    elif kind.position_independent:
        common += ["-Xcompiler", "-fPIC"]
    # So that one input can call the device functions of another.
    device_links = kind.name == "library" or len(job.inputs) > 1
    if device_links and not values(job.all_flags, reading.RELOCATABLE):
        common.append("-rdc=true")

    def step(mode: tuple[str, ...], inputs: tuple[str, ...], output: str, number: int = 0) -> Step:
        sources = [each for each in inputs if suffix_of(each) not in BINARY_SUFFIXES]
        # -x would make nvcc read objects as source.
        flags = job.flags if sources else reading.without(job.flags, reading.LANGUAGE)
        start = (compiler.path, *mode, *common, *flags)
        if all(suffix_of(each) == ".ptx" for each in sources):
            return Step(start, inputs, output, output, None)
        if "-keep" in mode and not windows:
            return Step(start, inputs, output, output, work)
        rule = os.path.join(work, f"{number}.d")
        return Step((*start, "-MD", "-MT", "out", "-MF", rule), inputs, output, output, rule)

    keep = ("-keep", "-keep-dir", work)

    if kind.name == "ltoir" and (compiler.version() or _KNOWN_TO_HAVE_LTOIR) < _KNOWN_TO_HAVE_LTOIR:
        # Older releases read -ltoir as a library's name, but make the file on the way to a fatbin.
        mode = ("-fatbin", "-dlto", "-rdc=true", *keep)
        product = os.path.join(work, f"{_stem(job.inputs[0])}.ltoir")
        return [step(mode, job.inputs, os.path.join(work, "out.fatbin"))._replace(product=product)]
    # -MD would preprocess for the host too, which adds a fifth where no host code is built.
    # The device's own preprocessed source tells as much, unless the user keeps it elsewhere.
    can_keep = not (windows or "," in work or values(job.all_flags, reading.KEEP))
    if kind.device_only and can_keep:
        return [step((*kind.flags, *keep), job.inputs, result)]
    if len(job.inputs) == 1:
        return [step(kind.flags, job.inputs, result)]

    # Given several sources at once, nvcc lists the headers of the last alone.
    steps, objects = [], []
    for number, path in enumerate(job.inputs):
        if suffix_of(path) not in BINARY_SUFFIXES:
            made = os.path.join(work, f"{number}-{_stem(path)}{'.obj' if windows else '.o'}")
            steps.append(step(("-c",), (path,), made, number))
            path = made
        objects.append(path)
    return [*steps, step(kind.flags, tuple(objects), result)]


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]
