"""cudaup tells you whether your GPU job will run here, makes it run, and proves it.

PYTEST_DONT_REWRITE: or pytest, whose plugin is in here, warns when this was imported before it.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudaup.api import activate, audit, compare, diagnose, resolve, toolkits
    from cudaup.auditing.report import Audit
    from cudaup.comparing.result import Comparison
    from cudaup.doctor.report import Finding, Report
    from cudaup.errors import (
        BadInputError,
        BuildError,
        CudaupError,
        CudaupWarning,
        HostCompilerMissingError,
        InstallError,
        LimitError,
        NvccMissingError,
        RefusedError,
    )
    from cudaup.model.toolkit import Component, Toolkit
    from cudaup.nvcc.api import build
    from cudaup.plan.result import Assignment, Plan

__all__ = [
    "Assignment",
    "Audit",
    "BadInputError",
    "BuildError",
    "Comparison",
    "Component",
    "CudaupError",
    "CudaupWarning",
    "Finding",
    "HostCompilerMissingError",
    "InstallError",
    "LimitError",
    "NvccMissingError",
    "Plan",
    "RefusedError",
    "Report",
    "Toolkit",
    "activate",
    "audit",
    "build",
    "compare",
    "diagnose",
    "resolve",
    "toolkits",
]

_HOMES = ("errors", "model.toolkit", "plan.result", "doctor.report", "api", "comparing.result")


def __getattr__(name: str) -> object:
    if name in __all__:
        from importlib import import_module

        # A cached build takes less time than importing the rest would.
        for home in ("nvcc.api",) if name == "build" else _HOMES:
            module = import_module(f"cudaup.{home}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module 'cudaup' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
