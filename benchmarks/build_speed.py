"""What a build costs beside bare nvcc, and the idle plugin beside pytest without it.

    python benchmarks/build_speed.py [ROUNDS]

Run it where cudaup is installed with the `test` extra. It uses the tests' nvcc 13.4.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from pairing import CUDAUP, ROOT, against, running
from support import toolchains

import cudaup

SAXPY = [str(ROOT / "examples/saxpy.cu")]
LINKED = [str(ROOT / f"tests/programs/linked/{name}.cu") for name in ("scale", "shift")]
# Sources, kind, and bare nvcc's flags for the same. The cubin is about the least that nvcc can do.
CASES = (
    (SAXPY, "cubin", ["-cubin"]),
    (SAXPY, "executable", []),
    (LINKED, "library", ["-lib", "-rdc=true", "-Xcompiler", "-fPIC"]),
)


def builds(sources, kind, flags, home, rounds):
    """The ratios of the function cold and cached, then of the command."""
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

    return against(
        bare,
        lambda: function(emptied()),
        lambda: function(environ),
        lambda: command(emptied()),
        lambda: command(environ),
        rounds=rounds,
    )


def idle_plugin(home, rounds):
    (home / "test_nothing.py").write_text("def test_nothing(): pass\n")

    def pytest(*flags):
        return running([sys.executable, "-m", "pytest", *flags, "test_nothing.py"], cwd=home)

    assert b"--cuda-require" in pytest("--help")(), "the plugin's entry point is not installed"
    return against(pytest("-p", "no:cudaup"), pytest(), rounds=rounds)[0]


def main(rounds=11):
    ways = [
        (way, state) for way in ("cudaup.build", "cudaup build") for state in ("cold", "cached")
    ]
    with tempfile.TemporaryDirectory() as folder:
        for sources, kind, flags in CASES:
            print(f"{kind} / bare nvcc; targets 1.1 cold and 0.05 cached")
            ratios = builds(sources, kind, flags, Path(folder), rounds)
            for (way, state), ratio in zip(ways, ratios, strict=True):
                print(f"  {way}, {state}: {ratio}")
        idle = idle_plugin(Path(folder), rounds * 6)
        print(f"pytest / with the plugin blocked: {idle}; target 1.03")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
