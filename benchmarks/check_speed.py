"""What `cudaup check` and a shim cost, each beside running ptxas directly.

    python benchmarks/check_speed.py [ROUNDS]

Run it where the `test` extra is installed. It uses eight of the tests' real releases. The peer
is `xargs -P` over the same cells on all cores; the two take turns. "Cold" means no cached result.
"""

import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import toolchains
from support.machine import write
from support.ptx import ptx, real_ptxas

RELEASES = ["11.8.0", "12.2.2", "12.4.1", "12.6.3", "12.9.1", "13.0.2", "13.2.2", "13.5.0"]
CUDAUP = str(Path(sys.executable).with_name("cudaup"))
CORES = len(os.sched_getaffinity(0))
HEADERS = [
    ("7.0", "sm_70"),
    ("7.8", "sm_80"),
    ("8.0", "sm_90a"),
    ("8.4", "sm_89"),
    ("8.7", "sm_120"),
]
# Linux counts the memory of the process that forked, so the peak is read from inside.
PEAK = (
    "import sys\nfrom cudaup.__main__ import start\nassert start() == 0\n"
    "sys.stderr.write(open('/proc/self/status').read())"
)


def kernel(seed, steps, version="7.8", target="sm_80"):
    lines = [".reg .f32 %f<9>;", ".shared .f32 tile[1024];"]
    for step in range(steps):
        a, b = step % 8, (step + 3) % 8
        lines += [
            f"ld.volatile.shared.f32 %f8, [tile+{4 * step % 4096}];",
            f"fma.rn.f32 %f{a}, %f8, %f{b}, {seed}.5;",
            f"st.volatile.shared.f32 [tile+{(4 * step + 64) % 4096}], %f{a};",
        ]
    return ptx("\n".join(lines), version, target)


def corpora():
    """Each is meant to take the loop 5 s or more, which the warm target assumes."""
    count = 25 * CORES
    headers = itertools.cycle(HEADERS)
    yield "small, all distinct and supported", [kernel(n, 10) for n in range(count)]
    yield "large, all distinct and supported", [kernel(n, 1000) for n in range(3 * CORES)]
    mixed = [kernel(n, 10 * (1 + n % 7), *next(headers)) for n in range(16 * CORES)]
    yield "five targets, a fifth repeated", mixed + mixed[: 4 * CORES]


def seconds(command, environ, stdin=b""):
    """Wall time and CPU time."""
    start, cpu = time.perf_counter(), sum(os.times()[2:4])
    done = subprocess.run(command, env=environ, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - start, sum(os.times()[2:4]) - cpu


def loop(cells, home, environ):
    """Each cell is (release, file, architecture). A shell hides the 255 at which xargs stops."""
    words = [
        word
        for n, (release, path, arch) in enumerate(cells)
        for word in (real_ptxas(release), f"-arch={arch}", path, "-o", home / f"{n % 64}.cubin")
    ]
    run = ["sh", "-c", '"$@" || true', "sh"]
    if all(arch == "sm_80" for *_, arch in cells):
        run = ["env"]  # none of these is refused, so no shell is needed
    command = ["xargs", "-0", "-n5", f"-P{CORES}", *run]
    return seconds(command, environ, "\0".join(map(str, words)).encode())


def against_the_loop(title, texts, home, environ, rounds):
    folder = home / "corpus"
    shutil.rmtree(folder, ignore_errors=True)
    files = [(write(folder / f"{n}.ptx", t), t.split()[3]) for n, t in enumerate(texts)]
    cells = [(release, *file) for file in files for release in RELEASES]
    times = []
    for _ in range(rounds):
        shutil.rmtree(home / ".cache/cudaup/cudaup-ptx-results", ignore_errors=True)
        cold, warm = (seconds([CUDAUP, "check", folder], environ) for _ in range(2))
        times.append((loop(cells, home, environ), cold, warm))
    print(f"{title}: {len(cells)} cells")
    for clock, name in enumerate(("wall", "CPU")):
        peer = statistics.median(each[0][clock] for each in times)
        cold, warm = (statistics.median(t[n][clock] / t[0][clock] for t in times) for n in (1, 2))
        print(f"  {name}: loop {peer:.1f} s; cold {cold:.2f}, warm {warm:.3f}")


def memory(home, environ):
    """Distinct files, each really assembled, by a stand-in that returns at once."""
    quick = write(
        home / "quick/ptxas",
        f'#!/bin/sh\n[ $# -gt 1 ] || exec {real_ptxas(RELEASES[-1])} "$1"\n'
        'echo "ptxas $2, line 5; warning : something"\n',
        executable=True,
    )
    seconds([CUDAUP, "check", "--toolkit", quick], environ, ptx().encode())  # probes it
    for count in (1000, 10_000):
        folder = home / f"many-{count}"
        for n in range(count):
            write(folder / f"{n}.ptx", ptx(f"// {count} {n}"))
        peaks = []
        for flags in ([], ["--json", "--junit", home / "junit.xml"]):
            command = [sys.executable, "-c", PEAK, "check", folder, "--toolkit", quick, *flags]
            done = subprocess.run(command, env=environ, capture_output=True, check=True)
            peaks.append(int(done.stderr.split(b"VmHWM:")[1].split()[0]) / 1024)
        print(f"{count} files: {peaks[0]:.1f} MB cold; {peaks[1]:.1f} MB warm with JSON and JUnit")


def shim_overhead(home, environ, rounds):
    shim, fresh = home / "shim", itertools.count(1000)
    for releases in (RELEASES[-1:], RELEASES):
        chosen = [f"--toolkit={release}" for release in releases]
        seconds([CUDAUP, "shim", shim, *chosen], environ)
        times = []
        for _ in range(rounds):
            path = write(home / "one.ptx", kernel(next(fresh), 10))
            call = ([shim, "-arch=sm_80", "-"], {}, path.read_bytes())
            direct = loop([(release, path, "sm_80") for release in releases], home, environ)
            times.append((direct[0], seconds(*call)[0], seconds(*call)[0]))
        direct, cold, warm = (1000 * statistics.median(each) for each in zip(*times, strict=True))
        print(
            f"shim over {len(releases)}: {cold:.0f} ms, against {direct:.0f} ms directly "
            f"({cold - direct:+.0f} ms, ratio {cold / direct:.2f}); cached {warm:.0f} ms"
        )


def main(rounds=3):
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        environ = {
            "HOME": folder,
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
            "CUDAUP_PATH": ":".join(str(toolchains.cuda_site(each)) for each in RELEASES),
            "CUDAUP_NO_SYSTEM": "1",
        }
        probing, _ = seconds([CUDAUP, "list"], environ)
        print(f"probing {len(RELEASES)} releases, once: {probing:.1f} s")
        print(f"on {CORES} cores; targets: cold at most 1.0 of the loop, warm at most 0.05")
        for title, texts in corpora():
            against_the_loop(title, texts, home, environ, rounds)
        memory(home, environ)
        shim_overhead(home, environ, 5 * rounds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
