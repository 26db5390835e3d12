"""Replaying recorded calls, each on eager's inputs, so that no difference is inherited."""

import contextlib
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_map_only

from cudaup.comparing.job import same_random_numbers
from cudaup.comparing.recording import Call
from cudaup.comparing.result import Distance
from cudaup.comparing.settings import Setting, Switchboard
from cudaup.comparing.values import distance, gradients
from cudaup.comparing.watching import Watcher


class Probe(NamedTuple):
    """A call alone, or with the calls that feed it, which the compiler may fuse with it."""

    call: Call
    feeders: tuple[Call, ...] = ()
    # Whether the gradients of its inputs are compared, in place of its results.
    backward: bool = False


class Replayer:
    def __init__(self, switchboard: Switchboard) -> None:
        self._switchboard = switchboard
        # The calls that could not be replayed, and so are not judged.
        self.failed: set[Call] = set()

    def differing(self, setting: Setting, probes: Iterable[Probe]) -> dict[Probe, Distance]:
        """Many probes share one compilation, as independent parts of one graph."""
        batches = defaultdict(list)
        for probe in probes:
            batches[probe.call.autocast].append(probe)
        found = (pair for batch in batches.values() for pair in self._measure(setting, batch))
        return {probe: gap for probe, gap in found if gap.differing}

    def _measure(self, setting: Setting, probes: Sequence[Probe]) -> list[tuple[Probe, Distance]]:
        try:
            graph = _Graph(probes)
            eager = graph.run(graph.module())
            with self._switchboard.compiling(setting) as compile_:
                compiled = graph.run(compile_(graph.module()))
        except Exception:  # whichever call it was, the others can still be judged
            if len(probes) == 1:
                self.failed.add(probes[0].call)
                # It was not seen to be equal, so no switch may count as its cure.
                return [(probes[0], Distance(1, 1))]
            half = len(probes) // 2
            return [*self._measure(setting, probes[:half]), *self._measure(setting, probes[half:])]
        return [
            (probe, sum(map(distance, ones, others), Distance(0, 0)))
            for probe, ones, others in zip(probes, eager, compiled, strict=True)
        ]


def ops_of(probe: Probe) -> list[Any]:
    """The ATen operators that eager runs for it."""
    if not probe.backward:
        return [op for call in (*probe.feeders, probe.call) for op in call.ops]
    graph, ops = _Graph([probe]), []
    graph.run(graph.module(), Watcher(lambda op, *_: ops.append(op)))
    # The seeded weights of the gradient are drawn there too.
    return [op for op in ops if op.overloadpacket is not torch.ops.aten.randn]


class _Graph:
    """The probes as straight Python code, which Dynamo traces as it does the user's."""

    def __init__(self, probes: Sequence[Probe]) -> None:
        self._probes, self._graph = probes, torch.fx.Graph()
        self._inputs: list[tuple[Any, bool]] = []
        self._list = self._graph.placeholder("inputs")
        # A call's forward and backward probes share their nodes.
        outputs, self._parts = [], {}
        for call, feeders in dict.fromkeys(probe[:2] for probe in probes):
            start = len(self._inputs)
            outputs.append(self._add(call, {feeder: self._add(feeder, {}) for feeder in feeders}))
            self._parts[call, feeders] = len(outputs) - 1, slice(start, len(self._inputs))
        self._graph.output(outputs)

    def module(self) -> Any:
        return torch.fx.GraphModule(torch.nn.Module(), self._graph)

    def run(self, module: Any, around_backward: Any = None) -> list[Sequence[Any]]:
        inputs = [tensor.clone().requires_grad_(needed) for tensor, needed in self._inputs]
        with same_random_numbers(), torch.enable_grad(), _autocast(self._probes[0].call):
            outputs = module(inputs)
        if any(probe.backward for probe in self._probes):
            leaves = [tensor for tensor in inputs if tensor.requires_grad]
            with around_backward or contextlib.nullcontext():
                found = iter(gradients([value for part in outputs for value in part], leaves))
            inputs = [next(found) if tensor.requires_grad else None for tensor in inputs]
        parts = [self._parts[probe[:2]] for probe in self._probes]
        return [
            inputs[span] if probe.backward else outputs[place]
            for probe, (place, span) in zip(self._probes, parts, strict=True)
        ]

    def _add(self, call: Call, feeders: dict[Call, list[Any]]) -> list[Any]:
        """The nodes of what the call gives: its results, and then the inputs that it changes."""
        graph, nodes = self._graph, []
        for place, tensor in enumerate(call.inputs):
            feeder, position = call.fed_by.get(place, (None, 0))
            if feeder in feeders:
                node = feeders[feeder][position]
            else:
                node = graph.call_function(operator.getitem, (self._list, len(self._inputs)))
                self._inputs.append((tensor, call.needs_grad[place]))
            nodes.append(graph.call_method("clone", (node,)) if place in call.changes else node)
        remaining = iter(nodes)
        args, kwargs = tree_map_only(torch.Tensor, lambda _: next(remaining), call.arguments)
        if call.is_method:
            result = graph.call_method(call.function.__name__, tuple(args), kwargs)
        else:
            result = graph.call_function(call.function, tuple(args), kwargs)
        results = [result]
        if call.returns is not None:
            results = [graph.call_function(operator.getitem, (result, n)) for n in call.returns]
        return [*results, *(nodes[place] for place in call.changes)]


@contextlib.contextmanager
def _autocast(call: Call) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for device in ("cpu", "cuda") if torch.cuda.is_initialized() else ("cpu",):
            dtype = dict(call.autocast).get(device)
            stack.enter_context(torch.autocast(device, dtype, enabled=bool(dtype)))
        yield
