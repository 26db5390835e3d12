"""`cache clean` beside running work, and builds that are cut short. nvcc is real."""

import glob
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import toolchains
from support.machine import CUDAUP, script, write
from support.namespaces import in_mount_namespace
from support.ptx import assert_all_end
from support.waiting import wait_until

API = "import cudaup; cudaup.build('k.cu', arch=90)"
IN_A_THREAD = (
    "import cudaup, threading; "
    "thread = threading.Thread(target=cudaup.build, args=['k.cu'], kwargs={'arch': 90}); "
    "thread.start(); thread.join()"
)
CALLERS = {
    "command": [*CUDAUP, "build", "k.cu", "--arch", "90", "-o", "k.cubin"],
    "function": [sys.executable, "-c", API],
    "thread": [sys.executable, "-c", IN_A_THREAD],
}


def waiting(machine):
    """Shell code that notes its process, and then waits for the file `go`."""
    root = machine.root
    return f"echo $$ $PPID > {root}/pids; until [ -e {root}/go ]; do /bin/sleep 0.01; done"


def start(machine, command, **options):
    job = subprocess.Popen(command, env=machine.hermetic(), cwd=machine.root, **options)
    pids = machine.root / "pids"
    wait_until(lambda: job.poll() is not None or (pids.exists() and pids.read_text().strip()))
    assert job.poll() is None
    return job


@pytest.fixture
def held_up(bench):
    """A real build that stops between cicc and ptxas, with a temporary file as cicc leaves one."""
    real = toolchains.cuda("13.4.2")
    root = bench.root / "cuda"
    (root / "bin").mkdir(parents=True)
    for entry in (*real.iterdir(), *(real / "bin").iterdir()):
        if entry.name not in ("bin", "ptxas"):
            (root / entry.relative_to(real)).symlink_to(entry)
    litter = ': > "$TMPDIR/k-123456..lgenfe.bc"'
    script(root / "bin/ptxas", f'{litter}; {waiting(bench)}; exec {real}/bin/ptxas "$@"')
    bench.put_on_path(root / "bin")
    write(bench.root / "k.cu", "__global__ void k() {}")
    yield bench
    write(bench.root / "go")


def leftovers(machine):
    # Unlike Path.glob, this copes with a folder that is deleted while it looks.
    scratch = glob.glob(f"{machine.root}/home/.cache/cudaup/*/scratch-*")
    return [*(machine.root / "tmp").iterdir(), *scratch]


@pytest.mark.parametrize(
    ("caller", "number", "status"),
    [
        ("command", signal.SIGINT, 130),
        ("command", signal.SIGTERM, 143),
        ("function", signal.SIGINT, -signal.SIGINT),
        ("function", signal.SIGTERM, -signal.SIGTERM),
        ("function", signal.SIGHUP, -signal.SIGHUP),
        ("function", signal.SIGKILL, -signal.SIGKILL),
        ("thread", signal.SIGTERM, -signal.SIGTERM),
    ],
)
def test_an_interrupted_build_leaves_no_file_and_no_process(held_up, caller, number, status):
    job = start(held_up, CALLERS[caller], stderr=subprocess.DEVNULL)
    assert leftovers(held_up)
    job.send_signal(number)
    assert job.wait(60) == status
    if caller == "thread" or number == signal.SIGKILL:  # Python had no say, so it comes after
        wait_until(lambda: not leftovers(held_up), seconds=10)
    assert leftovers(held_up) == []
    assert_all_end(held_up.root / "pids")


def test_cache_clean_spares_a_running_build_and_takes_it_afterwards(held_up):
    job = start(held_up, CALLERS["command"])
    assert "which is in use" in held_up.spawn("cache", "clean", "--all").stderr
    write(held_up.root / "go")
    assert job.wait(60) == 0
    assert (held_up.root / "k.cubin").read_bytes().startswith(b"\x7fELF")
    assert "freed" in held_up.spawn("cache", "clean").stderr
    assert list(held_up.root.glob("home/.cache/cudaup/cudaup-builds/*")) == []


def test_a_path_that_the_function_returned_lasts_as_long_as_its_process(held_up):
    write(held_up.root / "go")
    code = "import cudaup; print(cudaup.build('k.cu', arch=90), flush=True); input()"
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with start(held_up, [sys.executable, "-c", code], **streams) as job:
        made = Path(job.stdout.readline().strip())
        held_up.spawn("cache", "clean")
        assert made.exists()
        job.communicate("\n")
    held_up.spawn("cache", "clean")
    assert not made.exists()


def test_cache_clean_spares_a_running_rows_caches(machine):
    machine.toolkit("13.0.88")
    made = '"$TORCH_EXTENSIONS_DIR"'
    # With no variables, so that only the claim tells that the folder is in use.
    bare = f"/usr/bin/env -i /bin/sh -c '{waiting(machine)}; test -d $0'"
    row = f"/bin/mkdir -p {made}; exec {bare} {made}"
    job = start(machine, [*CUDAUP, "each", "--arch", "90", "--", "/bin/sh", "-c", row])
    machine.spawn("cache", "clean")
    write(machine.root / "go")
    assert job.wait(60) == 0
    machine.spawn("cache", "clean")
    assert list(machine.root.glob("home/.cache/cudaup/cudaup-each/*")) == []


def test_even_all_spares_the_overlay_of_a_running_job(machine):
    machine.wheels("13.0.88")
    command = ["/bin/sh", "-c", f"{waiting(machine)}; nvcc --version"]
    job = start(machine, [*CUDAUP, "run", "--arch", "90", "--", *command])
    assert "which is in use" in machine.spawn("cache", "clean", "--all").stderr
    write(machine.root / "go")
    assert job.wait(60) == 0
    machine.spawn("cache", "clean", "--all")
    assert list(machine.root.glob("home/**/overlays/*/*")) == []


@pytest.mark.parametrize("host_had_it", [False, True])
def test_the_overlay_of_an_image_that_shares_the_home_stays(machine, host_had_it):
    machine.wheels("13.0.88", machine.root / "image/site")
    machine.search(machine.root / "opt/site")
    (machine.root / "opt").mkdir()
    if host_had_it:
        machine.wheels("13.0.88", machine.root / "opt/site")
        machine.spawn("env", "--arch", "90")
        (machine.root / "opt/site").rename(machine.root / "gone")
    enter = f"mount --bind {machine.root}/image {machine.root}/opt\n"
    nvcc = in_mount_namespace(machine, f'{enter}"$@" which nvcc --arch 90').stdout.strip()
    assert "/overlays/" in nvcc
    assert machine.spawn("cache", "clean").returncode == 0
    assert "V13.0.88" in in_mount_namespace(machine, f"{enter}{nvcc} --version").stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize(
    ("folder_mode", "umask"), [(0o777, "022"), (0o1777, "022"), (0o777, "077")]
)
def test_another_users_files_in_a_shared_cache_block_no_build(bench, folder_mode, umask):
    bench.put_on_path(toolchains.cuda("13.4.2") / "bin")
    bench.set(CUDAUP_CACHE_DIR=bench.root / "shared")
    (builds := bench.root / "shared/cudaup-builds").mkdir(parents=True)
    write(bench.root / "k.cu", "__global__ void k() {}")
    # Another user, who may still read this one's Python and toolkit.
    caps = ("--inh-caps=+dac_override", "--ambient-caps=+dac_override")
    other = ["/usr/bin/setpriv", "--reuid=4321", "--securebits=+no_setuid_fixup", *caps]
    first = [*other, "/bin/sh", "-c", f'umask {umask}; exec "$@"', "sh", *CUDAUP]
    made = bench.spawn("build", "k.cu", "--arch", "90", program=first, cwd=bench.root)
    assert made.returncode == 0, made.stderr
    subprocess.run(["chown", "4321:4321", builds], check=True)
    builds.chmod(folder_mode)
    second = ["/usr/bin/setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner", *CUDAUP]
    for words in ("--arch 80", "--arch 90", "--arch 90 --no-cache"):
        result = bench.spawn("build", "k.cu", *words.split(), program=second, cwd=bench.root)
        assert result.returncode == 0, result.stderr
        assert Path(result.stdout.strip()).read_bytes().startswith(b"\x7fELF")
