"""Compiled optimizers on the CPU, against a model of eager's CUDA kernels. Run it under --exact.

The formulas are told to treat the CPU as the GPU, so that each PyTorch release meets them with no
GPU. tests/gpu shows that the model is what the real kernels do. Arguments choose cases by name.
"""

import json
import sys

import torch
import torch._dynamo
from optimizer_cases import cases, differing
from torch.utils._python_dispatch import TorchDispatchMode

if formulas := sys.modules.get("_cudaup_formulas"):
    formulas.DEVICE = "cpu"


def fma(a, b, c):
    """A product of two float32 values is exact in float64."""
    return (single(a).double() * single(b).double() + c.double()).float()


def single(value):
    return torch.as_tensor(value, dtype=torch.float32)


def lerp(start, end, weight):
    weight = single(weight)
    near_end = fma(end - start, weight - 1, end)
    return torch.where(weight.abs() < 0.5, fma(weight, end - start, start), near_end)


KERNELS = {
    "add": lambda a, b, alpha=1: fma(alpha, b, a),
    "addcmul": lambda a, b, c, value=1: fma(b, c, a) if value == 1 else fma(value, b * c, a),
    "addcdiv": lambda a, b, c, value=1: fma(value, b / c, a),
    "lerp": lerp,
    "div": lambda a, b: a / b if isinstance(b, torch.Tensor) else a * single(1 / b),
    # The CPU's own are vectorised, and less exact than a compiled kernel's.
    "sqrt": lambda a: a.double().sqrt().float(),
}


class CudaKernels(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        full_name = op.overloadpacket.__name__
        kernel = KERNELS.get(full_name.removeprefix("_foreach_").rstrip("_"))
        if not kernel:
            return op(*args, **kwargs or {})

        def apply(first, *rest):
            result = kernel(first, *rest, **kwargs or {})
            return first.copy_(result) if full_name.endswith("_") else result

        if not full_name.startswith("_foreach_"):
            return apply(*args)
        columns = [arg if isinstance(arg, list) else [arg] * len(args[0]) for arg in args]
        results = [apply(*row) for row in zip(*columns, strict=True)]
        return None if full_name.endswith("_") else results


def main(names):
    # Dynamo takes the capturable path on any device, and eager must take it too.
    for module in [module for name, module in sys.modules.items() if "torch.optim." in name]:
        if hasattr(module, "_get_capturable_supported_devices"):
            module._get_capturable_supported_devices = lambda **_: ["cpu"]
    found = {}
    for name, case in cases().items():
        if name in names or not names:
            torch._dynamo.utils.counters.clear()
            count = differing(case, "cpu", around_eager=CudaKernels)
            found[name] = [count, torch._dynamo.utils.counters["stats"]["unique_graphs"]]
    print(json.dumps(found))


main(sys.argv[1:])
