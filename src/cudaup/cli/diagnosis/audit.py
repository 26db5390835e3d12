"""`cudaup audit`."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import filterfalse

from cudaup.auditing.judge import GENERATIONS, audit
from cudaup.auditing.report import Audit, AuditedFile
from cudaup.cli import flags
from cudaup.cli.columns import GREEN, RED, YELLOW, Screen, aligned, one_line, padded, widths_of
from cudaup.cli.diagnosis.doctor_text import closing_lines, python_line
from cudaup.cli.terminal import tell
from cudaup.errors import BadInputError
from cudaup.inventory.pin import choice_in_project
from cudaup.model.arch import parse_archs
from cudaup.model.text import legible
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Show which GPUs the prebuilt code in a library, program, object, cubin, wheel or folder runs "
    "on. With no PATH, audit the Python environment. Nothing is run or imported. The exit status "
    "is 1 if a target is not served, or if a file cannot be read."
)
EXAMPLES = """\
  cudaup audit
  cudaup audit --arch B200 --driver 12.8
  cudaup audit dist/*.whl --arch 80,90,100,120"""
_COLOURS = {"native": GREEN, "jit": YELLOW, "unknown": YELLOW, "no": RED}
# Up to this many files are listed unasked.
_FEW_FILES = 8
_ABOUT_SPARE_FILES = "The files with a `no` are alternatives or fast paths, which need not all fit."


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="a binary, a wheel or a folder")
    flags.add_arch(add, "the visible GPUs, or else one of each generation")
    flags.add_driver(add)
    flags.add_python(add, "the active one, or the project's .venv")
    add("--files", action="store_true", help="list every file, with what it holds")
    flags.add_json(add, "every file")


def parse(parser: ArgumentParser, words: list[str]) -> Namespace:
    """Paths may stand before and after the flags."""
    own, after_dashes = flags.split_at_dashes(words)
    args = parser.parse_intermixed_args(own)
    args.paths += after_dashes
    return args


def execute(args: Namespace, machine: Machine) -> int:
    if args.paths and args.python is not None:
        raise BadInputError("give either paths or --python, not both")
    choice = choice_in_project(machine, arch=args.arch, driver=args.driver, python=args.python)
    paths = [match for word in args.paths for match in _expanded(word)]
    if args.arch:
        _refuse_stray_archs(paths)
    result = audit(machine, choice, paths)
    if args.json:
        print(json.dumps(result.to_dict(), indent=2))
    else:
        screen = Screen(machine)
        shows_files = args.files or (args.paths and len(result.files) <= _FEW_FILES)
        lines = [*_heading(result), "", *_matrix(result, screen)]
        lines += [line for file in result.files if shows_files for line in _about(file)]
        if shows_files and result.ok and any("no" in file.runs.values() for file in result.files):
            lines += ["", _ABOUT_SPARE_FILES]
        if result.target["archs"] or result.findings or result.not_judged:
            lines += closing_lines(result.findings, result.not_judged, screen)
        print("\n".join(lines), flush=True)
        if result.python and not result.ok:
            tell(args, "where cudaup knows a build that fits, `cudaup fix` installs it")
    return 0 if result.ok else 1


def _refuse_stray_archs(paths: list[str]) -> None:
    """In `--arch 80 90`, the second word is taken for a path."""
    for path in filterfalse(os.path.lexists, paths):
        try:
            is_arch = bool(parse_archs(path))
        except BadInputError:
            continue
        if is_arch:
            raise BadInputError(
                f"{legible(path)} does not exist\nPut commas between targets, as in --arch 80,90."
            )


def _expanded(word: str) -> list[str]:
    """Windows' shells leave `dist/*.whl` for the program to expand."""
    from glob import glob

    return [word] if os.path.lexists(word) else sorted(glob(word)) or [word]


def _heading(result: Audit) -> list[str]:
    archs, driver = result.target["archs"], result.target["driver"]
    lines = [
        f"Target: {', '.join(archs) or 'none'}; driver: {f'CUDA {driver}' if driver else 'unknown'}"
    ]
    if result.python:
        lines.append(one_line(python_line(result.python, result.python_is_projects)))
    return lines


def _matrix(result: Audit, screen: Screen) -> list[str]:
    if not result.packages:
        return ["No GPU code was found."]
    archs = list(result.packages[0].runs)
    titles = [["PACKAGE", *archs]]
    if not result.target["archs"]:
        titles.append(["", *GENERATIONS.values()])
    rows = [
        [one_line(package.name), *(package.runs[a] + "*" * (a in package.in_part) for a in archs)]
        for package in result.packages
    ]
    widths = widths_of([*titles, *rows])
    lines = ["  ".join(padded(row, widths)).rstrip() for row in titles]
    for row in rows:
        name, *cells = padded(row, widths)
        painted = (screen.paint(cell, _COLOURS[cell.rstrip("* ")]) for cell in cells)
        lines.append("  ".join([name, *painted]).rstrip())
    if any(package.in_part for package in result.packages):
        lines.append("* Some of its files have no code for this GPU; --files lists them.")
    return lines


def _about(file: AuditedFile) -> Iterator[str]:
    yield from ("", one_line(file.path))
    ptx = ", ".join(f"{entry['arch']} (PTX {entry['isa']})" for entry in file.ptx)
    rows = [("machine code", ", ".join(file.sass) or "none"), ("PTX", ptx or "none")]
    rows += [(arch, f"{runs}: it {file.reasons[arch]}") for arch, runs in file.runs.items()]
    if file.problem:
        rows = [("unknown", f"it {file.problem}")]
    yield from (f"  {one_line(line)}" for line in aligned(rows))
