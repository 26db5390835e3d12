"""`--exact`: the edits that give compiled math the bits of eager math. Imported only for it."""

import binascii
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType

from cudaup.consumers import torch, triton
from cudaup.consumers.base.role import Context, Role
from cudaup.exact import NO_FTZ
from cudaup.exact.libdevice import Reference
from cudaup.inventory.python_env import interpreter_flags, python_of
from cudaup.model.edits import Edit
from cudaup.model.environ import Environ
from cudaup.model.request import Request
from cudaup.system.reads import read_bytes

# Holds the sitecustomize.py that turns FTZ off and supplies eager's formulas.
STARTUP = os.path.join(os.path.dirname(os.path.abspath(triton.__file__)), "startup")
_STARTUP_FILES = [
    os.path.join(STARTUP, f"{name}.py") for name in ("sitecustomize", "_cudaup_formulas")
]


class Exact:
    """`roles` are those that it takes effect for: none if Triton is absent or not planned for."""

    def __init__(
        self, context: Context, reference: Reference, planned: Mapping[Role, bool], has_main: bool
    ) -> None:
        """`planned` says of each role whether the plan is for it."""
        self._context, self.reference, self._has_main = context, reference, has_main
        # Inductor is a Triton too, and the two share every variable.
        tritons = [role for role in planned if isinstance(role, triton.Triton)]
        self.has_triton = bool(tritons)
        self.roles = tritons if any(planned[role] for role in tritons) else []
        self.edits = list(self._edits()) if self.roles else []
        # Why FTZ cannot be turned off.
        self.obstacle = _obstacle_to_startup(context)

    def lacks(self, others: Sequence[Request]) -> list[Request]:
        """What to install on top of `others`, each of which brings a libdevice."""
        request = self.reference.request
        will_be_main = others and not self._has_main and not torch.built_with(self._context)
        comes_anyway = will_be_main or any(wanted.spec == request.spec for wanted in others)
        return [request] if self.roles and not (self.reference.libdevice or comes_anyway) else []

    def too_late(self, modules: Mapping[str, ModuleType]) -> dict[str, str]:
        """For each consumer, why kernels of the running process would miss `take_effect`."""
        reasons = {
            "triton": triton.numerics_settled(modules),
            "torch": torch.workers_started(modules),
        }
        return {consumer: reason for consumer, reason in reasons.items() if reason and self.roles}

    def take_effect(self) -> None:
        """Do for the running process, whose variables are set, what its start-up would have."""
        if not self.roles:
            return
        from cudaup.consumers.startup.sitecustomize import install

        if STARTUP not in sys.path:  # Inductor makes its workers' PYTHONPATH from this list
            sys.path.insert(0, STARTUP)
        install()
        torch.reread_variables(sys.modules, os.environ)

    def _edits(self) -> Iterator[Edit]:
        separator = self._context.machine.path_separator
        if libdevice := self.reference.libdevice:
            yield Edit(triton.LIBDEVICE, libdevice.path)
        yield from (Edit(triton.FUSION, "0"), Edit(NO_FTZ, "1"))
        if separator not in STARTUP:
            yield Edit("PYTHONPATH", STARTUP, separator, in_front=True)
        if any(role.consumer == "torch" or not role.triton.folder for role in self.roles):
            yield from self._for_inductor()

    def _for_inductor(self) -> Iterator[Edit]:
        context, libdevice = self._context, self.reference.libdevice
        yield from (Edit(torch.PRECISION_CASTS, "1"), Edit(torch.DIVISION_ROUNDING, "1"))
        if not libdevice and (own := self.roles[0].other_tools(context.machine.environ)):
            libdevice = own.tools["libdevice"]
        # The graph cache holds finished cubins, under a key that ignores all of these.
        files = (libdevice.path if libdevice else "", *_STARTUP_FILES)
        tag = f"cudaup-exact-{binascii.crc32(b''.join(map(read_bytes, files))):08x}"
        yield Edit(torch.CACHE_TAG, tag, "+")
        if not torch.reads_cache_tag(context):
            yield Edit(torch.CACHE_FOLDER, os.path.join(torch.cache_folder(context.machine), tag))


def neutral_values(context: Context, environ: Environ) -> dict[str, str]:
    """For each variable of --exact, a value that acts as leaving it unset does."""
    values = {"PYTHONPATH": "", triton.FUSION: "1", torch.CACHE_TAG: ""}
    values |= {torch.PRECISION_CASTS: "0", torch.DIVISION_ROUNDING: "0"}
    values[torch.CACHE_FOLDER] = torch.cache_folder(context.machine._replace(environ=environ))
    installation = triton.find_triton(context)
    return values | {triton.LIBDEVICE: installation.libdevice if installation else ""}


def _obstacle_to_startup(context: Context) -> str | None:
    if context.machine.path_separator in STARTUP:
        return f"PYTHONPATH cannot hold cudaup's own folder, {STARTUP}"
    for letter in interpreter_flags(python_of(context.machine, context.command)[1:]):
        if letter in "IES":
            return f"`python -{letter}` skips the start-up file that does it"
    return None
