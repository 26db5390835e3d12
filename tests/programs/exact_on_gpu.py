"""Print the bits that torch.compile and eager PyTorch give. An argument means: activate first."""

import json
import sys

import torch

if sys.argv[1:]:
    import cudaup

    cudaup.activate(exact=True)

from torch._inductor import config
from torch._inductor.async_compile import AsyncCompile
from triton.backends.nvidia.compiler import CUDABackend


def function(base, exponent, tiny):
    return torch.pow(base, exponent), torch.sin(tiny), base / exponent


def bits(tensors):
    return [[f"{each:#010x}" for each in tensor.view(torch.int32).tolist()] for tensor in tensors]


def counted(*arguments, make_cubin=CUDABackend.make_cubin):
    assembled.append(True)
    return make_cubin(*arguments)


assembled = []
CUDABackend.make_cubin = counted
if config.compile_threads > 1:
    AsyncCompile.warm_pool()
    AsyncCompile.use_process_pool()
    AsyncCompile.wait_pool_ready()
# The last row is subnormal, so FTZ shows in it.
inputs = torch.tensor([[0.9, 0.9], [3, 100], [1e-40, -1e-42]], device="cuda")
compiled = torch.compile(function)(*inputs.clone())
report = {"compiled": bits(compiled), "eager": bits(function(*inputs))}
print(json.dumps({**report, "assembled_here": bool(assembled)}))
