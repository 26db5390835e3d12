"""The two libdevice files of a static comparison."""

import hashlib
import os
from typing import NamedTuple

from cudaup.consumers import triton
from cudaup.consumers.role import Scene
from cudaup.errors import BadInputError, RefusedError
from cudaup.inventory.missing import why_missing
from cudaup.model.edits import Environ
from cudaup.model.shell import quoted
from cudaup.model.spec import Spec, parse_spec
from cudaup.model.version import Version
from cudaup.plan.candidates import find_candidates
from cudaup.plan.reference import Reference
from cudaup.system.files import read_bytes
from cudaup.system.folders import expand_home

_BITCODE_STARTS = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_ENTER_BLOCK = 1
_LARGEST = 64 << 20  # a hundred times any real one


class Side(NamedTuple):
    path: str
    version: Version | None
    why: str
    sha256: str


def how_to_fetch(release: object) -> str:
    """A minimal install has no libNVVM, which the comparison needs."""
    return f"add --install, or run: cudaup install {quoted(str(release))} --minimal --with nvvm"


def tritons_libdevice(scene: Scene, environ: Environ) -> tuple[str, str]:
    """The file that Triton would use in `environ`, and why."""
    installation = triton.find_triton(scene)
    if path := environ.get(triton.LIBDEVICE):
        return path, f"Triton's, through {triton.LIBDEVICE}"
    if not installation:
        raise RefusedError(
            f"Triton is not installed for {scene.inventory.python.executable}\n"
            "Fix: name its Python with --python, or name two toolkits: cudaup parity 12.8 13.0"
        )
    return installation.libdevice, triton.BUNDLED


def of_reference(scene: Scene, reference: Reference) -> Side:
    if not reference.libdevice:
        raise RefusedError(f"{reference.absence}\nFix: {how_to_fetch(reference.request.spec)}")
    return of_file(scene, reference.libdevice.path, f"what --exact takes: {reference.whose}")


def spec_of(scene: Scene, operand: str) -> Spec:
    """A bare file name is a path too. A version stays a version, whatever folders are here."""
    try:
        spec = parse_spec(operand)
    except BadInputError:
        if not operand.endswith(".bc") and not os.path.lexists(operand):
            raise
        spec = Spec(operand)
    return Spec(expand_home(scene.machine, operand)) if spec.is_path else spec


def of_operand(scene: Scene, operand: str) -> Side:
    spec = spec_of(scene, operand)
    if spec.is_path and not os.path.isdir(spec.text):
        return of_file(scene, spec.text, "the named file")
    toolkits = find_candidates(scene, spec).named
    # A toolkit with no compiler cannot be named for a plan, but its libdevice can be compared.
    if spec.is_path:
        toolkits += filter(None, [scene.inventory.toolkit_at(spec.text)])
    else:
        toolkits += [
            each
            for each in scene.inventory.toolkits
            if not each.private and spec.admits(each.version, each.release)
        ]
    for toolkit in toolkits:
        if libdevice := toolkit.working("libdevice"):
            whose = f"CUDA {toolkit.version}" if toolkit.version else "the named toolkit"
            return of_file(scene, libdevice.path, f"the libdevice of {whose}")
    if spec.is_path:
        raise BadInputError(f"{spec} holds no libdevice\nName a toolkit's root, or the file.")
    problem = f"{toolkits[0]} has no libdevice" if toolkits else why_missing(scene.inventory, spec)
    raise RefusedError(f"{problem}\nFix: {how_to_fetch(spec)}")


def of_file(scene: Scene, path: str, why: str) -> Side:
    toolkit, libdevice = scene.inventory.identify("libdevice", path)
    problem = libdevice.problem
    content = b"" if problem else read_bytes(path, _LARGEST)
    if not problem and not content.startswith(_BITCODE_STARTS):
        problem = f"is not libdevice: it is {'not LLVM bitcode' if content else 'empty'}"
    if problem:
        raise BadInputError(
            f"{path} ({why}) {problem}\nA toolkit keeps it as nvvm/libdevice/libdevice.10.bc."
        )
    if _is_cut_short(content):
        raise BadInputError(
            f"{path} ({why}) is cut short, at {len(content)} bytes\n"
            "Copy it again, or reinstall the package that it came with."
        )
    # A stray file beside a toolkit's libdevice is not of that release.
    known = not toolkit.private and os.path.samefile(path, libdevice.path)
    version = (libdevice.version or toolkit.version) if known else None
    return Side(path, version, why, hashlib.sha256(content).hexdigest())


def _is_cut_short(bitcode: bytes) -> bool:
    """Each outermost block of LLVM bitcode states its length, as does a wrapper around it."""

    def word(at: int) -> int:
        return int.from_bytes(bitcode[at : at + 4], "little")

    if bitcode.startswith(_BITCODE_STARTS[1]):
        return word(8) + word(12) > len(bitcode)
    position = 4
    while word(position) & 3 == _ENTER_BLOCK:
        position += 8 + 4 * word(position + 4)
    return position > len(bitcode)
