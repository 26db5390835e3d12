"""Packages from conda-forge, through py-rattler. Only there does CUDA 12 have an nvcc."""

import asyncio
import json
import os
import re
import shutil
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import rattler
from rattler import package_streaming
from rattler.config import Config
from rattler.exceptions import SolverError

from cudaup.errors import InstallError
from cudaup.model.package import CONDA, Package
from cudaup.model.version import Version
from cudaup.store.archives import check_hash, damaged, move_into
from cudaup.store.conda_settings import (
    CHANNEL,
    NVIDIA_PACKAGES,
    SUBDIRS,
    CondaSettings,
    conda_settings,
    stem_of,
)
from cudaup.store.task import NotOfferedError, StoreTask
from cudaup.system.coroutines import wait_for
from cudaup.system.files import sha256_of

_T = TypeVar("_T")


class Channel:
    def __init__(self, task: StoreTask) -> None:
        self.task = task
        if task.offline_folder:
            config, settings = Config(), CondaSettings(os.path.join(task.offline_folder, CHANNEL))
        else:
            settings = conda_settings(task.machine)
            config = _config_with(settings)
        name, self._certificates = settings.channel, settings.certificates
        self._is_absent = os.path.isabs(name) and not os.path.isdir(name)
        self._channel = rattler.Channel(Path(name).as_uri() if os.path.isabs(name) else name)
        with _trusting(self._certificates):
            self._client = rattler.Client.from_config(config, timeout=3600)
            self._gateway = rattler.Gateway.from_config(config, client=self._client)

    def builds(self, platform: str) -> list[Version]:
        """The builds of nvcc that the channel has, newest first."""
        if self._is_absent or platform not in SUBDIRS:
            return []
        subdirs: Any = [SUBDIRS[platform]]
        found = self._wait(
            "list the releases",
            lambda: self._gateway.query([self._channel], subdirs, ["cuda-nvcc-tools"], False),
        )
        versions = {Version.parse(str(record.version)) for records in found for record in records}
        return sorted(filter(None, versions), reverse=True)

    def solve(self, specs: Sequence[str], held: Sequence[Package], platform: str) -> list[Package]:
        """NVIDIA's packages for `specs`, in agreement with those that are `held`."""
        if self._is_absent or platform not in SUBDIRS:
            raise NotOfferedError(f"there are no conda packages for {platform}")
        subdirs: Any = [SUBDIRS[platform], "noarch"]
        systems = {"__win": "10"} if "windows" in platform else {"__unix": "0", "__linux": "5.10"}
        virtual = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(number), rattler.BuildString("0")
            )
            for name, number in {**systems, "__glibc": "2.34"}.items()
        ]
        builds = (stem_of(package).rsplit("-", 2) for package in held if package.source == CONDA)
        records = self._wait(
            f"find {' '.join(specs)}",
            lambda: rattler.solve(
                [self._channel],
                specs,
                self._gateway,
                subdirs,
                virtual_packages=virtual,
                constraints=[f"{name} =={version} {build}" for name, version, build in builds],
            ),
        )
        ours = [record for record in records if NVIDIA_PACKAGES.fullmatch(record.name.normalized)]
        if unhashed := [record.file_name for record in ours if not record.sha256]:
            raise InstallError(f"the conda channel gives no sha256 for {unhashed[0]}")
        return [
            Package(
                record.name.normalized,
                str(record.version),
                CONDA,
                f"{record.subdir}/{record.file_name}",
                (record.sha256 or b"").hex(),
            )
            for record in ours
        ]

    def unpack(self, packages: Sequence[Package], folder: str, prefix: str) -> None:
        """Unpack into `folder`, for use at `prefix`."""
        targets = [self.task.new_folder("unpacked") for _ in packages]

        async def unpack_one(package: Package, target: str) -> None:
            url = self._url(package)
            sha256, _ = await package_streaming.download_and_extract(
                self._client, url, Path(target)
            )
            check_hash(package, bytes(sha256).hex())

        self._for_each(unpack_one, packages, targets)
        for package, target in zip(packages, targets, strict=True):
            _finish(package, Path(target), prefix)
            move_into(target, folder)

    def fetch(self, packages: Sequence[Package]) -> list[str]:
        folder = self.task.new_folder("conda")
        paths = [os.path.join(folder, os.path.basename(pinned.file)) for pinned in packages]

        async def fetch_one(package: Package, path: str) -> None:
            url = self._url(package)
            if url.startswith("file:"):
                from urllib.request import url2pathname

                shutil.copyfile(url2pathname(url.removeprefix("file://")), path)
            else:
                await package_streaming.download_to_path(self._client, url, Path(path))
            check_hash(package, sha256_of(path))

        self._for_each(fetch_one, packages, paths)
        return paths

    def _for_each(
        self,
        step: Callable[[Package, str], Awaitable[None]],
        packages: Sequence[Package],
        places: Sequence[str],
    ) -> None:
        self.task.say(f"fetching {len(packages)} conda package{'s' * (len(packages) != 1)}")

        async def all_steps() -> None:
            # Each must have ended before the scratch folder goes.
            outcomes = await asyncio.gather(*map(step, packages, places), return_exceptions=True)
            for package, outcome in zip(packages, outcomes, strict=True):
                if isinstance(outcome, BaseException):
                    raise _explained(f"get {package.file}", outcome)

        self._wait("download", all_steps)

    def _url(self, package: Package) -> str:
        return f"{self._channel.base_url.rstrip('/')}/{package.file}"

    def _wait(self, purpose: str, start: Callable[[], Awaitable[_T]]) -> _T:
        try:
            with _trusting(self._certificates):
                return wait_for(start)
        except Exception as error:
            raise _explained(purpose, error) from None


def _config_with(settings: CondaSettings) -> Config:
    """pixi's own configuration, with conda's proxies."""
    config = Config.load_from_default_locations("pixi")
    for scheme in ("http", "https"):
        if proxy := settings.proxies.get(scheme):
            config.set(f"proxy-config.{scheme}", str(proxy))
    return config


@contextmanager
def _trusting(certificates: str | None) -> Iterator[None]:
    """py-rattler takes a bundle only from the environment, which may be that of the user's job."""
    if not certificates or "SSL_CERT_FILE" in os.environ:
        yield
        return
    os.environ["SSL_CERT_FILE"] = certificates
    try:
        yield
    finally:
        os.environ.pop("SSL_CERT_FILE", None)


def _explained(purpose: str, error: BaseException) -> BaseException:
    if isinstance(error, InstallError):
        return error
    said = re.sub(r"(?<=://)[^/@\s]+@|(?<=/t/)[\w-]+", "", str(error).strip())  # no credentials
    if isinstance(error, SolverError) and "Cannot solve" in said:
        return NotOfferedError(f"{CHANNEL} cannot {purpose}\n  {said.splitlines()[0]}")
    return InstallError(
        f"cannot {purpose} from {CHANNEL}: {said}\n"
        "Name a mirror in CUDAUP_CONDA_CHANNEL, or set CUDAUP_NO_CONDA=1 to use wheels alone."
    )


def _finish(package: Package, folder: Path, prefix: str) -> None:
    """Do what conda does on linking: fill in the prefix, and record the package."""
    info = folder / "info"
    record = json.loads((info / "index.json").read_bytes())
    if not stem_of(package).startswith(found := f"{record['name']}-{record['version']}-"):
        raise damaged(package.file, f"it holds {found[:-1]}")
    paths = info / "paths.json"
    for entry in json.loads(paths.read_bytes())["paths"] if paths.exists() else ():
        if entry.get("prefix_placeholder") and entry.get("file_mode", "text") == "text":
            file, placeholder = folder / entry["_path"], entry["prefix_placeholder"].encode()
            file.write_bytes(file.read_bytes().replace(placeholder, os.fsencode(prefix)))
    (folder / "conda-meta").mkdir(exist_ok=True)
    (info / "index.json").rename(folder / "conda-meta" / f"{stem_of(package)}.json")
    if (info / "licenses").is_dir():
        (folder / "licenses").mkdir(exist_ok=True)
        (info / "licenses").rename(folder / "licenses" / package.name)
    shutil.rmtree(info)
