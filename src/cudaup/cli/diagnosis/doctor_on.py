"""`cudaup doctor --on`."""

import json
from argparse import ArgumentParser, Namespace

from cudaup import trace
from cudaup.cli.choice import choice_from
from cudaup.cli.columns import Screen
from cudaup.cli.diagnosis.cluster_text import as_text
from cudaup.cli.reports import SCHEMA
from cudaup.cli.terminal import reporter, tell
from cudaup.cluster.on_ray import ask_ray
from cudaup.cluster.on_slurm import ask_slurm
from cudaup.cluster.summary import summarise
from cudaup.consumers.lookup import check_names
from cudaup.doctor.report import exit_status
from cudaup.system.machine import Machine
from cudaup.system.stopping import orderly_stop

_SECONDS, _SECONDS_OF_REAL_WORK = 120, 900


def judge_cluster(args: Namespace, machine: Machine) -> int:
    # Bad input is refused here, once, before any node is asked.
    choice = choice_from(args, machine)
    check_names(choice.consumers)
    seconds = args.timeout or (_SECONDS_OF_REAL_WORK if args.verify or args.install else _SECONDS)
    arguments = ["doctor", "--json", "--quiet", *_for_the_nodes(args.own_words)]
    if trace.listener:
        trace.listener(f"each node runs cudaup with {arguments}")
    if args.verify:
        tell(args, "trying each consumer for real on every node, which can take minutes")
    with orderly_stop():
        if args.on == "slurm":
            census = ask_slurm(machine, arguments, args.for_srun, seconds, reporter(args))
        else:
            census = ask_ray(machine, arguments, seconds)
    report = summarise(census)
    if args.json:
        # On one line: indenting thousands of reports would take longer than all the rest.
        print(json.dumps({"schema": SCHEMA, "engine": args.on, **report.to_dict()}))
    else:
        print(as_text(report, Screen(machine)))
    return exit_status((finding for finding, _ in report.findings), choice.strict)


def _for_the_nodes(words: list[str]) -> list[str]:
    """The user's flags as they were typed, less those that are about the cluster or the output."""
    local = ArgumentParser(add_help=False, allow_abbrev=False)
    local.add_argument("--on", "--timeout")
    local.add_argument("--json", "-q", "--quiet", "-v", "--verbose", action="store_true")
    return local.parse_known_args(words)[1]
