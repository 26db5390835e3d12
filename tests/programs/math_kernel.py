"""Compile a kernel of math functions, and describe its code. The argument holds options."""

import hashlib
import json
import re
import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.language.extra.cuda import libdevice


@triton.jit
def kernel(x, y):
    at = tl.arange(0, 128)
    a, b = tl.load(x + at), tl.load(y + at)
    tl.store(y + at, libdevice.pow(a, b) + libdevice.asin(a) * libdevice.erf(b))


@triton.jit
def multiply_add(x, y):
    tl.store(y, tl.load(x) * tl.load(y) + 1.5)


@triton.jit
def power(x, y):
    tl.store(y, libdevice.pow(tl.load(x), tl.load(y)))


def code(function, options, pointer="*fp32"):
    keys = (0, 1) if triton.__version__.startswith("3.1.") else ("x", "y")
    source = triton.compiler.ASTSource(function, dict.fromkeys(keys, pointer))
    ptx = triton.compile(source, target=GPUTarget("cuda", 90, 32), options=options).asm["ptx"]
    return "\n".join(re.findall(r"^\s+[a-z@].*;", ptx, re.M))


def describe(**options):
    text = code(kernel, options)
    return {
        "digest": hashlib.sha256(text.encode()).hexdigest(),
        # libdevice asks for some approximate instructions with .ftz whatever the setting.
        "flushes": "fma.rn.ftz" in text,
        "fuses": "fma." in code(multiply_add, options),
    }


def fmas_in_pow(**options):
    return code(power, options, "*fp64").count("fma.rn.f64")


def describe_with_inductor():
    from torch._inductor import config

    numerics = config.eager_numerics
    switches = [config.emulate_precision_casts, numerics.division_rounding, numerics.disable_ftz]
    return {**describe(), "inductor": switches}


if __name__ == "__main__":
    print(json.dumps(describe(**json.loads(sys.argv[1] if sys.argv[1:] else "{}"))))
