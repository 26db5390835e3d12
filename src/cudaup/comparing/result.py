"""What `cudaup.compare()` returns, and its text."""

from dataclasses import asdict, dataclass
from enum import Enum
from typing import Any


class Cause(Enum):
    DYNAMO = "dynamo-rewrite"
    DECOMPOSITION = "decomposition"
    FUSION = "fusion"
    LIBDEVICE = "libdevice"
    FTZ = "ftz"
    APPROXIMATE = "approximate-instruction"
    REDUCTION = "reduction-order"
    ALGORITHM = "algorithm"
    RANDOM = "random-numbers"
    NONDETERMINISTIC = "nondeterministic"
    UNKNOWN = "unknown"


_MEANINGS = {
    Cause.DYNAMO: "Dynamo traces other operators than eager runs",
    Cause.DECOMPOSITION: "it is split into simpler operators, which round in other places",
    Cause.FUSION: "operators are joined, and a value between them is not rounded as in eager",
    Cause.LIBDEVICE: "Triton's libdevice is not the one that PyTorch was built with",
    Cause.FTZ: "subnormal values are flushed to zero",
    Cause.APPROXIMATE: "the kernel divides, or takes a root or a power of e, approximately",
    Cause.REDUCTION: "the terms of a sum are added in another order",
    Cause.ALGORITHM: "Inductor computes it by another formula",
    Cause.RANDOM: "Inductor draws other random numbers, unless its fallback_random is set",
    Cause.NONDETERMINISTIC: "eager gives other bits from one run to the next",
    Cause.UNKNOWN: "no single stage or switch accounts for it",
}
_SHOWN = 8


@dataclass(frozen=True)
class Distance:
    differing: int
    total: int
    # For integers, the plain difference. It leaves out `lone_nans`, which are NaN on one side only.
    max_ulp: int = 0
    lone_nans: int = 0

    def __add__(self, other: "Distance") -> "Distance":
        return Distance(
            self.differing + other.differing,
            self.total + other.total,
            max(self.max_ulp, other.max_ulp),
            self.lone_nans + other.lone_nans,
        )

    def __str__(self) -> str:
        text = f"{self.differing:,} of {self.total:,} values differ"
        text += f", by up to {self.max_ulp:,} ULP" if self.max_ulp else ""
        return text + (f" ({self.lone_nans:,} NaN on one side only)" if self.lone_nans else "")


@dataclass(frozen=True)
class ValueDifference:
    name: str
    # "output", "state" (an input, parameter, buffer or other tensor that changed) or "gradient".
    kind: str
    distance: Distance


@dataclass(frozen=True)
class OperatorDifference:
    """An operator that gives other bits when it is compiled and is given eager's inputs."""

    operator: str
    # Whether it is the operator's gradient that differs, while its result does not.
    backward: bool
    # The operators that feed it, if it differs only when it is compiled together with them.
    fused_with: tuple[str, ...]
    file: str
    line: int
    source: str
    distance: Distance
    # Values of `Cause`.
    causes: tuple[str, ...]
    cured_by_exact: bool

    @property
    def title(self) -> str:
        name = f"the backward of {self.operator}" if self.backward else self.operator
        after = f" after {' and '.join(self.fused_with)}" if self.fused_with else ""
        return f"{name}{after}, at {self.file}:{self.line}"


@dataclass(frozen=True, repr=False)
class Comparison:
    """True if the compiled function gave eager's bits. `print` it for the whole story."""

    # How many tensors and numbers were compared.
    compared: int
    differences: tuple[ValueDifference, ...] = ()
    # In the order in which they run.
    operators: tuple[OperatorDifference, ...] = ()
    # Those of the first operator; or of the whole function, if no operator was found.
    causes: tuple[str, ...] = ()
    # Whether the whole function is equal under --exact. None if it is equal already.
    cured_by_exact: bool | None = None
    # Whether two eager runs agree. If not, `differences` are theirs, and nothing was compiled.
    repeatable: bool = True
    # What was not judged.
    notes: tuple[str, ...] = ()

    @property
    def equal(self) -> bool:
        return not self.differences

    @property
    def first(self) -> OperatorDifference | None:
        return self.operators[0] if self.operators else None

    def __bool__(self) -> bool:
        return self.equal

    def to_dict(self) -> dict[str, Any]:
        return {"schema": 1, "equal": self.equal, **asdict(self)}

    def __repr__(self) -> str:
        notes = [f"Note: {note}." for note in self.notes]
        if self.equal:
            verdict = f"Compiled and eager are bit-equal in all {self.compared} results."
            return "\n".join([verdict, *notes])
        who = "Compiled differs from eager" if self.repeatable else "Eager differs from itself"
        lines = [f"{who} in {len(self.differences)} of {self.compared} results:"]
        lines += _some([f"{value.name}: {value.distance}" for value in self.differences])
        if first := self.first:
            lines += ["", f"The first operator that differs is {first.title}:"]
            lines += [f"    {first.source}"] if first.source else []
            lines.append(f"  {first.distance}.")
        else:
            lines += ["", "No single operator, or pair of them, shows the difference."]
        lines += [f"  Cause: {cause} ({_MEANINGS[Cause(cause)]})." for cause in self.causes]
        if first and self.repeatable:
            lines.append(f"  --exact {_cures(first.cured_by_exact)} this operator.")
        if later := self.operators[1:]:
            lines += ["", "Later operators that differ:", *_some(list(map(_in_brief, later)))]
        if self.repeatable:
            lines += ["", f"--exact {_cures(self.cured_by_exact)} the whole function."]
        return "\n".join([*lines, *notes])


def _cures(cured: bool | None) -> str:
    return "cures" if cured else "does not cure"


def _in_brief(found: OperatorDifference) -> str:
    cure = "; --exact cures it" if found.cured_by_exact else ""
    return f"{found.title}: {', '.join(found.causes)}{cure}"


def _some(items: list[str]) -> list[str]:
    rest = [f"  and {len(items) - _SHOWN} more"] if len(items) > _SHOWN else []
    return [*(f"  {item}" for item in items[:_SHOWN]), *rest]
