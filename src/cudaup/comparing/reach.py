"""The tensors that a function reaches through its arguments, object, closure and globals."""

import functools
import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import torch

_MODULE_TABLES = ("_parameters", "_buffers", "_modules")


class Variable(NamedTuple):
    """A variable of a closure, or a global."""

    name: str
    home: CellType | dict[str, Any]

    def get(self) -> Any:
        return self.home.cell_contents if isinstance(self.home, CellType) else self.home[self.name]

    def set(self, value: Any) -> None:
        if isinstance(self.home, CellType):
            self.home.cell_contents = value
        else:
            self.home[self.name] = value


def walk(roots: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each object within `roots` once, under its shortest name. It does not enter functions."""
    queue, seen = deque(roots.items()), {}
    while queue:
        name, value = queue.popleft()
        if id(value) not in seen or isinstance(value, int | float | complex):
            seen[id(value)] = value
            yield name, value
            queue.extend(_parts(name, value))


def tensors_in(roots: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in walk(roots) if isinstance(value, torch.Tensor)}


def variables_with_tensors(roots: Mapping[str, Any]) -> list[Variable]:
    """Those of every function within `roots`, and of the functions that these name."""
    found: dict[tuple[int, str], Variable] = {}
    pending, seen = [roots], set()
    while pending:
        for _, function in walk(pending.pop()):
            if isinstance(function, FunctionType) and function not in seen:
                seen.add(function)
                for variable in _variables(function):
                    pending.append({variable.name: variable.get()})
                    if tensors_in(pending[-1]):
                        found[id(variable.home), variable.name] = variable
    return list(found.values())


def _variables(function: FunctionType) -> Iterator[Variable]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if cell != CellType():  # it is empty until the variable is first assigned
            yield Variable(name, cell)
    if function.__globals__.get("__name__", "").partition(".")[0] != "torch":
        for name in _names_in(function.__code__):
            if name in function.__globals__:
                yield Variable(name, function.__globals__)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, torch.Tensor | type | ModuleType | FunctionType):
        return
    if isinstance(value, Mapping):
        for place, (key, item) in enumerate(value.items()):
            yield f"{name}[{key if isinstance(key, str | int) else place!r}]", item
    elif isinstance(value, list | tuple | deque):
        yield from ((f"{name}[{place}]", item) for place, item in enumerate(value))
    elif isinstance(value, MethodType):
        yield from ((name, value.__self__), (name, value.__func__))
    elif isinstance(value, functools.partial):
        yield name, value.func
        yield from ((f"{name}.args", value.args), (f"{name}.keywords", value.keywords))
    elif isinstance(value, weakref.ref):
        yield name, value()
    else:
        for key, item in getattr(value, "__dict__", {}).items():
            is_table = isinstance(value, torch.nn.Module) and key in _MODULE_TABLES
            items = item.items() if is_table else [(key, item)]
            yield from ((f"{name}.{attribute}", part) for attribute, part in items)
