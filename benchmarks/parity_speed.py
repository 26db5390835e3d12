"""How fast `cudaup parity` is, and what `--exact` costs in kernel time.

python benchmarks/parity_speed.py static     no GPU; uses the tests' real toolchains
python benchmarks/parity_speed.py sweep      on a GPU: the sweep beside a plain chunked loop
python benchmarks/parity_speed.py whole FILE on a GPU: all of `cudaup parity`, saved as JSON
python benchmarks/parity_speed.py cost       on a GPU: kernels with --exact and without
python benchmarks/parity_speed.py adamw      on a GPU: an AdamW step; eager, compiled and exact
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pairing import against, running

import cudaup
from cudaup.parity.functions import all_functions

sys.path.insert(0, str(Path(cudaup.__file__).parent / "parity/scripts"))
CUDAUP = [sys.executable, "-m", "cudaup"]


def static_ratios(home, *flags, rounds=3):
    """Cold and warm, beside `cudaup list`, which starts and probes as `parity` must."""
    from support import toolchains

    environ = {
        "HOME": str(home),
        "PYTHONPATH": f"{toolchains.triton('3.6.0')}:{os.environ.get('PYTHONPATH', '')}",
        "CUDAUP_PATH": str(toolchains.cuda_site("13.0.2")),
        "CUDAUP_NO_SYSTEM": "1",
    }
    listing = [*CUDAUP, "list", "--json", "--python", sys.executable]
    parity = [*CUDAUP, "parity", "--static", "--json", "--python", sys.executable, *flags]

    def ratio(before, rounds, warm_up):
        ours = running(parity, environ, [1], before=before)
        peer = running(listing, environ, before=before)
        return against(peer, ours, rounds=rounds, warm_up=warm_up)[0]

    def empty():
        shutil.rmtree(Path(home, ".cache"), ignore_errors=True)

    return ratio(empty, rounds, False), ratio(None, 5 * rounds, True)


def static():
    with tempfile.TemporaryDirectory() as home:
        cold, warm = static_ratios(home)
    print(f"cold / `list`: {cold}; target 10 s\nwarm / `list`: {warm}; target 0.5 s")


def sweep():
    import sweep as tuned
    import torch

    def plain_loop(eager, compiled, size=1 << 28):
        count = 0
        for first in range(-(2**31), 2**31, size):
            inputs = torch.arange(first, first + size, device="cuda", dtype=torch.int32)
            one, other = eager(inputs.view(torch.float32)), compiled(inputs.view(torch.float32))
            differs = one.view(torch.int32) != other.view(torch.int32)
            count += int((differs & ~(one.isnan() & other.isnan())).sum())
        return count

    def measure(name, compiler):
        eager, inputs, counts = getattr(torch, name), tuned.first_chunk(), set()
        ours = (name, None) if compiler == "triton" else ("", tuned.with_inductor(eager))
        theirs = ours[1] or tuned.with_triton(name)
        # The compiled function is for one size, so its plain loop takes that.
        size = tuned.CHUNK if ours[1] else 1 << 28
        works = (
            lambda: counts.add(
                tuned.sweep(inputs, eager, *ours, 2**32 // tuned.CHUNK)[compiler][0]
            ),
            lambda: counts.add(plain_loop(eager, theirs, size)),
        )
        for work in works:
            work()
        [ratio] = against(works[1], works[0], rounds=3, warm_up=False)
        print(f"{name}f in {compiler} / plain loop: {ratio}; target 0.05 s", flush=True)
        assert len(counts) == 1, f"the two loops disagree: {counts}"

    for name in ("asin", "erf", "exp", "sin", "lgamma"):
        measure(name, "triton")
    measure("asin", "inductor")

    times = {}
    for function in all_functions():
        if function.triton and (function.dtype, function.arity) == ("float32", 1):
            comparison = tuned.Comparison({**function._asdict(), "compilers": ["triton"]})
            comparison.prepare()
            comparison.run()
            times[function.name] = comparison.results["triton"]["seconds"]
    summarise("triton", times)


def summarise(compilers, times):
    slow = ", ".join(f"{name} {time:.3f}" for name, time in times.items() if time > 0.05)
    print(
        f"one sweep for {compilers}, {len(times)} functions: median "
        f"{statistics.median(times.values()):.3f} s; over 0.05 s: {slow or 'none'}"
    )


def whole(output):
    import pynvml

    pynvml.nvmlInit()
    gpu = pynvml.nvmlDeviceGetHandleByIndex(0)
    start, used = time.perf_counter(), [pynvml.nvmlDeviceGetMemoryInfo(gpu).used]
    with open(output, "w") as file:
        process = subprocess.Popen([*CUDAUP, "parity", "--gpu", "--json"], stdout=file)
        while process.poll() is None:
            used.append(pynvml.nvmlDeviceGetMemoryInfo(gpu).used)
            time.sleep(0.02)
    print(f"{time.perf_counter() - start:.0f} s in all")
    print(f"{(max(used) - used[0]) / 1e9:.2f} GB of GPU memory at most (target 4)")
    for compilers in (["triton", "inductor"], ["inductor"]):
        times = {
            each["name"]: results["inductor"]["seconds"]
            for each in json.loads(Path(output).read_text())["functions"]
            if list(results := each["with_exact"]) == compilers
            if results["inductor"]["inputs"] == 2**32
        }
        summarise(" and ".join(compilers), times)


def kernels():
    """Time each kernel that stdin names, under this process's environment."""
    import torch
    from torch.nn import functional
    from triton.testing import do_bench

    def adam(weight, gradient, mean, square):
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient * gradient
        return weight - 1e-3 * mean / (square.sqrt() + 1e-8), mean, square

    def polynomial(x):
        total = x
        for step in range(128):
            total = total * x + 1 / (step + 2)
        return total

    torch.manual_seed(0)
    x, y, z, w = torch.rand(4, 8192, 8192, device="cuda") + 0.01
    half = x.bfloat16()
    cases = {
        "pow": (torch.pow, x, y),
        "asin": (torch.asin, x),
        "division": (torch.div, x, y),
        "gelu, bfloat16": (functional.gelu, half),
        "softmax, bfloat16": (lambda x: x.softmax(-1), half),
        "layer_norm, bfloat16": (lambda x: functional.layer_norm(x, [8192]), half),
        "Adam step": (adam, x, y, z, w),
        "128 multiply-adds": (polynomial, x),
    }
    ready = {}
    for name, (function, *inputs) in cases.items():
        compiled = torch.compile(function)
        compiled(*inputs)
        ready[name] = lambda compiled=compiled, inputs=inputs: compiled(*inputs)
    print(json.dumps(list(ready)), flush=True)
    for line in sys.stdin:
        print(do_bench(ready[line.strip()], warmup=5, rep=30, return_mode="median"), flush=True)


def steps():
    """Time the AdamW step that stdin names, with the host's share, on GPT-2's 148 tensors."""
    import torch

    layer = [(2304, 768), (768, 768), (3072, 768), (768, 3072), (2304,), (3072,), *[(768,)] * 6]
    shapes = [(50257, 768), (1024, 768), (768,), (768,), *layer * 12]
    params = [torch.nn.Parameter(torch.randn(shape, device="cuda")) for shape in shapes]
    for param in params:
        param.grad = torch.randn_like(param)

    def step(**options):
        return torch.optim.AdamW(params, **options).step

    ready = {
        "compiled": torch.compile(step(foreach=True, capturable=True)),
        "eager foreach": step(foreach=True),
        "eager foreach, capturable": step(foreach=True, capturable=True),
        "eager fused": step(fused=True),
    }
    for action in list(ready.values()) * 3:
        action()
    print(json.dumps(list(ready)), flush=True)
    for line in sys.stdin:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(20):
            ready[line.strip()]()
        torch.cuda.synchronize()
        print((time.perf_counter() - start) / 20 * 1000, flush=True)


def serving(part, *flags):
    command = [*CUDAUP, "run", "-q", *flags, "--", sys.executable, __file__, part]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask(process, name):
    print(name, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def adamw():
    with serving("steps", "--exact", "--strict") as exact, serving("steps") as plain:
        names, _ = (json.loads(each.stdout.readline()) for each in (exact, plain))
        for name in names:
            pairs = [(ask(exact, "compiled"), ask(plain, name)) for _ in range(9)]
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            ratio = statistics.median(a / b for a, b in pairs)
            print(f"compiled with --exact {ours:.2f} ms / {name} {theirs:.2f} ms = {ratio:.2f}")


def cost():
    with serving("kernels", "--exact", "--strict") as exact, serving("kernels") as plain:
        names, _ = (json.loads(each.stdout.readline()) for each in (exact, plain))
        for name in names:
            pairs = [(ask(exact, name), ask(plain, name)) for _ in range(5)]
            with_it, without = map(statistics.median, zip(*pairs, strict=True))
            ratio = statistics.median(a / b for a, b in pairs)
            print(f"{name}: {with_it:.3f} ms with --exact / {without:.3f} ms = {ratio:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (static, sweep, whole, cost, kernels, adamw, steps)}
    name, *arguments = sys.argv[1:] or ["static"]
    parts[name](*arguments)
