"""How far apart two results are, and the seeded gradients that both sides are asked for."""

from collections.abc import Sequence
from typing import Any

import torch

from cudaup.comparing.result import Distance
from cudaup.parity.scripts import samples


def distance(one: Any, other: Any) -> Distance:
    """Any two NaNs count as equal, and -0 differs from +0. None is a result that one side lacks."""
    if one is None or other is None:
        total = max(_flat(value).numel() for value in (one, other, 0) if value is not None)
        return Distance(total * (one is not other), total)
    same_kind = _kind(one) == _kind(other)
    one, other = _flat(one), _flat(other)
    total = max(one.numel(), other.numel())
    if not same_kind:
        return Distance(max(total, 1), max(total, 1))
    if torch.equal(one.view(torch.uint8), other.view(torch.uint8)):
        return Distance(0, total)
    if not one.is_floating_point():
        gaps = (one.long() - other.long()).abs()
        return Distance(int(gaps.count_nonzero()), total, int(gaps.max()))
    differing, lone_nans, max_ulp, _ = samples.compare(one, other)
    return Distance(differing, total, max_ulp, lone_nans)


def _kind(value: Any) -> object:
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, value.device
    return type(value)


def _flat(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        wide = {float: torch.float64, complex: torch.complex128}.get(type(value))
        value = torch.tensor(value, dtype=wide)
    value = value.detach().to_dense().resolve_conj().resolve_neg()
    value = torch.view_as_real(value) if value.is_complex() else value
    return value.reshape(-1).clone(memory_format=torch.contiguous_format)


def gradients(outputs: Sequence[Any], leaves: Sequence[Any]) -> Sequence[Any]:
    """The gradient of each leaf, or None. Weights of one would hide most rounding."""
    outputs = [value for value in outputs if getattr(value, "requires_grad", False)]
    if not outputs or not leaves:
        return [None] * len(leaves)
    weights = [
        torch.randn(value.shape, generator=torch.Generator().manual_seed(0), device="cpu").to(value)
        for value in outputs
    ]
    found: Sequence[Any] = torch.autograd.grad(outputs, leaves, weights, allow_unused=True)
    return found
