"""`cudaup parity` on a GPU."""

from argparse import Namespace
from collections.abc import Iterable

from cudaup.cli.numerics import parity_text
from cudaup.cli.numerics.parity_progress import SweepProgress
from cudaup.cli.reports import print_report
from cudaup.cli.terminal import audience
from cudaup.model.choice import Choice
from cudaup.system.machine import Machine


def on_gpu(args: Namespace, machine: Machine, choice: Choice, names: list[str]) -> Iterable[str]:
    from cudaup.parity.on_gpu import compare_on_gpu
    from cudaup.parity.preparation import prepare

    setup, functions, compilers, libdevices = prepare(machine, choice, names, audience(args))
    with SweepProgress(args.quiet) as progress:
        found = compare_on_gpu(setup, functions, compilers, progress)
    if args.json:
        print_report(mode="gpu", libdevice=libdevices, **found)
    else:
        print(parity_text.gpu_text(found, libdevices))
    return (entry["status"] for entry in (*found["functions"], *found["optimizers"]))
