"""The probe cache, and files and folders that misbehave."""

import errno
import os
import subprocess
import sys
import time

import pytest
from support.machine import link, script, write
from support.ptx import assert_all_end, hold_time_outs, names_a_process
from support.speed import RememberingRunner

from cudaup.inventory import probes


def ptxas_problem(machine):
    return machine.listing()["toolkits"][-1]["components"]["ptxas"]["problem"]


def cache_file(machine):
    [path] = (machine.root / "home/.cache/cudaup").glob("probes-*x86_64")
    return path


def test_a_warm_run_starts_no_probe(machine):
    machine.toolkit("13.0.88")
    machine.wheels("12.9.86")
    machine.triton("3.4.0")
    script(machine.bin / "job", "exit 0")
    assert machine.spawn("run", "--arch", "103", "--", "job").returncode == 0
    assert machine.calls()
    machine.set(PYTHONPROFILEIMPORTTIME=1, CUDAUP_NO_SAVED_PLAN=1)
    imports = machine.spawn("run", "--arch", "103", "--", "job").stderr
    assert machine.calls() == []
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "cudaup.plan.planner" in loaded
    assert not loaded & {
        "subprocess",
        "rich",
        "filelock",
        "pynvml",
        "dataclasses",
        "shutil",
        "ctypes",
    }


def test_a_replaced_binary_is_noticed_even_with_its_size_and_time(machine):
    ptxas = machine.toolkit("13.0.48") / "bin/ptxas"
    assert machine.listing()["toolkits"][0]["version"] == "13.0.48"
    before = ptxas.stat()
    machine.program(ptxas, "13.0.88")
    os.utime(ptxas, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ptxas.stat().st_size == before.st_size
    assert machine.listing()["toolkits"][0]["version"] == "13.0.88"


def test_a_change_behind_a_wrapper_is_noticed(machine):
    inner = machine.program(machine.root / "inner/ptxas", "13.0.48")
    script(machine.toolkit("13.0.48") / "bin/ptxas", f'exec {inner} "$@"')
    assert machine.listing()["toolkits"][0]["version"] == "13.0.48"
    machine.program(inner, "13.0.88")
    assert machine.listing()["toolkits"][0]["version"] == "13.0.88"


def test_probes_run_in_parallel(machine):
    """Each ptxas answers only once the other has started."""
    for build, other in (("13.0.88", "12.9.86"), ("12.9.86", "13.0.88")):
        ptxas = machine.toolkit(build) / "bin/ptxas"
        wait = f": > {machine.root}/{build}\nuntil [ -e {machine.root}/{other} ]; do :; done\ncase"
        ptxas.write_text(ptxas.read_text().replace("case", wait, 1))
    assert [each["problems"] for each in machine.listing()["toolkits"]] == [[], []]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("kill -SEGV $$", "crashed with signal 11"),
        ("echo broken; exit 7", "exited with status 7: 'broken'"),
        (r"printf '\377\033[2J'", "printed no CUDA version"),
        ("echo 'release 13.0, V13.0.88'", "names no architecture"),
        ("while :; do printf %09999d 1; done", "printed without end"),
    ],
)
def test_a_bad_binary_is_listed_with_its_reason(machine, body, problem):
    good = machine.toolkit("12.9.86")
    script(machine.wheels("12.8.93") / "bin/ptxas", body)
    assert problem in ptxas_problem(machine)
    text = machine.cli("list").stdout
    assert problem in text
    assert "\033" not in text
    assert machine.plan(arch="90").toolkit.root == str(good)


def test_a_hanging_binary_is_killed_with_its_children_and_asked_again_later(machine, monkeypatch):
    pid_file = machine.root / "pid"
    body = f'echo "$0" >> {machine.log}\n/bin/sleep 600 &\necho $! > {pid_file}\nwait'
    ptxas = machine.wheels("12.9.86") / "bin/ptxas"
    machine.listing()  # so that no healthy program has to answer within the short time-out
    script(ptxas, body)
    machine.calls()
    machine.set(CUDAUP_PROBE_TIMEOUT=0.1)
    hold_time_outs(monkeypatch, until=lambda: names_a_process(pid_file))
    assert ptxas_problem(machine) == "timed out after 0.1 s"
    assert len(machine.calls()) == 1
    assert any("timed out" in warning for warning in machine.plan(arch="90").warnings)
    assert machine.calls() == []
    assert_all_end(pid_file)

    pid_file.unlink()
    later = time.time() + 600
    monkeypatch.setattr(time, "time", lambda: later)
    machine.listing()
    assert len(machine.calls()) == 1


def test_files_that_cannot_run(machine):
    ptxas = machine.wheels("12.9.86") / "bin/ptxas"
    ptxas.chmod(0o644)
    assert "not executable" in ptxas_problem(machine)
    ptxas.chmod(0o755)
    assert ptxas_problem(machine) is None
    ptxas.write_bytes(b"\x7fELF for another processor")
    assert "Exec format error" in ptxas_problem(machine)
    ptxas.unlink()
    link(ptxas, "ptxas")
    assert "levels of symbolic links" in ptxas_problem(machine)
    ptxas.unlink()
    os.mkfifo(ptxas)
    assert ptxas_problem(machine) == "is not a file"


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        ("{root}/gone", "does not exist"),
        ("", "is blank"),
        ("  ", "is blank"),
        ("{good}:/opt/other", "holds ':'"),
        (":{good}", "holds ':'"),
        ("{good}/bin", "names a bin folder"),
        ("{root}/loop", "levels of symbolic links"),
        ("{root}/calls.log", "is not a folder"),
    ],
)
def test_a_bad_cuda_home(machine, value, problem):
    good = machine.toolkit("13.0.88")
    link(machine.root / "loop", "loop")
    machine.set(CUDA_HOME=value.format(root=machine.root, good=good))
    [skipped] = machine.listing()["skipped"]
    assert skipped["found_by"] == "CUDA_HOME"
    assert problem in skipped["problem"]
    assert problem in machine.cli("list").stdout
    plan = machine.plan(arch="90", strict=True)
    [warning] = plan.warnings
    assert warning.startswith("CUDA_HOME=")
    assert plan.environ()["CUDA_HOME"] == str(good)


def test_an_unreadable_folder(machine, monkeypatch):
    """Permissions do not bind root, so the refusal is injected."""
    locked, good = machine.toolkit("13.0.88"), machine.toolkit("12.9.86")

    def guarded(function):
        def call(path, *arguments, **options):
            if str(path).startswith(f"{locked}/") or (
                str(path) == str(locked) and function.__name__ in ("listdir", "scandir")
            ):
                raise PermissionError(errno.EACCES, "Permission denied")
            return function(path, *arguments, **options)

        return call

    for name in ("listdir", "scandir", "stat", "lstat"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    assert machine.roots() == [good]
    [skipped] = machine.listing()["skipped"]
    assert skipped["problem"].startswith("cannot be read (Permission denied)")


def test_link_loops_on_path(machine):
    link(machine.bin / "nvcc", "nvcc")
    machine.put_on_path(link(machine.root / "loop", "loop"))
    script(machine.bin / "ptxas", f'[ -z "$1" ] && exec {machine.bin}/ptxas "$@"')
    assert machine.listing()["skipped"][0]["path"] == str(machine.bin / "nvcc")
    assert machine.plan(arch="90").toolkit is None


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"\xff\x00" * 99,
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b'"13.0.88"', b'"12.0.88"'),
        lambda data: b"[]",
    ],
)
def test_a_corrupt_cache_is_a_miss(machine, damage):
    machine.toolkit("13.0.88")
    expected = machine.listing()
    cache_file(machine).write_bytes(damage(cache_file(machine).read_bytes()))
    assert machine.listing() == expected
    machine.calls()
    machine.listing()
    assert machine.calls() == []


def test_with_an_unwritable_home_the_temporary_folder_serves(machine):
    machine.wheels("13.0.88")
    write(machine.root / "home")  # a file, so that not even root can write beneath it
    plan = machine.plan(arch="90")
    assert plan.environ()["CUDA_HOME"].startswith(f"{machine.root}/tmp/cudaup-{os.getuid()}/")
    assert plan.warnings == ()
    machine.calls()
    assert machine.plan(arch="90").environ() == plan.environ()
    assert machine.calls() == []


def test_an_unset_home(machine):
    root = machine.toolkit("13.0.88")
    del machine.environ["HOME"]
    machine.set(XDG_CACHE_HOME=machine.root / "cache", XDG_DATA_HOME=machine.root / "data")
    assert machine.spawn("which", "ptxas", "--arch", "90").stdout == f"{root}/bin/ptxas\n"


def test_no_home_at_all(machine, monkeypatch):
    def no_account(uid):
        raise KeyError(uid)

    machine.wheels("13.0.88")
    del machine.environ["HOME"]
    monkeypatch.setattr("pwd.getpwuid", no_account)
    assert machine.plan(arch="90").environ()["CUDA_HOME"].startswith(f"{machine.root}/tmp/")
    result = machine.cli("install", "12.9")
    assert result.returncode == 3
    assert "set CUDAUP_HOME" in result.stderr


def test_the_replays_of_other_tests_answer_as_the_programs_do(machine, monkeypatch):
    def answers():
        environs = [{"HOME": str(machine.root / "a")}, {"HOME": str(machine.root / "b")}, {}, {}]
        return [probes.answer_all(questions, each) for each in environs], sorted(machine.calls())

    roots = [machine.toolkit("12.8.93"), machine.toolkit("13.4.92")]
    questions = [(name, f"{root}/bin/{name}") for root in roots for name in ("nvcc", "ptxas")]
    questions += [("tileiras", f"{roots[1]}/bin/tileiras"), ("python", sys.executable)]
    questions += [("host-compiler", str(machine.gcc(n, f"g++-{n}"))) for n in (11, 14)]
    real = answers()
    monkeypatch.setattr(probes, "Runner", RememberingRunner)
    assert answers() == real
    assert not any("problem" in answer for each in real[0] for answer in each)
    monkeypatch.delattr(subprocess, "Popen")  # by now, all of it is replayed
    assert answers() == real


def test_a_broken_python(machine):
    broken = script(machine.bin / "python", "exit 1")
    result = machine.cli("env", "--arch", "90")
    assert result.returncode == 0
    assert f"cannot inspect {broken}" in result.warnings[0]
    for given in (broken, machine.root / "gone"):
        assert machine.cli("env", "--python", given).returncode == 2
