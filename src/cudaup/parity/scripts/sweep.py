"""Compare Triton and torch.compile with eager PyTorch, under this process's environment.

It runs in the user's Python, so it does not import cudaup. Its argument is a JSON file that names
the functions, and it answers with one line of JSON for each.
"""

import contextlib
import json
import sys
import time
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import kernels  # type: ignore[import-not-found]
import optimizers  # type: ignore[import-not-found]
import precise  # type: ignore[import-not-found]
import samples  # type: ignore[import-not-found]
import torch
from filelock import FileLock  # PyTorch depends on it

# Long enough to hide the launches, and short enough for several sweeps to share a small GPU.
CHUNK = 1 << 25

Operation = Callable[..., Any]
# How many inputs differ, how many of those by a lone NaN, the largest distance, and an example.
Found = tuple[int, int, int, list[Any]]


def answer(**fields: object) -> None:
    print(f"\ncudaup:{json.dumps(fields)}", flush=True)


def with_triton(name: str) -> Operation:
    def operation(*inputs: Any) -> Any:
        results = torch.empty_like(inputs[0])
        launch = kernels.apply[(results.numel() // kernels.BLOCK,)]
        launch(inputs[0], inputs[-1], results, name, len(inputs), kernels.BLOCK)
        return results

    return operation


def with_inductor(eager: Operation) -> Any:
    torch.compiler.reset()  # or past a few functions, Dynamo would give up
    # Tuning cannot change a result, and would take longer than the sweep.
    options = {"triton.autotune_pointwise": False}
    return torch.compile(lambda *x: eager(*x), fullgraph=True, dynamic=False, options=options)


def first_chunk() -> Any:
    return torch.arange(-(2**31), CHUNK - 2**31, dtype=torch.int32, device="cuda").view(torch.float)


def sweep(
    inputs: Any, eager: Operation, name: str, inductor: Operation | None, chunks: int
) -> dict[str, Found]:
    """Judge `chunks` chunks, from the one in `inputs` on. A blank `name` leaves Triton out."""
    tallies = torch.zeros(kernels.SLOTS, 2, 2, dtype=torch.int64, device="cuda")
    launch = kernels.compare_chunk[(len(inputs) // kernels.BLOCK,)]
    fixed = (tallies, name, bool(inductor), kernels.BLOCK, kernels.SLOTS)
    for first in range(-(2**31), chunks * len(inputs) - 2**31, len(inputs)):
        expected = eager(inputs)
        launch(first, inputs, expected, inductor(inputs) if inductor else expected, *fixed)
        del expected  # so that the next chunk gets the same memory
    found: dict[str, Found] = {}
    for compiler, slots in zip(
        ("triton", "inductor"), tallies.transpose(0, 1).tolist(), strict=True
    ):
        distance, inverted = divmod(max(key % 2**64 for _, key in slots), 2**32)
        example = torch.tensor(~inverted).to(torch.int32).view(torch.float32)
        nans, count = map(sum, zip(*(divmod(counts, 2**32) for counts, _ in slots), strict=True))
        found[compiler] = (count, nans, distance, [example])
    return found


class Comparison:
    """One function. `prepare` compiles it in little memory, so that `run` is all GPU time."""

    def __init__(self, function: dict[str, Any]) -> None:
        self.function = function
        self.eager = attrgetter(function["eager"])(torch)
        dtype = getattr(torch, function["dtype"])
        self.exhaustive = function["arity"] == 1 and dtype == torch.float32
        self.inputs = (
            [first_chunk()]
            if self.exhaustive
            else [tensor.cuda() for tensor in samples.inputs_for(dtype, function["arity"])]
        )
        self.compiled: dict[str, Operation] = {}
        self.results: dict[str, dict[str, Any]] = {}

    def prepare(self) -> None:
        few = [tensor[: kernels.BLOCK].clone() for tensor in self.inputs]
        self.eager(*few)
        for compiler in self.function["compilers"]:
            try:
                if compiler == "inductor":
                    operation = with_inductor(self.eager)
                    operation(*self.inputs)
                else:
                    operation = with_triton(self.function["triton"])
                    operation(*few)
                self.compiled[compiler] = operation
            except Exception as error:
                self.results[compiler] = {"problem": described(error)}
        if self.exhaustive and self.compiled:
            self._sweep(few[0], 1, torch.clone if "inductor" in self.compiled else None)
        torch.cuda.empty_cache()

    def run(self) -> None:
        start = time.perf_counter()
        if self.exhaustive:
            found = self._sweep(self.inputs[0], 2**32 // CHUNK, self.compiled.get("inductor"))
        else:
            found = self._sample()
        seconds = time.perf_counter() - start
        for compiler, operation in self.compiled.items():
            count, nans, distance, worst = found[compiler]
            self.results[compiler] = {
                "inputs": 2**32 if self.exhaustive else samples.COUNT,
                "differing": count,
                "lone_nans": nans,
                "max_ulp": distance,
                "example": self._example(operation, worst) if count else None,
                "seconds": round(seconds, 5),
            }

    def _sweep(self, inputs: Any, chunks: int, inductor: Operation | None) -> dict[str, Found]:
        name = self.function["triton"] if "triton" in self.compiled else ""
        return sweep(inputs, self.eager, name, inductor, chunks)

    def _sample(self) -> dict[str, Found]:
        expected, found = self.eager(*self.inputs), {}
        for compiler, operation in self.compiled.items():
            count, nans, distance, place = samples.compare(expected, operation(*self.inputs))
            found[compiler] = (
                count,
                nans,
                distance,
                [tensor[place].cpu() for tensor in self.inputs],
            )
        return found

    def _example(self, operation: Operation, worst: list[Any]) -> dict[str, Any]:
        # The compiled function takes only the shape that it was compiled for.
        for tensor, value in zip(self.inputs, worst, strict=True):
            samples.bits_of(tensor)[:1].fill_(int(samples.bits_of(value)))
        return {
            "inputs": [samples.in_hex(value) for value in worst],
            "eager": samples.in_hex(self.eager(*self.inputs)[0]),
            "compiled": samples.in_hex(operation(*self.inputs)[0]),
        }


def described(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    lines = str(error).strip().splitlines() or [""]
    # Triton puts the source first, and PyTorch its advice last.
    return f"{type(error).__name__}: {lines[-1 if lines[0].startswith('at ') else 0]}"[:300]


def compare(function: dict[str, Any], turn: FileLock) -> dict[str, dict[str, Any]]:
    try:
        if function["foreach"] is not None:
            return {"inductor": optimizers.compare(function["eager"], function["foreach"])}
        comparison = Comparison(function)
        comparison.prepare()
        with turn:  # so that one process at a time has the GPU, and most of the memory
            if comparison.compiled:
                comparison.run()
            comparison.inputs.clear()
            torch.cuda.empty_cache()
    except Exception as error:
        return {compiler: {"problem": described(error)} for compiler in function["compilers"]}
    return comparison.results


def main(request: dict[str, Any]) -> None:
    if not torch.cuda.is_available():
        sys.exit(f"PyTorch {torch.__version__} finds no GPU that it can use")
    versions = {"torch": str(torch.__version__), "triton": kernels.triton.__version__}
    answer(gpu=torch.cuda.get_device_name(), **versions)
    with precise.avoiding_approximations() if request["precise"] else contextlib.nullcontext():
        for function in request["functions"]:
            answer(results=compare(function, FileLock(request["lock"])))
            torch.cuda.synchronize()  # a broken context ends this process, and another takes over


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as file:
        main(json.load(file))
