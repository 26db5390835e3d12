"""What users give `cudaup.compare`, on the CPU. Each case asserts; arguments choose them."""

import copy
import json
import os
import random
import sys
import threading
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import torch
import torch.nn.functional as F
from torch import nn

import cudaup

torch.manual_seed(0)
X = torch.randn(8, 64)
MODEL = nn.Sequential(nn.Linear(64, 32), nn.BatchNorm1d(32), nn.ReLU())
OPTIMIZER = torch.optim.SGD(MODEL.parameters(), lr=0.1, momentum=0.9)
SCHEDULER = torch.optim.lr_scheduler.StepLR(OPTIMIZER, 1)


def refusal(kind, *arguments):
    try:
        cudaup.compare(*arguments)
    except kind as error:
        return str(error)
    raise AssertionError("it was not refused")


def causes(comparison):
    return [(found.operator.split(".")[-1], *found.causes) for found in comparison.operators]


def equal():
    def function(x, *, function):
        return {"y": x.relu() + function, "n": 3}

    before = dict(os.environ)
    found = cudaup.compare(function, X.clone().requires_grad_() * 1, function=2)
    assert found and found.equal and found.first is None and found.cured_by_exact is None
    # Two outputs, the input, and its gradient.
    assert found.compared == 4 and "bit-equal" in str(found)
    assert json.loads(json.dumps(found.to_dict()))["equal"] and os.environ == before


def changed_input_and_dead_code():
    def function(x, y):
        unused = x.sum(-1)  # noqa: F841
        x.addcdiv_(y, y.abs() + 1, value=0.3)

    x = X.clone()
    found = cudaup.compare(function, x, X.flip(0))
    assert torch.equal(x, X)
    assert [(value.name, value.kind) for value in found.differences] == [("args[0]", "state")]
    assert not found and found.first.source == "x.addcdiv_(y, y.abs() + 1, value=0.3)"
    assert (found.first.file, found.first.line) == (__file__, function.__code__.co_firstlineno + 2)
    assert [name for name, _ in causes(found)] == ["addcdiv_"]
    assert found.first.distance == found.differences[0].distance


def gradient_alone():
    scale = torch.randn(64, requires_grad=True)
    found = cudaup.compare(lambda x: x * scale, torch.randn(4096, 64))
    assert [(value.name, value.kind) for value in found.differences] == [
        ("the gradient of scale", "gradient")
    ]
    assert found.first.backward and causes(found) == [("mul", "reduction-order")]
    assert scale.grad is None


def training_step():
    def step(x):
        loss = F.softmax(MODEL(x), -1).pow(7).sum()
        loss.backward()
        OPTIMIZER.step()
        OPTIMIZER.zero_grad()
        return loss

    before, seed = copy.deepcopy(MODEL.state_dict()), torch.get_rng_state()
    found = cudaup.compare(step, X)
    assert found.repeatable and not found.equal and found.operators
    assert any("momentum_buffer" in value.name for value in found.differences)
    torch.testing.assert_close(MODEL.state_dict(), before, rtol=0, atol=0)
    assert not OPTIMIZER.state and all(param.grad is None for param in MODEL.parameters())
    assert torch.equal(seed, torch.get_rng_state())


def optimizer_step():
    weight = nn.Parameter(X.clone())
    weight.grad = X.flip(0)
    optimizer = torch.optim.RMSprop([weight])
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)  # it wraps the step
    found = cudaup.compare(optimizer.step)
    assert found.repeatable and found.causes == ("dynamo-rewrite",), found
    assert Path(found.first.file).name == "rmsprop.py"
    assert torch.equal(weight, X) and not optimizer.state and scheduler.last_epoch == 0


def state_out_of_reach():
    class Counter(nn.Module):
        total = torch.ones(64)

        def forward(self, x):
            return x + Counter.total.add_(1)

    assert cudaup.compare(Counter(), X).equal
    assert torch.equal(Counter.total, torch.ones(64))


def eager_that_differs_from_itself():
    found = cudaup.compare(lambda x: x + random.random(), X)
    assert not found and not found.repeatable and found.causes == ("nondeterministic",)
    assert str(found).startswith("Eager differs from itself")


def another_path_when_compiled():
    found = cudaup.compare(lambda x: x + (2 if torch.compiler.is_compiling() else 1), X)
    assert (found.first, found.causes, found.cured_by_exact) == (None, ("dynamo-rewrite",), False)


def signs_of_zero_and_nans():
    def function(x):
        compiled = torch.compiler.is_compiling()
        return x * float("nan") * (-1 if compiled else 1), x.abs() * (-0.0 if compiled else 0.0)

    found = cudaup.compare(function, X.half())
    assert [(value.name, value.distance.max_ulp) for value in found.differences] == [
        ("output[1]", 1)
    ]


def rounding_that_exact_cures():
    inputs = torch.randn(3, 1024).bfloat16()
    found = cudaup.compare(lambda a, b, c: a * b + c, *inputs)
    assert causes(found) == [("add", "fusion")] and found.first.fused_with == ("torch.Tensor.mul",)
    has_triton = bool(find_spec("triton"))
    assert found.first.cured_by_exact == found.cured_by_exact == has_triton, found
    assert has_triton or "no Triton" in str(found)
    # Nothing of --exact stays switched on.
    assert not torch.equal(
        torch.compile(lambda a, b, c: a * b + c)(*inputs),
        torch.compile(lambda a, b, c: a * b + c, backend="eager")(*inputs),
    )


def a_refused_plan():
    with mock.patch.dict(os.environ, CUDAUP_TOOLKIT="9.2"):
        found = cudaup.compare(lambda a, b, c: a * b + c, *torch.randn(3, 1024).bfloat16())
    assert found.causes == ("fusion",) and not found.cured_by_exact
    assert found.notes[0].startswith("--exact is refused here") and "9.2" in found.notes[0]


def refusals():
    assert "already compiled" in refusal(cudaup.BadInputError, torch.compile(MODEL), X)
    assert "already compiled" in refusal(cudaup.BadInputError, torch.compile(torch.sin), X)
    assert "not Tensor" in refusal(cudaup.BadInputError, X)
    assert "lock" in refusal(cudaup.BadInputError, lambda x, lock: x + 1, X, threading.Lock())
    assert "nothing to compare" in refusal(cudaup.BadInputError, lambda: None)
    assert "compiled nothing" in refusal(cudaup.RefusedError, lambda x: x, X)
    assert "division" in refusal(ZeroDivisionError, lambda x: x.add_(1) + 1 / 0, x := X.clone())
    assert torch.equal(x, X)


for name in sys.argv[1:]:
    globals()[name]()
    print(name)
