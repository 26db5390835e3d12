"""`cudaup parity`."""

from argparse import ArgumentParser, Namespace

from cudaup.cli import flags
from cudaup.cli.choice import add_choice, choice_from
from cudaup.cli.numerics.parity_gpu import on_gpu
from cudaup.cli.numerics.parity_static import statically
from cudaup.cli.reports import print_report
from cudaup.consumers.lookup import check_names
from cudaup.errors import BadInputError
from cudaup.parity.functions import all_functions, selected
from cudaup.parity.preparation import has_gpu
from cudaup.parity.signatures import signatures
from cudaup.system.machine import Machine
from cudaup.system.stopping import orderly_stop

DESCRIPTION = (
    "Show which math functions and optimizers give other bits in compiled code than in eager "
    "PyTorch. On a GPU, Triton and torch.compile are run without --exact and with it. Otherwise "
    "two libdevice files are compared. The exit status is 1 unless every function is the same."
)
EXAMPLES = """\
  cudaup parity
  cudaup parity --exact -f powf,'erf*' --json
  cudaup parity --exact -f 'optim.*'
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
        help="compare only these, such as powf (float32), pow (float64), optim.adamw or 'erf*'",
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
    uses_gpu = args.gpu or (not args.static and not args.operands and has_gpu(machine))
    known = [function.name for function in all_functions()] if uses_gpu else list(signatures())
    names = selected(known, args.functions)
    if args.list:
        if args.json:
            print_report(names=names)
        else:
            print("\n".join(names))
        return 0
    with orderly_stop():
        statuses = (on_gpu if uses_gpu else statically)(args, machine, choice, names)
    return int(any(status != "same" for status in statuses))
