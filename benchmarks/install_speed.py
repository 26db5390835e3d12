"""What `cudaup install` costs beside its downloader alone, and what an idle `sync` costs.

    python benchmarks/install_speed.py [ROUNDS]

It downloads real releases, with your settings for pip, uv and conda. Each turn starts with an
empty store and empty caches, and the two commands take turns, so that load touches both alike.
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

CUDAUP = str(Path(sys.executable).with_name("cudaup"))
RATTLER = """
import asyncio, sys, rattler
async def main():
    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], sys.argv[2:], virtual_packages=virtual)
    wanted = [each for each in records if each.name.normalized in str(sys.argv[2:])]
    await rattler.install(wanted, sys.argv[1], show_progress=False)
asyncio.run(main())
"""
PIP = [sys.executable, "-m", "pip", "install", "--no-compile", "--no-deps", "--target"]
UV = [str(Path(sys.executable).with_name("uv")), "pip", "install", "--python", sys.executable]
# The title, the downloader's own command up to its target, and cudaup's arguments.
CASES = [
    ("pip", PIP, "13.0"),
    ("pip", PIP, "13.4"),
    ("uv", [*UV, "--no-deps", "--target"], "13.0"),
    ("uv", [*UV, "--no-deps", "--target"], "13.4"),
    ("uv", [*UV, "--no-deps", "--target"], "13.4 --with cusolver,curand,cufft"),
    ("py-rattler", [sys.executable, "-c", RATTLER], "12.9"),
]


def seconds(command, folder, fresh=True, **variables):
    work = folder / "work"
    if fresh:
        shutil.rmtree(work, ignore_errors=True)
        os.sync()
    places = (
        "CUDAUP_HOME",
        "CUDAUP_CACHE_DIR",
        "PIP_CACHE_DIR",
        "UV_CACHE_DIR",
        "RATTLER_CACHE_DIR",
    )
    environ = {**os.environ, **{name: str(work / name) for name in places}, **variables}
    start = time.perf_counter()
    done = subprocess.run(command, env=environ, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - start


def compare(folder, name, downloader, arguments, rounds):
    ours = [CUDAUP, "install", "--quiet", *arguments.split()]
    installer = "uv" if name == "uv" else "pip"
    seconds(ours, folder, CUDAUP_INSTALLER=installer)
    [manifest] = folder.glob("work/CUDAUP_HOME/toolkits/*/*/cudaup-toolkit.json")
    stored = json.loads(manifest.read_text())
    same = [f"{each['name']}=={each['version']}" for each in stored["packages"]]
    theirs = [*downloader, str(folder / "work/target"), *same]
    pairs = [
        (seconds(ours, folder, CUDAUP_INSTALLER=installer), seconds(theirs, folder))
        for _ in range(rounds)
    ]
    medians = " / ".join(f"{statistics.median(each):.1f} s" for each in zip(*pairs, strict=True))
    ratio = statistics.median(a / b for a, b in pairs)
    size = f"{stored['bytes'] / 1e6:.0f} MB"
    print(f"install {arguments} ({size}) / {name}: {medians} = {ratio:.2f}; target 1.2", flush=True)


def idle_sync(folder):
    (folder / "cudaup.toml").write_text('toolkit = "13.0"\nplatforms = ["linux-x86_64"]\n')
    seconds([CUDAUP, "sync"], folder)
    # No package could be fetched from a folder that does not exist.
    offline = {"fresh": False, "CUDAUP_PACKAGES": str(folder / "none")}
    pairs = [
        [
            seconds(each, folder, **offline)
            for each in ([CUDAUP, "sync"], [sys.executable, "-c", ""])
        ]
        for _ in range(30)
    ]
    ours, bare = (statistics.median(each) for each in zip(*pairs, strict=True))
    print(f"idle sync: {ours:.3f} s, {ours / bare:.1f} of a bare Python; target 0.2 s")


def main(rounds=5):
    with tempfile.TemporaryDirectory() as name:
        for case in CASES:
            compare(Path(name), *case, rounds)
        idle_sync(Path(name))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
