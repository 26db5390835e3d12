import sys

import pytest
from support.builds import NO_GCC, FakeNvcc, failing_with, run_pytest
from support.machine import write
from support.ptx import lone_ptxas

from cudaup.model.arch import Arch

pytest_plugins = ["pytester"]

BUILDS = """
def test_it(cuda_build):
    assert "kernel" in cuda_build("k.cu", kind="ptx", arch="sm_90").read_text()
"""
USES_THE_ROW = """
import os, shutil

def test_build(cuda_build, cuda_toolkit):
    assert cuda_build("k.cu").read_text().startswith(str(cuda_toolkit.version))
    assert shutil.which("nvcc") == cuda_toolkit.components["nvcc"].path

def test_toolkit(cuda_toolkit):
    assert cuda_toolkit.version >= (13,)

def test_other():
    assert not shutil.which("nvcc")
"""


@pytest.fixture
def run(pytester, machine):
    write(pytester.path / "k.cu", "kernel\n")

    def run(tests, *arguments, **options):
        pytester.makepyfile(test_it=tests)
        return run_pytest(pytester, machine, *arguments, **options)

    return run


def test_the_entry_point_loads_nothing_more_when_unused(pytester, machine):
    nvcc = FakeNvcc(machine)
    pytester.makepyfile("""
        import sys
        def test_idle():
            loaded = {name for name in sys.modules if name.startswith("cudaup")}
            assert loaded == {"cudaup", "cudaup.pytest_plugin"}
    """)
    result = machine.spawn("-m", "pytest", program=[sys.executable], cwd=pytester.path)
    assert result.returncode == 0, result.stdout
    assert f"cudaup: nvcc at {nvcc.path}\n" in result.stdout and "= cudaup =" not in result.stdout
    assert not (machine.root / "home").exists()


def test_paths_are_relative_to_the_test_file(pytester, machine, run):
    nvcc = FakeNvcc(machine)
    write(pytester.path / "sub/k.cu", "include k.h\n")
    write(pytester.path / "sub/inc/k.h", "inner\n")
    pytester.makepyfile(
        **{
            "sub/test_sub": """
        import pytest

        @pytest.fixture(scope="module")
        def built(cuda_build):
            return cuda_build("k.cu", "ptx", flags=["-Iinc"])

        def test_shared(built):
            assert "inner" in built.read_text()

        def test_moved(cuda_build, built, monkeypatch, tmp_path):
            monkeypatch.chdir(tmp_path)
            assert cuda_build(["k.cu"], kind="ptx", flags=["-Iinc"]) == built
    """
        }
    )
    result = run(BUILDS)
    result.assert_outcomes(passed=3)
    summary = "CUDA fixture builds added *s: 2 built, 1 from the cache"
    result.stdout.fnmatch_lines(["*= cudaup =*", f"nvcc 13.0.88 at {nvcc.path}", summary])


@pytest.mark.parametrize(
    ("first", "reason"),
    [(None, "nvcc is not on PATH"), (failing_with(NO_GCC), "the host compiler is missing")],
)
def test_a_missing_compiler_skips_or_fails_in_the_call(machine, run, first, reason):
    if first:
        FakeNvcc(machine, first=first)
    tests = BUILDS + "\ndef test_never_calls_it(cuda_build): pass"
    skipped = run(tests)
    skipped.assert_outcomes(skipped=1, passed=1)
    skipped.stdout.fnmatch_lines([f"SKIPPED [[]1] test_it.py:2: {reason}*"])
    failed = run(tests, "--cuda-require")
    failed.assert_outcomes(failed=1, passed=1)
    failed.stdout.fnmatch_lines([f"--cuda-require: {reason}*"])


def test_any_other_failure_fails_at_the_tests_own_line(machine, run):
    FakeNvcc(machine, first=failing_with("k.cu(1): error: no"))
    result = run(BUILDS + "\ndef test_typo(cuda_build): cuda_build('gone.cu')")
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(
        ["E *BuildError: * nvcc 13.0.88 *", "E *k.cu(1): error: no", "test_it.py:2: BuildError"]
    )


def test_warnings_are_shown_once_and_fail_nothing(pytester, machine, run):
    FakeNvcc(machine, first="echo 'warning: unused variable'")
    for _ in ("built", "from the cache"):
        result = run(BUILDS + BUILDS.replace("test_it", "test_again"), "-q", "-W", "error")
        result.assert_outcomes(passed=2)
        assert result.stdout.lines.count("warning: unused variable") == 1


@pytest.mark.parametrize("how", ["flag", "ini", "not at all"])
def test_activation_comes_before_conftest_files(pytester, machine, run, how):
    nvcc = FakeNvcc(machine, on_path=False)
    machine.set(CUDA_HOME="/gone")
    pytester.makeconftest("import os; print('conftest sees', os.environ['CUDA_HOME'])")
    pytester.makeini(f"[pytest]\ncuda_activate = {how == 'ini'}")
    result = run(BUILDS, "-s", *["--cuda-activate"] * (how == "flag"))
    if how == "not at all":
        result.assert_outcomes(skipped=1)
    else:
        result.assert_outcomes(passed=1)
        lines = [f"conftest sees {nvcc.root}", f"cudaup: nvcc 13.0.88 at {nvcc.path}"]
        result.stdout.fnmatch_lines([*lines, "warning: CUDA_HOME='/gone' *"])


def test_each_toolkit_is_a_row_that_outranks_the_variable(machine, run):
    old, new = (FakeNvcc(machine, each, on_path=False) for each in ("13.0.88", "13.4.92"))
    machine.set(CUDAUP_TOOLKIT="13.0")
    for specs in (["13.0", "13.4"], ["13", new.root]):
        result = run(USES_THE_ROW, "-v", *(f"--cuda-toolkit={each}" for each in specs))
        result.assert_outcomes(passed=5)
        for nvcc in (old, new):
            version = nvcc.root.name
            header = f"cudaup: nvcc {version} at {nvcc.path}"
            result.stdout.fnmatch_lines([header, f"*test_build[[]cuda{version}] PASSED*"])


def test_a_row_leaves_what_a_wider_fixture_has_added_to_path(machine, run):
    FakeNvcc(machine, on_path=False)
    tests = """
        import os, shutil, pytest

        @pytest.fixture(scope="session")
        def tools():
            os.environ["PATH"] += ":/tools"

        def test_row(cuda_build, tools):
            assert shutil.which("nvcc")

        def test_later(tools):
            os.environ["PATH"], added = os.environ["PATH"].rsplit(":", 1)
            assert added == "/tools" and not shutil.which("nvcc")
    """
    run(tests, "--cuda-toolkit=13").assert_outcomes(passed=2)


def test_a_conftest_file_may_load_it(pytester, machine, run):
    FakeNvcc(machine, on_path=False)
    pytester.makeconftest("pytest_plugins = ['cudaup.pytest_plugin']")
    pytester.makeini("[pytest]\ncuda_activate = true")
    run(BUILDS, plugin=()).assert_outcomes(passed=1)


def test_a_row_with_no_nvcc_skips_and_an_absent_one_is_an_error(machine, run):
    nvcc = FakeNvcc(machine)
    machine.wheels("12.9.86")
    result = run(BUILDS, "--cuda-toolkit=12.9")
    result.assert_outcomes(skipped=1)
    result.stdout.fnmatch_lines(["SKIPPED*CUDA 12.9.86 at * has no nvcc"])
    run(BUILDS, "--cuda-toolkit=12.9", "--cuda-require").assert_outcomes(failed=1)
    others = "def test_it(cuda_toolkit): pass\n" + marked("cuda_version('12')")
    run(others, "--cuda-toolkit=12.9").assert_outcomes(skipped=2)
    run(others, "--cuda-toolkit=12.9", "--cuda-require").assert_outcomes(errors=1, failed=1)
    for spec, message in (("12.4", "*not on this machine*"), ("new", "*malformed toolkit SPEC*")):
        result = run(BUILDS, f"--cuda-toolkit={spec}")
        assert result.ret == pytest.ExitCode.USAGE_ERROR
        result.stderr.fnmatch_lines([message])
    assert nvcc.calls() == []


def test_cuda_toolkit_is_that_of_the_nvcc_on_path(machine, run):
    tests = "def test_it(cuda_toolkit): assert str(cuda_toolkit.version) == '13.0.88'"
    FakeNvcc(machine, "13.4.92", on_path=False)
    run(tests).assert_outcomes(skipped=1)
    FakeNvcc(machine)
    run(tests).assert_outcomes(passed=1)


def marked(*marks):
    tests = (f"@pytest.mark.{m}\ndef test_{i}(cuda_build): pass" for i, m in enumerate(marks))
    return "\n".join(["import pytest", *tests])


def test_toolkit_markers(machine, run):
    tests = marked("cuda_version('>=13.1')", "cuda_arch('sm_107a', 90)", "cuda_version(13)")
    run(tests, "--strict-markers").assert_outcomes(skipped=3)
    run(tests, "--cuda-require").assert_outcomes(failed=3)
    FakeNvcc(machine)
    result = run(tests)
    result.assert_outcomes(passed=1, skipped=2)
    reasons = ["needs CUDA >=13.1, not 13.0.88", "CUDA 13.0.88 cannot compile for sm_107a"]
    result.stdout.fnmatch_lines([f"SKIPPED [[]1] test_it.py*: {each}" for each in reasons])
    FakeNvcc(machine, "13.4.92", on_path=False)
    run(tests, "--cuda-toolkit=13", "--cuda-require").assert_outcomes(passed=4, skipped=2)


def test_the_gpu_marker(run, monkeypatch):
    tests = marked(
        "cuda_gpu",
        "cuda_gpu('H100', 'B200')",
        "cuda_gpu('sm_90a')",
        "cuda_gpu(at_least=8.0)",
        "cuda_gpu('sm_80')",
        "cuda_gpu(at_least='sm_100')",
    )
    run(tests, "--cuda-require").assert_outcomes(skipped=6)
    monkeypatch.setattr("cudaup.pytest_plugin.marks.gpu_archs", lambda _: (Arch(90),))
    result = run(tests)
    result.assert_outcomes(passed=4, skipped=2)
    result.stdout.fnmatch_lines(["SKIPPED*needs a GPU (sm_100 or later); found sm_90"])


def test_a_malformed_marker_fails_even_with_no_nvcc(run):
    result = run(marked("cuda_version('new')", "cuda_arch", "cuda_gpu(min=80)", "cuda_arch('x')"))
    result.assert_outcomes(failed=4)
    result.stdout.fnmatch_lines(["@pytest.mark.cuda_version: malformed toolkit SPEC*"])


def test_a_spec_passes_over_toolkits_with_no_nvcc(machine, run):
    FakeNvcc(machine, on_path=False)
    lone_ptxas(machine, "13.1.115")
    run(BUILDS, "--cuda-toolkit=13", "--cuda-require").assert_outcomes(passed=1)
    listed = run(BUILDS, "--cuda-toolkit=13.0,13.1", "--cuda-require")
    listed.assert_outcomes(passed=1, failed=1)
    assert "Give pytest --cuda-activate" in run(BUILDS, "--cuda-require").stdout.str()


def test_a_marker_alone_is_judged_by_each_named_toolkit(machine, run):
    for build in ("12.8.93", "13.0.88"):
        FakeNvcc(machine, build, on_path=False)
    tests = """
        import shutil, unittest, pytest

        @pytest.mark.cuda_version("13")
        def test_version():
            assert "13.0.88" in shutil.which("nvcc")

        @pytest.mark.parametrize("n", [pytest.param(1, marks=pytest.mark.cuda_arch("sm_103"))])
        def test_arch(n):
            assert "13.0.88" in shutil.which("nvcc")

        @pytest.mark.cuda_version("12")
        class TestOld(unittest.TestCase):
            def test_first(self):
                assert "12.8.93" in shutil.which("nvcc")
    """
    run(tests, "--cuda-toolkit=>=12", "--cuda-require").assert_outcomes(passed=3, skipped=2)


def test_an_activation_that_is_too_late_is_worded_for_pytest(pytester, machine):
    machine.toolkit("13.0.88")
    write(machine.triton("3.9.0").parents[2] / "__init__.py", "__version__ = '3.9.0'\n")
    machine.set(CUDAUP_ARCH="90", CUDAUP_TOOLKIT="13")
    pytester.makepyfile("def test_nothing(): pass")
    arguments = ("-m", "pytest", "-p", "triton", "--cuda-activate")
    said = machine.spawn(*arguments, program=[sys.executable], cwd=pytester.path).stdout
    assert "--cuda-activate comes too late for triton: it is already imported" in said
    assert "activate()" not in said
