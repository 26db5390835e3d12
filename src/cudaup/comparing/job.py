"""Running the user's function many times, each on new copies of all that it can change."""

import contextlib
import copy
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from cudaup.comparing import reach
from cudaup.comparing.result import ValueDifference
from cudaup.comparing.values import distance, gradients
from cudaup.comparing.watching import Outsiders
from cudaup.errors import BadInputError, headline

OUTPUT, STATE, GRADIENT = "output", "state", "gradient"
Function = Callable[..., Any]
# Tensors and numbers, by kind and name.
Results = dict[tuple[str, str], Any]


def differences(eager: Results, other: Results) -> tuple[ValueDifference, ...]:
    distances = {key: distance(eager.get(key), other.get(key)) for key in {**eager, **other}}
    return tuple(
        ValueDifference(name, kind, found)
        for (kind, name), found in distances.items()
        if found.differing
    )


def same_random_numbers() -> Any:
    """A context after which PyTorch's generators are as they were."""
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
    return torch.random.fork_rng(devices=list(gpus), device_type="cuda")


class Job:
    def __init__(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._roots = {"self": function, "args": args, "kwargs": kwargs}
        self._variables = reach.variables_with_tensors(self._roots)
        self._outsiders = Outsiders()
        # Why the outputs cannot be differentiated, if they cannot.
        self.no_gradients: str | None = None
        self._rehearse()

    def run(self, prepare: Callable[[Function], Function] = lambda function: function) -> Results:
        """`prepare` compiles or wraps the copy of the function."""
        with self._on_copies() as copies:
            output = prepare(copies["self"])(*copies["args"], **copies["kwargs"])
            return self._results(output, copies)

    def has_uncapturable_optimizer(self) -> bool:
        return any(
            group.get("capturable") is False
            for _, value in reach.walk(self._state(self._roots))
            if isinstance(value, torch.optim.Optimizer)
            for group in value.param_groups
        )

    def _rehearse(self) -> None:
        """Learn what the function changes besides the copies, and whether it has gradients."""
        with self._on_copies() as copies:
            with self._outsiders.watch(_with_grads(reach.tensors_in(self._state(copies))).values()):
                output = copies["self"](*copies["args"], **copies["kwargs"])
            try:
                self._results(output, copies)
            except RuntimeError as error:  # as when the function has called backward() itself
                self.no_gradients = headline(error)

    def _results(self, output: Any, copies: Mapping[str, Any]) -> Results:
        outputs = {
            name: value
            for name, value in reach.walk({"output": output})
            if isinstance(value, torch.Tensor | int | float | complex)
        }
        state = reach.tensors_in(self._state(copies))
        results = {(OUTPUT, name): value for name, value in outputs.items()}
        for name, tensor in _with_grads(state).items():
            results[STATE if name in state else GRADIENT, name] = tensor
        for number, tensor in enumerate(self._outsiders.results(), 1):
            results[STATE, f"other tensor {number}"] = tensor
        leaves = {name: t for name, t in state.items() if t.requires_grad and t.is_leaf}
        if not self.no_gradients:
            found = gradients(list(outputs.values()), list(leaves.values()))
            for name, gradient in zip(leaves, found, strict=True):
                if gradient is not None:
                    results[GRADIENT, f"the gradient of {name}"] = gradient
        return results

    def _state(self, roots: Mapping[str, Any]) -> dict[str, Any]:
        """With the variables as they are now. Two functions may each have one of the same name."""
        state = dict(roots)
        for variable in self._variables:
            name = variable.name
            while name in state:
                name += "'"
            state[name] = variable.get()
        return state

    @contextlib.contextmanager
    def _on_copies(self) -> Iterator[dict[str, Any]]:
        originals = [variable.get() for variable in self._variables]
        memo = _memo_for(self._state(self._roots))
        roots, values = _copied((self._roots, originals), memo)
        try:
            for variable, value in zip(self._variables, values, strict=True):
                variable.set(value)
            with same_random_numbers():
                yield roots
        finally:
            self._outsiders.restore()
            for variable, value in zip(self._variables, originals, strict=True):
                variable.set(value)


def _with_grads(tensors: Mapping[str, Any]) -> dict[str, Any]:
    grads = {f"{name}.grad": t.grad for name, t in tensors.items() if t.is_leaf}
    return {**tensors, **{name: grad for name, grad in grads.items() if grad is not None}}


def _memo_for(state: Mapping[str, Any]) -> dict[int, Any]:
    """Copies of what deepcopy refuses, drops or shares."""
    memo: dict[int, Any] = {}
    objects = [value for _, value in reach.walk(state)]
    for tensor in (value for value in objects if isinstance(value, torch.Tensor)):
        if not tensor.is_leaf:
            memo[id(tensor)] = _copied(tensor.detach(), memo).requires_grad_()
        elif tensor.grad is not None:
            _copied(tensor, memo).grad = _copied(tensor.grad.detach(), memo)
    for reference in (value for value in objects if isinstance(value, weakref.ref)):
        if reach.tensors_in({"": reference}):  # as a scheduler's to its optimizer
            memo[id(reference)] = weakref.ref(_copied(reference(), memo))
    return memo


def _copied(value: Any, memo: dict[int, Any]) -> Any:
    try:
        return copy.deepcopy(value, memo)
    except (TypeError, RuntimeError, copy.Error) as error:
        raise BadInputError(
            f"compare cannot copy the function's inputs and state: {headline(error)}\n"
            "Give it a function that reaches only the modules and tensors that it needs."
        ) from error
