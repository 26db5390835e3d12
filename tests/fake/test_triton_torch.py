import pytest
from support.machine import real, script, uses

from cudaup import RefusedError

A, B, H = "TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH", "TRITON_PTXAS-BLACKWELL_PATH"
TAG = "TORCH_COMPILE_CACHE_KEY_TAG"


def triton_variables(plan):
    return {name for name in plan.changes() if name.startswith("TRITON")}


@pytest.mark.parametrize(
    ("version", "arch", "variable"),
    [
        ("3.3.1", "90", A),
        ("3.3.1", "100", H),
        ("3.4.0", "100", A),
        ("3.5.0", "120", A),
        ("3.6.0", "90", A),
        ("3.6.0", "100", B),
        ("3.8.0", "90", A),
        ("3.9.0", "89", A),
        ("3.9.0", "90", B),
        ("4.2.0", "90", B),
    ],
)
def test_the_variable_for_each_version_and_target(machine, version, arch, variable):
    root = machine.wheels("12.9.86")
    machine.triton(version, like=min(version, "3.9.0"))
    plan = machine.plan(arch=arch, toolkit="12.9", strict=True)
    assert triton_variables(plan) == {variable}
    assert plan.environ()[variable] == str(root / "bin/ptxas")


@pytest.mark.parametrize(
    ("version", "taken", "refused"),
    [
        ("3.1.0", "12.5.82", "12.6.85"),
        ("3.2.0", "12.6.85", "12.8.93"),
        ("3.4.0", "12.9.86", "13.0.88"),
        ("3.7.1", "12.2.140", "12.1.105"),
    ],
)
def test_accepted_ranges(machine, version, taken, refused):
    machine.triton(version)
    machine.wheels(taken)
    machine.wheels(refused)
    assert uses(machine.plan(arch="80", toolkit=taken, consumers="triton"), "triton") == [taken]
    with pytest.raises(RefusedError, match=f"too (new|old) for Triton {version}"):
        machine.plan(arch="80", toolkit=refused, consumers="triton")


def test_a_triton_that_cannot_move_keeps_working_with_one_warning(machine):
    machine.toolkit("13.0.88")
    machine.triton("3.4.0")
    machine.torch()
    plan = machine.plan(arch="90", toolkit="13")
    assert triton_variables(plan) == set()
    [warning] = plan.warnings
    assert "triton 3.4.0 and torch 2.11.0 (Inductor): cannot use the named toolkit" in warning


def test_each_variable_is_served_on_its_own(machine):
    machine.toolkit("13.0.88")
    machine.triton("3.6.0")
    plan = machine.plan(arch=["70", "110"], consumers="triton")
    assert uses(plan, "triton") == ["12.8.93", "13.0.88"]
    assert triton_variables(plan) == {B}


@pytest.mark.parametrize(
    ("version", "arch", "upgrade"),
    [
        ("3.1.0", "103", "3.5.1"),
        ("3.2.0", "100", "3.3"),
        ("3.3.1", "121", "3.4"),
        ("3.4.0", "110", "3.5"),
        ("3.5.0", "103", "3.5.1"),
        ("3.7.1", "107", "3.8"),
    ],
)
def test_where_no_toolkit_helps(machine, version, arch, upgrade):
    machine.wheels("12.9.86")
    machine.wheels("13.4.92")
    machine.triton(version)
    [warning] = machine.plan(arch=arch, install=True).warnings
    assert f"pip install 'triton>={upgrade}'" in warning
    with pytest.raises(RefusedError, match="upgrade Triton"):
        machine.plan(arch=arch, consumers="triton")


def test_the_advice_names_the_release_that_this_triton_takes(machine):
    machine.toolkit("13.0.88")
    machine.triton("3.4.0")
    [warning] = machine.plan(arch="103").warnings
    assert "cudaup install 12.9" in warning


def test_a_bundle_too_new_for_the_driver_gives_way_to_the_other(machine):
    bundle = machine.triton("3.9.0")
    assert machine.plan(arch="90", driver="12.8").environ()[B] == str(bundle / "ptxas")


def test_a_stale_export_is_replaced(machine):
    machine.triton("3.4.0")
    machine.set(TRITON_PTXAS_PATH=machine.toolkit("13.0.88") / "bin/ptxas")
    assert uses(machine.plan(arch="90", strict=True), "triton") == ["12.8.93"]


def test_an_old_triton_gets_a_path_without_spaces(machine):
    root = machine.toolkit("12.4.131", at="my cuda")
    machine.triton("3.1.0")
    path = machine.plan(arch="90", toolkit=root).environ()[A]
    assert " " not in path
    assert real(path) == root / "bin/ptxas"


def test_a_required_triton_that_is_not_installed(machine):
    machine.toolkit("13.0.88")
    plan = machine.plan(arch="103", consumers="triton")
    assert triton_variables(plan) == {B}
    assert "triton is not installed" in plan.warnings[0]


def test_the_cache_tag_follows_content_and_keeps_the_users(machine):
    machine.triton("3.6.0")
    machine.torch()
    machine.set(**{TAG: "mine"})
    first, copy = machine.toolkit("13.0.88"), machine.toolkit("13.0.88", at="copy")
    same_as_bundled, other = machine.toolkit("12.8.93"), machine.toolkit("12.9.86")

    def tag(toolkit):
        return machine.plan(arch="90", toolkit=toolkit, consumers="triton").environ()[TAG]

    assert tag(first) == tag(copy) == "mine+cudaup-ptxas-13.0.88"
    assert tag(other) == "mine+cudaup-ptxas-12.9.86"
    assert tag(same_as_bundled) == "mine"


def test_inductor_keeps_pytorchs_ptxas_when_triton_needs_one(machine):
    machine.toolkit("13.4.92")
    machine.triton("3.5.0")
    bundled = machine.torch(ptxas="13.0.88")
    environ = machine.plan(arch="110").environ()
    assert environ[A] == str(bundled)
    assert TAG not in environ


def test_inductor_is_kept_from_a_bundled_ptxas_that_triton_rejects(machine):
    bundle = machine.triton("3.4.0")
    machine.torch(ptxas="13.0.88")
    environ = machine.plan(arch="90").environ()
    assert (environ[A], environ[TAG]) == (str(bundle / "ptxas"), "cudaup-ptxas-12.8.93")


def test_cpp_extension_gets_its_own_major_beside_another_nvcc(machine):
    new, old = machine.toolkit("13.0.88"), machine.toolkit("12.8.93")
    machine.put_on_path(new / "bin")
    machine.torch(cuda="12.8")
    machine.set(PYTORCH_NVCC=f"ccache {new}/bin/nvcc")
    plan = machine.plan(arch="90", strict=True)
    assert plan.environ()["CUDA_HOME"] == str(old)
    assert plan.environ()["PYTORCH_NVCC"] == f"ccache {old}/bin/nvcc"
    assert uses(plan, "nvcc", "nvcc") == ["13.0.88"]
    assert "PyTorch made with CUDA 12.8" in plan.notes[0]


def test_cpp_extension_still_works_when_another_major_is_named(machine):
    new, old = machine.toolkit("13.0.88"), machine.toolkit("12.8.93")
    machine.put_on_path(old / "bin")
    machine.torch(cuda="12.8")
    plan = machine.plan(arch="90", toolkit="13")
    assert (plan.environ()["CUDA_HOME"], plan.environ()["CUDACXX"]) == (str(old), f"{new}/bin/nvcc")
    assert len(plan.warnings) == 1


def test_cpp_extension_is_not_left_with_a_wrappers_root(machine):
    root = machine.toolkit("13.0.88", at="somewhere")
    script(machine.bin / "nvcc", f'exec {root}/bin/nvcc "$@"')
    machine.torch(cuda="13.0")
    environ = machine.plan(arch="90").environ()
    assert (environ["CUDA_HOME"], environ["PATH"]) == (str(root), machine.environ["PATH"])


@pytest.mark.parametrize(
    ("cuda", "advice"), [("13.0", "cudaup install 13.0"), ("12.8", "cudaup install 12.8")]
)
def test_cpp_extension_with_no_nvcc(machine, cuda, advice):
    machine.torch(cuda=cuda)
    [warning] = machine.plan(arch="90").warnings
    assert advice in warning


def test_a_cpu_pytorch_needs_no_nvcc(machine):
    machine.torch()
    assert machine.plan(arch="90", consumers="torch", strict=True).consumers == ()
