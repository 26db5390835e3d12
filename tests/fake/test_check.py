import io
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
from support.index import stored
from support.machine import CUDAUP, script, write
from support.ptx import (
    BUILDS,
    hold_time_outs,
    interrupt,
    lone_ptxas,
    names_a_process,
    ptx,
    report,
    sample,
    statuses,
)

from cudaup.cli.columns import Screen
from cudaup.cli.main import main
from cudaup.model.spec import parse_spec
from cudaup.model.version import Version
from cudaup.ptx import source
from cudaup.ptx.cache import ResultCache
from cudaup.ptx.outcome import is_repeatable, judge, resources_in
from cudaup.selection.offers import offers
from cudaup.system.machine import Machine


@pytest.fixture
def three(machine, monkeypatch):
    machine.ptxas = lone_ptxas(machine, *BUILDS)
    (machine.root / "work").mkdir()
    monkeypatch.chdir(machine.root / "work")
    machine.listing()
    machine.calls()
    return machine


def test_each_status_and_what_it_means_for_the_exit_status(three):
    cases = [
        (ptx(), "pass pass pass", 0),
        (ptx(version="8.4"), "unsupported pass pass", 0),
        (ptx(target="sm_60"), "pass pass unsupported", 0),
        (ptx(version="9.9"), "unsupported unsupported unsupported", 1),
        (ptx("// rejected by 12.4.131"), "pass fail pass", 1),
        (ptx("// crashes 13.0.88"), "pass pass crash", 1),
    ]
    for text, expected, status in cases:
        result = three.cli("check", "--json", write(three.root / "a.ptx", text))
        assert (statuses(result), result.returncode) == (expected.split(), status)
    assert report(result)["results"][2]["diagnostics"][0].endswith("crashed with SIGSEGV")
    assert three.cli("check", "--strict", sample(three, "new.ptx", version="8.4")).returncode == 1
    assert three.cli("check", "--strict", sample(three, "old.ptx")).returncode == 0


def test_the_text_folds_rows_and_says_each_thing_once(three):
    for number in range(6):
        sample(three, f"good{number}.ptx", f"// {number}")
    sample(three, "deep/new.ptx", version="8.4", target="sm_90a")
    sample(three, "typo.ptx", "// rejected by 12.4.131 13.0.88")
    write(three.root / "work/notes.txt", "no PTX")
    assert three.cli("check", ".").stdout == (
        "FILE          ARCH    11.8.89  12.4.131  13.0.88  PASSES ON\n"
        "good0.ptx     sm_80   pass     pass      pass     11.8-13.0\n"
        "  likewise good1.ptx, good2.ptx, good3.ptx and 2 more\n"
        "deep/new.ptx  sm_90a  -        pass      pass     12.4-13.0\n"
        "typo.ptx      sm_80   pass     FAIL      FAIL     11.8\n"
        "(- unsupported)\n\n"
        "typo.ptx:5: error: Not a name of any known instruction: 'bogus' [ptxas 12.4.131-13.0.88]\n"
        "\n1 of 8 files failed; 3 releases tried (21 pass, 2 fail, 1 unsupported)\n"
    )
    assert three.cli("check", "-v", ".").stdout.count("11.8-13.0") == 6


def test_many_releases_fit_80_columns(three, monkeypatch):
    lone_ptxas(three, *(f"12.{minor}.50" for minor in (0, 1, 2, 3, 5, 6, 8, 9)))
    name = sample(three, "a/rather/long/path/to/the/kernel.ptx", "// rejected by 12.2.50")
    assert "12.1.50  12.2.50" in three.cli("check", name).stdout  # a pipe has no width
    terminal = Screen(Machine.current({}))
    terminal.is_terminal, terminal.width = True, 80
    monkeypatch.setattr("cudaup.cli.ptx.check_text.Screen", lambda _: terminal)
    matrix = three.cli("check", name.relative_to(three.root / "work")).stdout.split("\n\n")[0]
    assert max(map(len, matrix.splitlines())) <= 80
    assert "+  +  + F + + + + + + +   11.8-12.1, 12.3-13.0" in matrix
    assert "11 above 8 is 11.8" in matrix


def test_only_files_that_fail_alike_are_folded(three):
    for name, text in {"a.ptx": "", "b.ptx": "", "c.ptx": "__global__ void k();"}.items():
        write(three.root / "work" / name, text)
    (three.root / "work/wide.ptx").write_text(ptx(), encoding="utf-16")
    text = three.cli("check", ".").stdout
    assert "  likewise b.ptx\nc.ptx " in text
    assert "wide.ptx: note: ptxas was given a copy converted from UTF-16 to UTF-8\n" in text


def test_a_comma_list_of_versions_means_each_unless_it_is_a_range(three):
    path = sample(three, "a.ptx")
    for spec, count in {"12.4,13.0": 2, "11, 12.4.*,13": 3, "12,12.4": 1, ">=12,13": 1}.items():
        assert len(statuses(three.cli("check", "--json", "--toolkit", spec, path))) == count


def test_a_header_and_identical_content_spare_ptxas(three):
    sample(three, "a.ptx", version="8.4", target="sm_60")
    for number in range(140):  # more than are read ahead
        sample(three, f"copy{number}.ptx", version="8.4", target="sm_60")
    assert len(statuses(three.cli("check", "--json", "--no-cache", "."))) == 423
    assert three.calls() == [str(three.ptxas[1])]
    assert not (three.root / "home/.cache/cudaup/cudaup-ptx-results").exists()


def test_the_cache_is_keyed_on_content_assembler_and_flags(three):
    def started(*arguments):
        return report(three.cli("check", "--json", *arguments))["summary"]["assembled"]

    sample(three, "a.ptx", "bogus;")
    assert (started("a.ptx"), len(three.calls())) == (3, 3)
    moved = report(three.cli("check", "--json", sample(three, "b.ptx", "bogus;").name))
    assert moved["results"][0]["diagnostics"][0].startswith("b.ptx:5: error: Not a name")
    assert three.calls() == []
    assert [started("a.ptx", "--", "-O1") for _ in range(2)] == [3, 0]
    assert started("a.ptx", "--arch", "90") == 3
    for options in ("-O1", "-O2"):
        assert started("a.ptx", "--", "-optf", write(three.root / "flags", options)) == 3
    three.program(three.ptxas[0], BUILDS[0])
    assert started("a.ptx") == 1
    for entry in (three.root / "home/.cache/cudaup/cudaup-ptx-results").glob("*/*"):
        entry.write_bytes(entry.read_bytes()[:-1])
    assert started("a.ptx") == 3
    three.set(CUDAUP_CACHE_DIR=three.log / "unwritable")
    assert started("a.ptx", "b.ptx") == 3


def test_time_outs_and_kills_are_not_cached(three, monkeypatch):
    sample(three, "a.ptx", "// hangs 12.4.131\n// kills 13.0.88")
    pids = three.root / "lone/12.4.131/bin/ptxas.pids"
    for _ in range(2):
        pids.unlink(missing_ok=True)
        with monkeypatch.context() as patch:
            hold_time_outs(patch, until=lambda: names_a_process(pids))
            result = three.cli("check", "--json", "--timeout", "0.2", "--toolkit", "12.4", "a.ptx")
        assert (statuses(result), result.returncode) == (["timeout"], 1)
        assert statuses(three.cli("check", "--json", "--toolkit", "13", "a.ptx")) == ["crash"]
    assert len(three.calls()) == 4


def test_the_cache_keeps_to_its_size_and_to_what_was_used_last(tmp_path):
    cache = ResultCache(str(tmp_path), size_limit=256 * 3 * 4096)
    for number in range(10):
        cache.save(f"aa{number}", {"x": (0, "")})
        os.utime(next(tmp_path.glob(f"aa/{number}-*")), (number, number))
        assert cache.load("aa0") == {"x": (0, "")}
    cache.close()
    assert sorted(path.name for path in tmp_path.glob("*/*")) == ["0-2", "8-2", "9-2"]


def test_concurrent_runs_share_a_cache(three):
    for number in range(6):
        sample(three, f"{number}.ptx", f"// {number}\n// rejected by {BUILDS[number % 3]}")
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda _: three.spawn("check", "--json", "."), range(4)))
    warm = report(three.cli("check", "--json", "."))
    assert [report(run)["results"] for run in runs] == [warm["results"]] * 4
    assert (warm["summary"]["fail"], warm["summary"]["assembled"]) == (6, 0)


def test_selecting(three):
    def builds(*arguments):
        results = report(three.cli("check", "--json", "a.ptx", *arguments))["results"]
        return [cell["ptxas"] for cell in results]

    sample(three, "a.ptx")
    three.triton("3.6.0")
    twin = three.program(three.root / "other/bin/ptxas", "12.4.131")
    three.search(twin.parents[1])
    three.set(CUDAUP_TOOLKIT="13", CUDAUP_ARCH="sm_120")
    assert builds() == ["11.8.89", "12.4.131", "12.8.93", "12.9.86", "13.0.88"]
    assert builds("--toolkit", ">=12.9", "--toolkit", "13") == ["12.9.86", "13.0.88"]
    assert builds("--toolkit", twin, "--toolkit", three.ptxas[1].parents[1]) == ["12.4.131"] * 2
    gone = three.cli("check", "a.ptx", "--toolkit", "13", "--toolkit", "12.6")
    assert (gone.returncode, gone.stdout) == (3, "")
    assert "Fix: add --install, or run: cudaup install 12.6 --minimal" in gone.stderr
    script(three.ptxas[0], "exit 1")
    assert str(three.ptxas[0]) in three.cli("check", "a.ptx").warnings[0]
    assert three.cli("check", "a.ptx", "--strict").returncode == 3


def test_each_architecture_is_a_row(three):
    sample(three, "a.ptx")
    result = three.cli("check", "--json", "a.ptx", "--arch", "B200", "--", "-arch", "sm_90")
    assert [(cell["arch"], cell["status"]) for cell in report(result)["results"][2:4]] == [
        ("sm_90", "pass"),
        ("sm_100", "unsupported"),
    ]
    unknown = three.cli("check", "a.ptx", "--arch", "90,130")
    assert unknown.returncode == 1, unknown.stderr
    assert "none knows sm_130" in unknown.stdout


def test_shards_cover_each_file_once_whatever_the_order(three):
    names = [sample(three, f"{number}.ptx").name for number in range(5)]
    dealt = []
    for shard, paths in (("1/3", ["."]), ("2/3", names[::-1]), ("3/3", [".", "./2.ptx"])):
        result = three.cli("check", "--json", "--toolkit", "13", "--shard", shard, *paths)
        dealt.append([cell["file"] for cell in report(result)["results"]])
    assert dealt == [["0.ptx", "3.ptx"], ["4.ptx", "1.ptx"], ["2.ptx"]]
    assert three.cli("check", "--shard", "9/9", ".")[:2] == (0, "this shard has no files\n")


def test_junit_and_annotations_keep_names_as_text(three):
    name = 'a<&">,%:\n\x1b::x.ptx'
    sample(three, name, "// rejected by 12.4.131\n// crashes 13.0.88", version="8.4")
    three.set(GITHUB_ACTIONS="true", GITHUB_WORKSPACE=three.root)
    result = three.cli("check", ".", "--junit", "out/junit.xml")
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == [*"3111"]
    assert [case[0].tag for case in suite] == ["skipped", "failure", "error"]
    assert suite[0].get("classname") == 'a<&">,%:\\n\\x1b::x.ptx'
    assert "\x1b" not in result.stdout
    file = 'work/a<&">%2C%25%3A%0A\\x1b%3A%3Ax.ptx'
    assert result.stdout.splitlines()[-1].startswith(
        f"::error file={file},line=5,title=ptxas 12.4.131::"
    )
    as_json = three.cli("check", ".", "--json")
    assert (report(as_json)["results"][0]["file"], as_json.stderr.count("::error ")) == (name, 2)
    assert "::error" not in three.cli("check", ".", "--no-github").stdout


def test_resources_mark_changes(three):
    sample(three, "a.ptx", "// spills in 13.0.88")
    assert (
        "a.ptx: k (sm_80)\n"
        "  PTXAS      REGISTERS  SPILL STORES  SPILL LOADS  STACK  SHARED\n"
        "  11.8-12.4  4          0             0            0      0\n"
        "  13.0       4          16*           0            0      0\n"
    ) in three.cli("check", "--resources", "a.ptx").stdout
    results = report(three.cli("check", "--resources", "--json", "a.ptx"))["results"]
    assert [cell["resources"][0]["changed"] for cell in results] == [[], [], ["spill_stores"]]


def test_a_device_functions_spills_are_not_the_kernels():
    said = (
        "ptxas info    : Compiling entry function 'k' for 'sm_75'\n"
        "ptxas info    : Function properties for k\n"
        "    8 bytes stack frame, 4 bytes spill stores, 2 bytes spill loads\n"
        "ptxas info    : Used 24 registers, used 1 barriers, 400 bytes smem, 352 bytes cmem[0]\n"
        "ptxas info    : Function properties for f\n"
        "    99 bytes stack frame, 99 bytes spill stores, 99 bytes spill loads\n"
    )
    amounts = {"registers": 24, "spill_stores": 4, "spill_loads": 2, "stack": 8, "shared": 400}
    assert (resources_in(said), judge(0, said).diagnostics) == ({"k": amounts}, ())


@pytest.mark.parametrize(
    ("exit_status", "said", "status", "cached"),
    [
        (-11, "ptxas <input>, line 1; fatal   : Unsupported .version 7.9; c", "unsupported", True),
        (255, "ptxas fatal   : Unknown option '-Ofast-compile'", "unsupported", True),
        (255, "ptxas fatal   : (C7907) Internal compiler error.", "crash", True),
        (255, "ptxas fatal   : Memory allocation failure", "crash", False),
        (0xC0000005, "", "crash", False),
        (139, "Segmentation fault", "crash", False),
        (0xFFFFFFFF, "ptxas.exe <input>, line 2; error   : Unknown symbol\r\n", "fail", True),
    ],
)
def test_endings(exit_status, said, status, cached):
    assert (judge(exit_status, said).status, is_repeatable(exit_status, said)) == (status, cached)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: (text + "\0").encode("utf-16-be"),
        lambda text: text.encode("utf-16-le") + b"\0",
        lambda text: text.encode("utf-32"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode() + b"\0\0",
    ],
)
def test_saved_forms_become_the_clean_text(save):
    clean = "// .version 9.9\n/* .target sm_10\n*/ " + ptx(target="/* sm_1 */ sm_90a, debug")
    found, text = source.parse_source("a", save(clean))
    assert (str(found.version), found.target, text) == ("7.8", "sm_90a", clean.encode())


def test_what_is_not_ptx_gets_its_cause_and_stops_nothing_else(three):
    causes = {
        b"": "is empty",
        b"\xef\xbb\xbf// .version 8.0\n": "is empty but for comments",
        b"\x7fELF\x02 .version 8.0": "is a cubin",
        b".target sm_80\n": "has no .version directive",
        b"__global__ void k() {}": "looks like CUDA C++",
        b"\x01\x02\x03\x04\0\xff": "is binary data",
    }
    for number, content in enumerate(causes):
        (three.root / f"work/{number}.ptx").write_bytes(content)
    sample(three, "good.ptx")
    os.mkfifo("pipe.ptx")
    result = three.cli("check", "--json", "--toolkit", "13", ".")
    assert (statuses(result), result.returncode) == (["fail"] * len(causes) + ["pass"], 1)
    for cell, cause in zip(report(result)["results"], causes.values(), strict=False):
        assert cause in cell["diagnostics"][0]
    assert len(three.calls()) == 1


def test_the_size_limit_and_stdin(three, monkeypatch):
    with open("huge.ptx", "wb") as file:
        file.truncate(source.SIZE_LIMIT + 1)
    result = three.cli("check", "huge.ptx", sample(three, "good.ptx"))
    assert (result.returncode, (result.stdout + result.stderr).count("the limit")) == (2, 1)
    assert result.stdout.endswith("passed on 3 releases (3 pass); 1 file could not be read\n")
    assert "huge.ptx is larger than the limit of 512 MiB" in result.stderr
    monkeypatch.setattr(source, "SIZE_LIMIT", 200)
    for text, status, said in ((ptx("bogus;"), 1, "<stdin>:5: error"), (" " * 201, 2, "larger")):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        result = three.cli("check")
        assert result.returncode == status, result.stderr
        assert said in result.stdout + result.stderr


def test_bad_usage(three):
    sample(three, "a.ptx")
    for arguments, message in [
        (["missing.ptx"], "no such file"),
        ([three.bin], "no *.ptx file"),
        (["a.ptx", "--shard", "0/2"], "malformed shard"),
        (["a.ptx", "--timeout", "nan"], "not a number of seconds"),
        (["a.ptx", "-j", "0"], "not a whole number"),
        (["a.ptx", "--arch", "pentium"], "unknown architecture"),
        (["a.ptx", "--", "-o", "a.ptx"], "may not name an input or an output"),
        (["--junit", "a.ptx", "."], "a file of its own"),
        (["a.ptx", "--junit", "."], "cannot write"),
    ]:
        result = three.cli("check", *arguments)
        assert result.returncode == 2, result.stderr
        assert result.stdout == ""
        assert message in result.stderr
    assert (three.calls(), (three.root / "work/a.ptx").read_text()) == ([], ptx())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_child_and_no_file(three, number):
    sample(three, "a.ptx", f"// hangs {' '.join(BUILDS)}")
    pids = three.ptxas[0].with_suffix(".pids")
    result = interrupt(three, ["check", "a.ptx", "--junit", "junit.xml"], pids, number)
    assert result == (128 + number, "")
    assert (os.listdir(three.root / "tmp"), os.listdir()) == ([], ["a.ptx"])


def test_a_closed_stdout_still_gives_the_exit_status(three, monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    machine = Machine(three.hermetic(), sysroot=str(three.root))
    assert main(["check", str(sample(three, "a.ptx", "bogus;"))], machine) == 1


def test_a_terminal_shows_progress(three):
    sample(three, "a.ptx", "// hangs 13.0.88")
    ours, theirs = os.openpty()
    environ = {**three.hermetic(), "TERM": "xterm"}
    job = subprocess.Popen([*CUDAUP, "check", "a.ptx"], env=environ, stderr=theirs)
    os.close(theirs)
    shown = b""
    while b"2/3" not in shown:
        shown += os.read(ours, 4096)
    job.send_signal(signal.SIGINT)
    assert job.wait() == 130
    os.close(ours)


@pytest.mark.parametrize(
    ("spec", "present", "fetched"),
    [
        ("12.9", [], ["12.9"]),
        ("12.9", ["12.9.41"], []),
        ("14", [], ["14"]),
        (">=12.6,<13.1", ["12.8.61"], ["12.6", "12.9", "13.0"]),
        (">=12.8,<=12.9.0", [], ["12.8", "12.9,<=12.9.0"]),
    ],
)
def test_what_install_fetches(spec, present, fetched):
    wanted = offers(parse_spec(spec), map(Version.parse, present))
    assert list(map(str, wanted.values())) == fetched


def test_install_fetches_ptxas_alone_and_makes_do_with_what_can_be_had(offline):
    lone_ptxas(offline, "13.0.48")
    path = sample(offline, "a.ptx")
    result = offline.cli("check", "--json", path, "--install", "--toolkit", ">=12.9,<13.2")
    assert [cell["ptxas"] for cell in result.json["results"]] == ["12.9.86", "13.0.48"]
    assert "going on without CUDA 13.1" in result.warnings[0]
    assert stored(offline) == ["12.9.1"]
    assert offline.cli("check", path, "--install", "--toolkit", "13.1").returncode == 3


def test_with_no_ptxas_one_release_is_advised_and_not_all(offline):
    kernel = sample(offline, "k.ptx")
    assert offline.cli("check", kernel).stderr.endswith("Fix: cudaup install 13 --minimal\n")
    offline.cli("install", "13", "--minimal")
    assert offline.cli("check", kernel).returncode == 0
