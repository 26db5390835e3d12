"""The functions and optimizers that are compared on a GPU. Names are libdevice's, if it has one."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import NamedTuple

from cudaup.errors import BadInputError


class Function(NamedTuple):
    name: str
    # An attribute of `torch`.
    eager: str
    # What scripts/kernels.py calls it; None if Triton has no such function.
    triton: str | None
    dtype: str
    arity: int
    # For an optimizer, which of its two implementations. None for a function.
    foreach: bool | None = None


# NAME, or NAME=EAGER where PyTorch has another name for it.
_IN_BOTH = {
    1: """acos acosh asin asinh atan atanh ceil cos cosh cyl_bessel_i0=special.i0
        cyl_bessel_i1=special.i1 erf erfc erfcx=special.erfcx erfinv exp exp2 expm1 fabs=abs floor
        j0=special.bessel_j0 j1=special.bessel_j1 lgamma log log10 log1p log2 nearbyint=round
        normcdf=special.ndtr normcdfinv=special.ndtri reciprocal rsqrt sigmoid sin sinh sqrt tan
        tanh trunc y0=special.bessel_y0 y1=special.bessel_y1""",
    2: "atan2 copysign div fmax fmin fmod hypot nextafter pow",
}
_IN_TRITON_AS = {"fabs": "abs", "fmax": "maximum", "fmin": "minimum"}
# These have no counterpart in Triton, so only torch.compile is compared, and only in float32.
_IN_TORCH_ALONE = {
    1: """airy_ai=special.airy_ai deg2rad digamma entr=special.entr frac i0e=special.i0e
        i1e=special.i1e k0=special.modified_bessel_k0 k0e=special.scaled_modified_bessel_k0
        k1=special.modified_bessel_k1 k1e=special.scaled_modified_bessel_k1
        log_ndtr=special.log_ndtr logit neg rad2deg sign sinc
        spherical_j0=special.spherical_bessel_j0 square""",
    2: "floor_divide logaddexp mod=remainder xlogy",
}
_ACTIVATIONS = """celu elu gelu hardsigmoid hardswish logsigmoid mish relu selu silu softplus
    softsign tanhshrink"""
_OPTIMIZERS = "Adadelta Adagrad Adam Adamax AdamW ASGD NAdam RAdam RMSprop Rprop SGD"


def all_functions() -> list[Function]:
    functions = []
    for name, eager, arity in _entries(_IN_BOTH):
        triton = _IN_TRITON_AS.get(name, name)
        functions.append(Function(f"{name}f", eager, triton, "float32", arity))
        functions.append(Function(name, eager, triton, "float64", arity))
    activations = [(name, f"nn.functional.{name}", 1) for name in _ACTIVATIONS.split()]
    for name, eager, arity in (*_entries(_IN_TORCH_ALONE), *activations):
        functions.append(Function(f"{name}f", eager, None, "float32", arity))
    functions.sort(key=lambda function: (function.dtype, function.name))
    for optimizer in _OPTIMIZERS.split():
        for foreach in (False, True):
            name = f"optim.{optimizer.lower()}{'.foreach' * foreach}"
            functions.append(Function(name, f"optim.{optimizer}", None, "float32", 1, foreach))
    return functions


def _entries(table: dict[int, str]) -> Iterator[tuple[str, str, int]]:
    for arity, words in table.items():
        for word in words.split():
            name, _, eager = word.partition("=")
            yield name, eager or name, arity


def selected(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """The `names` that match any of the comma-separated patterns; with no pattern, all."""
    patterns = [
        part.strip().lower().removeprefix("__nv_") for text in wanted for part in text.split(",")
    ]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            close = " or ".join(get_close_matches(pattern, names))
            raise BadInputError(
                f"this comparison has no function {pattern!r}\n"
                + (f"Did you mean {close}? " if close else "")
                + "Names are libdevice's, such as asinf for float32 and asin for float64; "
                "--list shows them."
            )
    return [name for name in names if not patterns or any(fnmatchcase(name, p) for p in patterns)]
