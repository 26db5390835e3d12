"""Which approximate instructions Inductor's kernels for some functions would hold on an H100.

No GPU is needed: Inductor writes Triton for the CPU, and that source is compiled for sm_90.
"""

import importlib.util
import json
import re
import tempfile
from pathlib import Path
from unittest import mock

import torch
import triton
from torch._inductor.graph import GraphLowering
from triton.backends.compiler import GPUTarget

HEADER = """
import triton
import triton.language as tl
from torch._inductor.runtime import triton_helpers
from torch._inductor.runtime.triton_helpers import libdevice, math as tl_math
"""
FUNCTIONS = {
    "sigmoid": lambda x, y: torch.sigmoid(x),
    "reciprocal": lambda x, y: 1 / x + y**-2,
    "hypot": torch.hypot,
    "half sigmoid": lambda x, y: torch.sigmoid(x.bfloat16() * 3).float(),
}


def triton_source(function):
    sources = []

    def keep(graph):
        sources.append(graph.codegen()[0].value)
        return mock.Mock(call=lambda inputs: [inputs[0]])

    torch._dynamo.reset()
    options = {"cpu_backend": "triton", "fx_graph_cache": False}
    with (
        mock.patch.object(GraphLowering, "compile_to_module", keep),
        mock.patch("torch.utils._triton.triton_hash_with_backend", lambda: ""),
        mock.patch("torch._inductor.scheduler.has_triton", lambda: True),
    ):
        torch.compile(function, options=options)(torch.rand(128), torch.rand(128))
    return re.search(r"@triton\.jit\n.*?(?=\n''')", sources[0], re.S)[0]


def ptx_of(source, folder):
    path = Path(tempfile.mkdtemp(dir=folder), "kernel.py")
    path.write_text(HEADER + source)
    spec = importlib.util.spec_from_file_location("kernel", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    kernel = getattr(module, re.search(r"def (\w+)", source)[1])
    types = {name: "*fp32" if "ptr" in name else "i32" for name in kernel.arg_names}
    kernel = triton.compiler.ASTSource(kernel, {**types, "XBLOCK": "constexpr"}, {"XBLOCK": 128})
    return triton.compile(kernel, target=GPUTarget("cuda", 90, 32)).asm["ptx"]


def approximations(ptx):
    # libdevice's own exp is built on ex2.approx, so what tells it from tl.exp is its FMAs.
    fast_exp = ["exp"] if "ex2.approx" in ptx and "fma." not in ptx else []
    return sorted({*re.findall(r"div\.full|sqrt\.approx", ptx), *fast_exp})


with tempfile.TemporaryDirectory() as scratch:
    ptx = {name: ptx_of(triton_source(function), scratch) for name, function in FUNCTIONS.items()}
print(json.dumps({name: approximations(text) for name, text in ptx.items()}))
