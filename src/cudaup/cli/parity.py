"""`cudaup parity`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from cudaup.cli import flags, parity_text
from cudaup.cli.choice import add_choice, announce, choice_from
from cudaup.cli.parity_progress import Progress
from cudaup.cli.reports import print_report
from cudaup.cli.terminal import reporter, tell
from cudaup.consumers import check_names, expand, torch, triton
from cudaup.consumers.role import Scene
from cudaup.errors import BadInputError, RefusedError
from cudaup.inventory.gpu import query_gpus, visible
from cudaup.inventory.machine import Machine
from cudaup.inventory.stopping import orderly_stop
from cudaup.model.choice import Choice
from cudaup.model.request import Request
from cudaup.model.version import as_text
from cudaup.parity import sides
from cudaup.parity.functions import all_functions, selected
from cudaup.parity.signatures import signatures
from cudaup.parity.static import compare_statically
from cudaup.plan.candidates import find_candidates
from cudaup.plan.complaints import about_missing
from cudaup.plan.planner import Planner
from cudaup.plan.reference import find_reference
from cudaup.plan.setting import find_setting
from cudaup.planning import planner_for

DESCRIPTION = (
    "Show which math functions give other bits in compiled code than in eager PyTorch. On a GPU, "
    "Triton and torch.compile are run without --exact and with it. Otherwise two libdevice files "
    "are compared. The exit status is 1 unless every function is the same."
)
EXAMPLES = """\
  cudaup parity
  cudaup parity --exact -f powf,'erf*' --json
  cudaup parity --static
  cudaup parity 12.8 13.0 --install"""


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "operands",
        nargs="*",
        metavar="SPEC|FILE",
        help="two toolkits or libdevice files to compare; or one, to compare with Triton's",
    )
    way = parser.add_mutually_exclusive_group().add_argument
    way("--static", action="store_true", help="compare libdevice files (the default with no GPU)")
    way("--gpu", action="store_true", help="run on the GPU, and fail if there is none")
    add(
        "-f",
        "--function",
        "--functions",
        action="append",
        default=[],
        dest="functions",
        metavar="NAME[,...]",
        help="compare only these, such as powf (float32), pow (float64) or 'erf*'",
    )
    add("--list", action="store_true", help="print the functions' names, and compare nothing")
    flags.add_json(add, "every result")
    add_choice(parser)


def execute(args: Namespace, machine: Machine) -> int:
    if len(args.operands) > 2:
        raise BadInputError(f"give at most two toolkits or files, not {len(args.operands)}")
    if args.operands and args.gpu:
        raise BadInputError(
            "--gpu takes no toolkits or files\n"
            "To try a libdevice on the GPU, name it in TRITON_LIBDEVICE_PATH."
        )
    if args.operands and args.toolkit is not None:
        raise BadInputError(
            "--toolkit has no effect when toolkits or files to compare are named\n"
            "Drop it, or name that toolkit as one of the two."
        )
    choice = choice_from(args, machine)
    check_names(choice.consumers)
    on_gpu = args.gpu or (not args.static and not args.operands and _has_gpu(machine))
    known = [each.name for each in all_functions()] if on_gpu else list(signatures())
    names = selected(known, args.functions)
    if args.list:
        if args.json:
            print_report(names=names)
        else:
            print("\n".join(names))
        return 0
    with orderly_stop():
        statuses = (_on_gpu if on_gpu else _statically)(args, machine, choice, names)
    return int(any(status != "same" for status in statuses))


def _has_gpu(machine: Machine) -> bool:
    return bool(visible(query_gpus().gpus, machine.environ.get("CUDA_VISIBLE_DEVICES")))


def _statically(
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


def _on_gpu(args: Namespace, machine: Machine, choice: Choice, names: list[str]) -> Iterable[str]:
    from cudaup.parity.on_gpu import COMPILERS, EXACT, PLAIN, Setup, compare_on_gpu

    # Whichever compiler is compared, it is Triton that has to be served.
    for_triton = choice._replace(consumers=("triton",), exact=False)
    scene = Planner(machine, for_triton).scene
    _check_frameworks(scene)
    listed = expand(scene, choice.consumers or ("triton", "torch"))
    compilers = [
        name for name, own in zip(COMPILERS, ("triton", "torch"), strict=True) if own in listed
    ]
    functions = [
        each
        for each in all_functions()
        if each.name in names and ("inductor" in compilers or (compilers and each.triton))
    ]
    if not functions:
        raise BadInputError(
            "--for leaves nothing to compare\n"
            "Name triton for Triton's own functions, or torch for torch.compile."
        )
    exact = planner_for(machine, for_triton._replace(exact=True), report=reporter(args)).plan()
    exact.notes = ()  # they advise running this very command
    announce(exact, args)
    plain, python = Planner(machine, for_triton).plan().environ(), scene.inventory.python.executable
    judged = EXACT if choice.exact or machine.environ.get(triton.NO_FTZ) else PLAIN
    files = {PLAIN: plain, EXACT: exact.environ()}
    libdevices = {name: sides.tritons_libdevice(scene, each)[0] for name, each in files.items()}
    setup = Setup(python, plain, exact.environ(), libdevices[PLAIN], judged)
    with Progress(args.quiet) as progress:
        found = compare_on_gpu(setup, functions, compilers, progress)
    if args.json:
        print_report(mode="gpu", libdevice=libdevices, **found)
    else:
        print(parity_text.gpu_text(found, libdevices))
    return (each["status"] for each in found["functions"])


def _check_frameworks(scene: Scene) -> None:
    python, problems = scene.inventory.python, []
    if python.problem:
        problems.append(f"{python.executable} {python.problem}")
    elif not python.locate("torch"):
        problems.append(f"PyTorch is not installed for {python.executable}")
    elif not torch.built_with(scene):
        problems.append(f"the PyTorch of {python.executable} is not a CUDA build")
    if not python.problem and not triton.find_triton(scene):
        problems.append(f"Triton is not installed for {python.executable}")
    # NVML misses some GPUs that PyTorch can use, so by itself it is no reason to refuse.
    if problems:
        lines = [*["no GPU is visible"] * (not _has_gpu(scene.machine)), *problems]
        raise RefusedError(
            f"cannot compare on a GPU: {'; '.join(lines)}\n"
            "Fix: name a Python that has PyTorch and Triton with --python, or use --static"
        )
