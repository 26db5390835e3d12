"""`cudaup parity` on a GPU: the two plans to compare under, and what they need."""

from argparse import Namespace
from collections.abc import Iterable

from cudaup.cli import parity_text
from cudaup.cli.choice import announce
from cudaup.cli.parity_progress import Progress
from cudaup.cli.reports import print_report
from cudaup.cli.terminal import reporter
from cudaup.consumers import expand, torch, triton
from cudaup.consumers.role import Scene
from cudaup.errors import BadInputError, RefusedError
from cudaup.inventory.gpu import query_gpus, visible
from cudaup.model.choice import Choice
from cudaup.parity import sides
from cudaup.parity.functions import all_functions
from cudaup.plan.planner import Planner
from cudaup.planning import planner_for
from cudaup.system.machine import Machine


def has_gpu(machine: Machine) -> bool:
    return bool(visible(query_gpus().gpus, machine.environ.get("CUDA_VISIBLE_DEVICES")))


def on_gpu(args: Namespace, machine: Machine, choice: Choice, names: list[str]) -> Iterable[str]:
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
        lines = problems if has_gpu(scene.machine) else ["no GPU is visible", *problems]
        raise RefusedError(
            f"cannot compare on a GPU: {'; '.join(lines)}\n"
            "Fix: name a Python that has PyTorch and Triton with --python, or use --static"
        )
