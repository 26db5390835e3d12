"""`cudaup run`."""

import os
from argparse import ArgumentParser, Namespace

from cudaup.advice.verdict import plan_from
from cudaup.cli import flags
from cudaup.cli.choice import add_choice, announcements, choice_from, planner_from
from cudaup.cli.plans.saved_run import Start, file_for
from cudaup.cli.streams import write_line
from cudaup.cli.terminal import say, warn
from cudaup.model.environ import Changed
from cudaup.plan.applied import explicit
from cudaup.system.commands import hand_over, located
from cudaup.system.launch import StartError
from cudaup.system.machine import Machine
from cudaup.system.reads import Recording
from cudaup.system.saving import save

DESCRIPTION = (
    "Run a command with a CUDA toolkit that suits the GPU, the driver and each installed "
    "framework. cudaup sets only environment variables, and leaves alone what already works.\n\n"
    "Put cudaup inside `uv run`, `conda run`, `srun` or `docker run`, not before them: it can "
    "plan only for the environment that it sees.\n\n"
    "The exit status is the command's. It is 3 if cudaup refused to start it, 126 if it cannot "
    "be started, and 127 if it is not found."
)
EXAMPLES = """\
  cudaup run -- python train.py
  cudaup run --arch sm_103 --install -- nvcc -arch=sm_103 -cubin kernel.cu
  cudaup run --install --libs -- pip install pycuda
  cudaup run --toolkit 12.9 --for triton -- pytest"""


def configure(parser: ArgumentParser) -> None:
    add_choice(parser, parts=True)
    parser.add_argument(
        "--report",
        metavar="FILE",
        help="write doctor's JSON report for the job; {host} and {rank} are filled in",
    )
    flags.add_command(parser)


def execute(args: Namespace, machine: Machine) -> int:
    command = flags.command_from(args, "cudaup run -- python train.py")
    with Recording(machine.environ) as recording:
        watched = machine._replace(environ=recording.environ)
        plan = plan_from(planner_from(args, watched, command), args.reader)
        changes = explicit(watched.environ, plan.changes())
        program, words = located(
            watched._replace(environ=Changed(watched.environ, changes)), command
        )
    lines = announcements(plan, args)
    for line in lines:
        write_line(line)
    # These flags do more than plan, and a command that was not found is a failure.
    is_plain = not (args.install or args.verbose or args.report is not None)
    if is_plain and os.path.isabs(program) and args.words[-len(command) :] == command:
        start: Start = changes, lines, program, words[0], len(command)
        save(machine, file_for(args.words, machine.environ), recording, start)
    job = machine._replace(environ=dict(Changed(machine.environ, changes)))
    if args.report is not None:
        from cudaup.cli.plans.job_report import warnings_about, write_report

        warn(args, warnings_about(args.report))
        write_report(args.report, job, choice_from(args, machine), command)
    try:
        return hand_over(job, command)
    except StartError as error:
        say(str(error), "error")
        return error.status
