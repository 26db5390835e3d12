"""The formulas of eager PyTorch's CUDA kernels, given to torch.compile in memory under `--exact`.

Eager rounds `add(alpha=)`, `addcmul`, `addcdiv` and `lerp` once, with an FMA. Dynamo and Inductor
split them, so turning fusion off is not enough. PyTorch has FMA forms of its own for some of them
from 2.12, but not for all, and not always eager's (`addcmul_(value=1)` rounds its product).

sitecustomize.py calls each `adjust_*` function once the module that it changes is imported. A
formula holds only while the matching switch of Inductor's is on and the cache's tag is that of
`--exact`, so no other cache ever holds these kernels.
"""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

KNOWN_RELEASES = ("2.11", "2.12", "2.13", "2.14")
# Eager's CPU kernels have other formulas.
DEVICE = "cuda"

Function = Callable[..., Any]


class UnknownPyTorchError(Exception):
    """This PyTorch is not what the formulas were written for. Nothing was changed."""


def _check(*expected: tuple[Function, str]) -> None:
    """Each function must start with the parameters that are named beside it."""
    if ".".join(torch.__version__.split(".")[:2]) not in KNOWN_RELEASES:
        raise UnknownPyTorchError(f"it knows only {KNOWN_RELEASES[0]} to {KNOWN_RELEASES[-1]}")
    for function, names in expected:
        if list(inspect.signature(function).parameters)[: len(names.split())] != names.split():
            raise UnknownPyTorchError(f"its {function.__qualname__} has changed")


def _is_exact() -> bool:
    return "cudaup-exact" in torch.compiler.config.cache_key_tag


def _switches() -> Any:
    from torch._inductor import config  # not at the top: Inductor may be half imported then

    return config


def _wants_fma() -> bool:
    return _is_exact() and bool(_switches().emulate_precision_casts)


def _covers(dtype: Any, device: Any) -> bool:
    real = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
    return dtype in real and device.type == DEVICE


def _opmath(dtype: Any) -> Any:
    """The type in which eager computes, and holds its scalars."""
    return torch.float64 if dtype == torch.float64 else torch.float32


# Dynamo splits these operators, to spare a graph break where the scalar is a tensor. The functions
# below are traced in their place for such a scalar. They end in addcmul, which is an FMA.


def _scalar(like: Any, value: Any) -> Any:
    dtype = _opmath(like.dtype)
    return (torch.ones((), dtype=dtype, device=like.device) * value).to(dtype).reshape(())


def _add_(self: Any, other: Any, *, alpha: Any) -> Any:
    if not isinstance(other, torch.Tensor):
        other = _scalar(self, other)
    return self.addcmul_(other, _scalar(self, alpha))


def _addcmul_(self: Any, tensor1: Any, tensor2: Any, *, value: Any) -> Any:
    return _add_(self, tensor1.to(_opmath(self.dtype)) * tensor2, alpha=value)


def _addcdiv_(self: Any, tensor1: Any, tensor2: Any, *, value: Any) -> Any:
    return _add_(self, tensor1.to(_opmath(self.dtype)) / tensor2, alpha=value)


def _addcdiv(input: Any, tensor1: Any, tensor2: Any, *, value: Any) -> Any:
    return input.addcmul(tensor1 / tensor2, _scalar(input, value))


def _foreach_add_(self: Any, other: Any, *, alpha: Any) -> Any:
    return torch._foreach_addcmul_(self, other, [_scalar(tensor, alpha) for tensor in self])


def _foreach_lerp_(self: Any, end: Any, weight: Any) -> Any:
    return torch._foreach_lerp_(self, end, [_scalar(tensor, weight) for tensor in self])


_METHODS: dict[str, Function] = {"add_": _add_, "addcmul_": _addcmul_, "addcdiv_": _addcdiv_}


def adjust_dynamo(dynamo: Any) -> None:
    variables = dynamo.variables
    tensors, functions = variables.TensorVariable, variables.TorchInGraphFunctionVariable
    call_method, call_function = tensors.call_method, functions.call_function
    _check((call_method, "self tx name args kwargs"), (call_function, "self tx args kwargs"))
    switch = functools.partial(dynamo.config.patch, enable_dynamo_decompositions=False)

    def is_covered(operand: Any) -> bool:
        items = operand.items if isinstance(operand, variables.BaseListVariable) else [operand]
        return all(isinstance(item, tensors) and _covers(item.dtype, item.device) for item in items)

    def varies(scalar: Any) -> bool:
        return isinstance(scalar, tensors | variables.SymNodeVariable)

    def trace(tx: Any, function: Function, args: Sequence[Any], kwargs: Any) -> Any:
        built = variables.VariableTracker.build(tx, function)
        return tx.inline_user_function_return(built, args, kwargs)

    def exact_method(self: Any, tx: Any, name: str, args: Any, kwargs: Any) -> Any:
        stand_in = _METHODS.get(name)
        if not (stand_in and _wants_fma() and is_covered(self)):
            return call_method(self, tx, name, args, kwargs)
        if varies(kwargs.get("alpha", kwargs.get("value"))):
            return trace(tx, stand_in, [self, *args], kwargs)
        with switch():
            return call_method(self, tx, name, args, kwargs)

    def exact_function(self: Any, tx: Any, args: Any, kwargs: Any) -> Any:
        if not (args and _wants_fma()):
            return call_function(self, tx, args, kwargs)
        if self.value is torch.addcdiv and set(kwargs) == {"value"} and is_covered(args[0]):
            if varies(kwargs["value"]):
                return trace(tx, _addcdiv, args, kwargs)
            # The switch does not reach this rewrite, but the method has none.
            return args[0].call_method(tx, "addcdiv", list(args[1:]), kwargs)
        if self.value is torch._foreach_lerp_ and len(args) == 3 and is_covered(args[0]):
            if varies(args[2]):
                return trace(tx, _foreach_lerp_, args, kwargs)
            with switch():
                return call_function(self, tx, args, kwargs)
        if self.value is torch._foreach_add_ and len(args) == 2 and varies(kwargs.get("alpha")):
            is_list = isinstance(args[1], variables.BaseListVariable)
            if is_list and is_covered(args[0]):
                return trace(tx, _foreach_add_, args, kwargs)
        return call_function(self, tx, args, kwargs)

    _adjust_optimizers()
    tensors.call_method, functions.call_function = exact_method, exact_function


class _LearningRate:
    """Hides from SGD that its rate is a tensor, for which it drops the FMA when compiled."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor

    def __neg__(self) -> Any:
        return -self.tensor


def _adjust_optimizers() -> None:
    """Two optimizers take another path when they are compiled. Keep them on eager's."""
    # torch.optim deletes the names of its modules.
    sgd, adagrad = (inspect.getmodule(kind) for kind in (torch.optim.SGD, torch.optim.Adagrad))
    step_sgd, step_count = vars(sgd)["_multi_tensor_sgd"], vars(adagrad)["_get_value"]
    _check((step_sgd, "params grads momentum_buffer_list"), (step_count, "x"))
    wanted = torch.compiler.assume_constant_result(_wants_fma)

    def exact_sgd(params: Any, *args: Any, lr: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling() and wanted() and isinstance(lr, torch.Tensor):
            is_covered = all(_covers(param.dtype, param.device) for param in params)
            lr = _LearningRate(lr) if is_covered else lr
        return step_sgd(params, *args, lr=lr, **kwargs)

    def exact_count(x: Any) -> Any:
        # Eager works out the decayed rate in Python, and so in float64.
        if torch.compiler.is_compiling() and wanted() and _covers(x.dtype, x.device):
            return x.double()
        return step_count(x)

    vars(sgd)["_multi_tensor_sgd"], vars(adagrad)["_get_value"] = exact_sgd, exact_count


def _formulas(ops: Any) -> dict[str, Function]:
    """For each operator, its value from `one` (the constant) and from its operands."""

    def add(one: Any, a: Any, b: Any, alpha: Any = None) -> Any:
        return a + b if alpha is None else ops.fma(alpha, b, a)

    def sub(one: Any, a: Any, b: Any, alpha: Any = None) -> Any:
        return a - b if alpha is None else ops.fma(alpha * -one, b, a)

    def addcmul(one: Any, a: Any, b: Any, c: Any, value: Any = None) -> Any:
        if value is None:
            return ops.fma(b, c, a)
        return ops.where(ops.eq(value, one), ops.fma(b, c, a), ops.fma(value, b * c, a))

    def lerp(one: Any, start: Any, end: Any, weight: Any) -> Any:
        from_start = ops.fma(weight, end - start, start)
        from_end = ops.fma((one - weight) * -one, end - start, end)
        return ops.where(ops.lt(ops.abs(weight + weight), one), from_start, from_end)

    return {
        "add": add,
        "sub": sub,
        "addcmul": addcmul,
        "addcdiv": lambda one, a, b, c, value=None: add(one, a, ops.truediv(b, c), value),
        "lerp": lerp,
        # These three matter in half precision, where Inductor would round the scalar, and would
        # not round between foreach operators.
        "mul": lambda one, a, b: a * b,
        "div": lambda one, a, b: ops.truediv(a, b),
        "sqrt": lambda one, a: ops.sqrt(a),
    }


_OVERLOADS = """
    add.Tensor add.Scalar sub.Tensor sub.Scalar mul.Tensor mul.Scalar div.Tensor div.Scalar
    addcmul.default addcdiv.default lerp.Scalar lerp.Tensor _foreach_sqrt.default
    _foreach_add.List _foreach_add.Scalar _foreach_add.Tensor _foreach_sub.List _foreach_sub.Scalar
    _foreach_mul.List _foreach_mul.Scalar _foreach_mul.Tensor
    _foreach_div.List _foreach_div.Scalar _foreach_div.Tensor
    _foreach_addcmul.Scalar _foreach_addcdiv.Scalar
    _foreach_lerp.List _foreach_lerp.Scalar _foreach_lerp.ScalarList
"""


def _fits(args: Any, kwargs: Any) -> bool:
    """Whether a formula is wanted for these operands, which are fake tensors and numbers."""
    leaves = torch.utils._pytree.tree_leaves((args, kwargs))
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
    return (
        _wants_fma()
        and any(_covers(tensor.dtype, tensor.device) for tensor in tensors)
        and all(_covers(t.dtype, t.device) or _is_cpu_scalar(t) for t in tensors)
        and not any(isinstance(leaf, complex) for leaf in leaves)
    )


def _is_cpu_scalar(operand: Any) -> bool:
    is_scalar = isinstance(operand, torch.Tensor) and not operand.dim()
    return is_scalar and operand.is_cpu and operand.is_floating_point()


def adjust_lowerings(lowering: Any) -> None:
    from torch._inductor import decomposition

    _check(
        (lowering.make_pointwise, "fn"),
        (lowering.make_foreach_pointwise, "pw_fn"),
        (lowering.transform_args, "args kwargs broadcast type_promotion_kind"),
        (lowering.register_foreach_inplace, "aten_op outplace_aten_op outplace_op"),
        (lowering._register_foreach_lowering, "aten_fn decomp_fn"),
    )
    table, aten = decomposition.decompositions, torch.ops.aten
    for overload in _OVERLOADS.split():
        packet, kind = overload.split(".")
        op = getattr(getattr(aten, packet), kind)
        exact = _lowering_of(op, packet.removeprefix("_foreach_"), lowering)
        if packet.startswith("_foreach_"):
            lowering._register_foreach_lowering(op, exact)
        else:
            lowering.lowerings[op] = exact
        if in_place := lowering.inplaceable_foreach_ops.get(op):
            lowering.register_foreach_inplace(in_place, op, exact)
        if op in table:
            table[op] = _unless_it_fits(table[op])
    table[aten.div.Tensor] = _by_reciprocal(aten.mul.Tensor, table.get(aten.div.Tensor))
    table[aten._foreach_div.Tensor] = _by_reciprocal(aten._foreach_mul.Tensor, None)
    decomposition.fast_random_decomps.cache_clear()


def _unless_it_fits(decompose: Function) -> Function:
    return lambda *args, **kwargs: (
        NotImplemented if _fits(args, kwargs) else decompose(*args, **kwargs)
    )


def _by_reciprocal(multiply: Function, otherwise: Function | None) -> Function:
    """Eager does not divide by a scalar that is on the CPU: it multiplies by its reciprocal."""

    def decompose(dividend: Any, divisor: Any) -> Any:
        first = dividend[0] if isinstance(dividend, list | tuple) else dividend
        if _is_cpu_scalar(divisor) and _fits([dividend], {}) and not first.is_cpu:
            dtype = torch.result_type(first, divisor)
            return multiply(dividend, divisor.to(first.device).double().reciprocal().to(dtype))
        return otherwise(dividend, divisor) if otherwise else NotImplemented

    return decompose


def _lowering_of(op: Any, name: str, lowering: Any) -> Function:
    original = lowering.lowerings.get(op) or lowering.fallback_handler(op, False)
    is_foreach = op.__name__.startswith("_foreach_")
    ops = lowering.ops
    formulas = _formulas(ops)

    def pointwise(*operands: Any) -> Any:
        formula = formulas[name]
        if name == "div" and isinstance(operands[1], int | float) and operands[1]:
            formula, operands = formulas["mul"], (operands[0], 1 / operands[1])
        promotion = lowering.ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
        operands = lowering.transform_args(list(operands), {}, True, promotion, False)[0]
        tensors = [operand for operand in operands if isinstance(operand, lowering.IRNode)]
        dtype = _opmath(tensors[0].get_dtype())

        def value(*loaded: Any) -> Any:
            values = iter(loaded)

            def in_opmath(operand: Any) -> Any:
                if isinstance(operand, lowering.IRNode):
                    return ops.to_dtype(next(values), dtype)
                is_number = isinstance(operand, int | float)
                return (ops.constant if is_number else ops.index_expr)(operand, dtype)

            return formula(ops.constant(1, dtype), *map(in_opmath, operands))

        return lowering.make_pointwise(value)(*tensors)

    def lower(*args: Any, **kwargs: Any) -> Any:
        node = lowering.V.graph.current_node
        fakes = torch.fx.node.map_arg((node.args, node.kwargs), lambda arg: arg.meta.get("val"))
        # Other lowerings call these too, and for two plain tensors Inductor's own is right.
        is_plain = name in ("add", "sub", "mul", "div") and all(
            isinstance(operand, lowering.IRNode) for operand in (*args, *kwargs.values())
        )
        is_own = node.target in (op, lowering.inplaceable_foreach_ops.get(op))
        if not (is_own and _fits(*fakes)) or (is_plain and not is_foreach):
            return original(*args, **kwargs)
        if not is_foreach:
            return pointwise(*args, *kwargs.values())
        node.meta["low_precision_pointwise_barrier"] = True
        return lowering.make_foreach_pointwise(pointwise)(*args, *kwargs.values())

    return lower


def adjust_codegen(codegen: Any) -> None:
    """Replace the approximate instructions in float32 `sigmoid`, `reciprocal` and `hypot`."""
    overrides, ops = codegen.TritonOverrides, codegen.ops
    _check((overrides.sigmoid, ""), (overrides.reciprocal, "x"), (overrides.hypot, ""))

    def constant(value: float) -> Any:
        return ops.constant(value, torch.float32)

    def reciprocal(x: Any) -> Any:
        return ops.truediv(constant(1), x)

    def sigmoid(x: Any) -> Any:
        return reciprocal(ops.add(constant(1), ops.exp(ops.neg(x))))

    def hypot(x: Any, y: Any) -> Any:
        x, y = ops.abs(x), ops.abs(y)
        large, small = ops.maximum(x, y), ops.minimum(x, y)
        # Scaling by a power of two keeps the squares in range, and changes no rounding.
        scale = ops.where(ops.lt(large, constant(2.0**-40)), constant(2.0**100), constant(1))
        scale = ops.where(ops.gt(large, constant(2.0**40)), constant(2.0**-70), scale)
        large, small = ops.mul(large, scale), ops.mul(small, scale)
        length = ops.truediv(ops.sqrt(ops.fma(large, large, ops.mul(small, small))), scale)
        return ops.where(ops.logical_or(ops.isinf(x), ops.isinf(y)), constant(math.inf), length)

    def when_wanted(formula: Function, original: Function) -> Function:
        def override(*operands: Any) -> Any:
            is_float32 = all(getattr(x, "dtype", None) == torch.float32 for x in operands)
            wanted = is_float32 and _is_exact() and _switches().eager_numerics.division_rounding
            return (formula if wanted else original)(*operands)

        return override

    for formula in (reciprocal, sigmoid, hypot):
        original = getattr(overrides, formula.__name__)
        setattr(overrides, formula.__name__, staticmethod(when_wanted(formula, original)))
