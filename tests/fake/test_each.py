"""`each` and `bisect`."""

import itertools
import json
import os
import shlex
import signal

import pytest
from support.index import stored
from support.machine import CUDAUP, write
from support.ptx import BUILDS, cudaup_on_path, interrupt, lone_ptxas, report, sample, statuses

from cudaup.each.bisection import Change, find_change

SH = ("--arch", "80", "--", "/bin/sh", "-c")


def test_each_shows_the_output_and_ends_with_a_table(machine):
    lone_ptxas(machine, *BUILDS)
    body = "ptxas --version; case $CUDAUP_TOOLKIT_ID in 12.4*) exit 7;; esac"
    result = machine.spawn("each", *SH, body)
    lines = result.stdout.splitlines()
    assert [line.partition(", V")[2] for line in lines[1:6:2]] == BUILDS
    assert [line.split()[:3] for line in lines[7:11]] == [
        ["TOOLKIT", "RESULT", "EXIT"],
        ["11.8.89", "pass", "0"],
        ["12.4.131", "fail", "7"],
        ["13.0.88", "pass", "0"],
    ]
    assert (lines[-1], result.returncode) == ("3 toolkits: 2 pass, 1 fail", 1)
    stopped = machine.spawn("each", "--json", "--fail-fast", *SH, body)
    assert statuses(stopped) == ["pass", "fail", "skipped"]
    assert "V12.4.131" in stopped.stderr


def test_a_row_outranks_the_variable_and_the_pin_also_when_nested(machine):
    lone_ptxas(machine, *BUILDS[1:])
    twin = machine.program(machine.root / "lone/twin/bin/ptxas", "13.0.88")
    write(machine.root / "cudaup.toml", 'toolkit = "13"\n')
    machine.set(CUDAUP_TOOLKIT="13", TRITON_CACHE_DIR="/mine", CUDA_TILE_CACHE_DIR="off")
    inner = [*CUDAUP, "run", "--arch", "80", "--", "/usr/bin/env", "-0"]
    result = machine.spawn("each", *SH, f"{shlex.join(inner)}; echo", cwd=machine.root)
    rows = [
        dict(entry.split("=", 1) for entry in line.split("\0")[:-1])
        for line in result.stdout.splitlines()[:3]
    ]
    assert [row["LLVM_PTXAS_EXECUTABLE"].split("/")[-3] for row in rows] == [*BUILDS[1:], "twin"]
    assert rows[2]["CUDAUP_TOOLKIT"] == str(twin.parents[1])
    assert len({row["CUDAUP_TOOLKIT_ID"] for row in rows}) == 3
    for row in rows:
        name, each = row["CUDAUP_TOOLKIT_ID"], machine.root / "home/.cache/cudaup/cudaup-each"
        assert row["TRITON_CACHE_DIR"] == f"/mine/cudaup-{name}"
        assert row["TORCH_EXTENSIONS_DIR"] == f"{each}/{name}/torch-extensions"
        assert (row["CUDA_TILE_CACHE_DIR"], row.get("JAX_COMPILATION_CACHE_DIR")) == ("off", None)


def test_a_row_says_when_it_did_not_use_its_toolkit(machine):
    lone_ptxas(machine, *BUILDS[1:])
    machine.triton("3.4.0")
    rows = report(machine.cli("each", "--json", *SH, ":"))["results"]
    assert [row["elsewhere"] for row in rows] == [[], ["triton uses 12.8.93"]]
    assert "  ! triton uses 12.8.93" in machine.cli("each", *SH, ":").stdout
    required = ("each", "--json", "--for", "triton")
    assert statuses(machine.cli(*required, *SH, ":")) == ["pass", "refused"]
    assert machine.cli(*required, "--toolkit", ">=12", *SH, ":").returncode == 3


@pytest.mark.parametrize("command", ["each", "bisect"])
def test_consumers_that_for_leaves_out_get_no_remark(machine, command):
    lone_ptxas(machine, *BUILDS[1:])
    machine.triton("3.4.0")
    machine.torch("12.8")
    assert "triton uses 12.8.93" in machine.cli(command, *SH, ":").stdout
    text = machine.cli(command, "--for", "lit", *SH, ":").stdout
    assert "13.0.88" in text
    assert " uses " not in text and "caution" not in text


def test_a_row_says_when_its_toolkit_does_not_suit_the_target(machine):
    for build in BUILDS[1:]:
        machine.toolkit(build)
    command = ("--driver", "12.8", *SH, "case $CUDAUP_TOOLKIT_ID in 13*) exit 1;; esac")
    reason = "ptxas 13.0.88 makes code that a CUDA 12.8 driver cannot load"
    rows = report(machine.cli("each", "--json", *command))["results"]
    assert [row["unfit"] for row in rows] == [None, reason]
    assert f"\n  ! this toolkit is unfit: {reason}\n" in machine.cli("each", *command).stdout
    caveats = machine.cli("bisect", "--json", *command).json["caveats"]
    assert caveats == [f"13.0.88 may fail only because {reason}"]
    assert "unfit" not in machine.cli("each", "--driver", "12.8", "--", "ptxas", "-V").stdout


def test_commands_that_cannot_start_and_stdin_from_a_file(machine):
    assert "no toolkit is on this" in machine.cli("each", *SH, ":").stderr
    lone_ptxas(machine, *BUILDS[1:])
    assert machine.cli("each", "--").returncode == 2
    rows = report(machine.cli("each", "--json", "--", "no-such-program"))["results"]
    assert [row["exit_status"] for row in rows] == [127, 127]
    assert machine.cli("bisect", "--", "no-such-program").returncode == 2
    bare = write(machine.root / "bare", 'read word; test "$word" = hello', executable=True)
    with write(machine.root / "input", "hello\n").open() as file:
        assert statuses(machine.spawn("each", "--json", "--", bare, stdin=file)) == ["pass"] * 2


def test_every_run_gets_all_of_a_pipe(machine):
    lone_ptxas(machine, *BUILDS)
    # The first run reads only the start.
    body = "case $CUDAUP_TOOLKIT_ID in 11*) read x; echo $x;; *) /usr/bin/wc -l;; esac"
    result = machine.spawn("each", *SH, body, input="line\n" * 100_000)
    assert result.stdout.split()[:3] == ["line", "100000", "100000"]
    assert "no change" in machine.spawn("bisect", *SH, "read x", input="line\n").stdout


@pytest.mark.parametrize(("written", "body"), [(b"", ":"), (b"a\n", 'read x; test "$x" = a')])
def test_a_pipe_that_stays_open_holds_nothing_up(machine, written, body):
    lone_ptxas(machine, *BUILDS)
    reader, writer = os.pipe()
    with open(reader, "rb") as pipe, open(writer, "wb", buffering=0) as feeder:
        feeder.write(written)
        assert statuses(machine.spawn("each", "--json", *SH, body, stdin=pipe)) == ["pass"] * 3


def test_bisect_doubts_a_verdict_that_rests_on_a_missing_or_foreign_nvcc(machine):
    lone_ptxas(machine, "12.4.131", "13.4.92")
    whole = machine.toolkit("13.0.88")
    command = (*SH, "nvcc --version")
    [caveat] = machine.cli("bisect", "--json", "--toolkit", "13", *command).json["caveats"]
    assert "13.0.88 has an nvcc here and 13.4.92 has none" in caveat and "--for nvcc" in caveat
    assert f"\ncaution: {caveat}\n" in machine.cli("bisect", "--toolkit", "13", *command).stdout
    machine.put_on_path(whole / "bin")
    same = machine.cli("bisect", "--toolkit", "12.4,13.4", *command).stdout
    assert "no change" in same
    assert "under 12.4.131, 13.4.92, nvcc came from another toolkit; --for nvcc" in same
    assert "--strict" not in machine.cli("each", *command).stdout


def test_the_line_that_narrows_it_down_can_be_pasted(machine):
    lone_ptxas(machine, *BUILDS[1:])
    body = "case $CUDAUP_TOOLKIT_ID in 13*) exit 2;; esac"
    text = machine.cli("bisect", "--for", "lit", *SH, body).stdout
    flags = ["--install", "--for", "lit", "--arch", "80", "--toolkit", ">=12.4.131,<=13.0.88"]
    assert shlex.split(text.splitlines()[-1]) == ["cudaup", "bisect", *flags, *SH[2:], body]
    assert "caution" not in text


def test_a_signal_ends_the_command_and_the_series(machine):
    lone_ptxas(machine, *BUILDS)
    pids = machine.root / "pids"
    arguments = ["each", "-q", *SH, f"/bin/sleep 60 & echo $! >> {pids}; wait"]
    assert interrupt(machine, arguments, pids, signal.SIGINT) == (130, "")
    assert len(pids.read_text().split()) == 1


def test_bisect_names_the_first_release_and_those_skipped(machine):
    lone_ptxas(machine, "11.8.89", "12.4.131", "12.6.85", "12.9.86", "13.0.88", "13.4.92")
    body = "case $CUDAUP_TOOLKIT_ID in 12.6*) exit 125;; 12.9*|13*) exit 2;; esac"
    result = machine.cli("bisect", *SH, body)
    assert "first change: 12.9.86 fails (exit 2), where 12.4.131 passes" in result.stdout
    assert "in a skipped release: 12.6.85" in result.stdout
    change = machine.cli("bisect", "--json", *SH, body).json["change"]
    assert (change["before"]["version"], change["after"]["version"]) == ("12.4.131", "12.9.86")
    same = machine.cli("bisect", "--json", "--toolkit", "13", *SH, body)
    assert (same.returncode, json.loads(same.stdout)["change"]) == (1, None)
    assert machine.cli("bisect", "--toolkit", "13", *SH, "exit 125").returncode == 3
    assert "needs two releases" in machine.cli("bisect", "--toolkit", "12.4", *SH, ":").stderr


def test_check_inside_a_row_uses_that_rows_ptxas(machine):
    lone_ptxas(machine, *BUILDS)
    cudaup_on_path(machine)
    check = ("check", "-q", sample(machine, "a.ptx", "// rejected by 13.0.88"))
    found = machine.cli("bisect", "--json", "--", "cudaup", *check).json
    assert (found["change"]["after"]["version"], found["caveats"]) == ("13.0.88", [])
    machine.set(CUDAUP_TOOLKIT="12.4")
    assert statuses(machine.cli(*check, "--json")) == ["pass", "pass", "fail"]
    machine.set(CUDAUP_TOOLKIT_ID="12.4.131-000000")
    assert statuses(machine.cli(*check, "--json", "--toolkit", "13")) == ["fail"]


def search(results):
    asked = []

    def attempt(position):
        asked.append(position)
        return results[position]

    change = find_change(len(results), attempt, lambda _: True)
    assert len(asked) == len(set(asked))
    return change, len(asked)


def test_the_search_is_right_for_every_boundary_and_set_of_skips():
    for skips in itertools.product([False, True], repeat=7):
        for boundary, (old, new) in itertools.product(range(8), [(0, 1), (1, 0), (1, 139)]):
            results = [None if skip else (old, new)[i >= boundary] for i, skip in enumerate(skips)]
            olds, news = ([i for i, r in enumerate(results) if r == each] for each in (old, new))
            assert search(results)[0] == (Change(olds[-1], news[0]) if olds and news else None)


@pytest.mark.parametrize(
    ("results", "change", "most_runs"),
    [
        *(([0] * n + [1] * (17 - n), Change(n - 1, n), 6) for n in (1, 7, 16)),
        ([0, 0, 0, 1, 1, 0, 0], Change(2, 3), 5),
        ([0, 0, 1, 2, 1, 2, 2], Change(1, 2), 5),
    ],
)
def test_the_search_is_short_and_finds_a_window(results, change, most_runs):
    found, runs = search(results)
    assert (found, runs <= most_runs) == (change, True)


def test_bisect_fetches_only_what_it_tries(offline):
    releases = ("12.8.1", "12.9.1", "13.0.2", "13.1.1", "13.4.2", "13.5.0")
    specs = [f"--toolkit={release}" for release in releases]
    body = "case $CUDAUP_TOOLKIT_ID in 12.9*|13*) exit 1;; esac"
    result = offline.cli("bisect", "--json", "--install", "--for", "lit", *specs, *SH, body)
    assert result.json["change"]["after"]["version"] == "12.9.86"
    # 13.5 is not in the index. Neither is 13.1, which the search never asks for.
    assert statuses(result) == ["pass", "fail", "fail", "fail", "skipped"]
    assert stored(offline) == ["12.8.1", "12.9.1", "13.0.2", "13.4.2"]


@pytest.mark.parametrize("consumer", ["lit", "triton"])
@pytest.mark.parametrize("command", ["each", "bisect"])
def test_a_row_that_needs_only_ptxas_fetches_no_more(offline, command, consumer):
    offline.triton("3.6.0")
    flags = ["--install", "--for", consumer, "--toolkit", "13.0.2", "--toolkit", "13.4.2"]
    assert statuses(offline.cli(command, "--json", *flags, *SH, "true")) == ["pass", "pass"]
    toolkits = offline.cli("list", "--json").json["toolkits"]
    held = [set(each["components"]) for each in toolkits if each["origin"] == "store"]
    assert [names & {"ptxas", "headers", "tileiras"} for names in held] == [{"ptxas"}] * 2


def test_each_completes_a_lone_ptxas_that_check_stored(offline):
    specs = ["--install", "--toolkit", "12.9", "--toolkit", "13.0"]
    assert offline.cli("check", sample(offline, "a.ptx"), *specs).returncode == 0
    result = offline.cli("each", "--json", *specs, "--arch", "80", "--", "nvcc", "--version")
    rows = [(row["version"], row["status"]) for row in result.json["results"]]
    assert rows == [("12.9.86", "pass"), ("13.0.88", "pass")]
