"""`cudaup doctor`."""

import json
from argparse import ArgumentParser, Namespace

from cudaup.advice.verdict import plan_from
from cudaup.cli import flags
from cudaup.cli.choice import add_choice, announce, choice_from, planner_from
from cudaup.cli.columns import Screen
from cudaup.cli.diagnosis.doctor_text import as_markdown, as_text
from cudaup.cli.parser import Parser
from cudaup.cli.terminal import reporter, tell
from cudaup.doctor.diagnose import Diagnosis, diagnosis_of, install_for_subject
from cudaup.doctor.privacy import masked
from cudaup.doctor.report import exit_status
from cudaup.model.environ import Changed
from cudaup.model.fix import Cudaup, Message, by_steps
from cudaup.plan.applied import explicit, made_elsewhere
from cudaup.system.machine import Machine
from cudaup.system.stopping import orderly_stop

DESCRIPTION = (
    "Judge the driver, and each framework's kernels, libraries and compilers. Show what will "
    "break, and the fix. "
    "The exit status is 1 if there is an error, or with --strict a warning."
)
EXAMPLES = """\
  cudaup doctor
  cudaup doctor --arch sm_103 --verify
  cudaup doctor --markdown
  cudaup run -- cudaup doctor
  cudaup doctor --on slurm -- --nodes=4 --gpus-per-node=8
  cudaup doctor --on ray --verify"""

_DAY = 86400


def configure(parser: ArgumentParser) -> None:
    add_choice(parser)
    parser.add_argument(
        "--verify", action="store_true", help="prove it with real imports, loads and compiles"
    )
    about = "judge the environment that `cudaup run` would give a job"
    parser.add_argument("--planned", action="store_true", help=about)
    output = parser.add_mutually_exclusive_group().add_argument
    output("--json", action="store_true", help="print a report that `cudaup diff` reads")
    output("--markdown", action="store_true", help="print a masked report, for a bug report")
    add = parser.add_argument_group("clusters").add_argument
    about = "judge every node of slurm or ray; srun's own options go after --"
    add("--on", choices=("slurm", "ray"), type=str.lower, metavar="ENGINE", help=about)
    about = "how long the nodes may take (default: 120, or 900 with --verify or --install)"
    add("--timeout", type=float, metavar="SECONDS", help=about)


def parse(parser: Parser, words: list[str]) -> Namespace:
    own, for_srun = flags.split_at_dashes(words)
    args, strays = parser.parse_known_args(own)
    parser.without_strays(args, strays, "options for srun go after `--`" if args.on else "")
    if for_srun and args.on != "slurm":
        parser.error("the words after `--` are for srun, so they need --on slurm")
    if args.timeout is not None and not args.on:
        parser.error("--timeout is for a cluster's nodes, so it needs --on")
    if args.timeout is not None and not 0 < args.timeout <= _DAY:
        parser.error(f"--timeout takes a number of seconds above 0, up to {_DAY}")
    if args.on and args.markdown:
        parser.error("--markdown describes one machine; with --on, use --json")
    args.own_words, args.for_srun = own, for_srun
    return args


def execute(args: Namespace, machine: Machine) -> int:
    if args.on:
        from cudaup.cli.diagnosis.doctor_on import judge_cluster

        return judge_cluster(args, machine)
    choice = choice_from(args, machine)
    if args.planned:
        plan = plan_from(planner_from(args, machine), args.reader)
        announce(plan, args)
        changes = explicit(machine.environ, plan.changes())
        machine = machine._replace(environ=dict(Changed(machine.environ, changes)))
    elif choice.install:
        install_for_subject(machine, choice, reporter(args))
    if args.verify:
        tell(args, "trying each consumer for real, which can take a minute")
    with orderly_stop():  # or a probe of a hung driver would outlive a doctor that is cancelled
        diagnosis = diagnosis_of(machine, choice, verify=args.verify)
    report = diagnosis.report
    if args.json:
        print(json.dumps(report.to_dict(), indent=2))
    elif args.markdown:
        hosts = (report.host, made_elsewhere(machine.environ) or "")
        print(as_markdown(report, lambda text: masked(text, machine, *hosts)))
    else:
        print(as_text(report, Screen(machine)), flush=True)
        _point_to_fix(args, machine, diagnosis)
    return exit_status(report.findings, choice.strict)


def _point_to_fix(args: Namespace, machine: Machine, diagnosis: Diagnosis) -> None:
    if all(finding.severity == "info" for finding in diagnosis.report.findings):
        return
    from cudaup.fixing.repairs import repairs_in, why_hands_off

    if repairs_in(diagnosis) and not why_hands_off(machine, diagnosis):
        choice = (word for word in args.own_words if word not in ("--verify", "--planned"))
        fix = by_steps(Cudaup(("fix", *choice)))
        tell(args, Message("these packages can be changed as one checked step", fix))
