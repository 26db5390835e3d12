"""`cudaup audit`, on made-up fatbins in real libraries."""

import json
import subprocess
import zipfile

import pytest
from support import stacks
from support.binaries import ZSTD, cubin, fatbin, library, other, ptx, wheel
from support.machine import findings, link, write

import cudaup


def audit(machine, *words):
    result = machine.cli("audit", "--json", *words)
    report = json.loads(result.stdout)
    assert result.returncode == (not report["ok"]), result.stderr
    return report


def runs(machine, content, arch, driver=None):
    (path := machine.root / "k.fatbin").write_bytes(content)
    report = audit(machine, path, "--arch", arch, *(["--driver", driver] if driver else []))
    [[verdict]] = [file["runs"].values() for file in report["files"]]
    assert report["ok"] == (verdict in ("native", "jit"))
    return verdict


# The entries, the driver, and the GPUs that run them natively, by JIT, and not at all.
RULES = [
    (["80"], None, "80 86 89", "", "75 90 100"),
    (["86"], None, "86 89", "", "80 90"),
    (["90a"], None, "90 90a", "", "89 100"),
    (["100"], None, "100 103 107", "", "101 110 120"),
    (["100a", "120a"], None, "100 120", "", "103 121"),
    (["100f", "120f"], None, "100 103 120 121", "", "110"),
    (["101"], None, "101 110", "", "100 103"),
    (["87", "72"], None, "87 72", "", "89 75"),
    (["80"], "12.6", "", "", "87"),
    (["80"], "13.2", "87", "", ""),
    ([ptx("80")], None, "", "80 87 90 121", "75"),
    ([ptx("90a")], None, "", "90", "100"),
    ([ptx("103f", "8.8")], None, "", "103 107", "100 110 120"),
    ([ptx("101f", "8.8")], None, "", "110", "103"),
    (["80", ptx("80", "8.7")], "12.8", "86", "90", ""),
    (["80", ptx("80", "8.7")], "12.6", "86", "", "90"),
    ([ptx("80", "8.5")], "12.5", "", "90", ""),
    ([ptx("80", "9.5")], "13.0", "", "", "80 90"),
    ([ptx("80"), ptx("90", "9.5")], "13.0", "", "89", "90"),
    ([cubin("90", cuda=13)], "12.8", "", "", "90"),
    ([cubin("90", cuda=13)], "13.0", "90", "", ""),
    ([cubin("90", flags=ZSTD)], "12.2", "", "", "90"),
    ([cubin("90", flags=ZSTD)], "12.4", "90", "", ""),
    ([other(8, "90")], None, "", "", "90"),
    (["100a", other(0x80, "100")], "13.0", "100", "", "120"),
]


@pytest.mark.parametrize(("entries", "driver", "native", "jit", "no"), RULES)
def test_which_entry_runs(machine, entries, driver, native, jit, no):
    for verdict, archs in (("native", native), ("jit", jit), ("no", no)):
        for arch in archs.split():
            assert runs(machine, fatbin(*entries), arch, driver) == verdict, arch


def test_what_is_not_established_is_unknown(machine):
    assert runs(machine, fatbin("80"), "87") == "unknown"
    assert runs(machine, fatbin("100a", other(0x80, "100")), "120", "13.2") == "unknown"
    assert runs(machine, fatbin(other(0x4000, "90")), "90") == "unknown"


def test_the_drivers_switches_for_jit(machine):
    machine.set(CUDA_DISABLE_PTX_JIT=1)
    assert runs(machine, fatbin(ptx("80")), "90") == "no"
    machine.set(CUDA_DISABLE_PTX_JIT=0, CUDA_FORCE_PTX_JIT=1)
    assert runs(machine, fatbin("90"), "90") == "no"
    assert runs(machine, fatbin("90", ptx("80")), "90") == "jit"


def test_units_for_other_gpus_are_no_fault_but_a_stray_one_is_no_service(machine):
    wide, hopper = fatbin("75", "80"), fatbin("90a")
    assert runs(machine, wide * 3 + hopper * 50, "75") == "native"
    assert runs(machine, wide * 20 + fatbin(ptx("75")), "90") == "no"
    assert runs(machine, wide * 200 + fatbin("75", "80", "90"), "90") == "no"
    mixed = library(machine.root / "mixed.so", fatbin("80") + fatbin("90"))
    report = audit(machine, mixed, "--arch", "90")
    assert report["ok"]
    assert "in 1 of its 2 units" in findings(report, "info")["no-kernel-image"]["message"]


def test_the_json_and_the_function_agree(machine):
    path = library(machine.root / "lib k.so", fatbin("80", "90a", ptx("80", "9.0")))
    report = audit(machine, "--arch", "75,90,120", path, "--driver", "13.0")
    [file] = report["files"]
    assert (report["schema"], report["ok"], file["path"]) == (1, False, str(path))
    assert file["sass"] == ["sm_80", "sm_90a"]
    assert file["ptx"] == [{"arch": "compute_80", "isa": "9.0"}]
    assert file["runs"] == {"sm_75": "no", "sm_90": "native", "sm_120": "jit"}
    assert findings(report)["no-kernel-image"]["message"] == "lib k.so has no kernels for sm_75"
    for given in (path, [str(path)]):
        result = cudaup.audit(given, arch=[75, 90, 120], driver=13.0, environ=machine.hermetic())
        assert result.to_dict() == report
    with pytest.raises(cudaup.BadInputError, match="is empty"):
        cudaup.audit([], environ=machine.hermetic())


def test_other_sections_count_but_the_leftovers_of_a_device_link_do_not(machine):
    data = b"some data" + fatbin("80")[:20] + fatbin("90")
    elsewhere = library(machine.root / "a.so", data, section=".rodata")
    leftovers = library(machine.root / "b.so", fatbin(ptx("80")), section="__nv_relfatbin")
    [file] = audit(machine, elsewhere, leftovers, "--arch", "90")["files"]
    assert (file["path"], file["entries"]) == (str(elsewhere), {"cubin sm_90": 1})


def test_the_cudart_that_a_library_needs_sets_the_driver(machine):
    path = library(machine.root / "a.so", fatbin("100"), needs=["libcudart.so.13"])
    assert "code-newer-than-driver" in findings(audit(machine, path, "--arch=100", "--driver=12.8"))


def test_a_wheel_gates_a_release(machine, monkeypatch):
    core = library(machine.root / "core.so", fatbin("80", "90"))
    fast = library(machine.root / "fast.so", fatbin("90a"))
    stale = library(machine.root / "stale.so", fatbin("80"))
    files = {"p/_C.so": core, "p/_fast.so": fast, "p/bin/tool": core, "p/__init__.py": ""}
    good = wheel(machine.root / "dist/good-1-py3-none-any.whl", files)
    report = audit(machine, good, "--arch", "80,90")
    assert report["ok"]
    assert [file["path"] for file in report["files"]] == [f"{good}/{n}" for n in list(files)[:3]]
    assert not audit(machine, good, "--arch", "100")["ok"]
    wheel(machine.root / "dist/bad-1-py3-none-any.whl", {**files, "p/_ops.so": stale})
    monkeypatch.chdir(machine.root)
    for words in ("dist/*.whl", "dist"):
        message = findings(audit(machine, words, "--arch", "90"))["no-kernel-image"]["message"]
        assert message == "in bad-1-py3-none-any.whl, _ops.so has no kernels for sm_90"


def test_a_wheel_that_lost_its_kernels_does_not_pass(machine):
    plain = library(machine.root / "plain.so")
    report = audit(machine, wheel(machine.root / "p.whl", {"p/_C.so": plain}), "--arch", "90")
    assert list(findings(report)) == ["cpu-build"]
    assert audit(machine, plain, "--arch", "90")["ok"]


@pytest.mark.parametrize("names", ["p/libp_cuda118.so p/libp_cuda130.so", "sm80/a.so sm100/a.so"])
def test_alternatives_are_judged_together(machine, names):
    codes = (fatbin("70", "80"), fatbin("90", "100"))
    files = {
        n: library(machine.root / n, code) for n, code in zip(names.split(), codes, strict=True)
    }
    path = wheel(machine.root / "p.whl", files)
    assert audit(machine, path, "--arch", "70,100")["findings"] == []
    assert not audit(machine, path, "--arch", "120")["ok"]


def test_a_folder_lists_each_file_once_and_its_cubins_as_one_set(machine):
    real = library(machine.root / "build/libk.so.1.2", fatbin("80", "90"))
    link(machine.root / "build/libk.so", real.name)
    link(machine.root / "build/loop", ".")
    write(machine.root / "build/libscript.so", "/* GNU ld script */ GROUP ( libk.so )")
    for name in ("80", "90"):
        (machine.root / f"build/gemm{name}.fatbin").write_bytes(fatbin(name))
    report = audit(machine, machine.root / "build", "--arch", "80,90")
    assert (report["ok"], len(report["files"])) == (True, 3)
    assert str(real) in [file["path"] for file in report["files"]]


def test_the_environment_as_a_matrix(machine):
    stacks.torch(machine)
    stacks.add_on(machine, "old-ops", code=fatbin("70", "80", ptx("80")))
    library(machine.site / "copied/_C.so", fatbin("80"))
    result = machine.cli("audit")
    rows = {line.split("  ")[0]: line.split()[-10:] for line in result.stdout.splitlines()}
    assert result.returncode == 0
    assert rows[""] == ["P100", "V100", "T4", "A100", "L40", "H100", "B200", "B300", "5090", "GB10"]
    assert rows["torch 2.14.1"] == ["no"] * 2 + ["native"] * 8
    assert rows["old-ops 1.0"] == ["no"] + ["native"] * 4 + ["jit"] * 5
    report = audit(machine, "--arch", "H100")
    assert findings(report)["no-kernel-image"]["message"] == "copied has no kernels for sm_90"
    assert {"torch", "old-ops", "copied"} <= {file["package"] for file in report["files"]}
    assert audit(machine, machine.site, "--arch", "H100")["files"] == report["files"]


def test_a_replaced_file_is_read_again(machine):
    path = stacks.add_on(machine, "ops", code=fatbin("80"))
    assert not audit(machine, "--arch", "90")["ok"]
    library(path, fatbin("90"))
    assert audit(machine, "--arch", "90")["ok"]


def test_nothing_is_run_or_loaded(machine):
    source = "#include <stdio.h>\n__attribute__((constructor))\n"
    source += f'void f() {{ fopen("{machine.root}/ran", "w"); }}'
    path = machine.site / "p/_C.so"
    write(machine.site / "p/__init__.py", f"open('{machine.root}/ran', 'w')")
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source.encode(), check=True
    )
    for words in ([path], []):
        assert machine.spawn("audit", "--arch", "90", *words).returncode == 0
    assert not (machine.root / "ran").exists()


def test_bad_arguments(machine):
    assert "does not exist" in machine.cli("audit", machine.root / "gone.so").stderr
    for words in (["gone.so"], [machine.root, "--python", "x"], ["--arch", "x"]):
        assert machine.cli("audit", *words).returncode == 2


def test_archives_past_the_limits_are_refused(machine):
    path = machine.root / "big.whl"
    for size, said in ((40 << 30, "over 32 GiB"), (2 << 30, "over 100 times its size")):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("p/_C.so", b"")
            archive.infolist()[0].file_size = size
        result = machine.cli("audit", path)
        assert (result.returncode, said in result.stderr) == (2, True)
    wheel(path, {f"{number}{'x' * 60000}": b"" for number in range(300)})
    assert "lists its files in over 16 MiB" in machine.cli("audit", path).stderr


def test_a_publisher_is_told_what_each_outcome_of_the_gate_means(machine):
    files = {
        f"libk_cuda{cuda}.so": library(machine.root / f"lib{cuda}.so", fatbin(cubin(arch)))
        for cuda, arch in (("118", "80"), ("128", "90"))
    }
    release = wheel(machine.root / "my_kernels-1.0-py3-none-any.whl", files)
    passed = machine.cli("audit", release, "--arch", "80,90")
    assert (passed.returncode, "are alternatives or fast paths" in passed.stdout) == (0, True)
    failed = machine.cli("audit", release, "--arch", "120")
    assert (failed.returncode, "are alternatives" in failed.stdout, failed.stderr) == (1, False, "")
    assert "a build of my_kernels that has code for sm_120" in failed.stdout
    spaced = machine.cli("audit", release, "--arch", "A100", "H100")
    assert (spaced.returncode, "Put commas between targets" in spaced.stderr) == (2, True)
    assert "commas" not in machine.cli("audit", "dist", "--arch", "A100").stderr


def test_an_environment_that_fails_is_pointed_to_fix(machine):
    stacks.torch(machine, fatbin(cubin("90")))
    machine.own_python()
    assert "`cudaup fix`" in machine.cli("audit", "--arch", "120").stderr
    assert machine.cli("audit", "--arch", "90").stderr == ""
