"""Plans for pip and uv commands, and the libraries that a stored toolkit borrows from wheels."""

import json
import sys
import venv
from pathlib import Path

import pytest
from support.index import build_wheel
from support.machine import findings, script, write

from cudaup.binaries.cache import Binaries
from cudaup.consumers import pip_command
from cudaup.inventory.installed import installed_in
from cudaup.inventory.stored import MANIFEST
from cudaup.model.choice import parse_choice
from cudaup.plan.planner import Planner
from cudaup.system.machine import Machine

H100 = ("--arch", "90", "--driver", "13.0")
TORCH = {"cublas_v2.h", "cusparse.h", "cusolverDn.h"}
PYCUDA = {"cudaProfiler.h", "curand.h"}


@pytest.fixture(autouse=True)
def in_a_folder(machine, monkeypatch):
    (folder := machine.root / "work").mkdir()
    monkeypatch.chdir(folder)


def leader(machine, command, **choice):
    choice = parse_choice({}, arch="90", python=sys.executable, **choice)
    return Planner(Machine(machine.hermetic()), choice, command.split()).leader


@pytest.mark.parametrize(
    ("command", "needs"),
    [
        ("pip install pycuda", PYCUDA),
        ("pip3.11 -q wheel -w pycuda PyCUDA[x]>=2024", PYCUDA),
        ("python3 -I -m pip install ./pycuda-2026.1.tar.gz", PYCUDA),
        ("uv --quiet pip install numpy causal_conv1d==1.5", TORCH),
        ("uv add git+https://example.org/someone/causal-conv1d.git@main", TORCH),
        ("uv pip install mamba-ssm@https://example.org/main.zip", TORCH),
        ("pip install llama-cpp-python -Ccmake.args=-DGGML_CUDA=ON", {"cublas_v2.h"}),
        ("python -Impip install pycuda", PYCUDA),
        ("uv pip install tool pycuda", PYCUDA),
        ("uv add --group run pip pycuda", PYCUDA),
        ("uv tool install pycuda", None),
        ("python build.py -m pip install pycuda", None),
        ("pip install llama-cpp-python", None),
        ("pip install ./pycuda-2026.1-cp311-cp311-linux_x86_64.whl", None),
        ("pip install --target pycuda numpy", None),
        ("pip uninstall pycuda", None),
        ("uv run pip install pycuda", None),
        ("python build.py install pycuda", None),
        ("pip install", None),
    ],
)
def test_what_a_command_builds(machine, command, needs):
    role = leader(machine, command)
    assert (role and set(role.needs)) == needs


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("command", ["pip install -r", "uv pip sync"])
def test_requirements_files_are_followed(machine, command, encoding):
    Path("inner.txt").write_text(
        "pycuda==2026.1 \\\r\n  --hash=sha256:0\r\n-r all.txt\r\n", encoding
    )
    Path("all.txt").write_text("-r inner.txt  # pinned\r\n# flash-attn\r\nnumpy\r\n", encoding)
    assert set(leader(machine, f"{command} all.txt").needs) == PYCUDA


def test_an_unknown_package_gets_the_usual_libraries_only_under_libs(machine):
    assert not leader(machine, "pip install mystery")
    assert {"cublas_v2.h", "cufft.h"} < set(leader(machine, "pip install mystery", libs=True).needs)


@pytest.mark.parametrize(
    ("command", "variables", "cuda"),
    [
        ("uv pip install -b c.txt causal-conv1d", {}, "12.4"),
        ("pip install causal-conv1d", {"PIP_CONSTRAINT": "c.txt"}, "12.4"),
        ("pip install -c c.txt causal-conv1d", {}, None),
        ("pip install --no-build-isolation causal-conv1d", {}, "13.0"),
        ("pip install causal-conv1d", {"PIP_NO_BUILD_ISOLATION": "0"}, "13.0"),
        ("uv pip install causal-conv1d --no-build-isolation-package causal_conv1d", {}, "13.0"),
        ("pip install causal-conv1d --index-url=https://example.org/whl/cu126", {}, "12.6"),
        ("uv pip install causal-conv1d", {"UV_TORCH_BACKEND": "cu129"}, "12.9"),
        ("uv pip install -b c.txt causal-conv1d --torch-backend auto", {}, None),
        ("pip install -e .", {}, "12.8"),
        ("uv sync", {}, "12.8"),
    ],
)
def test_the_cuda_of_the_builds_pytorch(machine, command, variables, cuda):
    machine.torch("13.0")
    machine.set(**variables)
    write(Path("c.txt"), "torch==2.6.0\n")
    write(Path("pyproject.toml"), '[build-system]\nrequires = ["setuptools", "torch>=2,<2.9"]\n')
    role = leader(machine, command)
    assert (None if role.assumption else str(role.cuda)) == cuda


def installer(machine):
    """A stand-in for uv that says which toolkit a build would get."""
    return script(machine.root / "tools/uv", 'echo "$CUDA_HOME"; command -v nvcc')


def test_the_build_outranks_the_installed_pytorch_and_a_hint(machine):
    machine.torch("13.0")
    machine.distribution("torch", "2.11.0")
    machine.set(CUDA_HOME=machine.toolkit("13.0.88"))
    old = machine.toolkit("12.4.131")
    write(Path("c.txt"), "torch==2.6.0\n")
    command = (installer(machine), "pip", "install", "-b", "c.txt", "causal-conv1d")
    result = machine.spawn("run", *H100, "--", *command)
    assert result.stdout.split() == [str(old), f"{old}/bin/nvcc"]
    assert "may not load in the installed 2.11.0" in result.stderr
    assert "needs cublas, cusolver and cusparse" in result.stderr
    assert machine.spawn("run", *H100, "--strict", "--", *command).returncode == 3


def entries(machine):
    files = machine.root.rglob(MANIFEST)
    return {path.parent.name: set(json.loads(path.read_text())["parts"]) for path in files}


def add_wheels(machine, **versions):
    (packages := machine.root / "packages").mkdir()
    for path in Path(machine.environ["CUDAUP_PACKAGES"]).iterdir():
        (packages / path.name).symlink_to(path)
    for name, version in versions.items():
        build_wheel(packages, name, version)
    machine.set(CUDAUP_PACKAGES=packages)


def test_the_index_tells_which_pytorch_an_isolated_build_gets(offline):
    command = ("--", installer(offline), "pip", "install", "causal-conv1d")
    refused = offline.spawn("run", *H100, "--install", "--strict", *command)
    assert refused.returncode == 3 and "cannot be known" in refused.stderr
    assert entries(offline) == {}

    add_wheels(offline, torch="2.13.0")
    result = offline.spawn("run", *H100, "--install", "--strict", *command)
    assert result.returncode == 0, result.stderr
    assert "cusolver" in entries(offline)["13.0.2"]


def test_a_doubt_is_said_before_the_download(offline):
    command = ("--", installer(offline), "pip", "install", "causal-conv1d")
    said = offline.spawn("run", *H100, "--install", *command).stderr
    assert said.index("cannot be known") < said.index("installing CUDA")


def pytorch_with_its_wheels(machine, series="13.0"):
    machine.torch("13.0")
    root = machine.site / "nvidia/cu13"
    machine.distribution("nvidia_cuda_runtime", f"{series}.96")
    for name in ("lib/libcudart.so.13", "lib/libcublas.so.13", *(f"include/{h}" for h in TORCH)):
        write(root / name)
    return root


def test_only_what_the_wheels_lack_is_downloaded(offline):
    wheels = pytorch_with_its_wheels(offline)
    for install in (True, False):
        root = Path(offline.plan(arch="90", install=install, strict=True).environ()["CUDA_HOME"])
        assert (root / "lib64/libcublas.so").resolve() == wheels / "lib/libcublas.so.13"
        assert (root / "include/cusparse.h").resolve() == wheels / "include/cusparse.h"
        assert not (root / "lib64/libcudart.so").resolve().is_relative_to(wheels)
    assert entries(offline)["13.0.2"].isdisjoint({"cublas", "cusparse", "cusolver"})
    offline.paste(offline.cli("env", *H100).stdout)
    assert findings(offline.doctor(*H100)) == {}


def test_an_overlay_without_the_loan_is_replaced(offline):
    offline.cli("install", "13.0")
    offline.set(CUDA_HOME=(bare := offline.plan(arch="90", toolkit="13.0").environ()["CUDA_HOME"]))
    pytorch_with_its_wheels(offline)
    assert (
        "cublas_v2.h"
        in findings(offline.doctor(*H100, "--for", "torch"))["toolkit-incomplete"]["message"]
    )
    assert Path(offline.plan(arch="90").environ()["CUDA_HOME"], "include/cublas_v2.h").exists()
    assert not Path(bare, "include/cublas_v2.h").exists()


def test_wheels_of_another_series_lend_nothing(offline):
    pytorch_with_its_wheels(offline, "13.2")
    offline.plan(arch="90", install=True)
    assert "cublas" in entries(offline)["13.0.2"]


def test_with_all_takes_what_the_release_has(offline):
    add_wheels(offline, nvidia_cudnn_cu13="9.24.0", nvidia_nccl_cu13="2.30.7")
    assert offline.cli("install", "13.0", "--with", "all").returncode == 0
    parts = entries(offline)["13.0.2"]
    assert {"cublas", "nvrtc", "cuobjdump", "cudnn"} < parts and "tileiras" not in parts
    assert "already installed" in offline.cli("install", "13.0", "--with", "all,curand").stderr


def test_with_all_takes_what_conda_forge_has(offline):
    add_wheels(offline, nvidia_cudnn_cu12="9.24.0", nvidia_nccl_cu12="2.30.7")
    assert offline.cli("install", "12.9", "--with", "all").returncode == 0
    [parts] = entries(offline).values()
    assert {"nvcc", "cublas", "nccl"} < parts and "cufft" not in parts


def test_build_takes_with(offline):
    source = write(Path("k.cu").absolute())
    assert offline.cli("build", source, "--toolkit", "13.0", "--with", "curand").returncode == 2
    offline.cli("build", source, "--toolkit", "13.0", "--install", "--with", "curand")
    assert "curand" in entries(offline)["13.0.2"]


def test_cudnn_comes_as_a_wheel_beside_conda_forges_nvcc(offline):
    add_wheels(offline)
    header = {"nvidia/cudnn/include/cudnn.h": offline.log}
    build_wheel(offline.root / "packages", "nvidia_cudnn_cu12", "9.24.0", header)
    assert (
        offline.cli("pin", "12.9", "--with", "cudnn", "--platform", "linux-x86_64").returncode == 0
    )
    for command in (("lock",), ("sync",)):
        assert (result := offline.cli(*command)).returncode == 0, result.stderr
    root = offline.cli("env", *H100, "--json").json["set"]["CUDA_HOME"]
    assert Path(root, "include/cudnn.h").exists() and Path(root, "bin/nvcc").exists()


def test_uv_is_planned_for_the_environment_that_it_fills(machine):
    venv.create(project := Path(".venv").absolute(), symlinks=True)
    venv.create(other := machine.root / "other", symlinks=True)

    def prefix(*words):
        planner = Planner(Machine(machine.hermetic()), parse_choice({}, arch="90"), ["uv", *words])
        return Path(planner.context.inventory.python.prefix)

    assert prefix("sync", "-p", str(other)) == prefix("pip", "install", "numpy") == project
    assert prefix("pip", "install", f"--python={other}", "numpy") == other
    assert prefix("pip", "install", "--system", "numpy") != project


@pytest.mark.parametrize("libs", [False, True])
def test_condas_folders_leave_the_flags_with_its_nvcc(machine, libs):
    prefix, new = machine.conda("12.8.93"), machine.toolkit("13.0.88")
    target = f"{prefix}/targets/x86_64-linux"
    machine.set(CONDA_PREFIX=prefix, CXXFLAGS=f"-O2 -I{prefix}/include -I{target}/include")
    machine.set(LDFLAGS=f"-L{target}/lib -L{target}/lib/stubs")
    assert "CXXFLAGS" not in machine.plan(arch="90", toolkit="12.8").changes()
    environ = machine.plan(arch="103", libs=libs).environ()
    assert environ["CXXFLAGS"] == f"-O2 -I{prefix}/include -I{new}/include"
    assert environ["LDFLAGS"].startswith(f"-L{new}/lib64 -L{new}/lib64/stubs")
    assert ("-rpath" in environ["LDFLAGS"]) == libs


def test_a_commands_files_are_read_once_for_a_plan(machine, monkeypatch):
    write(Path("requirements.txt"), "pycuda\n")
    read, original = [], pip_command.read_bytes
    monkeypatch.setattr(pip_command, "read_bytes", lambda *a: read.append(a[0]) or original(*a))
    assert set(leader(machine, "pip install -r requirements.txt").needs) == PYCUDA
    assert read == [str(Path("requirements.txt").absolute())]


def test_a_part_is_fetched_for_a_toolkit_that_cannot_borrow_it(offline):
    """Only a toolkit with an nvcc borrows, and CUDA 12's wheels have none."""
    offline.set(CUDAUP_NO_CONDA=1)
    write(offline.wheels("12.9.86", offline.site).parent / "cublas/include/cublas_v2.h")
    result = offline.cli("env", *H100, "--install", "--toolkit", "12.9", "--with", "cublas")
    assert result.returncode == 0, result.stderr
    [parts] = entries(offline).values()
    assert "cublas" in parts


@pytest.mark.parametrize(
    ("package", "flags", "is_warned"),
    [
        ("pycuda", (), True),
        ("pycuda", ("--libs",), False),
        ("causal-conv1d", (), False),  # PyTorch will have loaded them
    ],
)
def test_a_build_that_will_not_find_its_libraries_is_warned_of(machine, package, flags, is_warned):
    machine.wheels("13.0.88")
    command = (installer(machine), "pip", "install", package)
    result = machine.spawn("run", *H100, *flags, "--", *command)
    assert result.returncode == 0, result.stderr
    assert any("--libs" in warning for warning in result.warnings) == is_warned


def test_requirements_are_read_from_metadata_with_any_line_ends(machine):
    for name, end in (("a", "\n"), ("b", "\r\n"), ("c", "\r")):
        lines = ["Name: x", "Requires-Dist: torch==2.6.0 ", "", "Requires-Dist: only-in-the-text"]
        write(machine.site / f"{name}-1.dist-info/METADATA", end.join(lines))
    packages = installed_in([str(machine.site)], Binaries(Machine(machine.hermetic()), ""))
    assert [package.requires for package in packages] == [("torch==2.6.0",)] * 3


def test_the_conda_advice_leaves_out_what_the_wheels_lend(offline):
    offline.set(CUDAUP_NO_CONDA=1)
    offline.torch("12.9")
    write(offline.wheels("12.9.86", offline.site).parent / "cublas/include/cublas_v2.h")
    [fix] = {found["fix"] for found in offline.doctor("--for", "torch", *H100)["findings"]}
    assert "install 12.9 --with cusolver,cusparse " in fix
