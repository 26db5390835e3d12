"""PTX samples and shorthands for the tests of check, shim, each and bisect."""

import contextlib
import json
import re
import shlex
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

from support import toolchains
from support.machine import CUDAUP, script, write
from support.waiting import wait_until

BUILDS = ["11.8.89", "12.4.131", "13.0.88"]


def ptx(body="", version="7.8", target="sm_80", address_size=64):
    """`body` starts on line 5."""
    header = f".version {version}\n.target {target}\n.address_size {address_size}\n"
    return f"{header}.visible .entry k() {{\n{body}\nret;\n}}\n"


def lone_ptxas(machine, *builds):
    """Toolkits that hold nothing else, and so are quick to probe."""
    machine.search(machine.root / "lone")
    (machine.root / "tmp").mkdir(exist_ok=True)
    return [machine.program(machine.root / f"lone/{build}/bin/ptxas", build) for build in builds]


def cudaup_on_path(machine):
    """For the rows of `each` and `bisect`."""
    script(machine.bin / "cudaup", f'exec {shlex.join(CUDAUP)} "$@"')


def sample(machine, name, *arguments, **options):
    return write(machine.root / "work" / name, ptx(*arguments, **options))


def report(result):
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)


def statuses(result):
    return [cell["status"] for cell in report(result)["results"]]


def names_a_process(pids):
    return pids.exists() and bool(pids.read_text().strip())


def hold_time_outs(monkeypatch, until):
    """No tool times out before `until()` holds, however slowly it starts."""
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() if until() else 0)
    monkeypatch.setattr("cudaup.system.process.time", clock)


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def assert_all_end(pids):
    """The processes that the file `pids` names. One that was killed takes a moment to go."""

    def running():
        return list(filter(is_running, pids.read_text().split()))

    wait_until(lambda: not running(), lambda: f"these outlived cudaup: {running()}", seconds=10)


def interrupt(machine, arguments, pids, number):
    """Send a signal once the file `pids` names a process. Return the status and the output."""
    job = subprocess.Popen(
        [*CUDAUP, *map(str, arguments)],
        env=machine.hermetic(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    wait_until(lambda: names_a_process(pids))
    job.send_signal(number)
    output = job.communicate(timeout=30)[0]
    assert_all_end(pids)
    return job.returncode, output


def real_ptxas(release):
    return toolchains.cuda(release) / "bin/ptxas"


def llc():
    return toolchains.conda("llvm-tools-19", "llvm-tools=19") / "bin/llc"


def lit_site():
    return toolchains.site("lit-18.1.8", "lit==18.1.8")


def by_hand(ptxas, path, arch, *flags):
    """The status and the output of one real ptxas, judged with none of cudaup's code."""
    command = [ptxas, f"-arch={arch}", *flags, path, "-o", f"{path}.cubin"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if re.search(r"Unsupported \.version|option 'gpu-name'|32-Bit (compilation|ABI)", done.stderr):
        return "unsupported", done.stderr
    return "crash" if done.returncode < 0 else "fail" if done.returncode else "pass", done.stderr
