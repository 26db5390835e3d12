"""`check` as a gate: baselines, --fail-on, --exclude and --keep."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.machine import CUDAUP, write
from support.ptx import BUILDS, lone_ptxas, ptx, report

from cudaup.ptx.sass import listing_of

OLD, MIDDLE, NEW = BUILDS


@pytest.fixture
def three(machine, monkeypatch):
    lone_ptxas(machine, *BUILDS)
    monkeypatch.chdir(write(machine.root / "work/suite/good.ptx", ptx()).parents[1])
    return machine


def put(name, *arguments, **options):
    return write(Path("suite", name), ptx(*arguments, **options))


def record(machine, *flags, to="known.json"):
    write(Path(to), machine.cli("check", "--json", "suite", *flags).stdout)


def gate(machine, *flags):
    return machine.cli("check", "suite", "--baseline", "known.json", *flags)


def changes(result):
    fields = ("ptxas", "what", "before", "after", "fails")
    return [tuple(change[name] for name in fields) for change in report(result)["changes"]]


@pytest.mark.parametrize(
    ("before", "after", "status", "said"),
    [
        ("bogus;", "bogus;", 0, "none changed; 1 known failure"),
        ("bogus;", "\nbogus;", 0, "none changed"),
        ("bogus;", "", 0, "a.ptx: better: fail -> pass [ptxas 11.8.89-13.0.88 for sm_80]"),
        ("", f"// rejected by {NEW}", 1, "a.ptx: worse: pass -> fail [ptxas 13.0.88 for sm_80]"),
        (f"// rejected by {NEW}", "bogus;", 1, "pass -> fail [ptxas 11.8.89-12.4.131 for sm_80]"),
        ("bogus;", f"// crashes {NEW}\nbogus;", 1, "a.ptx: worse: fail -> crash"),
        (None, "bogus;", 1, "a.ptx: worse: fail, and not in the baseline"),
        (None, "", 0, "a.ptx: new: pass"),
        ("bogus;", None, 0, "a.ptx: gone"),
    ],
)
def test_only_what_got_worse_fails(three, before, after, status, said):
    if before is not None:
        put("a.ptx", before)
    record(three)
    put("a.ptx").unlink()
    if after is not None:
        put("a.ptx", after)
    result = gate(three)
    assert (result.returncode, result.stderr) == (status, "")
    assert said in result.stdout
    assert "good.ptx" not in result.stdout
    assert report(gate(three, "--json"))["ok"] == (not status)


def test_a_release_that_the_baseline_lacks_is_held_against_the_nearest(three):
    put("dropped.ptx", target="sm_60")
    put("recent.ptx", version="8.4")
    record(three, "--toolkit", "12.4")
    assert gate(three, "--toolkit", "11.8,12.4").returncode == 0
    upgraded = gate(three, "--json", "--toolkit", "13")
    assert changes(upgraded) == [(NEW, "status", "pass", "unsupported", True)]
    assert report(upgraded)["changes"][0]["against"] == MIDDLE


def test_known_failures_fail_no_other_report(three):
    put("known.ptx", "bogus;")
    record(three)
    put("fresh.ptx", f"// rejected by {NEW}")
    result = gate(three, "--github", "--junit", "junit.xml")
    [annotation] = [line for line in result.stdout.splitlines() if line.startswith("::")]
    assert annotation.startswith("::error file=suite/fresh.ptx,line=5,")
    totals = ElementTree.parse("junit.xml").getroot().attrib
    assert (totals["tests"], totals["failures"], totals["skipped"]) == ("9", "1", "3")


def test_a_baseline_serves_other_checkouts_spellings_and_shards(three, monkeypatch):
    put("bad.ptx", "bogus;")
    for shard in "12":
        result = three.cli("check", "--json", "--shard", f"{shard}/2", Path("suite").resolve())
        write(three.root / f"{shard}.json", result.stdout)
    monkeypatch.chdir(shutil.copytree(".", three.root / "other"))
    both = ["--baseline", "../1.json", "--baseline", "../2.json"]
    for spelling in ("suite", "./suite/", Path("suite").resolve()):
        assert "none changed; 1 known failure" in three.cli("check", spelling, *both).stdout
    assert three.cli("check", "suite", *both[2:]).returncode == 1


def test_a_kernel_is_known_again_in_another_folder_of_a_jit_cache(three):
    put("AAAA/kernel.ptx")
    record(three, "--resources")
    shutil.rmtree("suite/AAAA")
    put("BBBB/kernel.ptx", f"// spills in {NEW}")
    result = gate(three, "--json", "--fail-on", "spills")
    assert (changes(result), report(result)["gone"]) == ([(NEW, "spill_stores", 0, 16, True)], [])


def test_a_negative_test_excuses_its_own_copy_and_no_other_file_of_its_name(three):
    put("negative/add.ptx", "bogus;")
    record(three)
    put("positive/add.ptx", "// other\nbogus;")
    assert gate(three, "--exclude", "negative").returncode == 1
    put("positive/add.ptx", "bogus;")
    assert gate(three, "--exclude", "negative").returncode == 0


@pytest.mark.parametrize(
    ("body", "failing"),
    [
        (f"// spills in {NEW}", {"spills", "more-spills"}),
        (f"// spills in {OLD}", {"spills"}),
        (f"// warns in {NEW}", {"warnings", "new-warnings"}),
        (f"// warns in {OLD}", {"warnings"}),
        (f"// warns in {OLD}\n// warns in {MIDDLE} {NEW}", set()),
    ],
)
def test_fail_on_between_releases(three, body, failing):
    put("a.ptx", body)
    assert three.cli("check", "suite", "--resources").returncode == 0
    for rule in ("spills", "more-spills", "registers", "warnings", "new-warnings"):
        assert three.cli("check", "suite", "--fail-on", rule).returncode == (rule in failing), rule


def test_against_a_baseline_resources_are_shown_and_fail_only_on_request(three):
    record(three, "--resources")
    put("good.ptx", f"// spills in {MIDDLE}")
    shown = gate(three)
    assert (shown.returncode, "worse: k: spill stores 0 -> 16" in shown.stdout) == (0, True)
    assert gate(three, "--fail-on", "registers,warnings").returncode == 0
    assert gate(three, "--fail-on", "registers,spills").returncode == 1


def test_a_gate_that_compares_nothing_says_so(three):
    alone = three.cli("check", "suite", "--toolkit", "13", "--fail-on", "code")
    assert "compared nothing" in alone.warnings[0]
    record(three)
    refused = gate(three, "--fail-on", "registers")
    assert (refused.returncode, "--resources" in refused.stderr) == (2, True)
    assert "other ptxas flags" in gate(three, "--", "-O1").warnings[0]
    Path("suite/good.ptx").unlink()
    put("other.ptx", "// other")
    assert gate(three, "--fail-on", "warnings").returncode == 2
    assert three.cli("check", "suite", "--fail-on", "spils").returncode == 2


def test_a_result_of_the_first_release_is_a_baseline(three):
    put("bad.ptx", "bogus;")
    results = [
        {"file": f"suite/{name}.ptx", "ptxas": NEW, "arch": "sm_80", "status": status}
        for name, status in (("good", "pass"), ("bad", "fail"))
    ]
    write(Path("known.json"), json.dumps({"schema": 1, "assemblers": [], "results": results}))
    assert gate(three).returncode == 0
    put("good.ptx", "bogus;")
    assert gate(three).returncode == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_as_windows_saves_it(three, encoding):
    put("bad.ptx", "bogus;")
    record(three)
    text = Path("known.json").read_text().replace("suite/", "suite\\\\").replace("\n", "\r\n")
    Path("known.json").write_bytes(text.encode(encoding))
    assert "none changed; 1 known failure" in gate(three).stdout


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text[:-20], "is not JSON"),
        (lambda text: '{"schema": 1, "results": []}', "is no result of `check`"),
        (lambda text: text.replace('"schema": 1', '"schema": 2'), "has schema 2"),
        (lambda text: text.replace('"status": "pass"', '"status": "ok"'), 'result 1 has "status"'),
        (lambda text: text.replace('"registers": 4', '"registers": "4"'), "not a whole number"),
    ],
)
def test_a_damaged_baseline_is_bad_input(three, damage, said):
    record(three, "--resources")
    write(Path("known.json"), damage(Path("known.json").read_text()))
    result = gate(three)
    assert (result.returncode, result.stdout) == (2, "")
    assert said in result.stderr


def test_exclude(three):
    for name in ("negative/a.ptx", "deep/negative/b.ptx", "deep/c_bad.ptx", "negatives.ptx"):
        put(name)

    def left(*patterns):
        flags = [f"--exclude={pattern}" for pattern in patterns]
        result = three.cli("check", "--json", "--toolkit", "13", "suite", *flags)
        return sorted(Path(cell["file"]).stem for cell in report(result)["results"])

    assert left("negative", "*_bad.ptx") == ["good", "negatives"]
    assert left("./suite/negative/") == ["b", "c_bad", "good", "negatives"]
    assert left(Path("suite/deep").resolve()) == ["a", "good", "negatives"]
    assert "matches no file" in three.cli("check", "suite", "--exclude", "absent").warnings[0]
    assert three.cli("check", "suite", "--exclude", "*").returncode == 2
    record(three)
    assert "gone" not in gate(three, "--exclude", "deep").stdout


def test_keep_saves_each_cubin_inside_its_folder_also_when_warm(three):
    put("good.ptx", f"// rejected by {OLD}")
    outside = write(three.root / "good.ptx", ptx())
    three.cli("check", "suite")
    three.cli("check", "suite", "../good.ptx", "--keep", "kept")
    kept = {str(path): path.read_text().split()[0] for path in Path("kept").rglob("*.cubin")}
    stem = f"kept{outside.with_suffix('')}"
    assert kept == {
        **{f"kept/suite/good.sm_80.{build}.cubin": build for build in (MIDDLE, NEW)},
        **{f"{stem}.sm_80.{build}.cubin": build for build in BUILDS},
    }
    assert three.cli("check", "suite", "--keep", "suite/good.ptx").returncode == 2


def test_like_messages_are_folded_and_real_errors_come_first(three):
    for number in range(200):
        put(f"ancient{number:03}.ptx", f"// {number}", target="sm_30")
    put("warned.ptx", f"// warns in {NEW}")
    put("wrong.ptx", "bogus;")
    *_, messages, summary = three.cli("check", "suite").stdout.split("\n\n")
    starts = [
        "suite/wrong.ptx:5: error",
        "suite/ancient000.ptx: error",
        "  likewise",
        "suite/warned",
    ]
    assert all(map(str.startswith, messages.splitlines(), starts))
    assert (len(messages.splitlines()), "and 196 more" in messages) == (4, True)
    assert summary.startswith("201 of 203 files failed, 200 only as unsupported; 3 releases tried")
    assert three.cli("check", "suite", "-v").stdout.count("none knows sm_30") == 200


def test_the_summary_says_how_many_releases_passed(three):
    def summary(*paths):
        return three.cli("check", *paths).stdout.splitlines()[-1].partition(" (")[0]

    old, new = put("old.ptx", target="sm_60"), put("new.ptx", version="9.0")
    assert summary("suite/good.ptx") == "1 file passed on 3 releases"
    assert summary(old) == "1 file passed on 2 of 3 releases"
    assert summary(old, new) == "2 files passed, each on 1 to 2 of 3 releases; 0 passed them all"


def test_a_lowered_file_is_never_called_wrong_for_what_its_own_level_has(three):
    path = put("a.ptx", f"// rejected by {OLD}", version="8.7")
    cells = report(three.cli("check", "--json", "--lower-version", path))["results"]
    assert [(cell["status"], cell["lowered_to"]) for cell in cells] == [
        ("unsupported", "7.8"),
        ("pass", "8.4"),
        ("pass", None),
    ]
    assert path.read_text().startswith(".version 8.7")
    put("a.ptx", version="8.7", target="sm_90a")
    said = three.cli("check", "--lower-version", "--toolkit", "11.8", path).stdout
    assert "none knows sm_90a" in said


def test_a_listing_has_no_addresses_padding_or_other_kernels_labels():
    text = (
        "\t.section\t.text.other\n.L_x_0:\n  /*0000*/  BRA `(.L_x_0);\n"
        "\t.section\t.text.k\nk:\n.text.k:\n.L_x_7:\n  /*0000*/  @P0  BRA `(.L_x_7) ;\n"
        "  /*0010*/  NOP;\n.L_x_8:\n"
    )
    assert listing_of(["k"], text) == ["k:", ".L0:", "    @P0 BRA `(.L0) ;"]


def test_a_small_baseline_needs_little_memory(three):
    record(three)
    limited = ["/bin/sh", "-c", 'ulimit -v 900000; exec "$@"', "sh", *CUDAUP]
    result = three.spawn("check", "suite", "--baseline", "known.json", program=limited)
    assert result.returncode == 0, result.stderr


def test_native_is_not_dropped_in_silence(three):
    [warning] = three.cli("check", "suite", "--arch", "native").warnings
    assert "its own .target" in warning
