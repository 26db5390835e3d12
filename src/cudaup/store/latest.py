"""What the newest release of CUDA or of a package is, where something is to be downloaded."""

from cudaup.errors import InstallError
from cudaup.model.fix import Reporter
from cudaup.model.request import Request
from cudaup.model.version import Version
from cudaup.store.indexes import open_index
from cudaup.store.resolve import Resolver
from cudaup.store.task import looking_up
from cudaup.system.machine import Machine


def newest_release(machine: Machine, request: Request, report: Reporter | None) -> Version:
    """The newest release that can be had for `request`. Only the index can tell."""
    with looking_up(machine, report) as task:
        return Resolver(task).select(request, machine.platform).release


def newest_version(machine: Machine, requirement: str, report: Reporter | None) -> str:
    """The version of a Python package that the index would give. Empty if it cannot tell."""
    with looking_up(machine, report) as task:
        try:
            return open_index(task).newest_version(requirement)
        except InstallError:
            return ""
