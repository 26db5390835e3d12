import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import toolchains
from support.machine import TRITON_BUNDLES, findings, link, script, uses, write

import cudaup

PROGRAMS = Path(__file__).parents[1] / "programs"
A = "TRITON_PTXAS_PATH"


def dot(arch):
    return "python", "-m", "triton_dot", arch


def pytest_generate_tests(metafunc):
    if "version" in metafunc.fixturenames:
        usual = ["3.1.0", "3.3.1", "3.4.0", "3.6.0", "3.9.0"]
        metafunc.parametrize(
            "version", TRITON_BUNDLES if metafunc.config.option.every_triton else usual
        )


def test_3_4_on_sm_103_takes_12_9_though_13_is_here(bench):
    bench.use(toolchains.triton("3.4.0"))
    bench.offer("13.4.2", "12.9.1", "13.0.2")
    assert "'sm_103a' is not defined" in bench.bare(*dot(103)).stderr
    assert (
        bench.run("--arch sm_103", *dot(103)).stdout == "compiled for sm_103a with ptxas 12.9.86\n"
    )

    bench.set(TRITON_PTXAS_PATH=toolchains.cuda("13.0.2") / "bin/ptxas")  # the usual advice
    assert "but got CUDA version: 13.0" in bench.bare(*dot(103)).stderr
    assert "ptxas 12.9.86" in bench.run("--arch sm_103", *dot(103)).stdout


def test_3_6_on_sm_110(bench):
    bench.use(toolchains.triton("3.6.0"))
    bench.offer("12.9.1", "13.0.2")
    bench.set(TRITON_PTXAS_PATH=toolchains.cuda("13.0.2") / "bin/ptxas")  # which it does not read
    assert "'sm_110a' is not defined" in bench.bare(*dot(110)).stderr
    assert (
        bench.run("--arch sm_110", *dot(110)).stdout == "compiled for sm_110a with ptxas 13.0.88\n"
    )


def test_3_9_on_sm_103_is_left_alone(bench):
    bench.use(toolchains.triton("3.9.0"))
    bench.offer("12.9.1", "13.0.2")
    report = bench.spawn("env", "--arch", "sm_103", "--json").json
    assert not [name for name in report["set"] if "TRITON" in name]
    assert report["warnings"] == []
    assert (
        bench.run("--arch sm_103", *dot(103)).stdout == "compiled for sm_103a with ptxas 13.4.59\n"
    )


def test_3_1_on_sm_103_is_refused(bench):
    bench.use(toolchains.triton("3.1.0"))
    bench.offer("12.9.1", "13.0.2")
    assert bench.bare(*dot(103)).returncode == -signal.SIGABRT
    result = bench.run("--arch sm_103 --for triton", *dot(103))
    assert (result.returncode, result.stdout) == (3, "")
    assert "upgrade Triton" in result.stderr


@pytest.mark.parametrize("release", ["11.8.0", "12.4.1", "12.9.1", "13.4.2"])
def test_a_release_is_accepted_exactly_when_it_works(bench, version, release):
    bench.use(toolchains.triton(version))
    ptxas = toolchains.cuda(release) / "bin/ptxas"
    accepted = (
        bench.run(f"--arch 80 --for triton --toolkit {ptxas}", "sh", "-c", "").returncode == 0
    )
    bench.set(TRITON_PTXAS_PATH=ptxas)
    assert (bench.bare(*dot(80)).returncode == 0) == accepted


@pytest.mark.parametrize("arch", [90, 100])
def test_the_variable_that_is_set_is_the_one_that_is_read(bench, version, arch):
    bench.use(toolchains.triton(version))
    ptxas = toolchains.cuda("12.9.1" if version >= "3.3" else "12.4.1") / "bin/ptxas"
    spy = script(bench.root / "spy/bin/ptxas", f'echo "$@" >> {bench.log}\nexec {ptxas} "$@"')
    (bench.root / "spy/nvvm").mkdir()
    result = bench.run(f"--arch {arch} --for triton --toolkit {spy}", *dot(arch))
    if version < "3.3" and arch == 100:
        assert result.returncode == 3
        assert bench.bare(*dot(arch)).returncode != 0
    else:
        assert result.returncode == 0, result.stderr
        assert any(f"--gpu-name=sm_{arch}a" in call for call in bench.calls())


@pytest.mark.parametrize("kind", ["missing", "blank", "folder", "not executable", "fails", "mute"])
def test_bad_values_are_predicted_and_cured(bench, version, kind):
    bench.use(toolchains.triton(version))
    values = {
        "missing": "/gone",
        "blank": "",
        "folder": bench.root,
        "not executable": write(bench.root / "data"),
        "fails": script(bench.root / "fails", "exit 1"),
        "mute": script(bench.root / "mute", ""),
    }
    bench.set(TRITON_PTXAS_PATH=values[kind])
    plan = bench.plan(arch="80", python=bench.python, consumers="triton")
    falls_back = bench.bare(*dot(80)).returncode == 0
    assert (A not in plan.changes()) == falls_back
    assert uses(plan, "triton") == TRITON_BUNDLES[version][:1]


def test_children_and_inductors_workers_see_the_parents_ptxas(bench):
    bench.use(toolchains.triton("3.4.0"), toolchains.torch())
    bench.offer("12.9.1", "13.0.2")
    bench.set(TORCHINDUCTOR_COMPILE_THREADS=2)
    command = ("python", PROGRAMS / "three_processes.py")
    assert "'sm_103a' is not defined" in bench.bare(*command).stderr
    assert bench.run("--arch sm_103", *command).json == {
        "pool": "SubprocPool",
        "tag": "cudaup-ptxas-12.9.86",
        **dict.fromkeys(("worker", "child", "parent"), "compiled for sm_103a with ptxas 12.9.86"),
    }


def test_a_console_script_is_planned_for_its_own_environment(bench):
    venv = bench.root / "an environment"  # the space makes pip start the script through sh
    subprocess.run([toolchains.python(), "-m", "venv", "--without-pip", venv], check=True)
    write(venv / "lib/python3.11/site-packages/triton.pth", str(toolchains.triton("3.4.0")))
    make_script = (
        "import sys; from pip._vendor.distlib.scripts import ScriptMaker\n"
        "maker = ScriptMaker(None, sys.argv[1]); maker.executable = f'\"{sys.argv[1]}/python\"'\n"
        "maker.make('job = job:main')"
    )
    assert bench.bare("python", "-c", make_script, venv / "bin").returncode == 0
    job = "import triton_dot\ndef main(): print(triton_dot.compile_for(103))"
    write(venv / "lib/python3.11/site-packages/job.py", job)
    bench.offer("12.9.1", "13.0.2")
    assert "'sm_103a' is not defined" in bench.bare(venv / "bin/job").stderr
    assert "ptxas 12.9.86" in bench.run("--arch sm_103", venv / "bin/job").stdout


def test_a_plan_inside_another_equals_that_plan_made_afresh(bench):
    bench.use(toolchains.triton("3.4.0"))
    bench.offer("12.9.1", "13.0.2")
    dump = ("python", "-c", "import json, os; print(json.dumps(dict(os.environ)))")
    inner = (sys.executable, "-m", "cudaup", "run", "--arch", "sm_90", "--")
    afresh = bench.bare(*inner, *dump).json
    assert A in bench.run("--arch sm_103", *dump).json
    assert A not in afresh
    assert bench.run("--arch sm_103", *inner, *dump).json == afresh


def test_activate_is_in_time_after_the_import_and_late_after_a_compile(bench, version):
    link(bench.site / "cudaup", Path(cudaup.__file__).parent)
    bench.use(toolchains.triton(version), bench.site)
    first, second = (toolchains.cuda(release) for release in ("12.4.1", "12.5.1"))
    code = f"""
import json, warnings, triton_dot, cudaup
said = []
for toolkit in {[str(first), str(second)]}:
    with warnings.catch_warnings(record=True) as caught:
        cudaup.activate(arch=80, toolkit=toolkit)
    said.append([str(each.message) for each in caught])
    triton_dot.compile_for(80)
print(json.dumps(said))
"""
    early, [late] = bench.bare("python", "-c", code).json
    assert early == []
    assert "too late for triton: it has already compiled" in late


@pytest.mark.parametrize("release", ["3.1.0", "3.3.1"])
def test_a_triton_that_imports_a_missing_setuptools_is_an_error(bench, release):
    bench.bare("python", "-m", "venv", "--without-pip", "venv")
    bench.put_on_path(bench.root / "venv/bin")
    site = toolchains.triton(release)
    bench.use(link(bench.site / "triton", site / "triton").parent)

    def is_reported():
        found = findings(bench.doctor("--arch", "90"), "error").get("build-tool-missing")
        assert not found or found["fix"].endswith("install setuptools")
        return bool(found)

    fails = "No module named 'setuptools'" in bench.bare("python", "-c", "import triton").stderr
    assert is_reported() == fails == (release == "3.1.0")
    bench.use(site)
    assert not is_reported()
