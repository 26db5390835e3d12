"""Turning trees on disk into probed toolkits."""

import os
from collections.abc import Sequence

from cudaup.inventory import metadata, stored
from cudaup.inventory.answers import Answer
from cudaup.inventory.layouts import Tree, flaws_of, locate_components
from cudaup.inventory.probe_cache import ProbeCache
from cudaup.model.toolkit import Component, Defect, Origin, Toolkit
from cudaup.model.version import Version
from cudaup.system.files import Listings
from cudaup.system.machine import Machine


def survey(
    trees: Sequence[Tree], machine: Machine, listings: Listings, cache: ProbeCache
) -> list[Toolkit | None]:
    """Probe all trees in one parallel batch. A tree that holds no component gives None."""
    located = [locate_components(tree, machine, listings) for tree in trees]
    for tree, paths in zip(trees, located, strict=True):
        if paths and "version.json" in listings(tree.root):
            paths["manifest"] = os.path.join(tree.root, "version.json")
    answers = iter(cache.ask_all([question for paths in located for question in paths.items()]))
    return [
        _toolkit(tree, paths, {name: next(answers) for name in paths}, machine, listings)
        for tree, paths in zip(trees, located, strict=True)
    ]


def component_from(
    name: str, path: str, answer: Answer, recorded: Version | None = None
) -> Component:
    """What the file says of itself counts first: metadata outlives files that were replaced."""
    version = Version.parse(answer.get("version"))
    if recorded and (not version or version == recorded.series):
        version = recorded
    elif not version and name in ("cudart", "nvrtc", "nvjitlink"):
        version = metadata.version_in_file_name(path)
    return Component(
        name,
        path,
        None if "problem" in answer else version,
        tuple(answer.get("archs", "").split()),
        Version.parse(answer.get("ptx_isa")),
        answer.get("problem"),
        answer.get("host_limits"),
        Defect(answer["defect"]) if "defect" in answer else None,
    )


def _toolkit(
    tree: Tree,
    paths: dict[str, str],
    answers: dict[str, Answer],
    machine: Machine,
    listings: Listings,
) -> Toolkit | None:
    if not paths:
        return None
    manifest = answers.pop("manifest", {}).get("packages", {})
    packages = {name: [version] for name, version in manifest.items()}
    origin = tree.kind
    if tree.metadata:
        packages = metadata.packages_in(tree.metadata, listings)
        if origin is Origin.WHEEL:
            packages = metadata.for_wheel_root(packages, tree.root)
        may_be_stored = stored.SITE in tree.metadata.split(os.sep)[-2:]
        if may_be_stored and (entry := stored.entry_around(tree.metadata)):
            origin = Origin.STORE
            packages.setdefault("cuda_toolkit", [os.path.basename(entry)])  # conda records none
    components = {}
    for name, answer in answers.items():
        complete = answer.get("version", "").count(".") == 2
        recorded = None if complete else metadata.recorded_version(name, packages)
        components[name] = component_from(name, paths[name], answer, recorded)
    # libdevice ships in one package with cicc, or in wheels without that, with libNVVM.
    libdevice = components.get("libdevice")
    beside = components.get("cicc") or components.get("libnvvm")
    if libdevice and beside and not libdevice.version and not libdevice.problem:
        components["libdevice"] = libdevice._replace(version=beside.version)
    toolkit = Toolkit(
        tree.root,
        origin,
        components,
        flaws=flaws_of(tree, paths, machine, listings),
        self_contained=origin is Origin.DEBIAN or "nvcc.profile" in listings(tree.bins[0]),
        bundled_in=tree.bundled_in,
    )
    release, version = metadata.recorded_version("release", packages), toolkit.version
    # Some version.json files give a date where the patch number belongs.
    if release and version and release.series == version.series and release[2:] < (10,):
        return toolkit._replace(release=release)
    return toolkit
