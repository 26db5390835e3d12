"""Which packages doctor advises. real/test_fix.py installs them."""

import json

import pytest
from support import stacks
from support.binaries import fatbin, record
from support.machine import findings, script, write
from support.published import OLD

INDEXES = "https://download.pytorch.org/whl"


def advice(machine, arch, driver="13.0", code=None):
    """The fix of the first finding, or of the one with this code, without its `python -m`."""
    report = machine.doctor("--arch", arch, "--driver", driver)
    finding = findings(report)[code] if code else report["findings"][0]
    return finding["fix"].replace(f"{report['python']} -m ", "")


def old_torch(machine):
    stacks.torch(machine, OLD, "12.4", "2.6.0", ["triton==3.2.0"])
    machine.triton("3.2.0")
    record(machine.site, "triton", "3.2.0", [])


def test_one_repair_moves_pytorch_and_not_the_triton_that_it_pins(machine):
    old_torch(machine)
    report = machine.doctor("--arch", "RTX 5090", "--driver", "13.0")
    assert list(findings(report)) == ["no-kernel-image", "arch-too-new"]
    [fix] = {finding["fix"] for finding in findings(report).values()}
    assert fix.endswith("pip install torch===2.8.0")
    assert "triton>=" not in machine.cli("env", "--arch", "120").stderr
    # Triton 3.4 and 3.5.0 cannot be relied on for sm_103.
    assert advice(machine, "B300") == "pip install torch===2.9.1"


@pytest.mark.parametrize(("arch", "driver"), [("V100", "13.0"), ("P100", "12.2"), ("H100", "12.8")])
def test_the_same_version_for_an_older_cuda(machine, arch, driver):
    stacks.torch(machine)
    stale = "nvidia-cublas nvidia-cuda-runtime nvidia-cudnn-cu13 nvidia-nccl-cu13"
    install = f"pip install torch==2.14.1+cu126 --extra-index-url {INDEXES}/cu126"
    assert advice(machine, arch, driver) == replacing(stale, install)


def test_frameworks_that_share_cudnn_move_together(machine):
    stacks.torch(machine)
    stacks.jax(machine, fatbin("70", "90"))
    fix = advice(machine, "V100")
    assert "'jax[cuda12]==0.10.2'" in fix and "torch==2.14.1+cu126" in fix
    assert "uninstall -y jax-cuda13-plugin jax-cuda13-pjrt" in fix


def test_a_newer_driver_is_advised_before_breaking_extensions_but_never_for_a_v100(machine):
    stacks.torch(machine)
    how = {"code": stacks.MODERN, "needs": ["libc10.so", "libcudart.so.13"]}
    stacks.add_on(machine, "server", **how)
    assert "cuda-compat-13-0" in advice(machine, "H100", "12.8")
    report = machine.doctor("--arch", "V100", "--driver", "12.8")
    assert "server will need builds for the new PyTorch" in report["findings"][0]["evidence"]
    assert "driver" not in str([finding["fix"] for finding in findings(report).values()])


@pytest.mark.parametrize("arch", ["V100", "T4"])
def test_no_driver_is_advised_where_none_would_help(machine, arch):
    machine.cutile_python()
    result = machine.cli("env", "--for", "cutile", "--arch", arch, "--driver", "13.0")
    assert (result.returncode, "upgrade the driver" in result.stderr) == (3, False)


def test_a_cpu_build_gets_the_extra_or_the_wheel_for_the_driver(machine):
    record(machine.site, "jaxlib", "0.10.2", [write(machine.site / "jaxlib/__init__.py")])
    assert advice(machine, "H100") == "pip install 'jax[cuda13]==0.10.2'"
    assert (
        advice(machine, "H100", "12.8")
        == advice(machine, "V100")
        == "pip install 'jax[cuda12]==0.10.2'"
    )


def test_onnxruntimes_cpu_wheel_stays_if_a_package_requires_it(machine):
    stacks.onnxruntime(machine, None)
    expected = replacing("onnxruntime", "pip install 'onnxruntime-gpu[cuda,cudnn]>=1.28'")
    assert advice(machine, "H100") == expected
    record(machine.site, "whisper", "1.0", [], ["onnxruntime>=1.14"])
    assert advice(machine, "H100").startswith("#")


def test_a_fix_for_a_compiler_respects_pytorchs_pin(machine):
    machine.own_python()
    machine.wheels("13.0.88", machine.site, nvvm="13.4.92")
    machine.set(PYTHONPATH="")
    assert "cuda-toolkit[" in advice(machine, "H100", code="mixed-toolkit")
    record(machine.site, "strict", "1.0", [], ["cuda-toolkit[cublas]==13.4.2"])
    fix = advice(machine, "H100", code="mixed-toolkit")
    assert fix.startswith("# ") and fix.endswith("but strict 1.0 requires cuda-toolkit==13.4.2")


def test_a_conda_package_is_changed_by_conda(machine):
    stacks.torch(machine)
    write(machine.site / "torch-2.14.1.dist-info/INSTALLER", "conda\n")
    assert advice(machine, "V100").endswith("-c conda-forge pytorch-gpu cuda-version=12.9")
    assert json.loads(machine.cli("fix", "--arch", "70", "--json").stdout)["steps"] == []


def test_an_externally_managed_python_is_never_changed(machine):
    stacks.torch(machine)
    write(machine.root / "usr/lib/python3/EXTERNALLY-MANAGED")
    facts = {"path": [f"{machine.root}/usr/lib/python3", str(machine.site)], "packages": {}}
    facts |= {"prefix": f"{machine.root}/usr", "sites": [str(machine.site)]}
    python = script(machine.bin / "python", f'echo "cudaup:{facts}"; echo "$*" >> {machine.log}')
    result = machine.cli("fix", "--yes", "--arch", "70", "--python", python)
    assert (result.returncode, "is externally managed" in result.stderr) == (1, True)
    assert "-m pip" not in machine.log.read_text()


def replacing(stale, install):
    dry_run = install.replace("install", "install --dry-run")
    return f"{dry_run} && pip uninstall -y {stale} && {install}"


def test_fix_fails_on_a_remaining_warning_only_under_strict(machine):
    machine.wheels("12.9.86")
    machine.triton("3.4.0")
    machine.set(CUDA_HOME="/gone")
    for flags, status in (((), 0), (("--strict",), 1)):
        result = machine.cli("fix", "--arch", "90", "--json", *flags)
        assert {each["severity"] for each in json.loads(result.stdout)["remaining"]} == {"warning"}
        assert (
            result.returncode == status == machine.cli("doctor", "--arch", "90", *flags).returncode
        )


def test_fix_fetches_what_a_plan_lacks_under_install_but_not_in_a_dry_run(offline):
    offline.set(CUDAUP_TOOLKIT="13.0")
    fix = ("fix", "--arch", "90", "--install", "--json")
    assert offline.cli(*fix, "--dry-run").returncode == 1
    assert offline.roots() == []
    result = offline.cli(*fix)
    assert (result.returncode, result.json["remaining"]) == (0, [])
    assert len(offline.roots()) == 1


def test_doctor_imports_no_installer_to_point_to_fix(machine):
    stacks.torch(machine)
    machine.set(PYTHONPROFILEIMPORTTIME=1)
    told = machine.spawn("doctor", "--arch", "70", "--driver", "13.0").stderr
    assert "cudaup.fixing.repairs" in told and "cudaup.fixing.installer" not in told
