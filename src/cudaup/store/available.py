"""The releases that can be installed, by the index's own word."""

from typing import NamedTuple

from cudaup.errors import InstallError
from cudaup.model.fix import Message, Reporter
from cudaup.model.releases import known_releases, nvcc_in_wheels, nvcc_only_in_conda
from cudaup.model.version import Version
from cudaup.store.resolve import Resolver
from cudaup.store.task import looking_up
from cudaup.system.machine import Machine


class Offer(NamedTuple):
    release: Version
    # None for a release that came out after cudaup.
    build: Version | None
    # Where its nvcc comes from: "wheel", "conda", or None if it has none here.
    nvcc: str | None


def available(machine: Machine, warn: Reporter) -> list[Offer]:
    """Newest first."""
    known = known_releases()
    with looking_up(machine, None) as task:
        resolver = Resolver(task)
        try:
            listed = filter(None, map(Version.parse, resolver.index.releases()))
            releases = {version.padded for version in listed}
        except InstallError as error:
            warn(f"showing the releases that cudaup knows of, since {error}")
            releases = set(known)
        try:
            builds = resolver.channel.builds(machine.platform) if resolver.has_conda else []
        except InstallError as error:
            warn(Message(str(error), error.fix, in_full=True))
            builds = []
    in_conda = {
        release for release, build in known.items() if build in builds and nvcc_only_in_conda(build)
    }
    return [
        Offer(
            version,
            known.get(version),
            "wheel" if nvcc_in_wheels(version) else "conda" if version in in_conda else None,
        )
        for version in sorted(releases | in_conda, reverse=True)
    ]
