"""What a build costs beside bare nvcc, and the idle plugin beside pytest without it.

    python benchmarks/build_speed.py [ROUNDS]

Run it where cudaup is installed with the `test` extra. It uses the tests' nvcc 13.4. The things
compared take turns, so that the machine's load touches all alike.
"""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cudaup

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from support import toolchains  # noqa: E402

SAXPY = [str(ROOT / "examples/saxpy.cu")]
LINKED = [str(ROOT / f"tests/programs/linked/{name}.cu") for name in ("scale", "shift")]
CUDAUP = str(Path(sys.executable).with_name("cudaup"))
# Sources, kind, and bare nvcc's flags for the same. The cubin is about the least that nvcc can do.
CASES = (
    (SAXPY, "cubin", ["-cubin"]),
    (SAXPY, "executable", []),
    (LINKED, "library", ["-lib", "-rdc=true", "-Xcompiler", "-fPIC"]),
)


def clocks():
    """Elapsed time, and the processor time of this process and its children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime


def compare(reference, others, rounds):
    """`others` maps a title to an action and the target for its time over the reference's."""
    actions = [reference, *(action for action, _ in others.values())]
    times = [[] for _ in actions]
    for turn in range(-1, rounds):  # the first warms up
        for number in sorted(range(len(actions)), reverse=turn % 2 == 1):
            start = clocks()
            actions[number]()
            if turn >= 0:
                times[number].append([b - a for a, b in zip(start, clocks(), strict=True)])
    for (title, (_, target)), ours in zip(others.items(), times[1:], strict=True):
        figures = []
        for clock, name in enumerate(("elapsed", "processor")):
            ratios = [a[clock] / b[clock] for a, b in zip(ours, times[0], strict=True)]
            low, middle, high = statistics.quantiles(ratios)
            bare = statistics.median(each[clock] for each in times[0])
            figures.append(f"{name} {middle:.3f} ({low:.3f} to {high:.3f}) of {bare:.2f} s")
        print(f"  {title}: {', '.join(figures)}; target {target}")


def builds(sources, kind, flags, home, rounds):
    environ = {**os.environ, "CUDAUP_CACHE_DIR": str(home / "warm")}
    environ["PATH"] = f"{toolchains.cuda('13.4.2') / 'bin'}:{environ['PATH']}"
    output = home / "out"

    def emptied():
        return {**environ, "CUDAUP_CACHE_DIR": tempfile.mkdtemp(dir=home)}

    def bare():
        output.unlink(missing_ok=True)
        command = ["nvcc", *flags, "-arch=sm_90", *sources, "-o", output]
        subprocess.run(command, env=environ, check=True)

    def function(environ):
        cudaup.build(sources, kind=kind, arch="sm_90", output=output, environ=environ)

    def command(environ):
        words = [CUDAUP, "build", *sources, "--kind", kind, "--arch", "sm_90", "-o", output]
        subprocess.run(words, env=environ, check=True, stdout=subprocess.DEVNULL)

    print(f"{kind}, against bare nvcc")
    others = {
        "cudaup.build, cold": (lambda: function(emptied()), 1.1),
        "cudaup.build, cached": (lambda: function(environ), 0.05),
        "cudaup build, cold": (lambda: command(emptied()), 1.1),
        "cudaup build, cached": (lambda: command(environ), 0.05),
    }
    compare(bare, others, rounds)


def idle_plugin(home, rounds):
    (home / "test_nothing.py").write_text("def test_nothing(): pass\n")

    def pytest(*flags):
        command = [sys.executable, "-m", "pytest", *flags, "test_nothing.py"]
        return subprocess.check_output(command, cwd=home, text=True)

    assert "--cuda-require" in pytest("--help"), "the plugin's entry point is not installed"
    print("pytest on one empty test, against the same with the plugin blocked")
    compare(lambda: pytest("-p", "no:cudaup"), {"idle plugin": (pytest, 1.03)}, rounds)


def main(rounds=7):
    home = Path(tempfile.mkdtemp())
    # Compiled modules, as after any install, for both sides of each comparison.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(home / "bytecode")
    try:
        for case in CASES:
            builds(*case, home, rounds)
        idle_plugin(home, rounds * 6)
    finally:
        shutil.rmtree(home)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
