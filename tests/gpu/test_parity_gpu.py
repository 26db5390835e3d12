"""`--exact` and `parity`, with the machine's own GPU, toolkit, PyTorch and Triton."""

import json
import sys
from pathlib import Path

import pytest
from support.machine import CUDAUP

PROGRAMS = Path(__file__).parents[1] / "programs"
JOB = (sys.executable, PROGRAMS / "exact_on_gpu.py")
POWERS = ["0x3f3a9fbd", "0x37ded005"]


@pytest.fixture
def report(call):
    def report(*command, status=0, threads=1):
        done = call(*command, status=status, TORCHINDUCTOR_COMPILE_THREADS=str(threads))
        return json.loads(done.stdout)

    return report


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("warmed", [False, True])
def test_torch_compile_gives_eagers_bits(report, threads, warmed):
    if warmed:
        plain = report(*JOB, threads=threads)
        assert plain["compiled"][0] != plain["eager"][0]
        assert plain["compiled"][1] != plain["eager"][1]
    exact = report(*CUDAUP, "run", "--exact", "--strict", "--", *JOB, threads=threads)
    assert exact["compiled"][0] == POWERS
    assert exact["compiled"] == exact["eager"]
    assert exact["assembled_here"] == (threads == 1)
    if warmed:
        assert report(*JOB, threads=threads)["compiled"] == plain["compiled"]


@pytest.mark.parametrize("threads", [1, 2])
def test_activate_after_importing_torch(report, threads):
    exact = report(*JOB, "activate", threads=threads)
    assert exact["compiled"] == exact["eager"]


def test_the_sweep_finds_planted_faults(report):
    assert report(sys.executable, PROGRAMS / "sweep_checks.py") == {
        "none": [0, 0, 0, None],
        "ends": [4, 2, 1, "0x00000000"],
        "largest": [3, 0, 7, "0x3f800001"],
        "across zero": [1, 0, 2 * 0x3F800000 + 1, "0x3f800000"],
        "a lone NaN": [1, 1, 0, "0x3f800000"],
        "another NaN": [0, 0, 0, None],
    }


def test_parity_names_each_cause(report):
    found = report(*CUDAUP, "parity", "--json", "-f", "asinf,exp2f,powf,sqrtf,fabs", status=1)
    by_name = {each["name"]: each for each in found["functions"]}

    def causes(name, setting, compiler):
        return by_name[name][setting][compiler]["causes"]

    for compiler in ("triton", "inductor"):
        assert "libdevice" in causes("asinf", "without_exact", compiler)
        assert causes("exp2f", "without_exact", compiler) == ["ftz"]
        assert "fusion" in causes("powf", "without_exact", compiler)
        for name in ("asinf", "exp2f", "powf", "fabs"):
            assert by_name[name]["with_exact"][compiler]["differing"] == 0
    assert causes("sqrtf", "with_exact", "triton") == ["approximate-instruction"]
    assert by_name["fabs"]["status"] == "same"
    for each in report(*CUDAUP, "parity", "--json", "--static", status=1)["functions"]:
        if each["status"] == "same" and each["name"] in by_name:
            assert "libdevice" not in causes(each["name"], "without_exact", "triton")
    asin = by_name["asinf"]["without_exact"]["triton"]
    assert asin["inputs"] == 2**32
    assert (
        abs(int(asin["example"]["eager"], 16) - int(asin["example"]["compiled"], 16))
        == (asin["max_ulp"])
    )


def test_parity_passes_under_exact(report):
    found = report(*CUDAUP, "parity", "--json", "--exact", "--for", "triton", "-f", "erff")
    assert [each["status"] for each in found["functions"]] == ["same"]
    assert found["functions"][0]["without_exact"]["triton"]["status"] == "differs"


def test_exact_replaces_inductors_approximations_and_leaves_float64_pow_right(report):
    names = "sigmoidf,reciprocalf,hypotf,pow,optim.adamw.foreach"
    found = report(*CUDAUP, "parity", "--json", "--exact", "-f", names, status=1)
    [optimizer] = found["optimizers"]
    by_name = {each["name"]: each for each in (*found["functions"], optimizer)}
    for name, entry in by_name.items():
        assert entry["with_exact"]["inductor"]["differing"] == 0, entry
        assert bool(entry["without_exact"]["inductor"]["differing"]) == (name != "pow")
    assert by_name["pow"]["with_exact"]["triton"]["differing"] == 0
    assert "approximate-instruction" in by_name["sigmoidf"]["without_exact"]["inductor"]["causes"]
    assert "fusion" in optimizer["without_exact"]["inductor"]["causes"]
