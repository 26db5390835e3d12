"""Optimizers, eager against compiled. Run with `PART OF`, it prints that share of the table."""

import contextlib
import inspect
import json
import sys

import torch

NAMES = "Adam AdamW Adamax NAdam RAdam RMSprop Adadelta SGD Adagrad ASGD Rprop"
EXTRAS = {
    "Adam amsgrad": {"amsgrad": True, "maximize": True, "betas": (0.3, 0.99)},
    "AdamW tensor-betas": {"betas": "tensors", "lr": "gpu"},
    "AdamW scheduled": {"schedule": True},
    "SGD scheduled": {"schedule": True, "momentum": 0.9},
    "SGD nesterov": {"momentum": 0.9, "nesterov": True, "weight_decay": 0.01},
    "RMSprop centered": {"centered": True, "momentum": 0.9},
    "Adagrad lr-decay": {"lr_decay": 0.01},
    "AdamW float64": {"dtype": torch.float64},
    "AdamW bfloat16": {"dtype": torch.bfloat16},
}


def cases():
    """A tensor learning rate is named by where it lives."""
    options = {}
    for name in NAMES.split():
        usual = {"momentum": 0.9} if name == "SGD" else {}
        decay = usual if name == "Rprop" else {**usual, "weight_decay": 0.01}
        options[f"{name} plain"] = usual
        options[f"{name} decay"] = decay
        options[f"{name} gpu-rate"] = {**decay, "lr": "gpu"}
        options[f"{name} cpu-rate"] = {**decay, "lr": "cpu"}
    return {
        f"{name} {'foreach' if foreach else 'single'}": (name.split()[0], foreach, given)
        for name, given in {**options, **EXTRAS}.items()
        for foreach in (True, False)
    }


def differing(case, device, around_eager=contextlib.nullcontext):
    """How many values of the parameters and the state differ after 20 steps."""
    ends = []
    for compiled in (False, True):
        torch._dynamo.reset()
        ends.append(trained(case, device, compiled, around_eager))
    return sum(
        int((one.cpu().view(torch.uint8) != other.cpu().view(torch.uint8)).any(-1).sum())
        for one, other in zip(*ends, strict=True)
    )


def trained(case, device, compiled, around_eager):
    name, foreach, options = case
    kind, options = getattr(torch.optim, name), {"lr": 1e-3, **options}
    dtype, schedule = options.pop("dtype", torch.float32), options.pop("schedule", False)
    if isinstance(options["lr"], str):
        options["lr"] = torch.tensor(1e-3, device=device if options["lr"] == "gpu" else "cpu")
    if options.get("betas") == "tensors":
        options["betas"] = tuple(torch.tensor(beta, device=device) for beta in (0.9, 0.999))
    if "capturable" in inspect.signature(kind).parameters:
        options["capturable"] = True
    torch.manual_seed(0)
    shapes = ((1 << 14,), (33, 7))
    params = [torch.nn.Parameter(torch.randn(s, device=device, dtype=dtype)) for s in shapes]
    optimizer = kind(params, foreach=foreach, **options)
    step = torch.compile(optimizer.step) if compiled else optimizer.step
    for param in params:
        param.grad = torch.zeros_like(param)
    for _ in range(20):
        for param in params:
            param.grad.normal_()
        with contextlib.nullcontext() if compiled else around_eager():
            step()
        if schedule:
            optimizer.param_groups[0]["lr"] *= 0.97
    state = [value for values in optimizer.state.values() for value in values.values()]
    return [tensor.detach().reshape(-1, 1) for tensor in (*params, *state)]


def outcome(case):
    torch._dynamo.utils.counters.clear()
    try:
        count = differing(case, "cuda")
    except Exception as error:
        count = f"{type(error).__name__}: {str(error)[:400]}"
    return {"differing": count, "graphs": torch._dynamo.utils.counters["stats"]["unique_graphs"]}


if __name__ == "__main__":
    part, parts, *words = sys.argv[1:]
    chosen = [item for item in cases().items() if all(word in item[0].split() for word in words)]
    print(json.dumps({name: outcome(case) for name, case in chosen[int(part) :: int(parts)]}))
