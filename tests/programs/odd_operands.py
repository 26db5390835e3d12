"""Operands that eager's formulas must survive, or leave alone. It prints what goes wrong."""

import json
import sys

import torch
import torch._dynamo

device = sys.argv[1]
if formulas := sys.modules.get("_cudaup_formulas"):
    formulas.DEVICE = device


def unusual_types(x, y, t):
    whole, pairs = (x * 9).long(), torch.complex(x, y)
    return (
        whole.clone().add_(whole, alpha=3),
        whole.addcmul(whole, whole, value=2),
        whole * 0.5 + whole / 4,
        x.add(whole, alpha=0.3),
        x.half().add(y, alpha=0.3),
        (x > 0).add(y > 0, alpha=True),
        torch.view_as_real(pairs.lerp(pairs * 2, 0.3).add(pairs, alpha=2j)),
        0.999 - x.bfloat16() * 0.999,
    )


def unusual_numbers(x, y, t):
    constant = torch.tensor(0.7, device=device)
    return (
        x / 0,
        x / float("inf"),
        x.sub(2, alpha=3) * True,
        x.lerp(y, -3),
        x.lerp(y[0], y),
        x[:0].add(y[:0], alpha=2),
        t.add(t, alpha=0.1),
        x.addcdiv(y, constant, value=2),
        x * x.size(0) + x / x.size(1) + x.add(y, alpha=x.size(0)),
    )


def tensors_as_scalars(x, y, t):
    return (
        x.clone().add_(y, alpha=t),
        x.clone().add_(2.0, alpha=t),
        x.clone().addcmul_(y, y[0], value=t.double()),
        x.half().addcdiv_(y.half(), y.half().abs() + 1, value=t),
        torch.addcdiv(x, y, y.abs() + 1, value=t),
        torch.addcdiv(x, y, y.abs() + 1, value=0.3),
    )


def lists(x, y, t):
    starts, ends = [x.clone(), t.clone(), x.double()], [y, t * 2, y.double()]
    torch._foreach_lerp_(starts, ends, t)
    torch._foreach_lerp_(starts, ends, [0.1, 0.5, 0.9])
    torch._foreach_addcmul_(starts, ends, ends, [0.1, 0.5, 0.9])
    return torch._foreach_add(starts, ends, alpha=-2), torch._foreach_div(starts, 3)


def with_gradients(x, y, t):
    return (x * 1).addcdiv_(y, y.abs() + 1, value=0.3).lerp(y, 0.7).add_(x, alpha=2).sigmoid()


def results(function, inputs, needs_grad):
    x, y, t = (tensor.clone() for tensor in inputs)
    found = function(x.requires_grad_(needs_grad), y.requires_grad_(needs_grad), t)
    return (found, torch.autograd.grad(found.sum(), (x, y))) if needs_grad else found


problems = {}
torch.manual_seed(0)
inputs = (*torch.randn(2, 5, 33, device=device), torch.tensor(0.25, device=device))
for function in (unusual_types, unusual_numbers, tensors_as_scalars, lists, with_gradients):
    compiled = torch.compile(function, fullgraph=True, dynamic=function is unusual_numbers)
    try:
        found = [results(each, inputs, function is with_gradients) for each in (compiled, function)]
        torch.testing.assert_close(*found, equal_nan=True, rtol=1e-2, atol=1e-2)
    except Exception as error:
        problems[function.__name__] = f"{type(error).__name__}: {error}"[:600]
print(json.dumps(problems))
