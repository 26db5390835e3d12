"""`cudaup fix` with the real pip and uv, on small wheels that stand in for PyTorch's releases."""

import json
import os
import pty
import random
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import published as wheels
from support.machine import CUDAUP, findings, script, write
from support.published import contents, furnish, install
from uv import find_uv_bin

from cudaup.system.locks import locked
from cudaup.system.reads import read_bytes

RTX_5090, V100 = ("--arch", "120", "--driver", "13.0"), ("--arch", "70", "--driver", "13.0")
H100 = ("--arch", "90", "--driver", "13.0")


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return wheels.publish(tmp_path_factory.mktemp("published"))


def fix(machine, *flags):
    return machine.spawn("fix", *flags, stdin=subprocess.DEVNULL, cwd=machine.root)


def versions(machine):
    pairs = (path.stem.split("-") for path in machine.site.glob("*.dist-info"))
    return {name.replace("_", "-"): version for name, version in pairs}


def assert_cured(machine, python, flags):
    assert findings(machine.doctor(*flags)) == {}
    assert machine.spawn("-Bc", "import torch", program=[python]).returncode == 0
    assert machine.spawn("pip", "check", "-p", python, program=[find_uv_bin()]).returncode == 0
    assert not list(machine.site.parent.glob(".cudaup*"))


@pytest.mark.parametrize("by", ["uv", "pip"])
def test_a_newer_gpu_gets_a_newer_pytorch_with_all_that_goes_with_it(machine, published, by):
    python = furnish(machine, published, "torch==2.6.0", "torchvision", "pinning", by=by)
    before = contents(python.parents[1])
    for flags in ((), ("--dry-run", "--yes")):
        result = fix(machine, *RTX_5090, "--json", *flags)
        [step] = json.loads(result.stdout)["steps"]
        assert (result.returncode, step["cures"]) == (1, ["no-kernel-image"])
        assert step["command"].endswith("torch===2.8.0 torchvision===0.23.0 pinning")
        assert step["changes"]["pinning"] == "0.2.8.0"
    assert contents(python.parents[1]) == before
    result = fix(machine, *RTX_5090, "--yes", "--json")
    assert (result.json["applied"], result.json["remaining"]) == (True, [])
    assert versions(machine)["torch"] == "2.8.0"
    assert_cured(machine, python, RTX_5090)
    assert fix(machine, *RTX_5090, "--yes", "--json").json["steps"] == []


@pytest.mark.parametrize("by", ["uv", "pip"])
def test_an_older_gpu_keeps_its_version_through_pytorchs_own_index(machine, published, by):
    python = furnish(machine, published, "torch==2.14.1", "torchvision", by=by)
    assert fix(machine, *V100, "--yes").returncode == 0
    now = versions(machine)
    assert (now["torch"], now["torchvision"]) == ("2.14.1+cu126", "0.29.1+cu126")
    assert "nvidia-nccl-cu13" not in now
    assert_cured(machine, python, V100)


def test_the_usual_index_serves_when_pytorchs_is_out_of_reach(machine, published):
    python = furnish(machine, published, "torch==2.14.1", "torchvision")
    machine.set(CUDAUP_TORCH_INDEXES=(published / "built").as_uri())
    result = fix(machine, "--arch", "90", "--driver", "12.8", "--yes")
    assert (result.returncode, "another way is tried" in result.stderr) == (0, True)
    assert versions(machine)["torch"] == "2.10.0"
    assert_cured(machine, python, ("--arch", "90", "--driver", "12.8"))


@pytest.mark.parametrize(
    "damage", ["nvidia-nccl-cu12", "torchvision==0.28.0", "pinning==0.2.13.0", ""]
)
def test_a_broken_package_is_mended_and_pytorch_stays(machine, published, damage):
    python = furnish(machine, published, "torch==2.14.1", "torchvision")
    if damage:
        install(machine, "--no-deps", damage)
    else:
        (machine.site / "nvidia/nccl/lib/libnccl.so.2").unlink()
    assert findings(machine.doctor(*H100))
    machine.set(CUDAUP_PACKAGES=published / "wheels", UV_FIND_LINKS="")
    assert fix(machine, *H100, "--yes").returncode == 0
    assert versions(machine)["torch"] == "2.14.1"
    assert_cured(machine, python, H100)


def test_the_command_that_doctor_names_repairs_and_leaves_no_doubt(machine, published):
    python = furnish(machine, published, "torch==2.6.0")
    told = machine.spawn("doctor", *RTX_5090, cwd=machine.root).stderr
    command = told.splitlines()[-1].rpartition(": cudaup ")[2]
    assert command == "fix --arch 120 --driver 13.0"
    result = machine.spawn(*command.split(), "--yes", cwd=machine.root)
    assert result.stdout.endswith("\n\nNo errors or warnings.\n")
    assert_cured(machine, python, RTX_5090)
    assert machine.spawn("doctor", *RTX_5090, cwd=machine.root).stderr == ""


def test_install_fetches_the_toolkit_only_once_the_repair_is_applied(machine, published, index):
    furnish(machine, published, "torch==2.6.0")
    packages = machine.root / "packages"
    for folder in (index, published / "wheels"):
        shutil.copytree(folder, packages, dirs_exist_ok=True)
    machine.set(CUDAUP_HOME=machine.root / "store", CUDAUP_PACKAGES=packages)
    flags = (*RTX_5090, "--toolkit", "13.0", "--install", "--json")
    assert not json.loads(fix(machine, *flags).stdout)["applied"]
    assert list(machine.root.glob("store/toolkits/*/1*")) == []
    result = json.loads(fix(machine, *flags, "--yes").stdout)
    assert (result["applied"], versions(machine)["torch"]) == (True, "2.8.0")
    assert "toolkit-not-found" not in [each["code"] for each in result["remaining"]]
    assert [path.name[:4] for path in machine.root.glob("store/toolkits/*/1*")] == ["13.0"]


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_terminal_is_asked(machine, published, answer):
    furnish(machine, published, "torch==2.6.0")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    result = machine.spawn("fix", *RTX_5090, stdin=terminal, cwd=machine.root)
    assert "Apply these steps?" in result.stderr
    assert versions(machine)["torch"] == ("2.8.0" if answer == "y" else "2.6.0")


def wrap_uv(machine, after_install):
    """uv resolves and uninstalls as ever. Its install ends in these commands."""
    (machine.bin / "uv").unlink()
    cases = f'*--dry-run*|*uninstall*) exec {find_uv_bin()} "$@";;\n*) {after_install};;'
    script(machine.bin / "uv", f'case "$*" in\n{cases}\nesac')


def guard_of(machine):
    for path in Path("/proc").glob("[0-9]*"):
        if bytes(machine.site.parent / ".cudaup-fix/restore.py") in read_bytes(f"{path}/cmdline"):
            return int(path.name)
    raise AssertionError("no process guards the repair")


def test_a_failed_download_leaves_the_former_packages(machine, published):
    python = furnish(machine, published, "torch==2.14.1", "torchvision")
    before = contents(python.parents[1])
    wrap_uv(machine, "echo 'error: connection reset' >&2; exit 2")
    result = fix(machine, *V100, "--yes")
    assert (result.returncode, "former packages are restored" in result.stderr) == (3, True)
    assert contents(python.parents[1]) == before


def test_a_repair_that_brings_a_new_error_is_taken_back(machine, published):
    python = furnish(machine, published, "torch==2.6.0")
    before = contents(python.parents[1])
    nccl = machine.site / "nvidia/nccl/lib/libnccl.so.2"
    wrap_uv(machine, f'{find_uv_bin()} "$@" && {shutil.which("rm")} {nccl}')
    result = fix(machine, *RTX_5090, "--yes")
    assert (result.returncode, "it brings a new error" in result.stderr) == (3, True)
    assert contents(python.parents[1]) == before


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL", "power cut"])
def test_an_interrupted_repair_is_taken_back(machine, published, ending):
    python = furnish(machine, published, "torch==2.14.1", "torchvision")
    before = contents(python.parents[1])
    os.mkfifo(gate := machine.root / "gate")
    wrap_uv(machine, f'{find_uv_bin()} "$@"; echo > {gate}; exec {shutil.which("sleep")} 600')
    command = [*CUDAUP, "fix", "--yes", *V100]
    job = subprocess.Popen(command, env=machine.hermetic(), start_new_session=True)
    gate.read_text()
    assert versions(machine)["torch"] == "2.14.1+cu126"
    if ending == "power cut":
        os.kill(guard_of(machine), signal.SIGKILL)
    os.killpg(job.pid, signal.SIGTERM if ending == "SIGTERM" else signal.SIGKILL)
    job.wait()
    if ending == "power cut":
        assert "unfinished `cudaup fix`" in str(machine.doctor(*V100)["not_judged"])
        assert fix(machine, *H100).returncode == 3
        assert "restored the packages" in fix(machine, *H100, "--yes").stderr
    # The lock is held until the packages are back.
    with locked(lock := f"{machine.site.parent}/.cudaup-fix.lock"):
        os.unlink(lock)
    assert contents(python.parents[1]) == before


@pytest.mark.parametrize(
    ("lock", "edit"),
    [("uv.lock", "uv add torch==2.8.0"), ("poetry.lock", "poetry add torch==2.8.0")],
)
def test_a_locked_project_is_given_the_edit(machine, published, lock, edit):
    prefix = furnish(machine, published, "torch==2.6.0").parents[1].rename(machine.root / ".venv")
    write(machine.root / lock)
    before = contents(prefix)
    result = fix(machine, *RTX_5090, "--yes", "--python", prefix)
    assert (result.returncode, edit in result.stdout.splitlines()) == (1, True)
    assert findings(machine.doctor(*RTX_5090, "--python", prefix))["no-kernel-image"]["fix"] == edit
    assert contents(prefix) == before


def test_a_project_has_no_say_in_the_installer(machine, published):
    furnish(machine, published, "torch==2.6.0", by="pip")
    write(machine.root / "pip.py", f"open('{machine.root}/ran', 'w')")
    assert fix(machine, *RTX_5090, "--yes").returncode == 0
    assert not (machine.root / "ran").exists()


@pytest.mark.parametrize("seed", range(int(os.environ.get("CUDAUP_TEST_TREES", 12))))
def test_pasting_any_offered_fix_adds_no_error(machine, published, seed):
    chance = random.Random(seed)
    torch = chance.choice(["2.6.0", "2.8.0", "2.10.0", "2.13.0", "2.14.1"])
    extras = [name for name in ("torchvision", "pinning") if chance.random() < 0.6]
    python = furnish(machine, published, f"torch=={torch}", *extras)
    damages = ["nvidia-nccl-cu12", "nvidia-nccl-cu13", "torchvision==0.25.0", "torchvision==0.28.0"]
    for damage in chance.sample(damages, chance.randint(1, 2)):
        install(machine, "--no-deps", damage)
    flags = (
        "--arch",
        chance.choice(["70", "90", "120"]),
        "--driver",
        chance.choice(["12.8", "13.0"]),
    )
    report = machine.doctor(*flags)
    shutil.copytree(machine.site, saved := machine.root / "saved")

    def unmet():
        return machine.spawn("pip", "check", "-p", python, program=[find_uv_bin()]).stderr.count(
            "requires"
        )

    before = unmet()
    for offered in {f["fix"] for f in report["findings"] if f["fix"].startswith("uv ")}:
        # It may fail, as when an index is out of reach. Then too it must do no harm.
        pasted = machine.spawn("-c", offered, program=["/bin/bash"])
        after = machine.doctor(*flags)
        assert set(findings(after, "error")) <= set(findings(report, "error")), offered
        assert (
            after["findings"] != report["findings"] or pasted.returncode or "reinstall" in offered
        )
        assert unmet() <= before, offered
        shutil.rmtree(machine.site)
        shutil.copytree(saved, machine.site)
