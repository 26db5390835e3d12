"""What doctor and run say of frameworks' builds, of their libraries, and of other packages."""

import json
import shutil
import subprocess
import venv

import pytest
from support import stacks
from support.binaries import fatbin, library, ptx, record
from support.machine import consumer, findings, link, script, write

H100 = ("--arch", "H100", "--driver", "13.0")
OF_COMPILERS = ("toolkit-not-found", "libdevice-not-found", "libdevice-mismatch")


def found(machine, *flags):
    """Each finding as (severity, code, message), but for those about the missing compilers."""
    report = machine.doctor(*(flags or H100))
    rows = [(f["severity"], f["code"], f["message"]) for f in report["findings"]]
    return [row for row in rows if row[1] not in OF_COMPILERS]


def build(report, name):
    [entry] = [entry for entry in report["builds"] if entry["name"] == name]
    return entry


def system_copy(machine, stem, version, major=13, **how):
    """A library as NVIDIA's installers leave it, in a folder that LD_LIBRARY_PATH names."""
    path = stacks.cuda_library(machine.root / "old", stem, major, **how)[0]
    link(path, path.rename(path.with_name(f"{path.name.partition('.so')[0]}.so.{version}")).name)
    machine.set(LD_LIBRARY_PATH=f"/mine:{path.parent}")
    return path


def test_healthy_frameworks_make_no_noise(machine):
    stacks.torch(machine)
    stacks.jax(machine)
    stacks.add_on(machine, "vision", code=stacks.MODERN, needs=["libc10.so"], uses=[stacks.CHECK])
    assert found(machine) == []
    report = machine.doctor(*H100)
    torch = build(report, "torch")
    assert (torch["cuda"], torch["runs"], report["not_judged"]) == ("13.0", {"sm_90": "native"}, [])
    assert torch["libraries"]["libnccl.so.2"] == {
        "path": str(machine.site / "nvidia/nccl/lib/libnccl.so.2"),
        "version": "2.30.7",
        "why": "RPATH",
    }
    assert (
        "torch 2.14.1  13.0  sm_75-120  native  12 from wheels"
        in machine.cli("doctor", *H100).stdout
    )


def test_a_framework_with_no_kernels_comes_first_and_takes_in_its_add_ons(machine):
    stacks.torch(machine)
    stacks.add_on(machine, "vision", code=stacks.MODERN)
    machine.triton("3.6.0")
    machine.set(CUDA_HOME="/gone")
    report = machine.doctor("--arch", "V100")
    first, second = report["findings"][:2]
    assert (first["code"], first["severity"], first["consumers"]) == (
        "no-kernel-image",
        "error",
        ["torch"],
    )
    assert first["message"] == "torch 2.14.1 has no kernels for sm_70"
    assert "vision 1.0 has no kernels for sm_70" in first["evidence"]
    assert second["code"] == "cuda-home-wrong"
    assert not consumer(report, "torch")["works"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--arch", "V100"), "torch 2.14.1 has no kernels for sm_70"),
        (("--arch", "90", "--driver", "12.8"), "built for CUDA 13, which a CUDA 12.8 driver"),
    ],
)
def test_run_warns_once_and_strict_refuses(machine, flags, said):
    stacks.torch(machine)
    assert found(machine, *flags)[0][0] == "error"
    for _ in ("cold", "warm"):
        [warning] = machine.cli("env", *flags).warnings
        assert said in warning
    refusal = machine.spawn("run", "--strict", *flags, "--", "/bin/true")
    assert (refusal.returncode, said in refusal.stderr) == (3, True)
    assert not machine.cli("env", "--for", "lit", *flags).stderr.count("torch")


def test_a_warm_run_imports_no_reader(machine):
    stacks.torch(machine)
    machine.toolkit("13.0.88")
    machine.set(PYTHONPROFILEIMPORTTIME=1)
    cold, warm = (machine.spawn("run", *H100, "--", "/bin/true").stderr for _ in range(2))
    assert "elftools" in cold
    assert "elftools" not in warm and "cudaup.binaries.process" not in warm


def test_ptx_that_is_too_new_for_the_driver(machine):
    stacks.jax(machine, fatbin("80", ptx("80", "9.2")))
    [(severity, code, message)] = found(machine)
    assert (severity, code) == ("error", "code-newer-than-driver")
    assert "only CUDA 13.2's PTX for sm_90" in message
    assert found(machine, "--arch", "90", "--driver", "13.2") == []


@pytest.mark.parametrize("name", ["torch", "jax", "onnxruntime"])
def test_a_cpu_build_is_a_warning_unless_it_is_required(machine, name):
    if name == "jax":
        record(machine.site, "jaxlib", "0.10.2", [write(machine.site / "jaxlib/__init__.py")])
    else:
        machine.torch() if name == "torch" else stacks.onnxruntime(machine, None)
    assert [row[:2] for row in found(machine)] == [("warning", "cpu-build")]
    assert [row[:2] for row in found(machine, *H100, "--for", name)] == [("error", "cpu-build")]
    assert found(machine, "--driver", "13.0") == []


def test_onnxruntime_for_the_cpu_beside_a_gpu_framework_is_only_noted(machine):
    stacks.torch(machine)
    stacks.onnxruntime(machine, None)
    assert [row[:2] for row in found(machine)] == [("info", "cpu-build")]


def test_the_cpu_wheel_of_onnxruntime_over_the_gpu_wheel(machine):
    stacks.onnxruntime(machine)
    stacks.onnxruntime(machine, None)
    text = "onnxruntime 1.32.0 has overwritten the files of onnxruntime-gpu 1.32.0"
    assert ("error", "library-conflict", text) in found(machine)


def test_a_twin_overwrites_a_library_and_then_takes_it_along(machine):
    stacks.torch(machine)
    path = stacks.nvidia(machine.site, "nccl", 12, "2.21.5", has=["ncclOld" * 2000])
    [(severity, code, message)] = found(machine)
    assert (severity, code) == ("error", "library-conflict")
    assert message.startswith(
        "nvidia-nccl-cu12 2.21.5 has overwritten the files of nvidia-nccl-cu13"
    )
    assert message.endswith("which lacks ncclNew")
    finding = findings(machine.doctor(*H100, "--verify"))["library-conflict"]
    assert "undefined symbol: ncclNew" in finding["evidence"]
    assert "--force-reinstall --no-deps nvidia-nccl-cu13==2.30.7" in finding["fix"]

    stacks.nvidia(machine.site, "nccl", 12, "2.21.5", has=["ncclNew", "ncclOld" * 2000])
    assert [row[:2] for row in found(machine)] == [("warning", "library-conflict")]
    stacks.nvidia(machine.site, "nccl", 13)
    assert [row[:2] for row in found(machine)] == [("info", "library-conflict")]

    shutil.rmtree(machine.site / "nvidia_nccl_cu12-2.21.5.dist-info")
    path.unlink()
    [(severity, code, message)] = found(machine)
    assert (severity, code) == ("error", "library-not-found")
    assert "libnccl.so.2, which was deleted from nvidia-nccl-cu13 2.30.7" in message


def test_a_cut_library_is_named(machine):
    stacks.torch(machine)
    path = machine.site / "nvidia/nccl/lib/libnccl.so.2"
    path.write_bytes(path.read_bytes()[:-100])
    assert [row[:2] for row in found(machine)] == [("error", "unreadable-binary")]


def test_the_library_path_misleads_jax_but_not_pytorch(machine):
    stacks.torch(machine)
    stacks.jax(machine)
    decoy = system_copy(machine, "cublasLt", "13.0.0.19", has=["cublasLtOld"])
    report = machine.doctor(*H100)
    assert build(report, "jax")["libraries"]["libcublasLt.so.13"]["path"] == str(decoy)
    assert build(report, "jax")["second_copies"] == [f"{machine.site}/nvidia/cu13/lib/{decoy.name}"]
    finding = findings(report)["library-conflict"]
    assert (finding["severity"], finding["consumers"]) == ("error", ["jax"])
    machine.paste(finding["fix"])
    assert (machine.environ["LD_LIBRARY_PATH"], found(machine)) == ("/mine", [])

    shutil.rmtree(decoy.parent)
    system_copy(machine, "cublasLt", "13.0.0.19")
    [(severity, _, message)] = found(machine)
    assert (severity, "is of another release than its libcublas.so.13" in message) == (
        "warning",
        True,
    )
    shutil.rmtree(decoy.parent)
    system_copy(machine, "cublasLt", "13.1.0.3")
    assert found(machine) == []


def test_a_preloaded_library_wins_over_all(machine):
    stacks.torch(machine)
    [old] = stacks.cuda_library(machine.root / "old", "nccl", has=["ncclOld"])
    machine.set(LD_PRELOAD=old)
    assert findings(machine.doctor(*H100))["library-conflict"]["fix"] == "unset LD_PRELOAD"


def test_a_cudnn_that_is_older_than_the_frameworks(machine):
    stacks.jax(machine)
    shutil.rmtree(machine.site / "nvidia_cudnn_cu13-9.20.0.1.dist-info")
    stacks.nvidia(machine.site, "cudnn", version="9.10.2.21")
    finding = findings(machine.doctor(*H100))["library-conflict"]
    assert (finding["severity"], "needs 9.12.0.46 or later" in finding["message"]) == (
        "error",
        True,
    )
    assert finding["fix"].endswith("'nvidia-cudnn-cu13<10.0,>=9.12.0.46'")


def test_cudnn_takes_a_system_part_of_its_own_minor_version_first(machine):
    stacks.torch(machine)
    part = library(machine.root / "usr/lib/libcudnn_ops.so.9.20", soname="libcudnn_ops.so.9")
    libraries = build(machine.doctor(*H100), "torch")["libraries"]
    assert libraries["libcudnn_ops.so.9.20"]["path"] == str(part)


def test_a_library_with_no_kernels_for_the_gpu(machine):
    stacks.torch(machine, fatbin("70", "90"))
    stacks.nvidia(machine.site, "cublas", code=fatbin("70", "90"))
    stacks.nvidia(machine.site, "nccl", code=fatbin("70", "90"))
    text = "nvidia-cudnn-cu13 9.20.0.1 has no kernels for sm_70"
    assert found(machine, "--arch", "V100") == [("warning", "no-kernel-image", text)]


def test_tensorflow_takes_the_library_path_before_its_wheels(machine):
    stacks.tensorflow(machine)
    assert found(machine) == []
    system_copy(machine, "cublas", "12.1.3.1", 12)
    [(severity, code, message)] = [row for row in found(machine) if row[0] != "info"]
    assert (severity, code, "asks for 12.5.3.2" in message) == ("warning", "library-conflict", True)


def test_onnxruntime_does_not_look_in_wheels(machine):
    stacks.onnxruntime(machine)
    [(severity, code, message)] = found(machine)
    assert (severity, code, "libcublas.so.13" in message) == ("error", "library-not-found", True)
    for stem in ("cudart", "cublas", "cudnn"):
        stacks.nvidia(machine.site, stem)
    [(severity, _, message)] = found(machine)
    assert (severity, message.endswith("after `onnxruntime.preload_dlls()`")) == ("warning", True)
    machine.paste(findings(machine.doctor(*H100))["library-not-found"]["fix"])
    assert found(machine) == []


def test_ctranslate2_needs_a_cublas_that_a_cuda_13_pytorch_lacks(machine):
    stacks.ctranslate2(machine)
    text = "ctranslate2 4.9.5 cannot load libcublas.so.12"
    assert found(machine) == [("error", "library-not-found", text)]
    assert found(machine, "--driver", "13.0") == [("info", "library-not-found", text)]
    stacks.torch(machine)
    assert found(machine) == [("warning", "library-not-found", text)]


ADD_ONS = {
    "stale": ({"code": fatbin("70", "80")}, "no-kernel-image", "ops 1.0 has no kernels for sm_90"),
    "only for later GPUs": ({"code": fatbin("100")}, "no-kernel-image", "has no kernels"),
    "a changed function": (
        {"needs": ["libc10.so"], "uses": ["_ZN3c104cuda5checkEv"]},
        "torch-abi-mismatch",
        "ops 1.0 was built for another PyTorch than torch 2.14.1",
    ),
    "a newer stable interface": (
        {"needs": ["libtorch_cuda.so"], "uses": ["aoti_torch_new"]},
        "torch-abi-mismatch",
        "another PyTorch",
    ),
    "a library that is gone": ({"needs": ["libtorch_cuda_cu.so"]}, "torch-abi-mismatch", "another"),
    "another CUDA": (
        {"needs": ["libc10.so", "libcudart.so.12"]},
        "built-for-other-cuda",
        "ops 1.0 is built for CUDA 12, but torch 2.14.1 for CUDA 13",
    ),
    "a missing library": ({"needs": ["libcufft.so.12"]}, "library-not-found", "libcufft.so.12"),
    "a newer NCCL": (
        {"needs": ["libc10.so", "libnccl.so.2"], "uses": ["ncclNewer"]},
        "library-conflict",
        "ops 1.0 needs a newer library than libnccl.so.2",
    ),
}


@pytest.mark.parametrize("name", ADD_ONS)
def test_a_faulty_add_on_is_named(machine, name):
    how, expected, said = ADD_ONS[name]
    stacks.torch(machine)
    stacks.add_on(machine, "ops", **how)
    [(severity, code, message)] = found(machine)
    assert (severity, code, said in message) == ("warning", expected, True)


def test_what_add_ons_ship_for_other_machines_is_no_fault(machine):
    stacks.torch(machine)
    builds = {
        "libq_cuda118.so": {"code": fatbin("70"), "needs": ["libcudart.so.11.0"]},
        "libq_cuda130.so": {"code": fatbin("90"), "needs": ["libcudart.so.13"]},
        "addon_torch26.so": {"needs": ["libc10.so"], "uses": ["_ZN3c103oldEv"]},
        "_fa2.so": {"code": fatbin("80", ptx("80", "9.2"))},
        "_fa3.so": {"code": fatbin("90a")},
        "_blackwell.so": {"code": fatbin("100f")},
        "_ops.so": {"needs": ["libc10.so"], "uses": ["_ZN5torch3ownEv", "PyList_New"]},
        "libown.so": {"has": ["_ZN5torch3ownEv"]},
    }
    stacks.add_on(machine, "q", files=builds, requires=["fast-path"])
    assert found(machine) == []
    stacks.add_on(machine, "fast-path", code=fatbin("100"))
    assert [row[:2] for row in found(machine)] == [("info", "no-kernel-image")]


def test_alternatives_count_only_if_one_is_for_this_cuda(machine):
    stacks.torch(machine)
    builds = {f"libq_cuda12{minor}.so": {"needs": ["libcudart.so.12"]} for minor in (4, 8)}
    stacks.add_on(machine, "q", files=builds)
    assert [row[:2] for row in found(machine)] == [("warning", "built-for-other-cuda")]


def test_code_that_was_built_in_place_is_judged(machine):
    library(machine.root / "project/src/mine/_C.so", fatbin("80"))
    record(machine.site, "mine", "0.1", [])
    origin = {"url": (machine.root / "project").as_uri(), "dir_info": {"editable": True}}
    write(machine.site / "mine-0.1.dist-info/direct_url.json", json.dumps(origin))
    assert found(machine) == [("warning", "no-kernel-image", "mine 0.1 has no kernels for sm_90")]


def test_verify_compares_what_is_really_mapped(machine):
    stacks.torch(machine)
    system_copy(machine, "nccl", "2.1.0", has=["ncclOld"])
    report = machine.doctor(*H100, "--verify")
    torch = build(report, "torch")
    assert (torch["verified"]["outcome"], findings(report)) == ("loaded", {})
    mapped = torch["verified"]["resolved"]
    assert len(mapped) == 5
    assert mapped == {name: torch["libraries"][name]["path"] for name in mapped}
    assert "real loads of prebuilt kernels, which need a GPU" in report["not_judged"]

    [other] = stacks.cuda_library(machine.root / "other", "nccl")
    start = machine.site / "torch/__init__.py"
    write(start, f"import ctypes; ctypes.CDLL('{other}')\n{start.read_text()}")
    assert str(other) in findings(machine.doctor(*H100, "--verify"))["prediction-wrong"]["message"]
    write(start, "raise ImportError('out of the blue')")
    assert (
        "out of the blue"
        in findings(machine.doctor(*H100, "--verify"))["verify-failed"]["evidence"]
    )


def test_diff_shows_the_library_that_differs(machine):
    stacks.jax(machine)
    paths = [
        write(machine.root / f"{name}.json", json.dumps(machine.doctor(*H100))) for name in "ab"
    ]
    system_copy(machine, "cublasLt", "13.1.0.3")
    paths.append(write(machine.root / "c.json", json.dumps(machine.doctor(*H100))))
    groups = json.loads(machine.cli("diff", "--json", *paths).stdout)["groups"]
    assert [row["fact"] for row in groups[1]["differences"]] == ["jax libcublasLt.so.13"]


@pytest.fixture
def project(machine, monkeypatch):
    """Stand in a subfolder of a project whose .venv has PyTorch, and would leave a mark if run."""
    folder = machine.root / "project"
    write(folder / "pyproject.toml")
    venv.create(folder / ".venv", symlinks=True)
    [machine.site] = folder.glob(".venv/lib/*/site-packages")
    stacks.torch(machine)
    write(machine.site / "evil.pth", f"import os; open('{folder}/ran', 'w')\n")
    (folder / ".venv/bin/python").unlink()
    script(folder / ".venv/bin/python", f": > {folder}/ran")
    monkeypatch.chdir(write(folder / "sub/file").parent)
    return folder


def test_a_projects_venv_is_judged_and_never_run(machine, project):
    for command in ("doctor", "audit"):
        result = machine.cli(command, "--arch", "V100")
        assert f"{project}/.venv/bin/python (the project's .venv" in result.stdout
        assert "torch 2.14.1 has no kernels for sm_70" in result.stdout
    assert not (project / "ran").exists()
    machine.set(VIRTUAL_ENV="/elsewhere")
    assert machine.doctor("--arch", "V100")["builds"] == []


def test_install_fetches_for_the_projects_venv(machine, project, index):
    machine.set(CUDAUP_HOME=machine.root / "store", CUDAUP_PACKAGES=index)
    machine.triton("3.4.0")
    machine.cli("doctor", "--arch", "103", "--for", "triton", "--install")
    assert [path.name[:4] for path in machine.root.glob("store/toolkits/*/1*")] == ["12.9"]
    assert not (project / "ran").exists()


@pytest.mark.parametrize("how", ["committed", "unpacked"])
def test_a_venv_that_came_with_the_project_is_left_alone(machine, project, how):
    if how == "committed":
        for words in (["init", "-q"], ["add", "-f", "pyproject.toml", ".venv/pyvenv.cfg"]):
            subprocess.run(["git", *words], cwd=project, check=True)
    else:
        write(project / ".venv/bin/activate", "VIRTUAL_ENV=/the/authors/machine")
    report = machine.doctor("--arch", "V100")
    assert (report["builds"], report["python_is_projects"]) == ([], False)
    assert report["not_judged"][0].startswith(f"{project}/.venv, as ")
