import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.machine import CUDAUP, script, write
from support.ptx import interrupt

from cudaup.cli.numerics.parity_text import static_text
from cudaup.model.toolkit import Component
from cudaup.parity.causes import causes_with_exact, causes_without_exact
from cudaup.parity.fingerprints import digests
from cudaup.parity.sides import Side
from cudaup.parity.static import Comparison

FAKE_SWEEP = Path(__file__).parents[1] / "programs/fake_sweep.py"
FILE = "nvvm/libdevice/libdevice.10.bc"
PTX = """\
.extern .func (.param .b32 func_retval0) __nv_lost
(
	.param .b32 __nv_lost_param_0
)
;
.func helper
()
;
.global .align 4 .b8 table[4] = {1, 2, 3, 4};
.visible .func  (.param .b32 func_retval0) call_sinf(
	.param .b32 call_sinf_param_0
)
{
	{ // callseq 3, 0
	call.uni helper, ();
	}
$L__BB7_1:
	ret;
}
.visible .func call_expf()
{
	mul.f32 %f1, %f1, 0f3F000000;
}
.visible .func call_lost()
{
	call.uni (retval0), __nv_lost, (param0);
}
.func helper()
{
	mov.u64 %rd1, table;
}
"""


@pytest.fixture
def on_gpu(machine):
    machine.triton("3.6.0")
    machine.torch(cuda="13.0")
    machine.toolkit("13.0.88")
    sweep = f'case "$1" in *sweep.py) exec {sys.executable} -IS {FAKE_SWEEP} "$2";; esac'
    script(machine.bin / "python", f'{sweep}\nexec {sys.executable} "$@"')
    machine.set(CUDAUP_ARCH=90, TORCH_COMPILE_DISABLE=1)
    return lambda *flags: machine.cli("parity", "--gpu", *flags)


def by_name(result):
    return {each["name"]: each for each in json.loads(result.stdout)["functions"]}


def bitcode(path):
    write(path).write_bytes(b"BC\xc0\xde")
    return path


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("{1, 2, 3, 4}", "{1, 2, 3, 5}", {"sinf"}),
        ("mov.u64", "mov.b64", {"sinf"}),
        ("mul.f32", "mul.rn.f32", {"expf"}),
        ("$L__BB7_1", "$L__BB9_1", set()),
        ("callseq 3", "callseq 4", set()),
        ("\n", "\r\n", set()),
    ],
)
def test_a_digest_covers_what_a_function_reaches_and_no_more(old, new, changed):
    before, after = digests(PTX), digests(PTX.replace(old, new))
    assert set(before) == {"sinf", "expf"}
    assert {name for name in before if before[name] != after[name]} == changed


def test_causes_that_only_partly_account_for_a_difference():
    switched = {"ftz": 120, "fusion": 99, "libdevice": 100, "precise": 10}
    assert causes_with_exact(100, switched) == ["approximate-instruction", "algorithm"]
    assert causes_without_exact(120, 100, switched)[0] == "ftz"
    assert causes_without_exact(5, 0, {"ftz": 0, "fusion": 0}) == ["unknown"]
    assert causes_with_exact(5, {"ftz": 5}) == ["unknown"]


def test_each_cause_is_found_by_switching_one_factor(on_gpu):
    result = on_gpu("--json", "-f", "asinf,divf,j0f", "-f", "POW,expf")
    assert result.returncode == 1
    assert "comparing: 10 of 10" in result.stderr
    found = {
        name: [each["status"], *(each[s]["inductor"]["causes"] for s in each if "exact" in s)]
        for name, each in by_name(result).items()
    }
    assert found == {
        "asinf": ["differs", ["ftz", "libdevice"], []],
        "divf": ["differs", ["approximate-instruction"], []],
        "expf": ["same", [], []],
        "j0f": ["differs", ["algorithm"], ["algorithm"]],
        "pow": ["same", [], ["fusion"]],
    }
    assert by_name(result)["divf"]["with_exact"]["triton"]["causes"] == ["approximate-instruction"]


def test_the_exit_status_is_that_of_the_setting_in_force(machine, on_gpu):
    assert on_gpu("-f", "asinf", "--exact").returncode == 0
    machine.environ = machine.plan(exact=True).environ()
    result = on_gpu("-f", "asinf", "--json", "-q", "--for", "torch")
    assert (result.returncode, result.stderr) == (0, "")
    [(compiler, plain)] = by_name(result)["asinf"]["without_exact"].items()
    assert (compiler, plain["differing"]) == ("inductor", 41_165_524)


def test_what_fails_or_crashes_is_not_the_same_and_stops_nothing_else(on_gpu):
    result = on_gpu("--json", "-f", "cosf,expf,tanf")
    found = by_name(result)
    assert result.returncode == 1
    assert [each["status"] for each in found.values()] == ["may-differ", "same", "may-differ"]
    assert "died" in found["cosf"]["with_exact"]["triton"]["problem"]


def test_optimizers_are_listed_apart_and_count_for_the_status(on_gpu):
    result = on_gpu("--json", "-f", "expf,optim.adamw*")
    assert result.returncode == 1 and list(by_name(result)) == ["expf"]
    single, foreach = json.loads(result.stdout)["optimizers"]
    assert (single["status"], foreach["status"]) == ("same", "differs")
    assert foreach["eager"] == "torch.optim.AdamW"
    assert foreach["without_exact"]["inductor"]["causes"] == ["fusion"]
    exact = on_gpu("--exact", "-f", "optim.*")
    assert exact.returncode == 0 and "With --exact: 0 of 22 optimizers differ." in exact.stdout
    assert max(len(line) for line in exact.stdout.splitlines() if "/" not in line) <= 80


def test_the_table(on_gpu):
    text = on_gpu("-f", "asinf,divf,j0f,pow,expf,tanf").stdout
    rows = [line.split() for line in text.splitlines()]
    assert ["asinf", "both", "41,165,524", "2.1e+09", "0"] in rows
    assert ["tanf", "inductor", *["not", "compared"] * 2] in rows
    assert "  without: ftz, libdevice; 0x11111111" in text
    assert "  either way: algorithm; 2 NaN on one side only; " in text
    assert "same either way (1)\n  expf\n" in text and "\x1b" not in text
    assert max(len(line) for line in text.splitlines() if "/" not in line) <= 80


def test_ctrl_c_leaves_no_worker_and_no_files(machine, on_gpu):
    (scratch := machine.root / "tmp").mkdir(exist_ok=True)
    environ = {**machine.hermetic(), "FAKE_SWEEP": "hangs"}
    command = [*CUDAUP, "parity", "--gpu", "-q"]
    with subprocess.Popen(command, env=environ, stderr=subprocess.PIPE) as process:
        while not list(scratch.glob("*.pid")) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1] == b""
    assert process.returncode in (130, -signal.SIGINT)
    assert not list(scratch.glob("cudaup-parity-*"))
    assert not any(Path("/proc", each.stem).exists() for each in scratch.glob("*.pid"))


def test_what_the_gpu_comparison_lacks_is_named(machine):
    def complaint():
        result = machine.cli("parity", "--gpu")
        assert (result.returncode, result.stdout) == (3, "")
        return result.stderr

    for cause in ("no GPU is visible", "PyTorch is not installed", "Triton is not installed"):
        assert cause in complaint()
    machine.torch()
    assert "is not a CUDA build" in complaint()


def test_a_worker_that_cannot_start_is_quoted(machine, on_gpu):
    machine.set(FAKE_SWEEP="no GPU")
    result = on_gpu()
    assert (result.returncode, result.stdout) == (3, "")
    assert "finds no GPU that it can use" in result.stderr


def test_what_the_static_comparison_lacks_is_named(machine):
    def complaint(*arguments):
        result = machine.cli("parity", *arguments)
        assert (result.returncode, result.stdout) == (3, ""), result.stderr
        return result.stderr

    assert "Triton is not installed" in complaint()
    machine.triton("3.6.0")
    machine.torch(cuda="13.0")
    own = bitcode(machine.site / "triton/backends/nvidia/lib/libdevice.10.bc")
    assert "cudaup install 13.0" in complaint()
    assert "no libNVVM is here" in complaint(own, own)
    assert "cudaup install 12.8" in complaint("12.8")
    bitcode(machine.toolkit("13.0.88") / FILE)
    assert "named toolkit 12.8 is not on this machine" in complaint("--toolkit", "12.8")
    assert "it cannot be loaded" in complaint()


@pytest.mark.parametrize(
    ("arguments", "cuda", "fetched"),
    [
        ("", "12.8", ["12.8"]),
        ("--toolkit 13.0", "12.8", ["13.0", "12.8"]),
        ("--toolkit 13.0", None, ["13.0"]),
        ("12.9 13.1", "12.8", ["12.9", "13.1"]),
        ("a.bc b.bc", "12.8", ["12.8"]),
    ],
)
def test_what_install_fetches(machine, monkeypatch, arguments, cuda, fetched):
    requests = []
    monkeypatch.setattr("cudaup.store.install.install", lambda _, each, __: requests.append(each))
    machine.triton("3.6.0")
    machine.torch(cuda=cuda)
    machine.cli("parity", "--install", *arguments.split())
    assert [(str(each.spec), *each.parts) for each in requests] == [(s, "nvvm") for s in fetched]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("{text} {good}", "is not libdevice: it is not LLVM bitcode"),
        ("{good} {empty}", "is not libdevice: it is empty"),
        ("{good} gone.bc", "does not exist"),
        ("{good} {folder}", "holds no libdevice"),
        ("{good} /dev/null", "is not a file"),
        ("{good} newest", "malformed toolkit SPEC"),
        ("1 2 3", "at most two"),
        ("--gpu 13.0", "takes no toolkits"),
        ("--gpu --static", "not allowed with"),
        ("-f asinff", "Did you mean asinf"),
        ("-f ,", "no function ''"),
        ("--for tritn", "unknown consumer"),
    ],
)
def test_bad_input(machine, arguments, message):
    files = {
        "good": bitcode(machine.root / "good.bc"),
        "text": write(machine.root / "text.bc", "hello"),
        "empty": write(machine.root / "empty.bc"),
        "folder": machine.bin,
    }
    result = machine.cli("parity", *arguments.format(**files).split())
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_lists_of_functions(machine):
    static = machine.cli("parity", "--list").stdout.split()
    assert len(static) >= 150 and {"asinf", "asin", "powf", "pow"} <= set(static)
    names = machine.cli("parity", "--gpu", "--list", "--json", "-f", "erfi*").json["names"]
    assert names == ["erfinvf", "erfinv"]


def test_flags_that_a_comparison_of_files_ignores_are_named(machine):
    refused = machine.cli("parity", "12.8", "13.0", "--toolkit", "13")
    assert refused.returncode == 2, refused.stderr
    assert "--toolkit has no effect" in refused.stderr
    assert len(machine.cli("parity", "12.8", "13.0", "--exact", "--for", "torch").warnings) == 2


def test_the_static_report_leads_with_what_differs_and_knows_of_exact():
    sides = [Side("a.bc", None, "the named file", "")] * 2
    verdicts = [Comparison("sinf", "same"), Comparison("powf", "may-differ")]
    plain, exact = (
        static_text(sides, Component("libnvvm", ""), verdicts, True, on) for on in (False, True)
    )
    assert plain.index("powf") < plain.index("sinf")
    assert "cudaup run --exact" in plain and "cudaup run --exact" not in exact


def test_a_libdevice_that_is_cut_short_or_refused_is_said_once(machine):
    whole, *_ = (bitcode(machine.toolkit(build) / FILE) for build in ("12.8.93", "13.0.88"))
    cut = write(machine.root / "cut.bc")
    cut.write_bytes(b"BC\xc0\xde\x21\x0c\0\0\xff\0\0\0rest")
    result = machine.cli("parity", cut, whole)
    assert result.returncode == 2, result.stderr
    assert "is cut short, at 16 bytes" in result.stderr
    assert "cudaup install" not in machine.cli("parity", "12.8", "13.0").stderr


def test_sigterm_leaves_no_scratch_folder(on_gpu, machine):
    pids = machine.root / "pids"
    hang = f'case "$1" in *sweep.py) echo $$ >> {pids}; exec /bin/sleep 60;; esac'
    script(machine.bin / "python", f'{hang}\nexec {sys.executable} "$@"')
    (machine.root / "tmp").mkdir(exist_ok=True)
    assert interrupt(machine, ["parity", "--gpu", "-q"], pids, signal.SIGTERM) == (143, "")
    assert not list(machine.root.rglob("cudaup-parity-*"))
