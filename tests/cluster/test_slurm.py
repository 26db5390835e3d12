"""`doctor --on slurm`, on a real Slurm with two nodes."""

import json
import re
import shlex
import signal

import pytest
from support.clusters import Network, Slurm
from support.machine import consumer, script, write
from support.nodes import JUDGED, ODD_AND_HUNG, TRITON_JOB, Nodes, outcome
from support.waiting import wait_until

SALLOC = ("salloc", "--quiet", "--nodes=2")


@pytest.fixture(scope="module")
def running():
    with Network() as network:
        nodes = Nodes(network)
        nodes.slurm = Slurm(network)
        nodes.environ |= nodes.slurm.variables
        nodes.doctor = [*nodes.cudaup, "doctor", "--on", "slurm"]
        yield nodes


@pytest.fixture
def cluster(running):
    running.reset()
    running.slurm.start_missing_nodes()
    return running


def shell(cluster, lines, **variables):
    """In an allocation, with `cudaup` as a function."""
    define = f'cudaup() {{ {shlex.join(map(str, cluster.cudaup))} "$@"; }}\n'
    return cluster.run(*SALLOC, "bash", "-ec", define + lines, **variables)


def test_like_nodes_are_one_group(cluster):
    result = cluster.run(*cluster.doctor, "--", "--nodes", "2", "--label")
    assert result.returncode == 0, result
    assert "2 of 2 in the reference group: n[1-2]\n  gpu: NVIDIA H100;" in result.stdout
    assert result.stdout.endswith("No errors or warnings.\n")


def test_the_odd_node_is_shown_and_verified(cluster):
    cluster.equip("n2", gpu="B300")
    result = cluster.run(*SALLOC, *cluster.doctor, "--json", "--verify")
    assert outcome(result) == (1, JUDGED, {"arch-too-new": ["n2"]})
    report = json.loads(result.stdout)
    tried = [consumer(node["report"], "triton")["verified"]["outcome"] for node in report["nodes"]]
    assert tried == ["compiled", "failed"]
    usual, odd = report["groups"]
    assert (usual["members"], odd["members"]) == (["n1"], ["n2"])
    assert {"fact": "target", "usual": "sm_90", "here": "sm_103"} in odd["differences"]


def test_flags_reach_the_nodes_and_a_finding_is_given_once(cluster):
    result = cluster.run(*SALLOC, *cluster.doctor, "--arch", "B300", "--for", "triton")
    assert result.returncode == 1
    assert result.stdout.count("arch-too-new") == 1
    assert "error arch-too-new: on all 2 nodes: triton 3.4.0" in result.stdout


def test_a_hung_node_is_reported_and_left_clean(cluster):
    cluster.equip("n1", gpu="B300")
    assert cluster.outcome_with_n2_hung("--json", "--", "-N2") == ODD_AND_HUNG
    wait_until(lambda: not cluster.slurm.ask("squeue", "--noheader"))


def test_a_node_without_cudaup(cluster):
    cluster.equip("n2", has_cudaup=False)
    # Nor does the working folder stand in for it.
    folder = write(cluster.network.folder / "clone/cudaup/__init__.py", "print(1 / 0)").parents[1]
    command = [*cluster.doctor, "--json", "--", "-N2", f"--chdir={folder}"]
    states = {"n1": "judged", "n2": "lacks-cudaup"}
    assert outcome(cluster.run(*command)) == (1, states, {"node-lacks-cudaup": ["n2"]})

    # One that is only on PATH will do, as in a container.
    source = cluster.network.disk("n1") / "site"
    start = f'cd /; PYTHONPATH={source}:$PYTHONPATH exec {cluster.cudaup[0]} -m cudaup "$@"'
    path = script(folder / "bin/cudaup", start).parent
    result = cluster.run(*command, PATH=f"{path}:{cluster.environ['PATH']}")
    assert outcome(result) == (0, JUDGED, {})


def test_it_runs_beside_a_step_that_fills_the_job(cluster):
    inside = 'if [ "$SLURM_PROCID" = 0 ]; then "$@"; fi'
    srun = ["srun", "--nodes=2", "--ntasks=4", "sh", "-c", inside, "sh"]
    assert outcome(cluster.run(*srun, *cluster.doctor, "--json")) == (0, JUDGED, {})
    # With the job's own options, there are two tasks on each node.
    result = cluster.run(*cluster.doctor, "--json", "--", "--nodes=2", "--ntasks=4")
    assert outcome(result) == (0, JUDGED, {})


def test_the_jobs_gpus_and_variables_are_judged(cluster):
    result = cluster.run(*SALLOC, "--gpus=2", *cluster.doctor, "--json", CUDA_HOME="/gone")
    assert outcome(result) == (0, JUDGED, {"cuda-home-wrong": ["n1", "n2"]})
    reports = [node["report"] for node in json.loads(result.stdout)["nodes"]]
    assert [report["variables"]["CUDA_VISIBLE_DEVICES"] for report in reports] == ["0", "0"]


def test_the_manuals_batch_script_checks_and_then_runs_the_job(cluster):
    manual = (TRITON_JOB.parents[1] / "docs/recipes.md").read_text()
    [recipe] = re.findall(r"```bash\n(#!/bin/bash\n#SBATCH.*?)```", manual, re.S)
    folder = cluster.network.folder / "batch"
    script(folder / "cudaup", f'exec {shlex.join(map(str, cluster.cudaup))} "$@"')
    write(folder / "job.sh", recipe.replace("train.py", f"{TRITON_JOB} 103"))

    def submit():
        sbatch = ("sbatch", "--wait", "--gpus-per-node=1", "--output=log", "job.sh")
        result = cluster.run(*sbatch, cwd=folder, PATH=f"{folder}:{cluster.environ['PATH']}")
        return result.returncode, (folder / "log").read_text()

    for node in JUDGED:
        cluster.equip(node, gpu="B300")
    status, log = submit()
    assert (status, log.count("compiled for sm_103a with ptxas 12.9.86")) == (0, 2), log
    cluster.equip("n2", has_cudaup=False)  # which breaks the one on PATH
    status, log = submit()
    assert (status, "node-failed: on n2" in log, "compiled" in log) == (1, True, False)


def test_nodes_that_the_options_leave_out_are_named(cluster):
    result = cluster.run(*SALLOC, *cluster.doctor, "--", "--nodes=1", "--nodelist=n2")
    assert result.returncode == 0
    assert "Not judged: n1, which srun's options leave out" in result.stdout


def test_a_plan_from_the_login_node_is_known_as_such(cluster):
    cluster.equip("n2", gpu="B300")
    plan = 'eval "$(cudaup env --arch H100)"\n'
    result = shell(cluster, f"{plan}cudaup doctor --on slurm --json")
    assert outcome(result) == (1, JUDGED, {"inherited-plan": ["n2"], "arch-too-new": ["n2"]})
    inherited = [f for f in json.loads(result.stdout)["findings"] if f["code"] == "inherited-plan"]
    assert [(f["severity"], f["nodes"]) for f in inherited] == [
        ("warning", ["n2"]),
        ("info", ["n1"]),
    ]
    assert "host=login" in inherited[0]["evidence"]

    # As it advises: inside srun, cudaup plans for each node.
    command = shlex.join(map(str, cluster.cudaup))
    cured = shell(cluster, f"{plan}srun {command} run -- {command} doctor --strict")
    assert cured.returncode == 0, cured
    assert "inherited-plan" not in cured.stdout


@pytest.mark.parametrize(
    ("before", "option", "said"),
    [((), "--partition=none", "Invalid partition"), (SALLOC, "--bogus", "unrecognized option")],
)
def test_what_srun_refuses_is_no_nodes_fault(cluster, before, option, said):
    result = cluster.run(*before, *cluster.doctor, "--", option)
    assert (result.returncode, result.stdout) == (3, "")
    assert said in result.stderr


def test_time_in_the_queue_does_not_count_and_stopping_leaves_it(cluster):
    network, slurm = cluster.network, cluster.slurm
    command = [*cluster.doctor, "--timeout=1", "--", "--nodes=2", "--hold"]
    process = network.start(command, cluster.environ)
    wait_until(lambda: "waiting in Slurm's queue" in network.logs(), network.logs)
    wait_until(lambda: "queued and waiting for resources" in network.logs(), network.logs)
    assert slurm.ask("squeue", "--noheader", "--format=%T") == "PENDING\n"
    network.send(signal.SIGTERM, "doctor --on slurm")
    assert process.wait() == 128 + signal.SIGTERM
    assert slurm.ask("squeue", "--noheader") == ""


def test_a_dead_node_does_not_take_the_others_with_it(cluster):
    kill = f"kill -KILL $(cat {cluster.network.folder}/n2.pid)\n"
    result = shell(cluster, f"{kill}cudaup doctor --on slurm --json")
    assert outcome(result) == (1, {"n1": "judged", "n2": "dead"}, {"node-dead": ["n2"]})
    assert "failed on node n2" in json.loads(result.stdout)["findings"][0]["evidence"]
