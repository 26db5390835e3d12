"""The releases that can be installed, by the index's own word."""

import tempfile
from typing import NamedTuple

from cudaup.errors import InstallError
from cudaup.model.releases import known_releases
from cudaup.model.version import Version
from cudaup.store.job import Job, Report
from cudaup.store.supply import Supply
from cudaup.system.machine import Machine


class Offer(NamedTuple):
    release: Version
    # None for a release that came out after cudaup.
    build: Version | None
    # Where its nvcc comes from: "wheel", "conda", or None if it has none here.
    nvcc: str | None


def available(machine: Machine, warn: Report) -> list[Offer]:
    """Newest first."""
    known = known_releases()
    with tempfile.TemporaryDirectory(prefix="cudaup-") as scratch:
        supply = Supply(Job(machine, scratch, None, downloads=False))
        try:
            listed = filter(None, map(Version.parse, supply.index.releases()))
            releases = {each.padded for each in listed}
        except InstallError as error:
            warn(f"showing the releases that cudaup knows of, since {error}")
            releases = set(known)
        try:
            builds = supply.channel.builds(machine.platform) if supply.has_conda else []
        except InstallError as error:
            warn(str(error))
            builds = []
    in_conda = {release for release, build in known.items() if build in builds and build < (13,)}
    return [
        Offer(
            each,
            known.get(each),
            "wheel" if each >= (13,) else "conda" if each in in_conda else None,
        )
        for each in sorted(releases | in_conda, reverse=True)
    ]
