"""Running one command under several toolkits."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from functools import partial

from cudaup.advice.reader import Audience
from cudaup.consumers import CONSUMERS
from cudaup.each.line import Line
from cudaup.each.replay import Replay
from cudaup.each.rows import Job, Trial, plan_for, run_trial
from cudaup.errors import InstallError, RefusedError, headline
from cudaup.inventory.conda_support import can_use_conda
from cudaup.inventory.stored import is_in_own_store, is_minimal
from cudaup.model.choice import Choice
from cudaup.model.fix import Message
from cudaup.model.releases import can_get_nvcc
from cudaup.model.request import Request
from cudaup.model.spec import Spec, parse_spec
from cudaup.model.toolkit import Toolkit
from cudaup.model.version import Version
from cudaup.plan.result import Plan
from cudaup.selection.fetching import fetch_missing
from cudaup.selection.row_notes import SKIPPED
from cudaup.selection.selector import Selector
from cudaup.system.folders import work_folders
from cudaup.system.machine import Machine
from cudaup.system.stopping import orderly_stop


class Repeater:
    """Call `run` within `series`. `parts` are those of --with, which each row's toolkit gets."""

    def __init__(
        self,
        machine: Machine,
        choice: Choice,
        specs: list[Spec],
        parts: frozenset[str],
        job: Job,
        audience: Audience,
    ) -> None:
        self.machine, self.choice, self.audience = machine, choice, audience
        self.command = job.command
        self._specs, self._parts, self._job = specs, parts, job
        self._notes_folder = ""
        consumers = self.choice.consumers
        need_only_ptxas = {record.name for record in CONSUMERS if record.needs_only_ptxas}
        self.minimal = bool(consumers) and need_only_ptxas.issuperset(consumers)
        program = machine.program_name(self.command[0])
        # `check` takes the row's own ptxas, so what the plan does for other tools is no news.
        self._runs_check = [program, *self.command[1:2]] == ["cudaup", "check"]
        # These run no tool but ptxas.
        self.runs_ptxas = program == "ptxas" or self._runs_check
        self._needs_nvcc = "nvcc" in (*consumers, program)
        self._warned: set[Message] = set()
        self._input = Replay()

    def select(self) -> Selector:
        return Selector(self.machine, self._specs, self.choice.python, self.command)

    def present(self, selector: Selector, spec: Spec | None) -> list[Version | None]:
        """The builds that need no download."""
        return [
            toolkit.version for toolkit in selector.toolkits_of(spec) if not self._can_gain(toolkit)
        ]

    def _without_outdone(self, toolkits: list[Toolkit]) -> list[Toolkit]:
        """If nvcc is required, a series that has one is not also tried without."""
        able = {t.version.series for t in toolkits if t.version and "nvcc" in t.components}
        return [
            toolkit
            for toolkit in toolkits
            if not self._needs_nvcc
            or "nvcc" in toolkit.components
            or not (toolkit.version and toolkit.version.series in able)
        ]

    def _can_gain(self, toolkit: Toolkit) -> bool:
        """Whether a download would give its release something that the command needs."""
        if self._needs_nvcc and "nvcc" not in toolkit.components and toolkit.version:
            return can_get_nvcc(toolkit.version, can_use_conda(self.machine))
        return is_minimal(toolkit) and not self.minimal

    @contextlib.contextmanager
    def series(self) -> Iterator[None]:
        """The rows share a folder, in which each `cudaup check` leaves a note."""
        with orderly_stop(), contextlib.ExitStack() as stack:
            for parent in (self.machine.environ.get("TMPDIR"), *work_folders(self.machine, "each")):
                with contextlib.suppress(OSError):
                    folder = tempfile.TemporaryDirectory(
                        prefix="cudaup-rows-", dir=parent, ignore_cleanup_errors=True
                    )
                    self._notes_folder = os.path.abspath(stack.enter_context(folder))
                    break
            yield

    def _with_parts(self, toolkit: Toolkit) -> Toolkit:
        """Return the stored toolkit of this build, once it has the parts of --with.

        A toolkit that is not cudaup's is never added to. Unlike `run`, a row borrows no library
        from the Python's wheels, as every patch release of a series would get the same one.
        """
        if not self._parts:
            return toolkit
        from cudaup.store.install import held_for, install

        if not toolkit.version:
            raise RefusedError(f"the release of {toolkit.root} is unknown, so it cannot get parts")
        is_own = is_in_own_store(self.machine, toolkit.root)
        spec = Spec(toolkit.root) if is_own else parse_spec(str(toolkit.version))
        request = Request(spec, self._parts, self.minimal)
        return held_for(self.machine, request) or install(
            self.machine, request, self.audience.report
        )

    def run(self, toolkit: Toolkit, heading: str) -> Line:
        audience = self.audience
        if audience.report:
            audience.report(f"[{heading}] {toolkit}")
        try:
            toolkit = self._with_parts(toolkit)
            row = plan_for(self.machine, self.choice, toolkit, self.command, audience)
        except (RefusedError, InstallError) as error:
            audience.warn(refusal := audience.reader.error(error))
            # The row has the root already.
            by_path, by_version = f"toolkit {toolkit.root}", f"toolkit {toolkit.version}"
            problem = headline(refusal).replace(by_path, by_version)
            return Line(toolkit.version, "refused", Trial(toolkit, None), problem)
        if not self._runs_check:
            self._announce(row.plan)
        with self._input.from_the_start():
            trial = run_trial(self.machine, row, self._job, self._notes_folder, audience)
        if self._runs_check:
            trial = trial._replace(elsewhere=())
        if self.runs_ptxas:  # which takes its target from its own arguments
            trial = trial._replace(unfit=None)
        if trial.problem:
            audience.fail(trial.problem)
        if trial.check_status == SKIPPED:
            return Line(toolkit.version, "skipped", trial, "it does not support the input")
        return Line(toolkit.version, "fail" if trial.exit_status else "pass", trial, trial.problem)

    def _announce(self, plan: Plan) -> None:
        for message in plan.warning_messages:
            if message not in self._warned:
                self._warned.add(message)
                self.audience.warn(message)
        for note in plan.notes:
            self.audience.note(note)

    def run_all(self, fail_fast: bool) -> list[Line]:
        """What `cudaup each` does."""
        selector = self.select()
        if self.choice.install:
            present = partial(self.present, selector)
            fetch_missing(
                self.machine, selector, present, self.minimal, self.choice.strict, self.audience
            )
            selector = self.select()
        toolkits = self._without_outdone(selector.toolkits())
        if self._parts:  # the toolkits of one build would all become one stored toolkit
            by_preference = sorted(toolkits, key=lambda t: is_in_own_store(self.machine, t.root))
            kept = {toolkit.version or toolkit.root: toolkit for toolkit in by_preference}
            toolkits = [toolkit for toolkit in toolkits if toolkit in kept.values()]
        self.pass_on_warnings(selector)
        lines: list[Line] = []
        with self.series():
            for number, toolkit in enumerate(toolkits, 1):
                if fail_fast and any(line.status == "fail" for line in lines):
                    lines.append(Line(toolkit.version, "skipped", Trial(toolkit, None)))
                else:
                    lines.append(self.run(toolkit, f"{number}/{len(toolkits)}"))
        return lines

    def pass_on_warnings(self, selector: Selector) -> None:
        for warning in dict.fromkeys(selector.warnings):
            self.audience.warn(warning)
