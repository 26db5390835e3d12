import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from venv import create as make_venv

import pytest
from dotenv import dotenv_values
from support.machine import CUDAUP, real, script, write

import cudaup
from cudaup.cli.main import _COMMANDS as COMMANDS
from cudaup.cli.main import main

RUN = ("run", "--arch", "90", "--")


def test_version_and_help(machine):
    installed = [Path(sys.executable).with_name("cudaup")]
    assert machine.spawn("--version", program=installed).stdout == f"cudaup {cudaup.__version__}\n"
    overview = machine.spawn("--help").stdout
    assert all(overview.count(f"\n  {name} ") == 1 for name in COMMANDS)
    assert "\nfind out what is wrong:\n  doctor " in overview
    assert [line for line in overview.splitlines() if len(line) > 80] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_examples_within_80_columns_and_the_shared_flags(name, capsys):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    text = capsys.readouterr().out
    assert f"cudaup {name}" in text.partition("examples:")[2]
    assert "-v, --verbose" in text
    assert ("--quiet" in text) == ("-q, --quiet" in text)
    assert [line for line in text.splitlines() if len(line) > 80] == []


def test_verbose_shows_each_probe_and_decision(machine):
    old, new = machine.toolkit("12.8.93"), machine.toolkit("13.0.88")
    machine.set(CUDA_HOME=old)
    first, second = (machine.cli("env", "--arch", "103", "-v") for _ in range(2))
    probe = f"probe ptxas {new}/bin/ptxas: version 13.0.88, ptx_isa 9.0"
    assert f"{probe}\n" in first.stderr
    assert f"{probe} (cached)\n" in second.stderr
    assert (
        f"candidate 1: CUDA 12.8.93 at {old} (ptxas 12.8.93 does not know sm_103)" in first.stderr
    )
    assert f"set CUDA_HOME={new}\n" in first.stderr
    quiet = machine.cli("env", "--arch", "103")
    assert quiet.stdout == first.stdout
    assert "cudaup: probe" not in quiet.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("frobnicate", "unknown command 'frobnicate'"),
        ("docter", "did you mean 'doctor'?"),
        ("--arch 90 run", "--arch belongs after a command"),
        ("run", "no command to run"),
        ("run --arch banana -- true", "unknown architecture 'banana'"),
        ("run --toolkit 13..0 -- true", "malformed toolkit SPEC"),
        ("run --driver new -- true", "malformed driver level"),
        ("run --tool 13 -- true", "unknown option --tool; did you mean --toolkit?"),
        ("which gcc", "invalid choice"),
        ("install /opt/cuda", "not the path"),
    ],
)
def test_bad_usage(machine, arguments, message):
    result = machine.cli(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_run_becomes_the_command(machine):
    process = subprocess.Popen(
        [*CUDAUP, *RUN, "/bin/sh", "-c", "echo $$; read line; echo $line >&2; read more"],
        env=machine.hermetic(),
        text=True,
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
    )
    with process:
        assert int(process.stdout.readline()) == process.pid
        print("hello", file=process.stdin, flush=True)
        assert process.stderr.readline() == "hello\n"
        process.terminate()
        assert process.wait() == -signal.SIGTERM


def test_arguments_and_status_pass_through(machine):
    script(machine.bin / "job", 'printf "[%s]" "$@"; exit 42')
    result = machine.spawn(*RUN, "job", "--arch", "a b", "--", "", "$(x)", "--help")
    assert result == (42, "[--arch][a b][--][][$(x)][--help]", "")
    assert machine.spawn("run", "-q", "job", "--help") == (42, "[--help]", "")


def test_nothing_of_python_leaks_into_the_command(machine):
    def seen(*prefix):
        status = machine.spawn(*prefix, "/bin/cat", "/proc/self/status", program=[]).stdout
        # Signals from 32 up are the C library's own.
        ignored = int(status.split("SigIgn:")[1].split()[0], 16) & 0x7FFFFFFF
        lines = machine.spawn(*prefix, "/usr/bin/env", program=[]).stdout.split("\n")
        return ignored, sorted(line for line in lines if not line.startswith("CUDAUP_APPLIED="))

    # The second is under the saved plan.
    assert [seen(*CUDAUP, "run", "--") for _ in range(2)] == [seen()] * 2


def test_commands_that_cannot_start(machine):
    assert machine.spawn(*RUN, "gone") == (127, "", "cudaup: error: gone: command not found\n")
    assert machine.spawn(*RUN, write(machine.root / "data")).returncode == 126
    plain = write(machine.root / "plain", "echo no shebang", executable=True)
    assert machine.spawn(*RUN, plain).stdout == "no shebang\n"


def test_a_refusal_does_not_start_the_command(machine):
    script(machine.bin / "job", "echo started")
    result = machine.spawn("run", "--quiet", "--toolkit", "13", "--", "job")
    assert (result.returncode, result.stdout) == (3, "")
    assert "cudaup install 13" in result.stderr


def test_a_closed_pipe_is_quiet(machine):
    machine.toolkit("13.0.88")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*CUDAUP, "list"], env=machine.hermetic(), stdout=writer, stderr=-1)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    "header",
    [
        "#!{python}",
        "#!/usr/bin/env -S {python} -u",
        "#!/bin/sh\n'''exec' \"{python}\" \"$0\" \"$@\"\n' '''",
        '#!/bin/sh\n\'\'\'exec\' "$(dirname -- "$(realpath -- "$0")")"/\'python\' "$0" "$@"\n',
    ],
)
def test_a_script_is_planned_for_its_own_python(machine, header):
    venv = machine.root / "venv"
    make_venv(venv, symlinks=True)
    machine.triton("3.4.0", site=next(venv.glob("lib/*/site-packages")))
    machine.wheels("12.9.86")
    tool = write(venv / "bin/tool", header.format(python=venv / "bin/python"), executable=True)
    assert "TRITON_PTXAS_PATH" in machine.plan(arch="103", command=[tool], python=None).environ()
    assert "TRITON_PTXAS_PATH" not in machine.plan(arch="103", command=[tool]).environ()


def test_an_isolated_python_does_not_see_pythonpath(machine):
    machine.triton("3.1.0")
    assert machine.plan(arch="103", command=[sys.executable, "x.py", "-I"], python=None).warnings
    assert not machine.plan(arch="103", command=[sys.executable, "-I", "x"], python=None).warnings


def test_which(machine):
    old, new = machine.wheels("12.9.86"), machine.wheels("13.4.92")
    machine.triton("3.4.0")

    def which(*arguments):
        return machine.cli("which", "--arch", "103", *arguments)

    assert which("ptxas").stdout == f"{new}/bin/ptxas\n"
    assert which("libdevice", "--toolkit", "12").stdout == f"{old}/nvvm/libdevice/libdevice.10.bc\n"
    nvcc = Path(which("nvcc").stdout.strip())
    assert real(nvcc) == new / "bin/nvcc"
    assert (nvcc.parents[1] / "lib64/libcudart.so").exists()
    explained = which("ptxas", "--for", "triton", "--why", "--quiet")
    assert explained.stdout == f"{old}/bin/ptxas\n"
    assert "too new for Triton 3.4.0" in explained.stderr
    assert which("tileiras", "--json").json["version"] == "13.4.92"
    missing = which("cuobjdump")
    assert (missing.returncode, missing.stdout) == (3, "")
    assert which("nvcc", "--toolkit", "12.9").returncode == 3


def test_env_json_is_what_run_applies(machine):
    machine.wheels("13.0.88")
    machine.set(CUDA_ROOT="")
    report = machine.spawn("env", "--arch", "90", "--json").json
    dump = "import json, os; print(json.dumps(dict(os.environ)))"
    seen = json.loads(machine.spawn(*RUN, sys.executable, "-c", dump).stdout)
    assert report["set"].items() <= seen.items()
    assert report["set"]["CUDA_ROOT"] == report["set"]["CUDA_HOME"]


@pytest.mark.parametrize(
    "name", ["a b", "it's", 'say "x"', "$HOME `x`", "a\\b", "two\nlines", "#é"]
)
def test_dotenv_reads_back(machine, name):
    root = machine.toolkit("13.0.88", at=name)
    file = write(machine.root / ".env", machine.cli("env", "--toolkit", root, "--format=dotenv")[1])
    assert dotenv_values(file) == machine.cli("env", "--toolkit", root, "--json").json["set"]


def test_values_that_a_format_cannot_hold_are_refused(machine):
    root = machine.toolkit("13.0.88", at='${HOME}"')
    for name, output in (("dotenv", ""), ("cmd", "@cmd /c exit 3\n")):
        result = machine.cli("env", "--toolkit", root, "--format", name)
        assert (result.returncode, result.stdout) == (3, output)


def test_cmd_and_github_quoting(machine):
    root = machine.toolkit("13.0.88", at="100% & more")
    lines = machine.cli("env", "--toolkit", root, "--format", "cmd").stdout.splitlines()
    assert f'@set "CUDA_HOME={machine.root}/100%% & more"' in lines
    root = machine.toolkit("13.0.88", at="x\nCUDAUP_END\nEVIL=1")
    text = machine.cli("env", "--toolkit", root, "--format", "github").stdout
    assert f"CUDA_HOME<<CUDAUP_END_\n{root}\nCUDAUP_END_\n" in text


@pytest.mark.parametrize("name", ["dotenv", "github"])
def test_a_format_that_cannot_unset_writes_a_right_value_or_refuses(machine, name):
    machine.set(CUDA_ROOT="/gone")
    result = machine.cli("env", "--arch", "90", "--format", name)
    assert (result.returncode, result.stdout) == (3, "")
    assert "cannot unset CUDA_ROOT" in result.stderr

    root = machine.toolkit("12.9.86")
    machine.put_on_path(root / "bin")
    bundle = machine.triton("3.4.0")
    machine.environ = machine.plan(arch="103").environ()
    lines = machine.cli("env", "--arch", "90", "--format", name).stdout.splitlines()
    assert f"TRITON_PTXAS_PATH={bundle}/ptxas" in lines
    machine.set(CUDA_ROOT="/gone")
    assert f"CUDA_ROOT={root}\n" in machine.cli("env", "--arch", "90", "--format", name).stdout


def test_a_variable_that_shells_cannot_name(machine):
    machine.wheels("12.9.86")
    machine.triton("3.3.1")
    choice = ("--arch", "100", "--toolkit", "12.9")
    result = machine.cli("env", *choice)
    assert (result.returncode, result.stdout) == (3, "(exit 3)\n")
    assert "TRITON_PTXAS-BLACKWELL_PATH=" in machine.spawn("run", *choice, "/usr/bin/env").stdout
