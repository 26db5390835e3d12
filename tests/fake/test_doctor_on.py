"""`doctor --on`, with stand-ins for Slurm's commands and for Ray's driver."""

import json
import sys
from pathlib import Path

import pytest
from support.machine import findings, script, write
from support.nodes import outcome

PROGRAMS = Path(__file__).parents[1] / "programs"
ON_SLURM = ("doctor", "--on", "slurm")


@pytest.fixture
def job(machine):
    """Puts the machine in an allocation of the given nodes."""
    machine.triton("3.4.0")
    machine.set(CUDAUP_ARCH="90", CUDAUP_NO_SYSTEM=1)
    machine.bare_python()
    for name in ("srun", "scontrol", "squeue"):
        script(machine.bin / name, f'exec {sys.executable} -I {PROGRAMS}/fake_slurm.py {name} "$@"')

    def allocate(**nodes):
        machine.set(SLURM_JOB_ID=1, SLURM_JOB_NODELIST=",".join(nodes))
        machine.set(FAKE_NODES=json.dumps(nodes))

    return allocate


def test_the_json_and_its_groups_are_those_of_diff(machine, job):
    job(n1={}, n2={"CUDAUP_ARCH": "103"}, n3={})
    result = machine.cli(*ON_SLURM, "--json")
    states = dict.fromkeys(("n1", "n2", "n3"), "judged")
    assert outcome(result) == (1, states, {"arch-too-new": ["n2"]})
    report = json.loads(result.stdout)
    assert list(report) == ["schema", "engine", "ok", "nodes", "groups", "findings", "not_judged"]
    assert (report["schema"], report["engine"], report["ok"]) == (1, "slurm", False)
    assert report["nodes"][0]["report"].keys() == machine.doctor().keys()
    assert [group["members"] for group in report["groups"]] == [["n1", "n3"], ["n2"]]

    saved = write(machine.root / "cluster.json", result.stdout)
    usual, odd = json.loads(machine.cli("diff", "--json", saved).stdout)["groups"]
    assert (len(usual["members"]), odd["members"]) == (2, [f"{saved} (n2)"])
    assert odd["differences"] == report["groups"][1]["differences"]


def test_nodes_may_differ_and_only_strict_fails_on_a_warning(machine, job):
    job(n1={}, n2={"CUDAUP_ARCH": "80", "CUDA_HOME": "/gone"})
    result = machine.cli(*ON_SLURM)
    assert (result.returncode, "1 of 2 differ: n2" in result.stdout) == (0, True)
    assert "warning cuda-home-wrong: on n2: " in result.stdout
    assert machine.cli(*ON_SLURM, "--strict").returncode == 1


def test_planned_judges_each_node_under_its_own_plan(machine, job):
    machine.toolkit("12.9.86")
    # The second has no toolkit that would do, and the third refuses to go on without one.
    job(n1={}, n2={"CUDAUP_PATH": ""}, n3={"CUDAUP_PATH": "", "CUDAUP_FOR": "triton"})
    result = machine.cli(*ON_SLURM, "--json", "--planned", "--arch=103")
    assert outcome(result)[2] == {"arch-too-new": ["n2"], "node-failed": ["n3"]}
    assert "sm_103" in findings(json.loads(result.stdout))["node-failed"]["evidence"]
    assert machine.cli("doctor", "--arch=103").returncode == 1
    assert machine.cli("doctor", "--arch=103", "--planned").returncode == 0


def test_a_flag_reaches_the_nodes_as_text(machine, job):
    job(n1={})
    toolkit = machine.toolkit("12.9.86", at="it's a $(touch ran) `kit`")
    result = machine.cli("doctor", "--on=SLURM", "--timeout=600", "--json", "--toolkit", toolkit)
    [node] = json.loads(result.stdout)["nodes"]
    assert str(toolkit) in json.dumps(node["report"])
    assert not Path("ran").exists()


def test_dead_nodes_are_singled_out_from_many(machine, job):
    quick = script(machine.root / "quick/cudaup", f"/bin/cat {machine.root}/report.json").parent
    write(machine.root / "report.json", json.dumps(machine.doctor()))
    dead = ["n3", "n19", "n30"]
    job(**{f"n{n}": "dead" if f"n{n}" in dead else {} for n in range(36)})
    machine.put_on_path(quick)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "executable", "/not/on/the/nodes")
        status, states, found = outcome(machine.cli(*ON_SLURM, "--json"))
    assert (status, found) == (1, {"node-dead": dead})
    assert list(states.values()).count("judged") == 33


def test_nodes_with_no_cudaup_or_a_broken_one(machine, job, monkeypatch):
    broken = script(machine.root / "broken/cudaup", "echo 'ImportError: no rich' >&2; exit 1")
    job(n1={}, n2={"PATH": str(broken.parent)})
    monkeypatch.setattr(sys, "executable", "/not/on/the/nodes")
    result = machine.cli(*ON_SLURM)
    assert result.returncode == 1
    assert "error node-lacks-cudaup: on n1: " in result.stdout
    assert "error node-failed: on n2: " in result.stdout
    assert "ImportError: no rich" in result.stdout


def test_hung_nodes_end_at_the_time_out(machine, job):
    job(n1="hung", n2="hung")
    result = machine.cli(*ON_SLURM, "--json", "--timeout=0.5")
    assert outcome(result) == (1, {"n1": "hung", "n2": "hung"}, {"node-hung": ["n1", "n2"]})


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--on pbs", "slurm"),
        ("--on", "expected one argument"),
        ("--on slurm", "not inside a Slurm job"),
        ("--on slurm --nodes=2", "go after `--`"),
        ("--on slurm -- -N2 python train.py", "'python' is not an option of srun"),
        ("--on slurm -- -N 2 python", "'python' is not an option of srun"),
        ("--on ray -- -N2", "need --on slurm"),
        ("--timeout 5", "needs --on"),
        ("--on ray --timeout 0", "above 0"),
        ("--on ray --timeout nan", "above 0"),
        ("--on ray --timeout 2m", "2m"),
        ("--on ray --markdown", "use --json"),
        ("--on slurm --arch sm_x -- -N2", "sm_x"),
        ("--on slurm --for tritn -- -N2", "tritn"),
    ],
)
def test_bad_arguments_are_refused_before_any_node_is_asked(machine, words, said):
    script(machine.bin / "srun", f"echo srun >> {machine.log}")
    result = machine.cli("doctor", *words.split())
    assert (result.returncode, result.stdout, machine.calls()) == (2, "", [])
    assert said in result.stderr


@pytest.mark.parametrize("address", ["local", "http://127.0.0.1:8265"])
def test_an_address_that_is_no_head_of_ray(machine, address):
    machine.set(RAY_ADDRESS=address)
    result = machine.cli("doctor", "--on", "ray")
    assert (result.returncode, "RAY_ADDRESS" in result.stderr) == (2, True)


def test_an_engine_that_is_not_installed(machine, monkeypatch):
    result = machine.cli(*ON_SLURM, "--", "-N2")
    assert (result.returncode, "srun is not on PATH" in result.stderr) == (3, True)
    # With -S, it would not find a Ray that happens to be beside the tests.
    bare = script(machine.root / "bare", f'exec {sys.executable} -S "$@"')
    monkeypatch.setattr(sys, "executable", str(bare))
    result = machine.cli("doctor", "--on", "ray")
    assert (result.returncode, "`ray` extra" in result.stderr) == (3, True)


def ray_node(identifier, host, name="127.0.0.1", **more):
    where = {"NodeManagerAddress": "127.0.0.1", "NodeManagerHostname": host, "NodeName": name}
    return {"NodeID": identifier * 8, "Alive": True, **where, **more}


def test_rays_nodes_are_named_and_each_fate_is_told(machine, monkeypatch):
    nodes = [
        ray_node("a1", "twin"),
        ray_node("b2", "twin"),
        ray_node("c3", "pod", name="trainer"),
        ray_node("d4", "lost", Alive=False, DeathReason=2),
        ray_node("e5", "idle", Alive=False, DeathReason=4),
        ray_node("f6", "bare"),
        ray_node("07", "mute"),
    ]
    ended = {"event": "ended", "stdout": json.dumps(machine.doctor("--arch", "90")), "stderr": ""}
    events = [
        {"event": "nodes", "nodes": nodes},
        {**ended, "node": "a1" * 8, "status": 0},
        {"event": "died", "node": "b2" * 8, "reason": "the node died"},
        {"event": "failed", "node": "c3" * 8, "reason": "its runtime_env cannot be made"},
        {**ended, "node": "f6" * 8, "status": 127},
    ]
    replay = f"for e in {events!r}: print(json.loads(sys.argv[1])['mark'], json.dumps(e))"
    driver = write(machine.root / "driver.py", f"import json, sys\nprint('a log line')\n{replay}")
    monkeypatch.setattr("cudaup.cluster.on_ray._DRIVER", str(driver))
    status, states, _ = outcome(machine.cli("doctor", "--on", "ray", "--json"))
    assert status == 1
    assert states == {
        "twin/a1a1a1a1": "judged",
        "twin/b2b2b2b2": "dead",
        "trainer": "failed",
        "lost": "dead",
        "bare": "lacks-cudaup",
        "mute": "hung",
    }
