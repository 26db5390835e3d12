"""Plans do not leak into later plans."""

import base64
import random

import pytest
from support.machine import FakeMachine


@pytest.fixture
def busy(machine):
    machine.wheels("12.9.86")
    machine.wheels("13.4.92")
    machine.set(CUDA_HOME=machine.toolkit("12.8.93"), CUDA_ROOT="", TORCH_COMPILE_CACHE_KEY_TAG="a")
    machine.triton("3.4.0")
    machine.torch(cuda="12.8")
    return machine


def test_a_plan_inside_another_equals_that_plan_made_afresh(busy):
    afresh = busy.plan(arch="90").environ()
    busy.environ = busy.plan(arch="103").environ()
    assert busy.environ != afresh
    assert busy.plan(arch="90").environ() == afresh


def test_a_named_toolkit_is_passed_on(busy):
    busy.environ = outer = busy.plan(arch="90", toolkit="12.9").environ()
    assert busy.plan(arch="90").environ() == outer
    assert busy.plan(arch="90", toolkit="13").environ()["CUDAUP_TOOLKIT"] == "13"


def test_with_no_gpu_the_target_that_flags_gave_is_passed_on(busy):
    busy.set(TORCH_CUDA_ARCH_LIST="7.5")  # as an image sets it
    busy.environ = outer = busy.plan(arch="103", driver="12.9").environ()
    inner = busy.plan()
    assert (inner.archs, str(inner.driver)) == (("sm_103",), "12.9")
    assert inner.environ() == outer
    busy.environ = busy.plan(arch="90").environ()
    assert (busy.plan().archs, str(busy.plan().driver)) == (("sm_90",), "12.9")
    busy.set(CUDAUP_ARCH="80", CUDAUP_DRIVER="13.0")
    assert (busy.plan().archs, str(busy.plan().driver)) == (("sm_80",), "13.0")


def test_a_target_is_passed_on_neither_from_a_variable_nor_to_another_machine(busy):
    original = dict(busy.environ)
    busy.set(CUDAUP_ARCH="103")
    busy.environ = busy.plan().environ()
    del busy.environ["CUDAUP_ARCH"]
    assert busy.plan().archs == ()
    busy.environ = original
    busy.environ = busy.plan(arch="103", driver="12.9").environ()
    busy.set(SLURMD_NODENAME="another-node")
    assert (busy.plan().archs, busy.plan().driver) == ((), None)


def test_undo_keeps_what_the_user_changed_since(busy):
    original = busy.hermetic()
    busy.environ = busy.plan(arch="103", toolkit="12.9").environ()
    busy.put_on_path("/mine")
    busy.set(TRITON_PTXAS_PATH="/my/ptxas")
    busy.environ["TORCH_COMPILE_CACHE_KEY_TAG"] += "+b"
    changes = busy.cli("env", "--undo", "--json").json
    result = {
        k: v for k, v in {**busy.environ, **changes["set"]}.items() if k not in changes["unset"]
    }
    assert result == {
        **original,
        "PATH": f"/mine:{original['PATH']}",
        "TRITON_PTXAS_PATH": "/my/ptxas",
        "TORCH_COMPILE_CACHE_KEY_TAG": "a+b",
    }


@pytest.mark.parametrize(
    "record",
    [b"[1]", b"{", b'{"PATH":7}', b'{"A":{"old":1,"new":null}}', b'{"=":{"old":"","new":null}}'],
)
def test_a_corrupt_record_is_reported(machine, record):
    machine.set(CUDAUP_APPLIED="1:" + base64.b64encode(record).decode())
    [warning] = machine.plan(arch="90").warnings
    assert "CUDAUP_APPLIED is unreadable" in warning


def test_with_no_path_the_default_one_stays_in_reach(machine):
    root = machine.toolkit("13.0.88")
    del machine.environ["PATH"]
    machine.environ = machine.plan(arch="90", toolkit="13").environ()
    assert machine.environ["PATH"] == f"{root}/bin:/bin:/usr/bin"
    assert "PATH" in machine.cli("env", "--undo", "--json").json["unset"]


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    machine = FakeMachine(tmp_path_factory.mktemp("crowded").resolve())
    roots = [machine.wheels(build) for build in ("12.9.86", "13.1.115", "13.4.92")]
    roots += [machine.toolkit("12.8.93"), machine.toolkit("13.2.86"), machine.conda("12.4.131")]
    roots.append(machine.wheels("13.0.88", nvvm="13.4.92"))
    machine.torch(cuda="12.8", ptxas="12.8.93")
    machine.cutile_python()
    for version in ("3.4.0", "3.6.0", "3.9.0"):
        machine.triton(version, site=machine.root / version)
    return machine, dict(machine.environ), roots


@pytest.mark.parametrize("seed", range(60))
def test_generated_environments(crowded, seed):
    machine, original, roots = crowded
    machine.environ, pick = dict(original), random.Random(seed)
    for name in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_TOOLKIT_PATH"):
        if pick.random() < 0.4:
            machine.set(**{name: pick.choice([*roots, "", "/gone"])})
    for root in pick.sample(roots, pick.randrange(3)):
        machine.put_on_path(root / "bin")
    triton = machine.root / pick.choice(["3.4.0", "3.6.0", "3.9.0"])
    machine.set(PYTHONPATH=f"{machine.site}:{triton}")
    choice = {
        "arch": pick.sample(["80", "90", "100", "103"], pick.randint(1, 2)),
        "toolkit": pick.choice([None, None, "12.8", "12.9", "13"]),
    }
    plan = machine.plan(**choice)

    for each in plan.consumers:
        if each.problem:
            assert any(each.consumer in warning for warning in plan.warnings), each
            assert "without the plan" in each.reason or not each.changed, each
        else:
            series = {tool.version[:2] for tool in each.tools.values() if tool.version}
            assert len(series) == 1, each
    machine.set(CUDAUP_PATH=":".join(reversed(original["CUDAUP_PATH"].split(":"))))
    assert machine.plan(**choice).changes() == plan.changes()
    machine.environ = plan.environ()
    assert machine.plan(**choice).environ() == plan.environ()
