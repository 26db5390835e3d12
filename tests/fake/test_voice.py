"""What all commands share: their flags, their refusals, and how they look on a terminal."""

import errno
import os
import signal
import sys
import threading
from traceback import walk_stack

import pytest
from support.machine import script, uses, write
from support.ptx import ptx
from support.waiting import wait_until

from cudaup import RefusedError
from cudaup.cli import columns, terminal
from cudaup.cli.main import whole_parser
from cudaup.cli.wrapping import wrapped
from cudaup.inventory.python_env import interpreter_flags
from cudaup.system.threads import awaited, in_parallel


@pytest.fixture
def narrow(monkeypatch):
    """Both streams pass for a terminal of 80 columns."""
    for module in (columns, terminal):
        monkeypatch.setattr(module, "terminal_width", lambda _: 80)


def flags_by_command():
    [commands] = [action.choices for action in whole_parser()._actions if action.choices]
    return {name: parser._option_string_actions for name, parser in commands.items()}


def test_like_flags_are_alike_in_every_command():
    forms = {}
    for command, flags in flags_by_command().items():
        assert {"-q", "--quiet", "-v", "--verbose"} <= set(flags), command
        for flag, action in flags.items():
            forms.setdefault(flag, set()).add((action.metavar, action.nargs))
    assert {flag: each for flag, each in forms.items() if len(each) > 1} == {}


def test_quiet_silences_notes_but_not_data(machine):
    assert "no CUDA toolkit found" in machine.cli("list").stderr
    assert machine.cli("list", "-q") == (0, "", "")
    log = write(machine.root / "log", "all is well\n")
    assert machine.cli("explain", "-q", log) == (0, "no toolchain cause found\n", "")


@pytest.mark.parametrize("command", [("env",), ("doctor",), ("build", "k.cu"), ("which", "ptxas")])
def test_a_second_toolkit_is_refused_where_one_is_taken(machine, command):
    result = machine.cli(*command, "--toolkit", "12.9", "--toolkit", "13.0")
    assert result.returncode == 2, result.stderr
    assert "not both 12.9 and 13.0" in result.stderr


def test_the_same_toolkit_may_be_named_twice(machine):
    root = machine.toolkit("13.0.88")
    result = machine.cli("which", "ptxas", "--toolkit", "13", "--toolkit", "13")
    assert result.stdout == f"{root}/bin/ptxas\n"


def test_the_target_is_credited_to_what_gave_it(offline):
    offline.toolkit("13.0.88")

    def source(*flags):
        plan = offline.cli("env", "--json", *flags).json
        assert plan["set"]["CUDAARCHS"] == plan["target"]["archs"][0].removeprefix("sm_")
        return offline.cli("which", "ptxas", "--json", *flags).json["why"][0]

    write(offline.project / "cudaup.toml", "arch = 80")
    assert source() == "target: sm_80 (the project's pin)"
    offline.set(CUDAUP_ARCH="90")
    assert source() == "target: sm_90 (CUDAUP_ARCH)"
    assert source("--arch", "100") == "target: sm_100 (--arch)"


@pytest.mark.parametrize(
    "command",
    [("env",), ("check", "a.ptx"), ("each", "true"), ("build", "a.cu"), ("shim", "all")],
    ids=lambda command: command[0],
)
def test_a_missing_toolkit_is_refused_in_the_same_words(machine, command, monkeypatch):
    root = machine.toolkit("13.0.88")
    monkeypatch.chdir(write(machine.root / "work/a.ptx").parent)
    write(machine.root / "work/a.cu")
    result = machine.cli(command[0], "--toolkit", "13.1", *command[1:])
    first, second, fix = result.stderr.splitlines()
    assert first == "cudaup: error: the named toolkit 13.1 is not on this machine"
    assert second == f"  CUDA 13.0.88 at {root}: is not 13.1"
    assert fix.startswith("Fix: add --install, or run: cudaup install 13.1")


@pytest.mark.parametrize("command", [("pin",), ("download", "--to", "packages")])
def test_no_path_is_advised_where_none_is_taken(offline, command):
    result = offline.cli(*command, "shiny")
    assert result.returncode == 2, result.stderr
    assert "a range" in result.stderr
    assert "path" not in result.stderr.split()


def test_pin_names_the_missing_quotes_too(offline):
    write(offline.project / "cudaup.toml", "toolkit = 13.0.2\n")
    for command in (("pin", "13.0"), ("env",)):
        assert "Put the version in quotes" in offline.cli(*command).stderr


def test_a_cpu_build_of_pytorch_is_called_so(machine):
    machine.torch()
    choice = ("--for", "torch", "--arch", "90")
    assert "is a CPU build" in machine.cli("env", *choice).warnings[0]
    assert any("is a CPU build" in line for line in machine.doctor(*choice)["not_judged"])
    machine.triton("3.6.0")
    assert not machine.cli("env", *choice).warnings
    assert any("is a CPU build" in line for line in machine.doctor(*choice)["not_judged"])
    machine.torch("12.8")
    assert not any("CPU build" in line for line in machine.doctor(*choice)["not_judged"])


def test_doctor_marks_only_consumers_with_an_error_or_a_warning(machine):
    machine.put_on_path(machine.toolkit("13.0.88") / "bin")
    machine.gcc(19, "clang++")
    assert "clang 19  " in machine.cli("doctor", "--arch", "90").stdout
    assert "clang 19 [!]" in machine.cli("doctor", "--arch", "90", "--for", "clang").stdout


def test_a_shim_that_is_called_ptxas_is_no_toolkit(machine):
    root = machine.toolkit("12.9.86")
    shim = machine.root / "llvm/bin/ptxas"
    assert machine.cli("shim", shim).returncode == 0
    machine.put_on_path(shim.parent)
    machine.search(shim.parents[1])
    assert machine.roots() == [root]
    assert "is a cudaup shim" in machine.cli("list").stdout
    assert "is a cudaup shim" in machine.cli("env", "--toolkit", shim).stderr


def test_run_and_each_say_the_same_of_a_command_that_cannot_start(machine):
    machine.toolkit("13.0.88")
    orphan = write(machine.root / "orphan", "#!/no/such/shell\n", executable=True)
    for command in ("run", "each"):
        said = machine.spawn(command, "--arch", "90", "--", orphan).stderr
        assert f"{orphan}: its interpreter is missing" in said


@pytest.mark.parametrize(
    ("arguments", "letters"),
    [
        ("-X dev -I job.py -E", "I"),
        ("-uWignore -E -m job -S", "uE"),
        ("-Bc pass -I", "B"),
        ("--check-hash-based-pycs always -I", "I"),
        ("- -I", ""),
    ],
)
def test_pythons_own_flags_end_at_its_program(arguments, letters):
    assert interpreter_flags(arguments.split()) == letters


def test_pythonpath_is_ignored_after_an_option_with_a_value(machine):
    machine.triton("3.4.0")
    python = machine.own_python()
    for flags, found in ((["-X", "dev"], ["12.8.93"]), (["-X", "dev", "-I"], [])):
        plan = machine.plan(arch="90", python=None, command=[python, *flags, "job.py"])
        assert uses(plan, "triton") == found


def test_a_full_disk_leaves_no_half_overlay(machine, monkeypatch):
    machine.wheels("13.0.88")
    store, link, made = machine.root / "store", os.symlink, []
    machine.set(CUDAUP_HOME=store)

    def fills_up(target, path, *rest):
        made.append(path)
        if len(made) % 3 == 0 and str(path).startswith(full):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        link(target, path, *rest)

    monkeypatch.setattr(os, "symlink", fills_up)
    full = str(machine.root)
    with pytest.raises(RefusedError, match="No space left on device"):
        machine.plan(arch="90", toolkit="13.0")
    assert not [*machine.root.glob("**/overlays/*/*"), *machine.root.glob("**/overlays/*/.*")]
    full = str(store)
    home = machine.plan(arch="90", toolkit="13.0").environ()["CUDA_HOME"]
    assert not home.startswith(full)
    assert os.path.isfile(f"{home}/bin/nvcc")


def test_a_report_may_have_the_longest_name(machine):
    path = machine.root / ("r" * 255)
    job = script(machine.root / "job", ":")
    assert machine.spawn("run", "--report", path, "--", job).returncode == 0
    assert '"schema": 1' in path.read_text()


def test_prose_is_wrapped_between_words_and_commands_stay_whole():
    command = f"{sys.executable} -m pip install 'a b' && cudaup install {'1' * 30} --with cublas"
    text = f"it cannot use 'a quoted path', so run `cudaup env --undo` first. Fix: do so: {command}"
    for width in range(30, 90):
        lines = wrapped(text, width, whole=[command]).split("\n")
        assert " ".join(lines).split() == text.split()
        for whole in (command, "`cudaup env --undo`", "'a quoted path'"):
            assert any(whole in line for line in lines)
        assert any(line.startswith("  Fix: ") for line in lines)
        assert [line for line in lines if len(line) > width] == [f"  {command}"]


@pytest.mark.usefixtures("narrow")
def test_on_a_terminal_only_paths_and_commands_pass_the_edge(machine):
    root = machine.toolkit("12.4.131", "a" * 60)
    machine.set(CUDA_HOME=root, NO_COLOR=1)
    machine.triton("3.4.0")
    for command in (("list",), ("doctor", "--arch", "103"), ("env", "--arch", "103", "--strict")):
        result = machine.cli(*command)
        lines = (result.stdout + result.stderr).splitlines()
        long = [line for line in lines if len(line) > 80 and not line.startswith("  fix: ")]
        assert all("/" in line for line in long), long
    assert f"  {root}" in machine.cli("list").stdout.splitlines()


def test_in_a_pipe_a_toolkit_and_its_root_share_a_line(machine):
    root = machine.toolkit("12.4.131", "a" * 100)
    machine.search(root)
    assert machine.cli("list").stdout.splitlines()[1].split()[::4] == ["12.4.131", str(root)]


def test_ctrl_c_is_heard_whichever_thread_the_system_gives_it_to():
    stopped = threading.Event()

    def main_thread_waits():
        stack = walk_stack(sys._current_frames()[threading.main_thread().ident])
        return any(frame.f_code is awaited.__code__ for frame, _ in stack)

    def work(number):
        if number == 2:
            wait_until(main_thread_waits)
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        endings.append(stopped.wait(20))

    endings = []
    with pytest.raises(KeyboardInterrupt):
        in_parallel(work, [1, 2], 2, stopped.set)
    assert endings == [True, True]


def test_verbose_explain_says_why_a_sign_counts_or_does_not(machine):
    weak = "nvcc: command not found"
    firm = "ptxas fatal   : Value 'sm_103a' is not defined for option 'gpu-name'"
    log = write(machine.root / "log", f"warning: {weak}\n{firm}\n")
    traced = machine.cli("explain", "--no-machine", "-v", log)
    assert traced.stdout == machine.cli("explain", "--no-machine", log).stdout
    assert "line 2: arch-too-new 95%" in traced.stderr and f"%: {firm}\n" in traced.stderr
    assert "line 1: set aside (" in traced.stderr and "only if nothing in the log" in traced.stderr


def test_verbose_diff_and_check_show_what_they_compare(machine):
    root = machine.toolkit("13.0.88")
    report = write(machine.root / "a.json", machine.cli("doctor", "--json", "--arch", "90").stdout)
    assert "): target: sm_90\n" in machine.cli("diff", "-v", report).stderr
    traced = machine.cli("check", "-v", write(machine.root / "k.ptx", ptx()))
    assert f"selected ptxas 13.0.88 at {root}/bin/ptxas\n" in traced.stderr


def test_a_misspelt_field_of_a_reports_name_is_pointed_out(machine):
    script(machine.bin / "job", ":")
    result = machine.spawn("run", "--report", machine.root / "{hostname}-{rank}.json", "job")
    assert "takes {hostname} as it stands" in result.stderr and "takes {rank}" not in result.stderr
    assert (machine.root / "{hostname}-0.json").exists()
