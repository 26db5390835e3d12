"""`cudaup list`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from cudaup.cli import flags
from cudaup.cli.columns import DIM, RED, Screen, one_line, padded, width_of, widths_of
from cudaup.cli.plans.available import available_json, print_available
from cudaup.cli.reports import print_report, toolkit_json
from cudaup.cli.store import options
from cudaup.cli.terminal import tell
from cudaup.consumers.lookup import take_inventory
from cudaup.errors import BadInputError
from cudaup.inventory.probe_cache import ProbeCache
from cudaup.inventory.stored import entry_around, read_entry
from cudaup.model.arch import span_of
from cudaup.model.parts import COMPILERS, EVERYTHING, with_dependencies
from cudaup.model.text import spoken_size
from cudaup.model.toolkit import Origin, Toolkit
from cudaup.plan.ranking import newest_first
from cudaup.store.cleaning import cache_contents
from cudaup.system.files import disk_use
from cudaup.system.machine import Machine

DESCRIPTION = (
    "Show every CUDA toolkit on this machine, newest first, with its broken parts. Then show "
    "the disk space that cudaup uses, and each place that it had to skip. CUDAUP_PATH names "
    "more places to search."
)
EXAMPLES = """\
  cudaup list
  cudaup list --python .venv --json
  cudaup list --available"""

_HEADLINE_PARTS = ("nvcc", "ptxas", "tileiras", "libnvvm", "nvrtc", "cudart", "libdevice")


def configure(parser: ArgumentParser) -> None:
    flags.add_python(parser.add_argument)
    parser.add_argument(
        "--available", action="store_true", help="show the releases that can be installed"
    )
    options.add_source(parser)
    flags.add_json(parser.add_argument, "every component")


def execute(args: Namespace, machine: Machine) -> int:
    inventory = take_inventory(machine, ProbeCache(machine), args.python)
    toolkits = newest_first(inventory.toolkits)
    skipped = list(dict.fromkeys((p.path, p.found_by, p.problem) for p in inventory.skipped))
    sizes = {t.root: _disk_use(t) for t in toolkits if t.kind is Origin.STORE}
    if args.source is not None and not args.available:
        raise BadInputError("--from is a source of releases to install, so it needs --available")
    more = None
    if args.available:
        more = available_json(args, options.with_source(args, machine), toolkits)
    if args.json:
        print_report(
            toolkits=[{**toolkit_json(t), "disk_bytes": sizes.get(t.root)} for t in toolkits],
            skipped=[dict(zip(("path", "found_by", "problem"), s, strict=True)) for s in skipped],
            cache_bytes=_cache_use(machine),
            **({} if more is None else {"available": more}),
        )
        return 0
    if more is not None:
        print_available(args, more)
        return 0
    screen = Screen(machine)
    if toolkits:
        print("\n".join(_table(screen, toolkits, sizes)))
    else:
        tell(args, "no CUDA toolkit found; `cudaup install 13` fetches one")
    if sizes:
        total, cached = spoken_size(sum(sizes.values())), spoken_size(_cache_use(machine))
        print(f"disk use: {total} in stored toolkits, {cached} in the cache")
    for path, found_by, problem in skipped:
        print(screen.prose(one_line(f"skipped {path!r} ({found_by}): {problem}")))
    return 0


def _disk_use(toolkit: Toolkit) -> int:
    path = entry_around(toolkit.root) or toolkit.root
    entry = read_entry(path)
    return entry.disk_bytes if entry and isinstance(entry.disk_bytes, int) else disk_use(path)


def _further_parts(toolkit: Toolkit) -> list[str]:
    """What --with has added to a stored toolkit, and that is no component."""
    entry = read_entry(entry_around(toolkit.root) or "") if toolkit.kind is Origin.STORE else None
    parts = entry.selection.parts if entry else frozenset()
    if EVERYTHING in parts:
        return [EVERYTHING]
    return sorted(parts - with_dependencies(COMPILERS) - set(_HEADLINE_PARTS))


def _cache_use(machine: Machine) -> int:
    return sum(map(disk_use, cache_contents(machine)))


def _table(screen: Screen, toolkits: list[Toolkit], sizes: dict[str, int]) -> Iterator[str]:
    """A root is never cut. If one does not fit beside the other columns, all go beneath them."""
    rows = [("VERSION", "ORIGIN", "PTX", "ARCHS")]
    for toolkit in toolkits:
        version = str(toolkit.version or ("broken" if toolkit.problems else "unknown"))
        rows.append((version, toolkit.origin, str(toolkit.ptx_isa or "-"), span_of(toolkit.archs)))
    widths = widths_of(rows)
    heading, *starts = ("  ".join([*padded(row, widths), ""]) for row in rows)
    roots = [one_line(toolkit.root) for toolkit in toolkits]
    beside = not screen.is_terminal or len(heading) + max(map(width_of, roots)) <= screen.width
    margin = " " * (len(heading) if beside else 2)
    yield heading + ("ROOT AND CONTENTS" if beside else "CONTENTS AND ROOT")
    for toolkit, start, root in zip(toolkits, starts, roots, strict=True):
        size = f" ({spoken_size(sizes[toolkit.root])})" if toolkit.root in sizes else ""
        contents = ", ".join([_contents(toolkit), *_further_parts(toolkit)]) + size
        contents = screen.prose(" " * len(heading) + contents, hanging=0)
        if beside:
            yield from (start + root, screen.paint(contents, DIM))
        else:
            yield from (start + contents.lstrip(), screen.paint(margin + root, DIM))
        for problem in filter(None, (*toolkit.problems, toolkit.mix)):
            yield screen.paint(screen.prose(f"{margin}! {one_line(problem)}"), RED)


def _contents(toolkit: Toolkit) -> str:
    names = list(toolkit.parts(_HEADLINE_PARTS) or toolkit.parts(toolkit.components))
    if second := toolkit.working("ptxas-blackwell"):
        names.append(str(second))
    return ", ".join(names) or "nothing usable"
