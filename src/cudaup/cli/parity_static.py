"""`cudaup parity` with no GPU: which two files to compare, and fetching what that needs."""

from argparse import Namespace
from collections.abc import Iterable

from cudaup.cli import parity_text
from cudaup.cli.reports import print_report
from cudaup.cli.terminal import reporter, tell
from cudaup.consumers import torch
from cudaup.consumers.role import Scene
from cudaup.errors import RefusedError
from cudaup.model.choice import Choice
from cudaup.model.request import Request
from cudaup.model.version import as_text
from cudaup.parity import sides
from cudaup.parity.signatures import signatures
from cudaup.parity.static import compare_statically
from cudaup.plan.candidates import find_candidates
from cudaup.plan.complaints import about_missing
from cudaup.plan.reference import find_reference
from cudaup.plan.setting import find_setting
from cudaup.system.machine import Machine


def statically(
    args: Namespace, machine: Machine, choice: Choice, names: list[str]
) -> Iterable[str]:
    idle = {"--for": args.consumers, "--exact": args.exact and args.operands}
    for flag in filter(idle.get, idle):
        tell(args, f"{flag} has no effect on a comparison of libdevice files", "warning")
    # Like doctor, this judges the environment as it stands, and undoes no plan.
    scene, candidates, _, _ = find_setting(machine, choice, (), None)
    tritons = [] if len(args.operands) == 2 else [sides.tritons_libdevice(scene, machine.environ)]
    if choice.install and (requests := _lacking(scene, choice, args.operands)):
        from cudaup.store.install import install

        for request in requests:
            install(machine, request, reporter(args))
        scene, candidates, _, _ = find_setting(machine, choice, (), None)
    pair = [sides.of_file(scene, *each) for each in tritons]
    pair += [sides.of_operand(scene, operand) for operand in args.operands]
    if not args.operands:
        if candidates.spec and not candidates.named:
            raise RefusedError(about_missing(scene, candidates, []))
        pair.append(sides.of_reference(scene, find_reference(scene, candidates)))
    functions = {name: each for name, each in signatures().items() if name in names}
    library, verdicts = compare_statically(scene, pair, functions)
    if args.json:
        print_report(
            mode="static",
            libdevices=[{**side._asdict(), "version": as_text(side.version)} for side in pair],
            libnvvm={"path": library.path, "version": as_text(library.version)},
            functions=[each._asdict() for each in verdicts],
        )
    else:
        print(parity_text.static_text(pair, library, verdicts, not args.operands, choice.exact))
    return (each.status for each in verdicts)


def _lacking(scene: Scene, choice: Choice, operands: list[str]) -> list[Request]:
    specs = [sides.spec_of(scene, operand) for operand in operands]
    has_library = any(each.working("libnvvm") for each in scene.inventory.toolkits)
    wanted = [
        spec
        for spec in specs or filter(None, [choice.toolkit])
        if not spec.is_path and not (has_library and find_candidates(scene, spec).named)
    ]
    reference = find_reference(scene, find_candidates(scene, choice.toolkit))
    # With no PyTorch to go by, the named toolkit will be the reference once it is here.
    needs_reference = not (
        operands or reference.libdevice or (wanted and not torch.built_with(scene))
    )
    if needs_reference or not (has_library or wanted):
        wanted.append(reference.request.spec)
    return [Request(spec, frozenset(["nvvm"]), minimal=True) for spec in wanted]
