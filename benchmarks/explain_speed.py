"""How fast `cudaup explain` streams, beside a program that only reads and decodes the same file.

    python benchmarks/explain_speed.py [MEGABYTES [LOG...]]

Each log is written to a temporary folder, ends in a failure that must be found, and is removed.
"""

import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

READ_AND_DECODE = (
    "import sys\nlog = open(sys.argv[1], errors='replace')\nwhile log.read(1 << 19): pass"
)
FAILURE = "nvrtc: error: failed to open libnvrtc-builtins.so.13.0\n"
WORKER = "(Worker_TP{a} pid={n}) INFO 03-05 09:{b}:{b} [loggers.py:{n}] "
ORDINARY = (
    "[{a}/{n}] /usr/local/cuda-12.8/bin/nvcc --generate-dependencies-with-compile -isystem "
    "/opt/venv/lib/python3.12/site-packages/torch/include -I/usr/local/cuda/include "
    "--compiler-options -fPIC -gencode=arch=compute_90a,code=sm_90a -c k{n}.cu -o k{n}.o",
    "ptxas info    : Compiling entry function '_Z6kernelILi{n}EEvPf' for 'sm_90a'",
    "ptxas info    : Used {b} registers, used 1 barriers, {n} bytes smem",
    "    0 bytes stack frame, {b} bytes spill stores, {b} bytes spill loads",
    'csrc/k{n}.cu({n}): warning #177-D: variable "error" was declared but never referenced',
    "[ {b}%] \x1b[32mBuilding CUDA object CMakeFiles/ops.dir/k{n}.cu.o\x1b[0m",
    WORKER + "Avg prompt throughput: {n}.0 tokens/s, Running: {b} reqs, GPU KV cache usage: {b}%",
    WORKER + "Capturing CUDA graphs: {b}%|█████     | {a}/{b} [00:{b}<00:{b}, 2.73it/s]",
    WORKER + "[Errno 2] No such file or directory: '/data/shard-{n}.json'",
    'INFO:     127.0.0.1:{n} - "POST /v1/chat/completions HTTP/1.1" 200 OK',
    '[rank{a}]:   File "/opt/venv/lib/python3.12/site-packages/triton/runtime/jit.py", line {n}',
)


def ordinary():
    pick = random.Random(0)
    return "".join(
        pick.choice(ORDINARY).format(
            a=pick.randrange(8), b=pick.randrange(10, 60), n=pick.randrange(99999)
        )
        + "\n"
        for _ in range(50_000)
    )


def never_repeating():
    """As a server that logs its prompts: each line ends in random text."""
    pick = random.Random(0)
    return "".join(
        f"{line} {''.join(pick.choices('ghijklmnop', k=8))}\n"
        for line in ordinary().splitlines() * 8
    )


def all_matching():
    """Every failure and look-alike that the tests know, over and over."""
    samples = (Path(__file__).parents[1] / "tests/logs").glob("*.txt")
    lines = itertools.chain(*(path.read_text("utf-8").splitlines(True) for path in sorted(samples)))
    return "".join(
        line for line in lines if not line.startswith("== ") and "nvrtc" not in line.lower()
    )


LOGS = {
    "build-and-server": lambda: ordinary().encode(),
    "never-repeating": lambda: never_repeating().encode(),
    "with-errors": lambda: never_repeating().replace("[Errno 2]", "OSError: [Errno 2]").encode(),
    "one-line": lambda: ordinary().replace("\n", " ").encode(),
    "all-matching": lambda: all_matching().encode() * 100,
    "utf-16": lambda: ordinary().encode("utf-16-le"),
    "only-newlines": lambda: b"\n" * 10**6,
    "json-one-line": lambda: json.dumps(never_repeating()).encode(),
    "near-misses": lambda: b"Permission denied: /a/b/c " * 10**5,
}


def measure(*command):
    """Wall seconds, CPU seconds, peak megabytes and output."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        usage = os.wait4(child.pid, 0)[2]
    cpu = usage.ru_utime + usage.ru_stime
    return time.perf_counter() - start, cpu, usage.ru_maxrss / 1024, output


def write(path, name, size):
    filler = LOGS[name]()
    with open(path, "wb") as log:
        log.write(b"\xff\xfe" if name == "utf-16" else b"")
        for _ in range(-(-size // len(filler))):
            log.write(filler)
        log.write(FAILURE.encode("utf-16-le" if name == "utf-16" else "utf-8"))


def main(megabytes="1000", *names):
    print(f"{'log':<18}{'MB':>6}{'wall s':>8}{'CPU s':>7}{'peak MB':>9}   reading alone")
    for name in names or LOGS:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "log")
            # In a process of its own, since Linux counts a parent's memory in its child's peak.
            with ProcessPoolExecutor(1) as writer:
                writer.submit(write, path, name, int(megabytes) * 10**6).result()
            reading = measure("-c", READ_AND_DECODE, path)[1]
            explain = ("-m", "cudaup", "explain", "--no-machine", "--json", path)
            wall, cpu, peak, output = measure(*explain)
            assert "nvrtc-not-loadable" in [each["code"] for each in json.loads(output)["causes"]]
            size = path.stat().st_size / 10**6
        print(f"{name:<18}{size:6.0f}{wall:8.1f}{cpu:7.1f}{peak:9.0f}   {reading:.1f} s CPU")


if __name__ == "__main__":
    main(*sys.argv[1:])
