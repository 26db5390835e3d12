"""Naming the stage that causes a difference, by stopping early or switching a factor."""

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch

from cudaup.comparing import settings
from cudaup.comparing.result import Cause
from cudaup.comparing.settings import EXACT, Setting

Item = TypeVar("Item", bound=Hashable)

_STAGES = (
    (Cause.NONDETERMINISTIC, settings.EAGER),
    (Cause.DYNAMO, settings.DYNAMO_ONLY),
    (Cause.DECOMPOSITION, settings.DECOMPOSED),
)
# Words in the names of the ATen operators that add up or multiply many terms.
_REDUCTIONS = """sum nansum mean prod cumsum cumprod logsumexp logcumsumexp var std norm dist mm bmm
    addmm baddbmm addbmm mv addmv dot convolution softmax attention loss pool2d pool3d"""
# Inductor adds these operators' terms with atomics.
_ACCUMULATIONS = ("index_add", "scatter_add", "scatter_reduce", "index_put", "embedding_dense")


class Verdict(NamedTuple):
    causes: tuple[Cause, ...]
    cured: bool

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(cause.value for cause in self.causes)


def judge(
    items: Sequence[Item],
    differing: Callable[[Setting, list[Item]], Collection[Item]],
    lasting_cause: Callable[[Item], Cause],
    on_gpu: bool,
) -> dict[Item, Verdict]:
    """Each of `items` differs as it is. `lasting_cause` is asked where no switch has an effect."""
    causes: dict[Item, list[Cause]] = {item: [] for item in items}

    def still(setting: Setting, among: list[Item]) -> Collection[Item]:
        return differing(setting, among) if among else ()

    def unexplained() -> list[Item]:
        return [item for item in items if not causes[item]]

    uncured = still(EXACT, list(items))
    for cause, setting in _STAGES:
        for item in still(setting, unexplained()):
            causes[item].append(cause)
    # A factor is a cause if, under --exact, putting it back brings the difference back.
    cured = [item for item in unexplained() if item not in uncured]
    for factor in settings.FACTORS if on_gpu else (Cause.FUSION,):
        for item in still(Setting(exact=EXACT.exact - {factor}), cured):
            causes[item].append(factor)
    lasting = [item for item in unexplained() if item in uncured]
    not_approximate = still(EXACT._replace(precise=True), lasting) if on_gpu else lasting
    for item in lasting:
        causes[item].append(lasting_cause(item) if item in not_approximate else Cause.APPROXIMATE)
    return {
        item: Verdict(tuple(causes[item] or [Cause.UNKNOWN]), item not in uncured) for item in items
    }


def plain_verdict(ops: Sequence[Any]) -> Verdict | None:
    """For operators that differ by chance, so that a switch would seem to cure them at times."""
    if draws_random_numbers(ops):
        return Verdict((Cause.RANDOM,), cured=False)
    if any(op.__name__.lstrip("_").startswith(_ACCUMULATIONS) for op in ops):
        return Verdict((Cause.REDUCTION,), cured=False)
    return None


def draws_random_numbers(ops: Sequence[Any]) -> bool:
    # Attention has this tag too, for its dropout, but is not replaced by Inductor's generator.
    seeded = (op for op in ops if torch.Tag.nondeterministic_seeded in op.tags)
    return any("attention" not in op.__name__ for op in seeded)


def reduces(ops: Sequence[Any]) -> bool:
    words = {word for op in ops for word in op.overloadpacket.__name__.split("_")}
    return not words.isdisjoint(_REDUCTIONS.split())
