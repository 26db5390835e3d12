"""Compare a compiled optimizer with the eager one, after some steps on seeded gradients."""

import inspect
import time
from operator import attrgetter
from typing import Any

import samples  # type: ignore[import-not-found]
import torch

STEPS = 20
VALUES = 1 << 16


def compare(name: str, foreach: bool) -> dict[str, Any]:
    """The fields are those of a function's result. `inputs` counts the parameters' values."""
    start = time.perf_counter()
    eager, compiled = (_trained(name, foreach, compiled) for compiled in (False, True))
    count, nans, distance, place = samples.compare(eager, compiled)
    ends = {"eager": samples.in_hex(eager[place]), "compiled": samples.in_hex(compiled[place])}
    first = samples.in_hex(next(_seeded())[place])
    return {
        "inputs": VALUES,
        "differing": count,
        "lone_nans": nans,
        "max_ulp": distance,
        "example": {"inputs": [first], **ends} if count else None,
        "seconds": round(time.perf_counter() - start, 5),
    }


def _seeded() -> Any:
    """The parameters' first values, and then a gradient for each step."""
    generator = torch.Generator().manual_seed(0)
    return iter(torch.randn(STEPS + 1, VALUES, generator=generator).cuda())


def _trained(name: str, foreach: bool, compiled: bool) -> Any:
    kind = attrgetter(name)(torch)
    # Dynamo makes every optimizer capturable, which is another formula in eager too.
    options = {"lr": 1e-3, "weight_decay": 0.01, "momentum": 0.9, "capturable": True}
    taken = inspect.signature(kind).parameters
    options = {key: value for key, value in options.items() if key in taken}
    values = _seeded()
    parameter = torch.nn.Parameter(next(values).clone())
    parameter.grad = torch.zeros_like(parameter)
    step = kind([parameter], foreach=foreach, **options).step
    statistics = torch._dynamo.utils.counters["stats"]
    graphs = statistics["unique_graphs"]
    if compiled:
        torch.compiler.reset()
        step = torch.compile(step, options={"triton.autotune_pointwise": False})
    for gradient in values:
        parameter.grad.copy_(gradient)
        step()
    if compiled and statistics["unique_graphs"] == graphs:
        raise RuntimeError("torch.compile left the step uncompiled")
    return parameter.detach()
