"""Exercise what of parity's GPU scripts needs no GPU."""

import json
import re
import sys
from math import inf, nan, nextafter
from operator import attrgetter
from pathlib import Path

import kernels
import precise
import samples
import sweep
import torch
import triton
from triton.backends.compiler import GPUTarget


def square_root_instruction():
    signature = dict.fromkeys(["inputs", "eager", "inductor"], "*fp32")
    signature = {"first": "i32", **signature, "tallies": "*i64"}
    fixed = {"name": "sqrt", "with_inductor": True, "block": kernels.BLOCK, "slots": kernels.SLOTS}
    source = triton.compiler.ASTSource(kernels.compare_chunk, signature, fixed)
    ptx = triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ptx"]
    return re.search(r"sqrt\.\S+", ptx)[0]


for _, eager, name, dtype, arity, foreach in json.loads(Path(sys.argv[1]).read_text()):
    values = torch.ones(2, dtype=getattr(torch, dtype))
    if foreach is None:
        attrgetter(eager)(torch)(*[values] * arity)
    else:
        attrgetter(eager)(torch)([values], foreach=foreach)
    own = ("div", "reciprocal", "sigmoid", "maximum", "minimum", None)
    assert name in own or hasattr(kernels.libdevice, name), name

instructions = [square_root_instruction()]
with precise.avoiding_approximations():
    instructions.append(square_root_instruction())

PAIRS = {
    "equal, with other NaNs": ([1, nan], [1, -nan]),
    "the largest counts": ([1, -2, 3], [nextafter(1, 2), -2 - 3 * 2**-51, 3]),
    "zeros": ([0.0], [-0.0]),
    "opposite ends": ([inf], [-inf]),
    "a NaN against a number": ([1, nan], [2, 1]),
    "only a lone NaN": ([1, 1], [1, nan]),
}
base, exponent = samples.inputs_for(torch.float32, 2)
report = {
    "sqrt": instructions,
    "comparisons": {
        name: samples.compare(*torch.tensor(pair, dtype=torch.float64))
        for name, pair in PAIRS.items()
    },
    "has_known_powers": all(bool(((base == 0.9) & (exponent == n)).any()) for n in (3, 100)),
}
try:
    sweep.main({})
except SystemExit as refusal:
    print(json.dumps({**report, "refusal": str(refusal)}))
