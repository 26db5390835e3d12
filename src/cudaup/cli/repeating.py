"""What `each` and `bisect` share: their flags, one run of the command, and the closing table."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from cudaup.cli import flags
from cudaup.cli.choice import add_choice, announce, choice_from
from cudaup.cli.columns import DIM, GREEN, RED, YELLOW, Screen, one_line, padded, widths_of
from cudaup.cli.terminal import reporter, say, tell, warn
from cudaup.errors import InstallError, RefusedError, headline
from cudaup.inventory.extras import can_use_conda
from cudaup.inventory.stored import is_minimal
from cudaup.light_typing import NamedTuple
from cudaup.model.spec import Spec
from cudaup.model.toolkit import Toolkit
from cudaup.model.version import Version, as_text
from cudaup.ptx.replay import Replay
from cudaup.ptx.selection import Selector, parse_specs
from cudaup.ptx.trials import Trial, plan_for, run_trial, toolkit_id
from cudaup.system.machine import Machine

_COLOURS = {"pass": GREEN, "fail": RED, "refused": YELLOW, "skipped": DIM}
_NEED_ONLY_PTXAS = {"lit", "triton"}


def add_repeating(parser: ArgumentParser) -> None:
    add_choice(parser, several=True)
    flags.add_json(parser.add_argument, "the results, with the command's output on stderr,")
    flags.add_command(parser)


class Line(NamedTuple):
    """A row of the closing table. A release that could not be fetched has no trial."""

    version: Version | None
    status: str
    trial: Trial | None = None
    problem: str | None = None

    @property
    def has_nvcc(self) -> bool:
        return bool(self.trial and self.trial.toolkit.working("nvcc"))

    @property
    def elsewhere(self) -> tuple[str, ...]:
        return self.trial.elsewhere if self.trial else ()

    def to_json(self) -> dict[str, object]:
        trial = self.trial
        return {
            "version": as_text(self.version),
            "release": trial and as_text(trial.toolkit.release),
            "root": trial and trial.toolkit.root,
            "id": trial and toolkit_id(trial.toolkit),
            "status": self.status,
            "exit_status": trial and trial.exit_status,
            "seconds": round(trial.seconds, 3) if trial else 0,
            "problem": self.problem,
            "elsewhere": self.elsewhere,
            "has_nvcc": trial and self.has_nvcc,
        }


class Repeater:
    def __init__(self, args: Namespace, machine: Machine, name: str) -> None:
        self._args = args
        self._machine = machine
        self.command = flags.command_from(args, f"cudaup {name} -- pytest")
        # Each row names its own toolkit, whatever this variable holds.
        environ = {key: value for key, value in machine.environ.items() if key != "CUDAUP_TOOLKIT"}
        self._choice = choice_from(args, machine._replace(environ=environ))
        self.strict = self._choice.strict
        consumers = self._choice.consumers
        self.minimal = bool(consumers) and _NEED_ONLY_PTXAS.issuperset(consumers)
        program = machine.program_name(self.command[0])
        # These run no tool but ptxas.
        self.runs_ptxas = program == "ptxas" or [program, *self.command[1:2]] == ["cudaup", "check"]
        self._needs_nvcc = "nvcc" in (*consumers, program)
        self._warned: set[str] = set()
        self._input = Replay()

    def select(self) -> Selector:
        specs = parse_specs(self._machine, self._args.toolkits)
        return Selector(self._machine, specs, self._choice.python, self.command)

    def present(self, selector: Selector, spec: Spec | None) -> list[Version | None]:
        """The builds that need no download."""
        return [each.version for each in selector.toolkits_of(spec) if not self._can_gain(each)]

    def without_outdone(self, toolkits: list[Toolkit]) -> list[Toolkit]:
        """If nvcc is required, a series that has one is not also tried without."""
        able = {t.version.series for t in toolkits if t.version and "nvcc" in t.components}
        return [
            each
            for each in toolkits
            if not self._needs_nvcc
            or "nvcc" in each.components
            or not (each.version and each.version.series in able)
        ]

    def _can_gain(self, toolkit: Toolkit) -> bool:
        """Whether a download would give its release something that the command needs."""
        if self._needs_nvcc and "nvcc" not in toolkit.components and toolkit.version:
            return toolkit.version >= ((12,) if can_use_conda(self._machine) else (13,))
        return is_minimal(toolkit) and not self.minimal

    def about_lacking(self, lines: Sequence[Line]) -> list[str]:
        """Tests that skip where there is no nvcc would pass for having compiled."""
        passed = [line for line in lines if line.status == "pass" and not line.has_nvcc]
        silent = [str(line.version) for line in passed if not line.elsewhere]
        if not silent or self.minimal or self.runs_ptxas:
            return []
        return [about_no_nvcc(f"the toolkit here has no nvcc for {', '.join(silent)}")]

    def run(self, toolkit: Toolkit, heading: str) -> Line:
        args = self._args
        tell(args, f"[{heading}] {toolkit}")
        try:
            plan = plan_for(self._machine, self._choice, toolkit, self.command, reporter(args))
        except (RefusedError, InstallError) as error:
            warn(args, [str(error)])
            # The row has the root already.
            by_path, by_version = f"toolkit {toolkit.root}", f"toolkit {toolkit.version}"
            problem = headline(error).replace(by_path, by_version)
            return Line(toolkit.version, "refused", Trial(toolkit, None), problem)
        plan.warnings = tuple(each for each in plan.warnings if each not in self._warned)
        self._warned.update(plan.warnings)
        announce(plan, args)
        with self._input.from_the_start():
            trial = run_trial(self._machine, toolkit, plan, self.command, 2 if args.json else None)
        if trial.problem:
            say(trial.problem, "error")
        return Line(toolkit.version, "fail" if trial.exit_status else "pass", trial, trial.problem)


def about_no_nvcc(fact: str) -> str:
    return f"{fact}; if the command needs one, give --for nvcc"


def about_strays(lines: Sequence[Line]) -> list[str]:
    """For each tool that came from another toolkit: where, and the flag that prevents it."""
    rows: dict[str, dict[str, None]] = {}
    for line in lines:
        for remark in line.elsewhere:
            rows.setdefault(remark.partition(" ")[0], {})[str(line.version or "unknown")] = None
    return [
        f"under {', '.join(versions)}, {consumer} came from another toolkit; "
        f"--for {consumer} leaves such releases out"
        for consumer, versions in rows.items()
    ]


def print_table(machine: Machine, lines: Sequence[Line]) -> None:
    screen = Screen(machine)
    rows = [["TOOLKIT", "RESULT", "EXIT", "TIME", "ROOT"]]
    for version, status, trial, _ in lines:
        ran = trial and trial.exit_status is not None
        ending = [str(trial.exit_status), f"{trial.seconds:.1f} s"] if trial and ran else ["-", "-"]
        root = one_line(trial.toolkit.root) if trial else "-"
        rows.append([str(version or "unknown"), status, *ending, root])
    widths = widths_of(rows)
    # A root is never cut. If one does not fit beside the other columns, all go beneath them.
    beside = not screen.is_terminal or sum(widths) + 2 * (len(widths) - 1) <= screen.width
    print(f"\n{'  '.join(padded(rows[0], widths)[: None if beside else -1]).rstrip()}")
    for line, row in zip(lines, rows[1:], strict=True):
        *cells, root = padded(row, widths)
        cells[1] = screen.paint(cells[1], _COLOURS[line.status])
        if beside:
            print("  ".join([*cells, root]).rstrip())
        else:
            print("  ".join(cells).rstrip(), screen.paint(f"  {row[-1]}", DIM), sep="\n")
        for remark in filter(None, [line.problem, *line.elsewhere]):
            print(screen.paint(screen.prose(f"  ! {one_line(remark)}"), YELLOW))
