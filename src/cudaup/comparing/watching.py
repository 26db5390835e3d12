"""Seeing which tensors each ATen operator reads and writes."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


def tensors_among(values: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def memory_of(tensor: Any) -> object:
    """Equal for a tensor and its views. It keeps no data alive."""
    is_plain = tensor.layout == torch.strided
    return StorageWeakRef(tensor.untyped_storage()) if is_plain else id(tensor)


class Watcher(TorchDispatchMode):  # type: ignore[misc]
    """Calls `before(op, read, written)`, and `after(made)` with the results in new memory."""

    def __init__(
        self,
        before: Callable[[Any, list[Any], list[Any]], None],
        after: Callable[[list[Any]], None] = lambda _: None,
    ) -> None:
        super().__init__()
        self._before, self._after = before, after

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        parameters, kwargs = op._schema.arguments, kwargs or {}
        given = {**dict(zip((p.name for p in parameters), args, strict=False)), **kwargs}
        changed = [given.get(p.name) for p in parameters if p.alias_info and p.alias_info.is_write]
        # Batch norm's schemas do not say that they update the running statistics.
        changed += [given.get(name) for name in ("running_mean", "running_var")]
        self._before(op, read := tensors_among(given), tensors_among(changed))
        results = op(*args, **kwargs)
        # lift_fresh is the first sight of what torch.tensor() has made.
        old = () if op is torch.ops.aten.lift_fresh.default else set(map(memory_of, read))
        self._after([tensor for tensor in tensors_among(results) if memory_of(tensor) not in old])
        return results


class Outsiders:
    """Tensors that a function changes though they were not copied, as one in a class attribute."""

    def __init__(self) -> None:
        self._own: set[object] = set()
        self._values: dict[int, tuple[Any, Any]] = {}
        self._grads: dict[int, tuple[Any, Any]] = {}

    def watch(self, copies: Iterable[Any]) -> Watcher:
        self._own = set(map(memory_of, copies))
        return Watcher(self._remember, lambda made: self._own.update(map(memory_of, made)))

    def _remember(self, op: Any, read: list[Any], written: list[Any]) -> None:
        for tensor in read:
            if memory_of(tensor) not in self._own and tensor.requires_grad and tensor.is_leaf:
                self._grads.setdefault(id(tensor), (tensor, tensor.grad))
        for tensor in written:
            if memory_of(tensor) not in self._own and id(tensor) not in self._values:
                self._values[id(tensor)] = tensor, tensor.detach().clone()

    def results(self) -> list[Any]:
        return [tensor.detach().clone() for tensor, _ in self._values.values()]

    def restore(self) -> None:
        for tensor, value in reversed(self._values.values()):
            tensor.data.copy_(value)
        for tensor, grad in self._grads.values():
            tensor.grad = grad
