"""Errors name their cause and a next step, and that step works."""

import json
import signal
import sys

import pytest
from support.machine import findings, script, uses, write
from support.ptx import interrupt, ptx


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("env --arhc 90", "did you mean --arch?"),
        ("check k.ptx --strcit", "did you mean --strict?"),
        ("check k.ptx -O3", "put ptxas's flags after `--`"),
        ("list 13", "unexpected argument '13'"),
        ("env --for pytorch", "Did you mean 'torch'?"),
        ("install 13 --with cublass", "Did you mean 'cublas'?"),
        ("list --from packages", "needs --available"),
        ("env --json --format bash", "not allowed with"),
        ("env --python /bin/true", "/bin/true is not a Python"),
    ],
)
def test_a_slip_is_named(machine, command, said):
    result = machine.cli(*command.split())
    assert result.returncode == 2, result.stderr
    assert said in result.stderr, result.stderr


def test_an_unknown_format_still_fails_the_shell_that_evaluates_it(machine):
    machine.toolkit("13.0.88")
    assert machine.cli("env", "--format", "csh").stdout == "(exit 2)\n"
    for name, usual in (("sh", "bash"), ("PWSH", "powershell")):
        assert machine.cli("env", "--format", name) == machine.cli("env", "--format", usual)


def test_other_tools_spellings_of_a_target(machine):
    machine.set(TORCH_CUDA_ARCH_LIST="8.0", CUDAUP_ARCH="75")
    for arch, target in (("9.0+PTX", ["sm_90"]), ("native", ["sm_80"])):
        assert machine.cli("env", "--json", "--arch", arch).json["target"]["archs"] == target


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[tools.cudaup]\ntoolkit = "12.4"', "[tools.cudaup] is not read"),
        ('[tool.cuda-up]\ntoolkit = "12.4"', "Did you mean [tool.cudaup]?"),
        ('[cudaup]\ntoolkit = "12.4"', "[cudaup] is not read"),
        ("[tool.cudaup]\ntoolkit = 12.4\nTOOLKIT = 13.0", "'toolkit' and 'TOOLKIT' are the same"),
        ("[tool.cudaup]\ntoolkit = \u201c12.4\u201d", "a curly quote (U+201C)"),
        ('[tool.cudaup]\ntoolkit =\u00a0"12.4"', "a no-break space"),
    ],
)
def test_a_pin_that_would_be_misread_is_refused(offline, text, said):
    (offline.project / "pyproject.toml").write_bytes(text.encode())
    result = offline.cli("env")
    assert result.returncode == 2, result.stderr
    assert said in result.stderr, result.stderr


@pytest.mark.parametrize(
    "text", ['[tool.cuda]\narch = "90"', '[tool.cudapp]\nname = "x"', "[project]\nname = 'cudaup'"]
)
def test_another_tools_table_is_left_alone(offline, text):
    write(offline.project / "pyproject.toml", text)
    assert offline.cli("env").returncode == 0


@pytest.mark.parametrize("word", [".version", ".target", "sm_80"])
def test_ptx_in_upper_case_is_called_so(machine, word):
    machine.toolkit("13.0.88")
    file = write(machine.root / "a.ptx", ptx().replace(word, word.upper()))
    assert f"has `{word.upper()}`, and PTX takes that in lower" in machine.cli("check", file).stdout


def test_a_report_with_a_banner_shows_the_line(machine):
    file = write(machine.root / "a.json", "Welcome to node 7\n" + json.dumps(machine.doctor()))
    assert "'Welcome to node 7'" in machine.cli("diff", file).stderr


def test_a_missing_toolkit_says_what_named_it(offline):
    pin = write(offline.project / "cudaup.toml", "toolkit = 13.1")
    assert f"It is named by {pin}." in offline.cli("env").stderr
    offline.set(CUDAUP_TOOLKIT="13.2")
    assert "It is named by CUDAUP_TOOLKIT." in offline.cli("env").stderr


def test_a_lock_that_is_not_installed_is_cured_by_sync(offline):
    offline.cli("pin", "13.0")
    offline.cli("lock")
    assert offline.cli("env", "--arch", "90").stderr.endswith("or run: cudaup sync\n")
    assert findings(offline.doctor("--arch", "90"))["toolkit-not-found"]["fix"].endswith("up sync")


def test_an_unfit_named_toolkit_comes_with_one_that_suits(offline):
    offline.toolkit("13.0.88")
    refusal = offline.cli("env", "--toolkit", "13.0", "--arch", "70", "--strict").stderr
    assert "with --install --toolkit 12.9" in refusal
    offline.toolkit("12.8.93")
    assert "--toolkit 12.8.93" in offline.cli("env", "--toolkit", "13.0", "--arch", "70").stderr


def test_a_locked_toolkit_that_the_driver_cannot_load(offline):
    offline.set(CUDAUP_NO_CONDA=1)
    offline.cli("pin", "13.0")
    offline.cli("sync")
    refusal = offline.cli("which", "nvcc", "--arch", "90", "--driver", "12.8").stderr
    assert "cannot use the project's locked CUDA 13.0." in refusal
    assert refusal.endswith("cudaup pin 12.8 && cudaup sync\n")


def test_a_new_lock_does_not_drop_nvcc_unasked(offline, monkeypatch):
    offline.cli("pin", "12.9")
    offline.cli("lock")
    before = (offline.project / "cudaup.lock").read_text()
    monkeypatch.setattr(
        "cudaup.inventory.conda_support._is_installed", lambda name: name != "rattler"
    )
    result = offline.cli("lock", "--upgrade")
    assert result.returncode == 3, result.stderr
    assert "would have none" in result.stderr
    assert (offline.project / "cudaup.lock").read_text() == before
    offline.set(CUDAUP_NO_CONDA=1)
    assert offline.cli("lock", "--upgrade").returncode == 0


def test_which_advises_and_installs_the_part_that_it_lacks(offline):
    offline.toolkit("13.0.88")
    refusal = offline.cli("which", "nvrtc", "--arch", "90").stderr
    assert refusal.endswith("or run: cudaup install 13.0 --with nvrtc\n")
    found = offline.cli("which", "cuobjdump", "--arch", "90", "--install").stdout
    assert found.startswith(f"{offline.root}/store/") and found.endswith("/bin/cuobjdump\n")


def test_a_named_wheel_without_nvcc_gets_the_advice_of_a_stored_one(machine):
    machine.set(CUDAUP_NO_CONDA=1)
    machine.wheels("12.9.86")
    machine.toolkit("13.0.88")
    refusal = machine.cli("which", "nvcc", "--toolkit", "12.9", "--arch", "90").stderr
    assert refusal.endswith("unset CUDAUP_NO_CONDA && cudaup install 12.9\n")


def test_each_says_which_passes_had_no_nvcc(machine):
    machine.wheels("12.9.86")
    job = script(machine.root / "job", ":")
    assert "has no nvcc for 12.9.86" in machine.cli("each", "--arch", "90", job).stdout
    assert "no nvcc" not in machine.cli("each", "--arch", "90", "--for", "lit", job).stdout


def test_a_fix_with_a_line_break_in_a_path_can_be_pasted(machine):
    ptxas = machine.toolkit("13.0.88", "a\nb é") / "bin/ptxas"
    machine.set(CUDA_HOME=ptxas.parents[1])
    ptxas.chmod(0o644)
    machine.put_on_path("/bin")
    lines = machine.cli("doctor", "--arch", "90").stdout.splitlines()
    assert not any(line.startswith(("b é", "  b é")) for line in lines)
    machine.paste(next(line for line in lines if "chmod" in line).removeprefix("  fix: "))
    assert "tool-not-executable" not in findings(machine.doctor("--arch", "90"))


def test_paths_keep_their_bytes_whatever_pythons_output_encoding(machine):
    root = machine.toolkit("13.0.88", "é日本")
    machine.set(CUDA_HOME=root, PYTHONIOENCODING="cp1252")
    assert machine.spawn("which", "ptxas", encoding="utf-8").stdout == f"{root}/bin/ptxas\n"


def test_wide_letters_keep_the_columns_straight(machine, monkeypatch):
    machine.toolkit("13.0.88")
    monkeypatch.chdir(machine.root)
    files = [write(machine.root / name, ptx()).name for name in ("日本.ptx", "abcd.ptx")]
    rows = machine.cli("check", "-v", *files).stdout.splitlines()[1:3]
    assert rows[0].replace("日本", "abcd") == rows[1]


def test_ctrl_c_during_the_imports_is_quiet(machine):
    hook = "def hook(event, about):\n    if event == 'import' and 'cudaup.cli' in about[0]:\n"
    hook += "        raise KeyboardInterrupt\n"
    code = f"import sys\n{hook}sys.addaudithook(hook)\nfrom cudaup.__main__ import start\n"
    assert machine.spawn("-c", f"{code}sys.exit(start())", program=[sys.executable]) == (
        130,
        "",
        "",
    )


def test_sigterm_during_verify_leaves_no_compiler_and_no_file(machine):
    pids = machine.root / "pids"
    nvcc = machine.toolkit("13.0.88") / "bin/nvcc"
    hang = f': > "$TMPDIR/tmpxft_1"; /bin/sleep 60 & echo $! > {pids}; wait'
    nvcc.write_text(nvcc.read_text().replace("  *)", f"  --verbose) {hang};;\n  *)"))
    machine.put_on_path(nvcc.parent)
    (machine.root / "tmp").mkdir()
    arguments = ["doctor", "-q", "--verify", "--arch", "90"]
    assert interrupt(machine, arguments, pids, signal.SIGTERM) == (143, "")
    assert list((machine.root / "tmp").iterdir()) == []


def test_sigterm_during_an_install_leaves_no_debris(machine):
    pids = machine.root / "pids"
    del machine.environ["CUDAUP_PACKAGES"]
    machine.set(CUDAUP_HOME=machine.root / "store", CUDAUP_INSTALLER="pip")
    write(machine.site / "pip/__init__.py")
    code = f"import os, time; open({str(pids)!r}, 'w').write(f'{{os.getpid()}}\\n'); time.sleep(60)"
    write(machine.site / "pip/__main__.py", code)
    arguments = ["install", "-q", "--minimal", "13.0"]
    assert interrupt(machine, arguments, pids, signal.SIGTERM) == (143, "")
    assert not list(machine.root.rglob(".partial-*"))


def test_the_conda_advice_brings_the_headers_that_pytorch_needs(offline):
    offline.set(CUDAUP_NO_CONDA=1)
    offline.torch("12.9")
    [fix] = {each["fix"] for each in offline.doctor("--for", "torch", "--arch", "90")["findings"]}
    assert "cudaup install 12.9 --with cublas,cusolver,cusparse" in fix
    offline.paste(fix)
    assert offline.doctor("--for", "torch", "--arch", "90")["findings"] == []


def test_a_fix_for_one_required_role_is_not_refused_for_another(offline):
    offline.set(CUDAUP_NO_CONDA=1)
    offline.torch("12.9")
    offline.triton("3.4.0")
    choice = ("--for", "torch", "--arch", "103")
    offline.paste(findings(offline.doctor(*choice))["arch-too-new"]["fix"])
    assert findings(offline.doctor(*choice)) == {}
    assert len(list(offline.root.glob("store/toolkits/*/12*"))) == 1


def test_doctor_under_a_plan_keeps_the_target_that_the_plan_gave(machine):
    machine.wheels("12.9.86")
    machine.environ = machine.plan(arch="103").environ()
    machine.triton("3.4.0")
    machine.paste(findings(machine.doctor())["arch-too-new"]["fix"])
    assert findings(machine.doctor()) == {}


def test_a_separately_installed_cudaup_is_planned_for_as_the_python_on_path(machine):
    machine.wheels("12.9.86")
    machine.own_python()
    machine.triton("3.4.0")
    write(machine.bin / "cudaup", f"#!{sys.executable}\n", executable=True)
    plan = machine.plan(arch="103", python=None, command=["cudaup", "doctor"])
    assert uses(plan, "triton") == ["12.9.86"]


def test_pips_fix_goes_through_uv_where_there_is_no_pip(machine):
    python = machine.own_python()
    machine.wheels("13.0.88", machine.site, nvvm="13.4.92")
    script(machine.bin / "uv", ":")
    fix = findings(machine.doctor("--arch", "90"))["mixed-toolkit"]["fix"]
    assert fix.startswith(f"uv pip install -p {python} 'cuda-toolkit[")


def test_each_fetches_the_nvcc_that_a_wheel_of_the_series_lacks(offline):
    offline.wheels("12.9.86")
    choice = ("--for", "nvcc", "--arch", "90", "--toolkit", "12.9", "--install")
    rows = offline.cli("each", "--json", *choice, "/bin/true").json["results"]
    assert [(row["status"], row["has_nvcc"]) for row in rows] == [("pass", True)]


def test_a_pasted_fix_cannot_install_into_the_tests_own_python(machine):
    with pytest.raises(AssertionError, match="the tests' own Python"):
        machine.paste(f"{sys.executable} -m pip install py-rattler pyyaml")
    pytest.importorskip("pip")  # an environment that uv made has none
    refused = machine.spawn("-m", "pip", "download", "six", program=[sys.executable])
    assert "No matching distribution found for six" in refused.stderr


def test_no_download_is_advised_where_only_a_writable_folder_is_lacking(machine):
    machine.wheels("13.0.88")
    # Not even root can make a folder inside a file.
    blocked = write(machine.root / "file") / "folder"
    machine.set(HOME=blocked, TMPDIR=blocked)
    choice = ("--arch", "90", "--for", "nvcc")
    advice = "set CUDAUP_CACHE_DIR to a folder that this user can write"
    assert f"Fix: {advice}" in machine.cli("env", *choice).stderr
    assert findings(machine.doctor(*choice))["toolkit-not-found"]["fix"] == f"# {advice}"
    machine.set(CUDAUP_CACHE_DIR=machine.root / "cache")
    assert machine.cli("env", *choice).returncode == 0
