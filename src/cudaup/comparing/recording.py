"""Recording an eager run as a list of PyTorch calls, each with its inputs and its source line."""

import linecache
import os
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, resolve_name
from torch.utils.weak import WeakIdKeyDictionary

from cudaup.comparing.watching import Watcher, memory_of, tensors_among

# Each is compiled several times, and keeps a copy of its inputs.
CALL_LIMIT = 300
_TORCH = os.path.dirname(torch.__file__) + os.sep
_OURS = os.path.dirname(__file__) + os.sep
# Frames in these only pass a call on.
_FORWARDERS = tuple(
    _TORCH + os.path.normpath(name)
    for name in ("overrides.py", "_tensor.py", "functional.py", "nn/functional.py", "utils")
)
_BACKWARDS = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)


@dataclass(eq=False)
class Call:
    function: Any
    # `args` and `kwargs` as they were passed, with a copy in place of each tensor.
    arguments: Any = None
    inputs: list[Any] = field(default_factory=list)
    needs_grad: list[bool] = field(default_factory=list)
    # The places in `inputs` of the tensors that it changes.
    changes: list[int] = field(default_factory=list)
    # For a place in `inputs`: the call that gave that tensor, and its place in what that call gave.
    fed_by: dict[int, tuple["Call", int]] = field(default_factory=dict)
    # The places of the tensors in the list that it returns, or None if it returns one tensor.
    returns: list[int] | None = None
    ops: list[Any] = field(default_factory=list)
    # For each kind of device on which autocast is on, its dtype.
    autocast: tuple[tuple[str, Any], ...] = ()
    file: str = ""
    line: int = 0

    @property
    def is_method(self) -> bool:
        return getattr(torch.Tensor, self.function.__name__, None) is self.function or getattr(
            self.function, "__qualname__", ""
        ).startswith(("Tensor.", "TensorBase."))

    @property
    def name(self) -> str:
        if self.is_method:
            return f"torch.Tensor.{self.function.__name__}"
        usual = f"{self.function.__module__}.{self.function.__name__}"
        return str(resolve_name(self.function) or usual)

    @property
    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()


class Recorder(TorchFunctionMode):  # type: ignore[misc]
    """Sets of calls are bits of an integer, by their place in `calls`."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.skipped = 0
        self.ran_backward = False
        self._givers = WeakIdKeyDictionary()
        self._sources: dict[object, int] = {}
        # The calls whose results went where they cannot be followed, as into a Python number.
        self._escaped = 0

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def recorded(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        return recorded

    def calls_behind(self, values: Iterable[Any]) -> list[Call]:
        """The calls that these results may depend on."""
        wanted = self._escaped | self._sources_of(tensors_among(list(values)))
        return [call for place, call in enumerate(self.calls) if wanted >> place & 1]

    def _sources_of(self, tensors: Iterable[Any]) -> int:
        sources = 0
        for tensor in tensors:
            sources |= self._sources.get(memory_of(tensor), 0)
        return sources

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        tensors = tensors_among((args, kwargs))
        sources = self._sources_of(tensors)
        if function in _BACKWARDS:
            self.ran_backward, self._escaped = True, self._escaped | sources
            return function(*args, **kwargs)
        call = Call(function)
        written: set[object] = set()
        has_room = len(self.calls) < CALL_LIMIT

        def before(op: Any, _: list[Any], changed: list[Any]) -> None:
            if not op.is_view and "empty" not in op.__name__:
                if has_room and not call.ops:
                    call.inputs = [tensor.detach().clone() for tensor in tensors]
                call.ops.append(op)
                written.update(map(memory_of, changed))

        with Watcher(before):
            result = function(*args, **kwargs)
        call.changes = [place for place, t in enumerate(tensors) if memory_of(t) in written]
        changed = [tensors[place] for place in call.changes]
        given = [*_returned(call, result, changed), *changed]
        if not given and (call.ops or function.__name__ in ("tolist", "numpy")):
            self._escaped |= sources
        elif call.ops:
            if has_room:
                sources |= 1 << len(self.calls)
                self._keep(call, (args, kwargs), tensors)
            self.skipped += not has_room
            for place, tensor in enumerate(given):
                self._givers[tensor] = (call, place) if has_room else None
                self._sources[memory_of(tensor)] = sources | self._sources_of([tensor])
        return result

    def _keep(self, call: Call, arguments: Any, tensors: list[Any]) -> None:
        copies = iter(call.inputs)
        call.arguments = torch.utils._pytree.tree_map_only(
            torch.Tensor, lambda _: next(copies), arguments
        )
        call.needs_grad = [tensor.requires_grad and torch.is_grad_enabled() for tensor in tensors]
        givers = {place: self._givers.get(tensor) for place, tensor in enumerate(tensors)}
        call.fed_by = {place: giver for place, giver in givers.items() if giver}
        call.autocast = tuple(
            (device, torch.get_autocast_dtype(device))
            for device in ("cpu", "cuda")
            if torch.is_autocast_enabled(device)
        )
        call.file, call.line = _caller()
        self.calls.append(call)


def _returned(call: Call, result: Any, changed: list[Any]) -> list[Any]:
    """The new tensors in `result`. An operator in place returns what it has changed."""

    def is_new(item: Any) -> bool:
        return isinstance(item, torch.Tensor) and not any(item is old for old in changed)

    if is_new(result):
        return [result]
    items = result if isinstance(result, list | tuple) else ()
    call.returns = [place for place, item in enumerate(items) if is_new(item)]
    return [items[place] for place in call.returns]


def _caller() -> tuple[str, int]:
    """The innermost line of the user's; or of PyTorch's, as when an optimizer's step is given."""
    lines = []
    for frame, line in traceback.walk_stack(None):
        if frame.f_code.co_name == "recorded" and frame.f_code.co_filename == __file__:
            break
        if not frame.f_code.co_filename.startswith((_OURS, *_FORWARDERS)):
            lines.append((frame.f_code.co_filename, line))
    own = [place for place in lines if not place[0].startswith(_TORCH)]
    return next(iter(own or lines), ("<no source>", 0))
