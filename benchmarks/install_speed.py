"""What `cudaup install` costs beside its downloader alone, and what an idle `sync` costs.

    python benchmarks/install_speed.py [ROUNDS]

It downloads real releases, with your settings for pip, uv and conda. Each turn starts with an
empty store and empty caches.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from pairing import CUDAUP, against, running, timed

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


def environment(folder, **variables):
    caches = ("PIP_CACHE_DIR", "UV_CACHE_DIR", "RATTLER_CACHE_DIR", "CUDAUP_CACHE_DIR")
    places = {name: str(folder / "work" / name) for name in ("CUDAUP_HOME", *caches)}
    return {**os.environ, **places, **variables}


def install_ratio(folder, name, downloader, arguments, rounds):
    """The ratio, and the megabytes installed."""

    def empty():
        shutil.rmtree(folder / "work", ignore_errors=True)
        os.sync()

    environ = environment(folder, CUDAUP_INSTALLER="uv" if name == "uv" else "pip")
    ours = running([CUDAUP, "install", "--quiet", *arguments.split()], environ, before=empty)
    timed(ours)
    [manifest] = folder.glob("work/CUDAUP_HOME/toolkits/*/*/cudaup-toolkit.json")
    stored = json.loads(manifest.read_text())
    same = [f"{each['name']}=={each['version']}" for each in stored["packages"]]
    theirs = running([*downloader, str(folder / "work/target"), *same], environ, before=empty)
    return against(theirs, ours, rounds=rounds, warm_up=False)[0], stored["bytes"] // 10**6


def idle_sync(folder):
    (folder / "cudaup.toml").write_text('toolkit = "13.0"\nplatforms = ["linux-x86_64"]\n')
    running([CUDAUP, "sync"], environment(folder), cwd=folder)()
    # No package could be fetched from a folder that does not exist.
    offline = environment(folder, CUDAUP_PACKAGES=str(folder / "none"))
    ours = running([CUDAUP, "sync"], offline, cwd=folder)
    return against(running([sys.executable, "-c", ""]), ours, rounds=30)[0]


def main(rounds=3):
    with tempfile.TemporaryDirectory() as folder:
        for name, downloader, arguments in CASES:
            ratio, size = install_ratio(Path(folder), name, downloader, arguments, rounds)
            print(f"install {arguments} ({size} MB) / {name}: {ratio}; target 1.2", flush=True)
        print(f"idle sync / a bare Python: {idle_sync(Path(folder))}; target 0.2 s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
