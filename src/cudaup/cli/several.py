"""What the commands that take several toolkits share: selecting them, and `--install`."""

from argparse import Namespace
from collections.abc import Callable, Sequence

from cudaup.cli.terminal import reporter, warn
from cudaup.errors import InstallError, headline
from cudaup.model.request import Request
from cudaup.model.spec import Spec
from cudaup.model.toolkit import Toolkit
from cudaup.model.version import Version
from cudaup.ptx.offers import offers
from cudaup.ptx.selection import Selector
from cudaup.system.machine import Machine


def fetch(args: Namespace, machine: Machine, spec: Spec, minimal: bool) -> Toolkit:
    from cudaup.store.install import install

    return install(machine, Request(spec, minimal=minimal), reporter(args))


def fetch_missing(
    args: Namespace,
    machine: Machine,
    selector: Selector,
    present: Callable[[Spec | None], Sequence[Version | None]],
    minimal: bool,
) -> None:
    """A range makes do with the series that can be had, as long as it gets one."""
    for spec in selector.scopes:
        here = present(spec)
        wanted = offers(spec, here)
        failures = {}
        for request in wanted.values():
            try:
                fetch(args, machine, request, minimal)
            except InstallError as error:
                failures[request] = error
        if failures and (args.strict or (len(failures) == len(wanted) and not here)):
            raise list(failures.values())[-1]
        warn(args, (f"going on without CUDA {r}: {headline(e)}" for r, e in failures.items()))
