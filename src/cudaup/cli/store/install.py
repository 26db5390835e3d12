"""`cudaup install`."""

from argparse import ArgumentParser, Namespace

from cudaup.cli import flags
from cudaup.cli.reports import print_report, toolkit_json
from cudaup.cli.store import options
from cudaup.cli.terminal import reporter, tell
from cudaup.errors import BadInputError
from cudaup.inventory.pin import choice_in_project
from cudaup.model.request import Request
from cudaup.model.spec import parse_spec
from cudaup.model.toolkit import Origin, Toolkit
from cudaup.store.install import install
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Install the newest CUDA release that each SPEC admits, without root, and print its "
    "folder. A release has nvcc, NVVM, the runtime and CCCL, and --with adds more. One that is "
    "already installed gains the parts and keeps its path.\n\n"
    "NVIDIA's wheels have no nvcc before CUDA 13. For CUDA 12 it comes from conda-forge, which "
    "needs cudaup's `conda` extra.\n\n"
    "Releases are kept side by side in the store, which is CUDAUP_HOME or else "
    "~/.local/share/cudaup. Downloads follow your settings for pip or uv, and for conda."
)
EXAMPLES = """\
  cudaup install 13.0
  cudaup install 12.4 --with cublas,nvrtc
  cudaup install --for torch
  cudaup install 12.8 12.9 --minimal --from ./packages"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("specs", nargs="*", metavar="SPEC", help=options.SPEC_HELP)
    options.add_parts(parser)
    options.add_source(parser)
    flags.add_json(parser.add_argument, "the toolkits")
    add = parser.add_argument_group("installing what a framework needs").add_argument
    flags.add_for(
        add,
        "install the parts that these consumers lack, such as torch or jax; "
        "with no SPEC, pick the release too",
    )
    flags.add_arch(add)
    flags.add_driver(add)
    flags.add_python(add)


def execute(args: Namespace, machine: Machine) -> int:
    machine, parts = options.with_source(args, machine), flags.parts_from(args)
    requests = [Request(parse_spec(text), parts, args.minimal) for text in args.specs]
    if args.consumers:
        toolkits = [
            toolkit for request in requests for toolkit in _for_consumers(args, machine, request)
        ]
        toolkits = toolkits or _for_consumers(args, machine, None)
    elif args.arch or args.driver or args.python:
        raise BadInputError("--arch, --driver and --python describe the consumers in --for")
    elif requests:
        toolkits = [install(machine, request, reporter(args)) for request in requests]
    else:
        raise BadInputError(
            "nothing to install\n"
            "Give a SPEC such as 13.0, or --for torch. `cudaup sync` installs a project's pin."
        )
    toolkits = list({toolkit.root: toolkit for toolkit in toolkits}.values())
    if args.json:
        print_report(toolkits=[toolkit_json(toolkit) for toolkit in toolkits])
    else:
        print("".join(f"{toolkit.root}\n" for toolkit in toolkits), end="")
    return 0


def _for_consumers(args: Namespace, machine: Machine, request: Request | None) -> list[Toolkit]:
    """The toolkits that serve the consumers, once all that they need is here."""
    from cudaup.advice.verdict import plan_from
    from cudaup.cli.choice import announce
    from cudaup.planning import install_for

    report = reporter(args)
    given = {name: getattr(args, name) for name in ("arch", "driver", "consumers", "python")}
    choice = choice_in_project(machine, **given, toolkit=request and request.spec.text)
    planner = install_for(machine, choice, request, report)
    announce(plan_from(planner, args.reader), args)
    toolkits = [
        decision.served_by
        for decision in planner.decisions
        if decision.participant.required and decision.served_by
    ]
    extra, stored = flags.parts_from(args), [t for t in toolkits if t.kind is Origin.STORE]
    if extra and not request:
        if not stored:
            raise BadInputError(
                "what is on this machine serves these consumers, so there is no stored toolkit "
                "to add --with to\nGive a SPEC too."
            )
        return [install(machine, Request(parse_spec(t.root), extra, True), report) for t in stored]
    if not stored:
        tell(args, "nothing to install: what is on this machine serves them")
    return stored or toolkits
