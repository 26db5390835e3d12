"""The Triton side of the sweep. Triton reads annotations, so its functions go without types."""

# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

import triton
import triton.language as tl
from triton.language.extra.cuda import libdevice

BLOCK = 1024
# Blocks spread their atomics over this many tallies, so that no count reaches 2^32.
SLOTS = 128


@triton.jit
def evaluate(x, y, name: tl.constexpr, arity: tl.constexpr):
    """What a kernel's author would write."""
    if name == "div":
        result = x / y
    elif name == "reciprocal":
        result = 1.0 / x
    elif name == "sigmoid":
        result = tl.sigmoid(x)
    elif name == "maximum":
        result = tl.maximum(x, y)
    elif name == "minimum":
        result = tl.minimum(x, y)
    elif arity == 1:
        result = getattr(libdevice, name)(x)
    else:
        result = getattr(libdevice, name)(x, y)
    return result


@triton.jit
def apply(first, second, results, name: tl.constexpr, arity: tl.constexpr, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(results + at, evaluate(tl.load(first + at), tl.load(second + at), name, arity))


@triton.jit
def tally(bits, eager, compiled, slot):
    """Add `lone NaNs << 32 | differing` to slot[0]. Keep the largest `distance << 32 | ~input`."""
    one, other = eager.to(tl.int32, bitcast=True), compiled.to(tl.int32, bitcast=True)
    wrong = (one != other) & ((eager == eager) | (compiled == compiled))
    count = tl.sum(wrong.to(tl.int32))
    if count > 0:
        lone_nan = (eager == eager) != (compiled == compiled)
        counts = (tl.sum(lone_nan.to(tl.int32)).to(tl.int64) << 32) + count
        one, other = one ^ ((one >> 31) & 0x7FFFFFFF), other ^ ((other >> 31) & 0x7FFFFFFF)
        distance = tl.where(lone_nan, 0, tl.abs(one.to(tl.int64) - other.to(tl.int64)))
        key = (distance << 32) | (~bits).to(tl.uint32, bitcast=True).to(tl.int64)
        worst = tl.max(tl.where(wrong, key, 0).to(tl.uint64, bitcast=True))
        tl.atomic_add(slot, counts, sem="relaxed")
        tl.atomic_max((slot + 1).to(tl.pointer_type(tl.uint64)), worst, sem="relaxed")


@triton.jit(do_not_specialize=["first"])
def compare_chunk(
    first,
    inputs,
    eager,
    inductor,
    tallies,
    name: tl.constexpr,
    with_inductor: tl.constexpr,
    block: tl.constexpr,
    slots: tl.constexpr,
):
    """Judge the inputs whose bits count up from `first`, and write the next chunk of inputs.

    Memory traffic sets the pace, so Triton's own inputs and results never leave the registers.
    """
    at = tl.program_id(0) * block + tl.arange(0, block)
    bits = first + at
    expected = tl.load(eager + at)
    if with_inductor:
        compiled = tl.load(inductor + at)
    tl.store(inputs + at, (bits + tl.num_programs(0) * block).to(tl.float32, bitcast=True))
    slot = tallies + tl.program_id(0) % slots * 4
    if name != "":
        x = bits.to(tl.float32, bitcast=True)
        tally(bits, expected, evaluate(x, x, name, 1), slot)
    if with_inductor:
        tally(bits, expected, compiled, slot + 2)
