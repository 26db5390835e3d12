"""JAX, CMake, clang, Numba, CuPy and the JIT libraries, under `run`."""

import shutil

import pytest
from support.machine import findings, link, real, script, uses

from cudaup import RefusedError


def test_jax_gets_one_release_and_its_own_cache(machine):
    old, new = machine.toolkit("13.1.115"), machine.toolkit("13.0.88")
    machine.jax()
    machine.put_on_path(new / "bin")
    machine.set(CUDA_HOME=old, JAX_COMPILATION_CACHE_DIR="gs://bucket/jax/")
    environ = machine.plan(arch="90").environ()
    assert environ["CUDA_ROOT"] == str(old)
    assert (
        environ["JAX_COMPILATION_CACHE_DIR"]
        == "gs://bucket/jax/cudaup-ptxas-13.1.115-libdevice-13.1.115"
    )
    assert "XLA_FLAGS" not in environ
    machine.set(CUDA_HOME=new)
    assert not {"CUDA_ROOT", "JAX_COMPILATION_CACHE_DIR"} & set(machine.plan(arch="90").changes())


@pytest.mark.parametrize(
    ("version", "flags"), [("0.11.2", ""), ("0.12.0", " --xla_gpu_enable_libnvjitlink=false")]
)
def test_nvjitlink_is_switched_off_only_where_it_replaces_ptxas(machine, version, flags):
    machine.toolkit("13.0.88")
    machine.jax(version)
    machine.nvjitlink(machine.wheels("13.4.92", machine.site) / "lib", "13.5.79")
    machine.set(XLA_FLAGS="--mine")
    assert "XLA_FLAGS" not in machine.plan(arch="90").changes()
    plan = machine.plan(arch="90", toolkit="13.0")
    assert (plan.environ()["XLA_FLAGS"], uses(plan, "jax")) == (f"--mine{flags}", ["13.0.88"])


@pytest.mark.parametrize(
    ("linker", "variables", "is_reported"),
    [
        ("12.4.131", {"XLA_FLAGS": "--xla_gpu_enable_llvm_module_compilation_parallelism"}, True),
        ("12.4.131", {"JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES": "all"}, True),
        (
            "12.4.131",
            {"XLA_FLAGS": "--xla_gpu_enable_llvm_module_compilation_parallelism=0"},
            False,
        ),
        ("12.4.131", {}, False),
        ("13.0.88", {"JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES": "all"}, False),
    ],
)
def test_an_older_nvlink_is_reported_where_xla_would_link(machine, linker, variables, is_reported):
    machine.jax()
    machine.wheels("12.9.86", machine.site)
    machine.put_on_path(machine.toolkit(linker) / "bin")
    machine.set(JAX_COMPILATION_CACHE_DIR="/cache", **variables)
    mix = findings(machine.doctor("--arch", "90", "--for", "jax")).get("mixed-toolkit")
    assert bool(mix) == is_reported
    if mix:
        assert "nvlink 12.4.131" in mix["message"]
        machine.put_on_path(machine.toolkit("12.9.86") / "bin")
        assert "mixed-toolkit" not in findings(machine.doctor("--arch", "90", "--for", "jax"))


def test_the_ptxas_on_path_takes_tritons_ptx(machine):
    machine.put_on_path(machine.toolkit("13.0.88") / "bin")
    machine.set(CUDA_HOME=machine.root / "toolkits/13.0.88")
    machine.jax()
    bundle = machine.triton("3.9.0")
    machine.distribution("jax_triton", "0.3.1")
    plan = machine.plan(arch="103", strict=True)
    assert real(shutil.which("ptxas", path=plan.environ()["PATH"])) == bundle / "ptxas-blackwell"
    assert uses(plan, "jax", part="") == ["13.0.88"]


def test_jax_moves_with_tileiras_since_they_share_cuda_root(machine):
    own = machine.toolkit("13.0.88")
    machine.toolkit("13.4.92")
    machine.put_on_path(own / "bin")
    machine.set(CUDA_HOME=own)
    machine.jax()
    machine.cutile_python()
    plan = machine.plan(arch="90", strict=True)
    assert uses(plan, "jax") == uses(plan, "cutile") == ["13.4.92"]
    assert uses(plan, "nvcc") == ["13.0.88"]


def test_cmake_gets_compiler_and_runtime_from_one_release(machine):
    old, new = machine.toolkit("12.8.93"), machine.toolkit("13.4.92")
    machine.put_on_path(old / "bin")
    machine.set(CUDAToolkit_ROOT=new)
    environ = machine.plan(arch="90", command=["cmake"]).environ()
    assert (environ["CUDACXX"], environ["CUDAToolkit_ROOT"]) == (f"{old}/bin/nvcc", str(old))


def test_cmake_and_clang_are_silent_unless_required(machine):
    script(machine.bin / "cmake", "")
    machine.gcc(14, "clang")
    machine.wheels("12.9.86")
    plan = machine.plan(arch="90", strict=True)
    assert "CCC_OVERRIDE_OPTIONS" not in plan.environ()
    with pytest.raises(RefusedError, match="has no nvcc"):
        machine.plan(arch="90", command=["cmake", "--build"])


def test_clang_gets_a_release_that_it_knows(machine):
    old = machine.toolkit("12.8.93")
    machine.put_on_path(machine.toolkit("13.0.88") / "bin")
    machine.gcc(19, "clang")
    environ = machine.plan(arch="90", consumers="clang").environ()
    assert f" ^--cuda-path={old} " in environ["CCC_OVERRIDE_OPTIONS"]


def test_numba_without_wheels_is_steered(machine):
    old, new = machine.toolkit("12.8.93"), machine.toolkit("13.0.88")
    machine.distribution("numba_cuda", "0.30.4")
    machine.set(CUDA_PATH=old, CUDA_HOME=new)
    report = machine.cli("env", "--json", "--arch", "103").json
    [numba] = [each for each in report["consumers"] if each["name"] == "numba"]
    assert (numba["toolkit"], numba["problem"]) == (str(new), None)


@pytest.mark.parametrize(
    ("name", "extras"),
    [("numba_cuda", "nvcc,nvvm,nvrtc,nvjitlink"), ("cupy_cuda13x", "nvrtc,cudart")],
)
def test_a_wheel_that_beats_every_variable(machine, name, extras):
    python = machine.own_python()
    machine.distribution(name, "14.2.0")
    machine.nvrtc(machine.wheels("13.0.88", machine.site) / "lib", "13.0.88")
    machine.nvrtc(machine.toolkit("13.4.92") / "lib64", "13.4.92")
    assert machine.plan(arch="90", python=python).warnings == ()
    machine.plan(arch="90", toolkit=machine.toolkit("13.0.48"), python=python, strict=True)
    by_path = machine.root / "toolkits/13.4.92"
    [warning] = machine.plan(arch="90", toolkit=by_path, python=python).warnings
    assert "cannot be steered" in warning
    assert f"pip install 'cuda-toolkit[{extras}]==13.4.*'" in warning


def test_jit_libraries_have_floors_and_overrides(machine):
    old, new = machine.toolkit("12.8.93"), machine.toolkit("12.9.86")
    machine.set(CUDA_HOME=old, FLASHINFER_NVCC=old / "bin/nvcc")
    machine.distribution("flashinfer_python", "0.7.8")
    assert "CUDA_HOME" not in machine.plan(arch="90", consumers="flashinfer").changes()
    environ = machine.plan(arch=["80", "121"], consumers="flashinfer").environ()
    assert (environ["CUDA_HOME"], environ["FLASHINFER_NVCC"]) == (str(new), f"{new}/bin/nvcc")
    assert environ["FLASHINFER_CUDA_ARCH_LIST"] == "8.0 12.1a"
    machine.toolkit("12.2.140")
    with pytest.raises(RefusedError, match=r"needs 12\.3 or newer"):
        machine.plan(arch="90", toolkit="12.2", consumers="deepgemm")


def test_a_servers_kernel_libraries_are_required_where_installed(machine):
    machine.toolkit("12.2.140")
    machine.triton("3.6.0")
    machine.torch(cuda="12.1")
    machine.plan(arch="90", consumers="sglang")
    machine.distribution("deep_gemm", "2.1.0")
    with pytest.raises(RefusedError, match="deepgemm"):
        machine.plan(arch="90", consumers="sglang")


def test_tilelang_follows_a_link_and_keeps_caches_apart(machine):
    old = machine.toolkit("12.8.93")
    machine.toolkit("13.0.88")
    link(machine.bin / "nvcc", old / "bin/nvcc")
    machine.distribution("tilelang", "0.1.16")
    assert uses(machine.plan(arch="90", consumers="tilelang"), "tilelang", "nvcc") == ["12.8.93"]
    cache = machine.plan(arch="103").environ()["TILELANG_CACHE_DIR"]
    assert cache == f"{machine.root}/home/.tilelang/cache/cudaup-nvcc-13.0.88"


def test_a_toolkit_that_clashes_with_glibc_gives_way(machine):
    machine.put_on_path(machine.toolkit("13.0.88") / "bin")
    machine.toolkit("13.2.86")
    machine.gcc(14, glibc=41)
    assert uses(machine.plan(arch="90"), "nvcc") == ["13.0.88"]
    machine.gcc(15, glibc=42)
    assert uses(machine.plan(arch="90"), "nvcc") == ["13.2.86"]


def test_a_cudacxx_that_names_clang_is_left_alone(machine):
    machine.toolkit("13.0.88")
    machine.set(CUDACXX=machine.gcc(19, "clang++"))
    assert "CUDACXX" not in machine.plan(arch="90", toolkit="13", command=["cmake"]).changes()


def test_numba_may_keep_the_loaders_copy_of_the_release(machine):
    other = machine.toolkit("13.0.88", at="elsewhere")
    wanted = machine.toolkit("13.0.88")
    machine.distribution("numba_cuda", "0.30.4")
    link(machine.root / "libs/libnvvm.so.4", other / "nvvm/lib64/libnvvm.so")
    machine.set(LD_LIBRARY_PATH=machine.root / "libs")
    assert machine.plan(arch="90", consumers="numba").environ()["CUDA_HOME"] == str(wanted)
