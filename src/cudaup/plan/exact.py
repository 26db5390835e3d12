"""`--exact`: the edits that give compiled math the bits of eager math. Imported only for it."""

import binascii
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType

from cudaup.consumers import torch, triton
from cudaup.consumers.role import Scene
from cudaup.inventory.python_env import interpreter_flags, python_of
from cudaup.model.edits import Edit, Environ
from cudaup.model.request import Request
from cudaup.plan.candidates import Candidates
from cudaup.plan.choose import Party
from cudaup.plan.reference import find_reference
from cudaup.system.files import read_bytes

# Holds the sitecustomize.py that turns FTZ off.
STARTUP = os.path.join(os.path.dirname(os.path.abspath(triton.__file__)), "startup")

_APPROXIMATIONS = (
    "--exact cannot switch approximate instructions. In Triton kernels, write libdevice.exp, "
    "tl.sqrt_rn and tl.div_rn for tl.exp, tl.sqrt and `/`; `cudaup parity` shows what still differs"
)
_FTZ_IN_CODE = (
    "call cudaup.activate(exact=True) first; or with Triton 3.6 or newer, pass "
    "enable_reflect_ftz=False to kernels and set torch._inductor.config.eager_numerics.disable_ftz"
)


class Exact:
    """`doubts` are warnings that --strict refuses; `remarks` stay warnings."""

    def __init__(self, scene: Scene, candidates: Candidates, parties: Sequence[Party]) -> None:
        self._scene, self._has_main = scene, candidates.main is not None
        self.reference = find_reference(scene, candidates)
        self.edits: list[Edit] = []
        self.doubts: list[str] = []
        self.remarks: list[str] = []
        self.notes: list[str] = []
        # Inductor is a Triton too, and the two share every variable.
        self.roles = [each.role for each in parties if isinstance(each.role, triton.Triton)]
        if not self.roles:
            python = scene.inventory.python.executable
            self.remarks.append(
                f"--exact changes nothing, as Triton is not installed for {python}. "
                "Fix: name the job's Python with --python, or add --for triton"
            )
        elif all(each.bystander for each in parties if each.role in self.roles):
            self.roles = []
            self.remarks.append("--exact changes nothing, as --for leaves out triton and torch")
        else:
            self._plan()

    def lacks(self, others: Sequence[Request]) -> list[Request]:
        """What to install on top of `others`, each of which brings a libdevice."""
        request = self.reference.request
        will_be_main = others and not self._has_main and not torch.built_with(self._scene)
        comes_anyway = will_be_main or any(each.spec == request.spec for each in others)
        return [request] if self.roles and not (self.reference.libdevice or comes_anyway) else []

    def too_late(self, modules: Mapping[str, ModuleType]) -> list[str]:
        """Why some kernels of the running process would miss what `take_effect` does."""
        reasons = {
            "triton": triton.numerics_settled(modules),
            "torch": torch.workers_started(modules),
        }
        return [
            f"activate(exact=True) comes too late for {consumer}: {reason}. "
            "Call it before the first compile, or start the program with `cudaup run --exact`."
            for consumer, reason in reasons.items()
            if reason and self.roles
        ]

    def take_effect(self) -> None:
        """Do for the running process, whose variables are set, what its start-up would have."""
        if not self.roles:
            return
        from cudaup.consumers.startup.sitecustomize import install

        if STARTUP not in sys.path:  # Inductor makes its workers' PYTHONPATH from this list
            sys.path.insert(0, STARTUP)
        install()
        torch.reread_variables(sys.modules, os.environ)

    def _plan(self) -> None:
        scene, libdevice = self._scene, self.reference.libdevice
        if libdevice:
            self.edits.append(Edit(triton.LIBDEVICE, libdevice.path))
        else:
            self.doubts.append(
                f"--exact: {self.reference.absence}, so results may still differ from eager's. "
                f"Fix: {self.reference.remedy}"
            )
        self.edits += [Edit(triton.FUSION, "0"), Edit(triton.NO_FTZ, "1")]
        if obstacle := _obstacle_to_startup(scene):
            self.doubts.append(f"--exact cannot turn FTZ off, as {obstacle}. Fix: {_FTZ_IN_CODE}")
        if scene.machine.path_separator not in STARTUP:
            self.edits.append(Edit("PYTHONPATH", STARTUP, scene.machine.path_separator, True))
        if any(role.consumer == "torch" or not role.triton.folder for role in self.roles):
            self.edits += self._for_inductor()
        self.notes.append(_APPROXIMATIONS)

    def _for_inductor(self) -> Iterator[Edit]:
        scene, libdevice = self._scene, self.reference.libdevice
        yield from (Edit(torch.PRECISION_CASTS, "1"), Edit(torch.DIVISION_ROUNDING, "1"))
        if not libdevice and (own := self.roles[0].other_tools(scene.machine.environ)):
            libdevice = own.tools["libdevice"]
        # The graph cache holds finished cubins, under a key that ignores libdevice.
        tag = f"cudaup-exact-{binascii.crc32(read_bytes(libdevice.path if libdevice else '')):08x}"
        yield Edit(torch.CACHE_TAG, tag, "+")
        if not torch.reads_cache_tag(scene):
            yield Edit(torch.CACHE_FOLDER, os.path.join(torch.cache_folder(scene.machine), tag))


def stand_ins(scene: Scene, environ: Environ) -> dict[str, str]:
    """For each variable of --exact, a value that acts as leaving it unset does."""
    values = {"PYTHONPATH": "", triton.FUSION: "1", torch.CACHE_TAG: ""}
    values |= {torch.PRECISION_CASTS: "0", torch.DIVISION_ROUNDING: "0"}
    values[torch.CACHE_FOLDER] = torch.cache_folder(scene.machine._replace(environ=environ))
    installation = triton.find_triton(scene)
    return values | {triton.LIBDEVICE: installation.libdevice if installation else ""}


def _obstacle_to_startup(scene: Scene) -> str | None:
    if scene.machine.path_separator in STARTUP:
        return f"PYTHONPATH cannot hold cudaup's own folder, {STARTUP}"
    for letter in interpreter_flags(python_of(scene.machine, scene.command)[1:]):
        if letter in "IES":
            return f"`python -{letter}` skips the start-up file that does it"
    return None
