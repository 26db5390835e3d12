"""Comparing a whole function, and then finding the operators that differ."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

from cudaup.comparing import causes
from cudaup.comparing.causes import Verdict
from cudaup.comparing.job import GRADIENT, OUTPUT, Function, Job, Results, differences
from cudaup.comparing.probes import Probe, Replayer, ops_of
from cudaup.comparing.recording import CALL_LIMIT, Call, Recorder
from cudaup.comparing.result import Cause, Comparison, Distance, OperatorDifference
from cudaup.comparing.settings import AS_IT_IS, EAGER, EXACT, ExactPlan, Setting, Switchboard
from cudaup.comparing.watching import tensors_among
from cudaup.errors import BadInputError, RefusedError


def compare(
    function: Function, args: tuple[Any, ...], kwargs: dict[str, Any], plan: Callable[[], ExactPlan]
) -> Comparison:
    if not callable(function):
        raise BadInputError(f"compare needs a function or a module, not {type(function).__name__}")
    is_wrapper = hasattr(function, "_torchdynamo_orig_callable")
    if isinstance(function, torch._dynamo.OptimizedModule) or (
        is_wrapper and not getattr(function, "_torchdynamo_disable", False)
    ):
        raise BadInputError(
            "compare was given a function that is already compiled\n"
            "Give it the one that torch.compile was given. For options of Inductor's, call it "
            "within torch._inductor.config.patch(...)."
        )
    switchboard = Switchboard(plan)
    with switchboard.compiling(EAGER):
        job = Job(function, args, kwargs)
    return _Comparer(job, switchboard).compare()


class _Comparer:
    def __init__(self, job: Job, switchboard: Switchboard) -> None:
        self._job, self._switchboard = job, switchboard
        self._replayer, self._recorder = Replayer(switchboard), Recorder()
        self._eager = self._run(EAGER)
        self._on_gpu = any(tensor.is_cuda for tensor in tensors_among(list(self._eager.values())))

    def compare(self) -> Comparison:
        if not self._eager:
            raise BadInputError(
                "the function gives no tensor or number, and reaches no tensor, "
                "so there is nothing to compare"
            )
        found = Comparison(len(self._eager), differences(self._eager, self._run(EAGER)))
        if not found.equal:
            found = self._with_unrepeatable_operators(found)
        else:
            found = replace(found, differences=differences(self._eager, self._run_compiled()))
            found = found if found.equal else self._with_causes(found)
        return replace(found, notes=(*found.notes, *self._notes(found.equal)))

    def _run(self, setting: Setting) -> Results:
        with self._switchboard.compiling(setting) as compile_:
            return self._job.run(compile_)

    def _run_compiled(self) -> Results:
        statistics = torch._dynamo.utils.counters["stats"]
        before = statistics["unique_graphs"]
        results = self._run(AS_IT_IS)
        if statistics["unique_graphs"] == before:
            raise RefusedError(
                "torch.compile compiled nothing, so the two runs would be equal by default\n"
                "The function calls no operator that Dynamo traces, or compiling is turned off, "
                "as by TORCH_COMPILE_DISABLE."
            )
        return results

    def _with_unrepeatable_operators(self, found: Comparison) -> Comparison:
        verdict = Verdict((Cause.NONDETERMINISTIC,), cured=False)
        probes = self._differing_probes(found, EAGER)
        operators = tuple(_described(probe, gap, verdict) for probe, gap in probes.items())
        return replace(
            found,
            operators=operators,
            causes=verdict.names,
            cured_by_exact=False,
            repeatable=False,
        )

    def _with_causes(self, found: Comparison) -> Comparison:
        plan = self._switchboard.plan()
        probes = self._differing_probes(found, AS_IT_IS)
        by_chance = {p: verdict for p in probes if (verdict := causes.plain_verdict(ops_of(p)))}
        others = [probe for probe in probes if probe not in by_chance]
        verdicts = causes.judge(others, self._replayer.differing, _lasting_cause, self._on_gpu)
        verdicts |= by_chance
        # A later setting may have failed to compile what the first one could.
        probes = {p: gap for p, gap in probes.items() if p.call not in self._replayer.failed}
        if probes:
            is_cured = not by_chance and not self._whole_differs(EXACT, [None])
            whole = verdicts[next(iter(probes))]._replace(cured=is_cured)
        else:
            whole = self._whole_verdict()
        if not plan.environ:  # the switches showed the cause, but --exact would not set them
            verdicts = {probe: verdicts[probe]._replace(cured=False) for probe in probes}
            whole = whole._replace(cured=False)
        return replace(
            found,
            operators=tuple(_described(p, gap, verdicts[p]) for p, gap in probes.items()),
            causes=whole.names,
            cured_by_exact=whole.cured,
            # On the CPU, what a plan says of targets and libdevice is beside the point.
            notes=plan.warnings if self._on_gpu or not plan.environ else (),
        )

    def _whole_verdict(self) -> Verdict:
        verdicts = causes.judge([None], self._whole_differs, lambda _: Cause.UNKNOWN, self._on_gpu)
        return verdicts[None]

    def _whole_differs(self, setting: Setting, whole: list[None]) -> list[None]:
        return whole if differences(self._eager, self._run(setting)) else []

    def _differing_probes(self, found: Comparison, setting: Setting) -> dict[Probe, Distance]:
        """One for each call that differs, in the order of running: forward, and then backward."""
        calls, with_backward = self._suspects(found)
        directions = (False, True) if with_backward else (False,)
        alone = [
            Probe(call, (), backward)
            for call in calls
            for backward in directions
            if any(call.needs_grad) or not backward
        ]
        gaps = self._replayer.differing(setting, alone)
        if setting.backend:
            gaps |= self._replayer.differing(setting, _with_feeders(alone, gaps))
        # A gradient that comes from a differing result says nothing new.
        forward = {probe.call: probe for probe in gaps if not probe.backward}
        backward = {probe.call: probe for probe in gaps if probe.call not in forward}
        ordered = [*map(forward.get, calls), *map(backward.get, reversed(calls))]
        return {p: gaps[p] for p in ordered if p and p.call not in self._replayer.failed}

    def _suspects(self, found: Comparison) -> tuple[list[Call], bool]:
        """The calls that lead to a differing result, and whether their gradients count."""
        with self._switchboard.compiling(EAGER):
            results = self._job.run(self._recorder.around)
        keys = [(value.kind, value.name) for value in found.differences]
        of_gradient = any(kind == GRADIENT for kind, _ in keys)
        keys += [key for key in results if of_gradient and key[0] == OUTPUT]
        calls = self._recorder.calls_behind(results.get(key) for key in keys)
        return calls, of_gradient or self._recorder.ran_backward

    def _notes(self, equal: bool) -> list[str]:
        notes = []
        if self._on_gpu and not equal and self._job.has_uncapturable_optimizer():
            notes.append(
                "Dynamo makes an optimizer capturable, which is another formula; "
                "create it with capturable=True, so that eager uses that too"
            )
        if self._job.no_gradients and not any(kind == GRADIENT for kind, _ in self._eager):
            notes.append(f"the outputs' gradients were not compared: {self._job.no_gradients}")
        if self._recorder.skipped:
            total = CALL_LIMIT + self._recorder.skipped
            notes.append(f"only the first {CALL_LIMIT} of {total:,} operators were examined")
        if names := sorted({call.name for call in self._replayer.failed}):
            notes.append(f"these could not be compiled alone: {', '.join(names)}")
        return notes


def _with_feeders(alone: Sequence[Probe], differing: dict[Probe, Distance]) -> list[Probe]:
    """For each call that is equal alone, a probe with those of its feeders that are too."""
    probes = []
    for call, _, backward in alone:
        feeders = dict.fromkeys(feeder for feeder, _ in call.fed_by.values())
        equal = [
            each
            for each in (call, *feeders)
            if Probe(each) not in differing and Probe(each, (), backward) not in differing
            if each.autocast == call.autocast and not causes.draws_random_numbers(each.ops)
        ]
        if len(equal) > 1 and equal[0] is call:
            probes.append(Probe(call, tuple(equal[1:]), backward))
    return probes


def _lasting_cause(probe: Probe) -> Cause:
    if probe.feeders:
        return Cause.FUSION
    return Cause.REDUCTION if causes.reduces(ops_of(probe)) else Cause.ALGORITHM


def _described(probe: Probe, gap: Distance, verdict: Verdict) -> OperatorDifference:
    call, feeders = probe.call, tuple(feeder.name for feeder in probe.feeders)
    where = (call.file, call.line, call.source)
    return OperatorDifference(
        call.name, probe.backward, feeders, *where, gap, verdict.names, verdict.cured
    )
