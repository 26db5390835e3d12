"""Inputs for functions that cannot be swept, and the comparison of their results."""

import math
from functools import cache
from typing import Any

import torch

COUNT = 1 << 22
_SEED = 20_250_101
# By their size in bytes.
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def bits_of(values: Any) -> Any:
    return values.view(_INTEGERS[values.element_size()])


def in_hex(value: Any) -> str:
    size = value.element_size()
    return f"0x{int(bits_of(value)) % 256**size:0{2 * size}x}"


@cache
def inputs_for(dtype: Any, arity: int) -> tuple[Any, ...]:
    """Each combination of edge cases, then seeded samples. The CPU draws them, for every GPU."""
    generator = torch.Generator().manual_seed(_SEED)
    combinations = torch.meshgrid([_edges(dtype)] * arity, indexing="ij")
    columns = []
    for place, edges in enumerate(combinations):
        drawn = _drawn(dtype, generator, is_exponent=place == 1)
        columns.append(torch.cat([edges.flatten(), drawn[edges.numel() :]]))
    return tuple(columns)


def compare(eager: Any, compiled: Any) -> tuple[int, int, int, int]:
    """How many differ, how many of those by a lone NaN, the largest distance, and its place."""
    one, other = bits_of(eager), bits_of(compiled)
    wrong = (one != other) & ~(eager.isnan() & compiled.isnan())
    lone_nan = eager.isnan() != compiled.isnan()
    one, other = _in_order(one), _in_order(other)
    # Across zero the difference may overflow, and there it is too large for rounding to matter.
    across = (one < 0) != (other < 0)
    distance = torch.where(across, one.double() - other.double(), (one - other).double()).abs()
    distance = distance.clamp(min=1).masked_fill(lone_nan, 0).masked_fill(~wrong, -1)
    place = int(distance.argmax())
    largest = abs(int(one[place]) - int(other[place])) if distance[place] > 0 else 0
    return int(wrong.sum()), int(lone_nan.sum()), largest, place


def _in_order(bits: Any) -> Any:
    """Integers in the order of the floats, in which -0 comes just before +0."""
    return torch.where(bits < 0, bits ^ torch.iinfo(bits.dtype).max, bits)


def _edges(dtype: Any) -> Any:
    limits = torch.finfo(dtype)
    usual = [0.1, 0.5, 0.9, 1, 1.5, 2, 2.5, 3, 10, 100, math.e, math.pi / 2, math.pi, 1e10]
    extreme = [0, limits.tiny / 2, limits.tiny, limits.eps, 1 / limits.eps, limits.max, math.inf]
    bounds = [math.log(limits.max), math.log(limits.tiny), limits.max**0.5, limits.tiny**0.5]
    values = torch.tensor([*usual, *extreme, *bounds, math.nan], dtype=dtype)
    up, down = (torch.nextafter(values, torch.full_like(values, to)) for to in (math.inf, 0))
    return torch.cat([values, up, down, -values, -up, -down])


def _drawn(dtype: Any, generator: Any, is_exponent: bool) -> Any:
    """A quarter each: any bits, -1 to 1, everyday sizes, and the stuff of pow(0.9, step)."""
    size, limits = (COUNT // 4,), torch.iinfo(_INTEGERS[dtype.itemsize])
    bits = torch.randint(
        limits.min, limits.max, size, generator=generator, dtype=_INTEGERS[dtype.itemsize]
    )
    unit, scale, base = torch.rand((3, *size), generator=generator, dtype=dtype)
    normal = torch.randn(size, generator=generator, dtype=dtype)
    everyday = normal * (1 << (scale * 16).long()) / 256
    last = (base * 400 - 200).round() if is_exponent else base * 2
    return torch.cat([bits.view(dtype), unit * 2 - 1, everyday, last])
