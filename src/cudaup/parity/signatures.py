"""libdevice's floating-point functions, which every release from 11.8 on has, by signature."""

from typing import NamedTuple


class Signature(NamedTuple):
    """Types in NVVM IR."""

    result: str
    parameters: tuple[str, ...]


_ROUNDINGS = ("rn", "rz", "ru", "rd")
# T is double for NAME, and float for NAMEf.
_IN_BOTH_WIDTHS = {
    "T T": """acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi cyl_bessel_i0 cyl_bessel_i1
        erf erfc erfcinv erfcx erfinv exp exp10 exp2 expm1 fabs floor j0 j1 lgamma log log10 log1p
        log2 logb nearbyint normcdf normcdfinv rcbrt rint round rsqrt sin sinh sinpi sqrt tan tanh
        tgamma trunc y0 y1""",
    "T T T": "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder rhypot",
    "T T T T": "fma norm3d rnorm3d",
    "T T T T T": "norm4d rnorm4d",
    "T T i32": "ldexp powi scalbn",
    "T i32 T": "jn yn",
    "T i32 T*": "norm rnorm",
    "T T i32*": "frexp",
    "T T T*": "modf",
    "T T T i32*": "remquo",
    "void T T* T*": "sincos sincospi",
    "i32 T": "ilogb",
    "i64 T": "llrint llround",
}
# NAME_ stands for one function for each rounding mode.
_IN_ONE_WIDTH = {
    "float float": """fast_cosf fast_exp10f fast_expf fast_log10f fast_log2f fast_logf fast_sinf
        fast_tanf frcp_ frsqrt_rn fsqrt_ saturatef""",
    "float float float": "fadd_ fast_fdividef fast_powf fdiv_ fmul_ fsub_",
    "float float float float": "fmaf_ fmaf_ieee_",
    "void float float* float*": "fast_sincosf",
    "i32 float": "finitef float2int_ float2uint_ isinff isnanf signbitf",
    "i64 float": "float2ll_ float2ull_",
    "float i32": "int2float_ uint2float_",
    "float i64": "ll2float_ ull2float_",
    "float double": "double2float_",
    "double double": "drcp_ dsqrt_ rcp64h",
    "double double double": "dadd_ ddiv_ dmul_ dsub_",
    "double double double double": "fma_",
    "i32 double": "double2int_ double2uint_ isfinited isinfd isnand signbitd",
    "i64 double": "double2ll_ double2ull_",
    "double i32": "int2double_rn uint2double_rn",
    "double i64": "ll2double_ ull2double_",
}


def signatures() -> dict[str, Signature]:
    types: dict[str, str] = {}
    for text, names in _IN_BOTH_WIDTHS.items():
        for name in names.split():
            types |= {f"{name}f": text.replace("T", "float"), name: text.replace("T", "double")}
    for text, names in _IN_ONE_WIDTH.items():
        for name in names.split():
            types |= {name + mode: text for mode in (_ROUNDINGS if name.endswith("_") else [""])}
    return {
        name: Signature(text.split()[0], tuple(text.split()[1:]))
        for name, text in sorted(types.items())
    }
