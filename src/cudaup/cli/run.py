"""`cudaup run`."""

import errno
import os
import signal
from argparse import REMAINDER, ArgumentParser, Namespace

from cudaup.cli.choice import add_choice, add_with, announce, choice_from, planner_from
from cudaup.cli.terminal import say
from cudaup.errors import BadInputError
from cudaup.inventory.files import read_start
from cudaup.inventory.machine import Machine, resolved

DESCRIPTION = (
    "Run a command with a CUDA toolchain that suits the GPU and each installed framework. "
    "The exit status is the command's; 3 means that cudaup refused to start it."
)
EXAMPLES = """\
  cudaup run -- python train.py
  cudaup run --arch sm_103 --install -- nvcc -arch=sm_103 -cubin kernel.cu
  cudaup run --toolkit 12.9 --for triton -- pytest"""


def configure(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND [ARGUMENT ...]"
    add_choice(parser)
    add_with(parser)
    parser.add_argument(
        "--report",
        metavar="FILE",
        help="write doctor's JSON report for the job; {host} and {rank} are filled in",
    )
    parser.add_argument("command", nargs=REMAINDER, metavar="COMMAND", help="what to run")


def execute(args: Namespace, machine: Machine) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command or not command[0]:
        raise BadInputError("no command to run\nWrite it after `--`: cudaup run -- python train.py")
    planner = planner_from(args, machine, command)
    plan = planner.plan()
    announce(plan, args)
    environ = plan.environ()
    if args.report is not None:
        from cudaup.cli.job_report import write_report

        job = machine._replace(environ=environ)
        write_report(args.report, job, choice_from(args, machine), command)
    program = machine.command(command[0], environ) or command[0]
    if planner.candidates.of_command:
        # The same file by way of its overlay, since nvcc takes its root from the path it is run by.
        planned = machine.which(os.path.basename(program), environ)
        if planned and resolved(planned) == resolved(program):
            program = command[0] = planned
    try:
        if machine.windows:
            from cudaup.inventory.windows_commands import run_and_wait

            return run_and_wait(machine._replace(environ=environ), program, command[1:])
        return _hand_over(program, command, environ)
    except (FileNotFoundError, NotADirectoryError):
        missing = "its interpreter is missing" if os.path.isfile(program) else "command not found"
        say(f"{command[0]}: {missing}", "error")
        return 127
    except OSError as error:
        say(f"{command[0]}: {error.strerror}", "error")
        return 126


def _hand_over(program: str, command: list[str], environ: dict[str, str]) -> int:
    # Undo what Python did to this process at start-up, which the command would inherit.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if environ.get("LC_CTYPE") == "C.UTF-8":
        _restore_locale(environ)
    environ.pop("", None)  # Python can read a nameless variable, but not pass it on
    try:
        os.execvpe(program, command, environ)
    except OSError as error:
        if error.errno != errno.ENOEXEC or "\0" in read_start(program, 128):
            raise
    # A script with no #! line, which shells and `env` run too.
    return os.execve("/bin/sh", ["sh", program, *command[1:]], environ)


def _restore_locale(environ: dict[str, str]) -> None:
    """In the C locale, Python sets LC_CTYPE for itself (PEP 538)."""
    if original := read_start("/proc/self/environ", 1 << 22):
        del environ["LC_CTYPE"]
        for entry in original.split("\0"):
            if entry.startswith("LC_CTYPE="):
                environ["LC_CTYPE"] = entry.partition("=")[2]
