"""Each finding: the fault is named once, and pasting its fix into a shell makes it go."""

import platform
import re
import shutil
from pathlib import Path

import pytest
from support.machine import consumer, findings, link, script, write

import cudaup
from cudaup.model.problem import Code

CASES = {}


def case(code, severity="error", flags="--arch 90"):
    def register(arrange):
        CASES[arrange.__name__] = (arrange, code, severity, flags.split())

    return register


def healthy(machine, build="13.0.88"):
    root = machine.toolkit(build)
    machine.put_on_path(root / "bin")
    machine.set(CUDA_HOME=root)
    return root


def instead_of(machine, program, script_body):
    """Stand in for a package manager, which must be asked in just this way."""
    script(machine.bin / program, script_body)


@case("arch-too-new", flags="--arch 103")
def tritons_ptxas_lacks_the_gpu(machine):
    machine.wheels("12.9.86")
    machine.triton("3.4.0")
    machine.torch("12.9")


@case("arch-dropped", flags="--arch 70")
def nvcc_has_dropped_the_gpu(machine):
    healthy(machine)
    machine.toolkit("12.9.86")


@case("arch-dropped")
def tileiras_is_narrower_than_nvcc(machine):
    healthy(machine, "13.2.86")
    machine.toolkit("13.4.92")


@case("arch-dropped", "warning")
def a_build_list_asks_for_too_much(machine):
    healthy(machine)
    machine.set(TORCH_CUDA_ARCH_LIST="7.0 9.0+PTX")


@case("mixed-toolkit", flags="--arch 100")
def tileiras_under_another_home(machine):
    machine.put_on_path(machine.toolkit("13.4.92") / "bin")
    machine.set(CUDA_HOME=machine.toolkit("13.2.86"))


@case("mixed-toolkit", "warning")
def cmake_takes_another_runtime(machine):
    healthy(machine)
    script(machine.bin / "cmake", "")
    machine.set(CUDAToolkit_ROOT=machine.toolkit("12.8.93"))


@case("mixed-toolkit", "warning")
def jax_takes_libdevice_from_elsewhere(machine):
    machine.jax()
    link(machine.bin / "ptxas", machine.toolkit("13.0.88") / "bin/ptxas")
    machine.set(CUDA_HOME=machine.conda("12.8.93"))


@case("mixed-headers", "warning")
def foreign_headers_come_first(machine):
    healthy(machine)
    machine.set(CPATH=f"/mine:{machine.toolkit('12.8.93')}/include")


@case("code-newer-than-driver", flags="--arch 90 --driver 12.8")
def a_newer_major_than_the_driver(machine):
    healthy(machine)
    machine.toolkit("12.8.93")
    machine.triton("3.9.0")


@case("code-newer-than-driver", "info", "--arch 90 --driver 13.0")
def a_newer_minor_than_the_driver(machine):
    healthy(machine, "13.4.92")
    machine.toolkit("13.0.88")


@case("nvjitlink-too-old")
def the_library_path_hides_the_wheels_linker(machine):
    machine.nvjitlink(machine.site / "nvidia/nvjitlink/lib", "12.8.93")
    machine.nvjitlink(machine.root / "old", "12.1.105")
    machine.set(LD_LIBRARY_PATH=f"/mine:{machine.root}/old")


@case("toolkit-not-found")
def flashinfer_finds_no_toolkit(machine):
    root = machine.toolkit("13.0.88")
    for name in (
        "lib64/stubs/libcuda.so",
        "include/cublasLt.h",
        "include/curand_kernel.h",
        "include/nvrtc.h",
    ):
        write(root / name)
    machine.distribution("flashinfer_python", "0.7.8")
    script(machine.bin / "ninja", "")


@case("build-tool-missing")
def ninja_is_off_path(machine):
    script(machine.own_python().with_name("ninja"), "")
    CASES["flashinfer_finds_no_toolkit"][0](machine)
    (machine.bin / "ninja").unlink()
    python = machine.root / "venv/bin/python"
    script(machine.bin / "python", f'exec {python} "$@"')
    machine.set(PATH=machine.bin, CUDA_HOME=machine.root / "toolkits/13.0.88")


@case("toolkit-incomplete", "warning")
def a_raw_wheel_cannot_link(machine):
    machine.put_on_path(machine.wheels("13.0.88") / "bin")


@case("toolkit-incomplete", "warning")
def nothing_to_link_lcuda_against(machine):
    healthy(machine)
    write(machine.toolkit("12.8.93") / "lib64/stubs/libcuda.so")
    machine.distribution("tilelang", "0.1.16")


@case("ptx-newer-than-ptxas", flags="--arch 103")
def jax_assembles_tritons_ptx_with_an_older_ptxas(machine):
    healthy(machine)
    machine.jax()
    machine.triton("3.9.0")
    machine.distribution("jax_triton", "0.3.1")


@case("libdevice-not-found")
def xla_finds_only_ptxas(machine):
    machine.jax()
    link(machine.bin / "ptxas", machine.toolkit("13.0.88") / "bin/ptxas")


@case("libdevice-not-found")
def tritons_libdevice_is_gone(machine):
    machine.triton("3.6.0")
    machine.set(TRITON_LIBDEVICE_PATH="/gone")


@case("cuda-home-wrong")
def a_deleted_home_that_three_consumers_read(machine):
    healthy(machine, "13.4.92")
    machine.torch(cuda="13.0")
    machine.set(CUDA_HOME="/gone", CUDA_PATH="/gone")


@case("cuda-home-wrong", "warning")
def home_and_path_disagree(machine):
    healthy(machine)
    machine.set(CUDA_HOME=machine.toolkit("12.8.93"))


@case("torch-nvcc-mismatch")
def pytorch_is_of_another_major(machine):
    healthy(machine)
    machine.toolkit("12.8.93")
    machine.torch(cuda="12.8")


@case("host-compiler-too-new")
def gcc_is_too_new(machine):
    healthy(machine)
    machine.torch(cuda="13.0")
    machine.gcc(16)
    machine.gcc(14, "g++-14")


@case("host-compiler-missing")
def there_is_no_gcc(machine):
    healthy(machine)
    machine.triton("3.6.0")
    write(machine.root / "etc/debian_version")
    (machine.bin / "gcc").rename(machine.root / "gcc")
    instead_of(
        machine,
        "sudo",
        f'[ "$*" = "apt-get install g++" ] && /bin/mv {machine.root}/gcc {machine.bin}',
    )


@case("nvrtc-not-loadable")
def cupy_finds_no_nvrtc(machine):
    root = machine.toolkit("13.0.88")
    machine.nvrtc(root / "lib64", "13.0.88")
    write(root / "include/cuda_fp16.h")
    machine.distribution("cupy_cuda13x", "14.2.0")


@case("tool-not-executable")
def a_ptxas_has_no_run_bit(machine):
    (ptxas := healthy(machine, "12.9.86") / "bin/ptxas").chmod(0o644)
    machine.triton("3.4.0")
    machine.set(TRITON_PTXAS_PATH=ptxas)
    link(machine.bin / "chmod", shutil.which("chmod"))


@case("toolkit-too-new")
def the_usual_export_breaks_triton(machine):
    machine.triton("3.4.0")
    machine.set(TRITON_PTXAS_PATH=healthy(machine) / "bin/ptxas")


@case("toolkit-too-new", "info")
def clang_does_not_know_this_major(machine):
    healthy(machine)
    write(machine.toolkit("12.8.93") / "include/curand_mtgp32_kernel.h")
    machine.gcc(19, "clang")


@case("toolkit-too-old")
def deepgemm_has_a_floor(machine):
    healthy(machine, "12.2.140")
    machine.program(machine.toolkit("12.8.93") / "bin/cuobjdump", "12.8.93")
    machine.distribution("deep_gemm", "2.1.0")


@case("glibc-header-clash")
def glibc_is_newer_than_the_headers(machine):
    healthy(machine, "12.8.93")
    machine.toolkit("13.0.88")
    machine.gcc(14, glibc=41)


@case("stale-cache", "info")
def inductors_cache_is_from_another_ptxas(machine):
    machine.triton("3.6.0")
    machine.torch("12.8")
    write(machine.root / "inductor/triton/0/KEY/triton_.ptx", ".version 8.4\n.target sm_90a\n")
    machine.set(TORCHINDUCTOR_CACHE_DIR=machine.root / "inductor")


@case("stale-cache", "warning")
def a_cmake_folder_keeps_its_old_nvcc(machine):
    healthy(machine)
    script(machine.bin / "cmake", "")
    link(machine.bin / "rm", shutil.which("rm"))
    old = machine.toolkit("12.8.93") / "bin/nvcc"
    write(machine.root / "build/CMakeCache.txt", f"CMAKE_CUDA_COMPILER:FILEPATH={old}\n")


@case("known-miscompile", "warning")
def a_bad_build_is_in_use(machine):
    healthy(machine, "13.2.78")
    (machine.root / "toolkits/13.2.78/bin/tileiras").unlink()
    entry = machine.root / "home/.local/share/cudaup/toolkits/linux-x86_64/13.2.2"
    (machine.wheels("13.2.86", entry / "site") / "bin/tileiras").unlink()
    manifest = '{"format": 1, "release": "13.2.2", "packages": {"cuda_toolkit": "13.2.2"}}'
    write(entry / "cudaup-toolkit.json", manifest)


@case("libdevice-mismatch", "info")
def tritons_libdevice_is_its_own(machine):
    healthy(machine)
    machine.triton("3.6.0")


@case("override-ignored", "warning", "--arch 100")
def the_old_variable_does_nothing_on_blackwell(machine):
    machine.triton("3.6.0")
    machine.set(TRITON_PTXAS_PATH=healthy(machine) / "bin/ptxas")


@case("override-ignored", "warning")
def a_wheel_cancels_xlas_flag(machine):
    machine.jax()
    machine.wheels("13.0.88", machine.site)
    machine.set(XLA_FLAGS=f"--xla_gpu_cuda_data_dir={machine.toolkit('13.0.48')}")


@case("override-ignored", "warning")
def xlas_ignored_flag_is_dead_too(machine):
    machine.jax()
    machine.wheels("13.0.88", machine.site)
    machine.set(XLA_FLAGS="--mine --xla_gpu_cuda_data_dir=/gone")


@case("cuda-home-wrong", "warning")
def cudacxx_is_gone(machine):
    healthy(machine)
    script(machine.bin / "cmake", "")
    machine.set(CUDACXX="/gone/nvcc")


@pytest.mark.parametrize("name", CASES)
def test_the_fault_is_named_once_and_its_fix_cures_it(machine, monkeypatch, name):
    arrange, code, severity, flags = CASES[name]
    monkeypatch.chdir(machine.root)
    arrange(machine)
    report = machine.doctor(*flags)
    serious = [each["code"] for each in report["findings"] if each["severity"] != "info"]
    assert serious == ([] if severity == "info" else [code]), report["findings"]
    finding = findings(report, severity)[code]
    assert finding["message"]
    assert finding["evidence"]
    assert machine.cli("doctor", *flags).returncode == (severity == "error")

    machine.paste(finding["fix"])
    after = machine.doctor(*flags)
    assert findings(after) == {}
    assert finding["message"] not in [each["message"] for each in after["findings"]]


def test_every_code_is_tested_and_documented():
    tested = {code for _, code, _, _ in CASES.values()}
    codes = [code.value for code in Code if code is not Code.TARGET_UNKNOWN]  # never a finding
    here = Path(__file__).parent
    modules = ("prebuilt", "driver", "inherited_plan", "hook")
    others = "".join((here / f"test_{name}.py").read_text() for name in modules)
    untested = {code for code in set(codes) - tested if f'"{code}"' not in others}
    assert untested == {"vs-integration-missing"}
    page = (Path(__file__).parents[2] / "docs/findings.md").read_text()
    assert re.findall(r"^\| `([a-z-]+)` \|", page, re.M) == codes


def test_a_healthy_machine_and_absent_consumers_make_no_noise(machine):
    assert machine.doctor("--arch", "90")["consumers"] == []
    healthy(machine)
    machine.triton("3.6.0")
    machine.torch(cuda="13.0", ptxas="13.0.88")
    machine.jax()
    machine.gcc(14, "clang")
    script(machine.bin / "cmake", "")
    report = machine.doctor("--arch", "90", "--driver", "13.0")
    assert findings(report) == {}
    [unjudged] = report["not_judged"]
    assert unjudged.startswith("the kernels and libraries of torch 2.11.0 and jax 0.10.2")
    names = [each["name"] for each in report["consumers"]]
    assert names == ["nvcc", "triton", "torch", "jax", "cmake", "clang"]
    assert consumer(report, "torch")["uses"]["ptxas"] == {
        "path": str(machine.site / "torch/bin/ptxas"),
        "version": "13.0.88",
        "why": "bundled with PyTorch",
    }
    assert "No errors or warnings." in machine.cli("doctor", "--arch", "90", "--strict").stdout


def test_a_pip_only_pytorch_is_healthy_unless_extensions_are_required(machine):
    machine.triton("3.6.0")
    machine.torch(cuda="13.0")
    assert findings(machine.doctor("--arch", "90")) == {}
    report = machine.doctor("--arch", "90", "--for", "torch")
    fix = findings(report)["toolkit-not-found"]["fix"]
    assert "cudaup install 13.0 --with cublas,cusolver,cusparse && eval" in fix
    assert not consumer(report, "torch")["works"]


def test_with_no_target_it_says_what_it_could_not_judge(machine):
    machine.triton("3.6.0")
    report = machine.doctor()
    assert set(consumer(report, "triton")["uses"]) == {"ptxas", "ptxas-blackwell", "libdevice"}
    assert "Not judged: whether each tool knows the GPU" in machine.cli("doctor").stdout


def test_where_no_toolkit_helps_the_fix_is_an_upgrade(machine):
    machine.triton("3.1.0")
    fix = findings(machine.doctor("--arch", "103"))["arch-too-new"]["fix"]
    assert fix.endswith(" -m pip install 'triton>=3.5.1'")


def test_missing_parts_are_named_with_their_packages(machine):
    machine.own_python()
    machine.wheels("13.0.88", machine.site)
    machine.distribution("flashinfer_python", "0.7.8")
    machine.environ = machine.plan(arch="90", python=None, command=["python"]).environ()
    # The plan's overlay holds a stub for -lcuda.
    [parts] = [f for f in machine.doctor()["findings"] if f["code"] == "toolkit-incomplete"]
    assert "lacks cublasLt.h, curand_kernel.h, nvrtc.h" in parts["message"]
    assert parts["fix"].endswith("pip install 'cuda-toolkit[cublas,curand,nvrtc]==13.0.*'")


def test_a_toolkit_with_no_stub_for_the_driver(machine):
    healthy(machine)
    machine.distribution("flashinfer_python", "0.7.8")
    assert any("-lcuda" in each["message"] for each in machine.doctor()["findings"])


def test_doctor_judges_a_plan_in_effect_and_undoes_nothing(machine):
    machine.wheels("12.9.86")
    machine.triton("3.4.0")
    machine.environ = machine.plan(arch="103").environ()
    report = cudaup.diagnose(environ=machine.hermetic(), python=machine.own_python())
    assert report.ok
    assert report.consumers[0].uses["ptxas"].version == "12.9.86"
    assert report.to_dict()["schema"] == 1


def test_markdown_is_masked_and_keeps_text_as_text(machine):
    home = machine.root / "users/jdoe"
    machine.set(HOME=home, USER="jdoe", HF_TOKEN="hf_unrelated", UNRELATED="unrelated")
    machine.set(CUDA_HOME=machine.toolkit("13.0.88", at="users/jdoe/a|`b`<img>\n# c"))
    machine.put_on_path(machine.toolkit("12.8.93", at="scratch/jdoe_cuda") / "bin")
    machine.set(XLA_FLAGS="--dump_to=https://me:hunter2@example.com/x --api_key=hunter2")
    text = machine.cli("doctor", "--markdown", "--arch", "90").stdout
    assert "cuda-home-wrong" in text
    assert "`` CUDA_HOME=~/a|`b`<img>\\n# c ``" in text
    assert "scratch/USER_cuda" in text
    assert [word for word in ("jdoe", "hunter2", "unrelated", "\n# c") if word in text] == []
    assert "hunter2" not in machine.cli("doctor", "--json").stdout


def test_a_fix_keeps_an_odd_path_as_text(machine):
    link(machine.bin / "touch", shutil.which("touch"))
    machine.triton("3.6.0")
    root = machine.toolkit("13.0.88", at=f"it's $(touch {machine.root}/pwned) && cudaup x")
    machine.set(CUDA_HOME=root)
    machine.paste(findings(machine.doctor(), "info")["libdevice-mismatch"]["fix"])
    assert machine.environ["TRITON_LIBDEVICE_PATH"] == f"{root}/nvvm/libdevice/libdevice.10.bc"
    assert not (machine.root / "pwned").exists()


def test_verify_survives_a_compiler_that_hangs(machine):
    nvcc = healthy(machine) / "bin/nvcc"
    nvcc.write_text(nvcc.read_text().replace("  *)", "  --verbose) /bin/sleep 600;;\n  *)"))
    machine.set(CUDAUP_VERIFY_TIMEOUT=0.5)
    report = machine.doctor("--verify", "--arch", "90")
    assert "timed out" in findings(report)["verify-failed"]["evidence"]
    assert consumer(report, "nvcc")["verified"]["outcome"] == "failed"


def test_frameworks_built_for_a_newer_driver(machine):
    healthy(machine, "12.8.93")
    machine.torch(cuda="13.0")
    machine.jax()
    finding = findings(machine.doctor("--arch", "90", "--driver", "12.8"))["code-newer-than-driver"]
    assert finding["consumers"] == ["torch", "jax"]
    assert "install torch==2.11.0+cu128 'jax[cuda12]==0.10.2'" in finding["fix"]
    assert "upgrade the driver to CUDA 13" in finding["evidence"]


def test_floors_and_warnings_that_bind_only_some_kernels_are_info(machine):
    healthy(machine, "12.4.131")
    machine.jax()
    machine.distribution("flashinfer_python", "0.7.8")
    assert set(findings(machine.doctor("--arch", "90"), "info")) == {
        "known-miscompile",
        "toolkit-too-old",
    }


def test_the_fix_for_clang_keeps_the_plan_in_effect(machine):
    machine.wheels("12.9.86")
    healthy(machine)
    machine.triton("3.4.0")
    machine.gcc(19, "clang")
    machine.set(TRITON_PTXAS_PATH=machine.root / "toolkits/13.0.88/bin/ptxas")
    machine.environ = machine.plan(arch="90").environ()
    machine.paste(findings(machine.doctor("--arch", "90"), "info")["toolkit-too-new"]["fix"])
    assert all(each["works"] for each in machine.doctor("--arch", "90")["consumers"])


@pytest.mark.parametrize("flag", ["-I", "-I ", "-isystem ", "--include-path="])
def test_a_foreign_include_goes_with_its_flag(machine, flag):
    healthy(machine)
    machine.set(NVCC_APPEND_FLAGS=f"-I /mine {flag}{machine.toolkit('12.8.93')}/include -O2")
    fix = findings(machine.doctor())["mixed-headers"]["fix"]
    assert fix == "export NVCC_APPEND_FLAGS='-I /mine -O2'"


def test_secrets_and_names_in_every_spelling(machine):
    machine.jax()
    machine.set(USER="jax", LOGNAME="alice", TORCH_COMPILE_CACHE_KEY_TAG="kept")
    machine.set(NVCC_APPEND_FLAGS='-DAPI_TOKEN="hush one" --password hush -DLICENSE_KEY=hush')
    machine.set(XLA_FLAGS="--to=https://example.com/x?sig=hush")
    machine.set(LD_LIBRARY_PATH=f"/data/Alice:/scratch/alice2:/net/{platform.node()}")
    text = machine.cli("doctor", "--markdown").stdout
    assert "/data/USER:/scratch/USER2:/net/HOST" in text
    assert "hush" not in text
    assert "`jax 0.10.2" in text
    assert "KEY_TAG=kept" in text


def test_lacking_different_tools_is_two_findings(machine):
    machine.cutile_python()
    machine.distribution("tilelang", "0.1.16")
    found = machine.doctor("--arch", "90")["findings"]
    assert sorted(each["consumers"] for each in found) == [["cutile"], ["tilelang"]]


def test_fixes_pasted_in_order_leave_nothing_and_keep_the_flags(machine):
    machine.put_on_path(machine.toolkit("13.0.88") / "bin")
    machine.toolkit("12.8.93")
    machine.gcc(14, "clang")
    machine.jax()
    machine.set(CUDA_HOME="/gone", CUDA_PATH="/gone/")
    flags = ("--arch", "70")
    found = machine.doctor(*flags)["findings"]
    assert [each["code"] for each in found[:2]] == ["cuda-home-wrong", "arch-dropped"]
    assert found[1]["fix"].endswith('cudaup env --arch sm_70)"')
    for each in found[:2]:
        machine.paste(each["fix"])
    assert findings(machine.doctor(*flags)) == {}


def test_numba_needs_nvrtc_too(machine):
    healthy(machine)
    machine.distribution("numba_cuda", "0.30.4")
    fix = findings(machine.doctor("--arch", "90"))["nvrtc-not-loadable"]["fix"]
    assert fix.endswith("'cuda-toolkit[nvrtc]==13.0.*'")


def test_libnvvm_in_lib_does_not_bother_those_who_run_nvcc(machine):
    root = healthy(machine)
    (root / "nvvm/lib64/libnvvm.so").rename(root / "lib64/libnvvm.so")
    machine.torch(cuda="13.0")
    assert findings(machine.doctor("--arch", "90")) == {}


def test_a_use_that_is_unlikely_is_not_blamed_for_another_consumers_error(machine):
    machine.toolkit("12.4.131")
    machine.toolkit("13.0.88")
    machine.triton("3.2.0")
    machine.jax()
    machine.environ = machine.plan(arch="100", toolkit="12").environ()
    errors = machine.doctor("--arch", "100")["findings"]
    blamed = {name for each in errors if each["severity"] == "error" for name in each["consumers"]}
    assert blamed == {"nvcc", "triton"}
