"""Making overlays, at paths that stay the same from run to run."""

import os
from collections.abc import Callable, Iterator, Mapping

from cudaup.errors import RefusedError
from cudaup.inventory.inventory import Inventory
from cudaup.inventory.layouts import OVERLAY_MARKER
from cudaup.model.shell import beyond_nvcc
from cudaup.model.toolkit import Component, Toolkit
from cudaup.overlays.installer_files import add_version_files, target_links
from cudaup.overlays.links import DRIVER_STUB, Links, standard_links, windows_links
from cudaup.overlays.marks import name_suffix, note_view
from cudaup.system import reads
from cudaup.system.files import Listings
from cudaup.system.folders import cache_folder, store_folder, temporary_folder
from cudaup.system.limits import raise_if_exhausted
from cudaup.system.machine import Machine
from cudaup.system.reads import link_text
from cudaup.system.writing import replace_file, scratch_beside, scratch_prefix


class OverlayError(RefusedError):
    """No folder could take the overlay."""


class Overlays:
    """Gives the paths through which a toolkit can safely be handed to a consumer."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._made: dict[str, str] = {}

    def root(self, toolkit: Toolkit) -> str:
        """A root in the standard layout, whose `bin` holds only CUDA's programs."""
        machine, toolkit = self._inventory.machine, self._source_of(toolkit)
        if not toolkit.flaws and not toolkit.lender and _can_name(machine, toolkit.root):
            return toolkit.root
        return self.overlay(toolkit)

    def overlay(self, toolkit: Toolkit) -> str:
        """The same as an overlay, even of a toolkit that most consumers can use as it is."""
        inventory, toolkit = self._inventory, self._source_of(toolkit)
        lender = toolkit.lender
        name = _name("cuda", toolkit.version, toolkit.root) + (lender and name_suffix(lender))
        if name not in self._made:
            links_of = windows_links if inventory.machine.windows else standard_links
            links = links_of(toolkit, inventory.tree_of(toolkit), inventory.listings)
            headers = toolkit.working("headers")
            stubbed = headers and "lib64" in links and DRIVER_STUB not in links
            include = os.path.dirname(headers.path) if headers and stubbed else None
            self._made[name] = self._provide(name, toolkit.root, links, include, toolkit)
        return self._made[name]

    def alone(self, *programs: Component) -> str:
        """A folder that holds these programs and no others."""
        name = _name(programs[0].name, programs[0].version, programs[0].path)
        if name not in self._made:
            file_name = self._inventory.machine.program
            links = {f"bin/{file_name(component.name)}": component.path for component in programs}
            self._made[name] = self._provide(name, programs[0].path, links)
        return os.path.join(self._made[name], "bin")

    def libraries(self, paths: Mapping[str, str]) -> str:
        """A folder that holds these libraries, by soname, and no others."""
        source = paths[min(paths)]
        # Running jobs rely on what a folder does not hold too, so each set has its own.
        name = _name("libs", name_suffix(repr(sorted(paths.items())))[1:], source)
        links = {
            OVERLAY_MARKER: source,
            **{f"lib/{soname}": path for soname, path in paths.items()},
        }
        return os.path.join(self._provide(name, source, links), "lib")

    def _source_of(self, toolkit: Toolkit) -> Toolkit:
        """The toolkit with its flaws, which do not show when it is seen through an overlay."""
        source = self._inventory.toolkit_at(toolkit.root) or toolkit
        return source._replace(lender=toolkit.lender)

    def _provide(
        self,
        name: str,
        source: str,
        links: Links,
        stub_from: str | None = None,
        root_of: Toolkit | None = None,
    ) -> str:
        """`stub_from` is the folder of the cuda.h to make a stub of the driver from.

        With `root_of`, the overlay also gets what an installer would add to that toolkit.
        """
        machine, failures = self._inventory.machine, []

        def fill(folder: str, whole: bool = True) -> bool:
            if machine.windows:
                from cudaup.overlays.windows import mirror

                return mirror(folder, links)
            mended = _mend(folder, links)
            if root_of and whole and (targets := target_links(links, machine.cpu)):
                mended |= _mend(folder, targets) | add_version_files(folder, root_of)
            return bool(stub_from and _add_stub(folder, stub_from, machine.cpu)) or mended

        folders = []
        for place in self._places():
            folders.append(folder := os.path.join(place, "overlays", machine.platform, name))
            try:
                if written := fill(folder) if reads.isdir(folder) else _create(folder, fill):
                    _clear_debris(folder)
            except OSError as error:
                raise_if_exhausted(error)
                failures.append(f"{place}: {error.strerror}")
            else:
                note_view(folder, source)
                if written:
                    self._inventory.forget_paths()
                return folder
        # An earlier release's overlay in a read-only image serves all but Meson as it is.
        for folder in filter(reads.isdir, folders):
            try:
                fill(folder, whole=False)
            except OSError:
                continue
            return folder
        raise OverlayError(
            f"needs an overlay, and none can be written ({'; '.join(failures) or 'no folder'}); "
            "set CUDAUP_HOME to a writable folder"
        )

    def _places(self) -> Iterator[str]:
        machine = self._inventory.machine
        for place in (store_folder(machine), cache_folder(machine)):
            if place and _can_name(machine, place):
                yield place
        if place := temporary_folder(machine, create=True):
            yield place


def _can_name(machine: Machine, folder: str) -> bool:
    """PATH cannot hold its separator, and nvcc hands its own folder to a shell."""
    return machine.path_separator not in folder and not beyond_nvcc(folder, machine.windows)


def _name(kind: str, version: object, source: str) -> str:
    return f"{kind}-{version or 'unknown'}{name_suffix(source)}"


def _create(folder: str, fill: Callable[[str], bool]) -> bool:
    """Build beside the final place and rename, so that nobody sees half an overlay."""
    import shutil

    scratch = scratch_beside(folder)
    try:
        fill(scratch)
        os.rename(scratch, folder)
    except OSError:
        if not reads.isdir(folder):  # otherwise another process was faster
            raise
        fill(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return True


def _clear_debris(folder: str) -> None:
    """Once the overlay stands, any scratch copy of it is a killed or a beaten process's."""
    import shutil

    for debris in Listings().paths(os.path.dirname(folder), scratch_prefix(folder)):
        shutil.rmtree(debris, ignore_errors=True)


def _add_stub(folder: str, include: str, cpu: str) -> bool:
    if reads.isfile(path := os.path.join(folder, DRIVER_STUB)):
        return False
    from cudaup.overlays.driver_stub import driver_functions, stub_library

    if reads.islink(path):  # to a stub that the source no longer has
        os.unlink(path)
    _make_folder(os.path.dirname(path))
    replace_file(path, stub_library(driver_functions(include), cpu), durable=True)
    return True


def _make_folder(folder: str) -> None:
    if reads.islink(folder):  # never write through a link, into the source
        os.unlink(folder)
    os.makedirs(folder, exist_ok=True)


def _mend(folder: str, links: Links) -> bool:
    """Bring the links into line with the source, and say whether any had to change.

    Each link is replaced in one step, since running jobs may be using the overlay.
    """
    paths = {f"{folder}{os.sep}{place}": target for place, target in links.items()}
    wrong = {path: target for path, target in paths.items() if link_text(path) != target}
    for path, target in wrong.items():
        _make_folder(parent := os.path.dirname(path))
        is_folder = reads.isdir(os.path.join(parent, target))
        try:
            os.symlink(target, path, is_folder)
        except FileExistsError:
            os.symlink(target, scratch := scratch_beside(path), is_folder)
            try:
                os.replace(scratch, path)
            except OSError:
                os.unlink(scratch)
                raise
    lost = False
    for parent in {os.path.dirname(path) for path in paths}:
        for path in Listings().paths(parent):
            if path not in paths and reads.islink(path) and not reads.exists(path):
                try:
                    os.unlink(path)
                except OSError:  # a read-only overlay serves all the same
                    continue
                lost = True
    return bool(wrong) or lost
