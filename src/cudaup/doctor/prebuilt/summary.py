"""What a report says of each framework's build, and what could not be judged of prebuilt code."""

from collections.abc import Iterator

from cudaup.advice.coverage import ptx_name
from cudaup.consumers import record_of
from cudaup.consumers.base.build import Build
from cudaup.doctor.prebuilt import framework_rules
from cudaup.doctor.prebuilt.kernels import Shipment, gaps_in
from cudaup.doctor.report import BuildEntry, Tool, Verification
from cudaup.model.coverage import Runs, verdict_on
from cudaup.model.gpu_code import GpuCode
from cudaup.model.text import listing
from cudaup.model.version import as_text
from cudaup.prebuilt.scene import Scene, cuda_libraries


def entries(scene: Scene, verifications: dict[str, Verification]) -> tuple[BuildEntry, ...]:
    return tuple(_entry(scene, build, verifications.get(build.consumer)) for build in scene.builds)


def _entry(scene: Scene, build: Build, verification: Verification | None) -> BuildEntry:
    code, process = build.code(scene.binaries), scene.processes.get(build.consumer)
    runs = {}
    for device in scene.devices if build.cuda else ():
        verdict = verdict_on(code, device)
        is_too_new = device.is_before((build.cuda_major,))
        runs[str(device.arch)] = str(
            Runs.NO if is_too_new else verdict.runs if verdict else Runs.UNKNOWN
        )
    libraries = {
        library.name: Tool(
            library.path, as_text(scene.version_of(library.path)), str(library.source)
        )
        for library, _ in (cuda_libraries(process) if process else ())
    }
    cuda = str(build.cuda) if build.cuda_major else "unknown"
    return BuildEntry(
        build.consumer,
        as_text(build.version),
        cuda if build.cuda else None,
        tuple(map(str, code.sass)),
        ptx_entries(code),
        runs,
        dict(sorted(libraries.items())),
        process.second_copies if process else (),
        verification,
    )


def ptx_entries(code: GpuCode) -> tuple[dict[str, str], ...]:
    return tuple({"arch": ptx_name(arch), "isa": str(isa)} for arch, isa in code.ptx)


def not_judged(scene: Scene, add_ons: list[Shipment]) -> Iterator[str]:
    builds = [build for build in scene.builds if build.cuda]
    has_kernels = builds or any(code.units for add_on in add_ons for code in add_on.files.values())
    if has_kernels and not scene.devices:
        yield "whether prebuilt kernels run on the GPU, as the target is unknown; give --arch"
    if unfound := [str(build) for build in builds if not build.kernels]:
        yield f"the kernels and libraries of {listing(unfound)}, whose main library was not found"
    if has_kernels and scene.machine.windows:
        yield "which DLLs will load, as only the loader of Linux is modelled"
    for name in sorted(scene.listed - {build.consumer for build in scene.all_builds}):
        if not record_of(name).compiles:
            yield f"{name}, as no CUDA build of it is installed"
    for shipment in (*framework_rules.shipments(scene), *add_ons):
        for gaps in gaps_in(shipment, scene.devices):
            if gaps.verdict.runs is Runs.UNKNOWN:
                yield f"whether some kernels run: {gaps.problem().detail}"
    if large := [package.name for package in scene.packages if package.is_cut_short]:
        yield f"some files of {listing(large)}, whose folder is too large to search"
