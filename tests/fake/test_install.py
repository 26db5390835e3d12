"""Installing, from a folder of fake packages. tests/real has pip, uv and the network."""

import json
import shutil
from pathlib import Path

import pytest
from support.index import contents, manifest, shelf, stored
from support.machine import findings, script, uses, write

from cudaup.system.files import disk_use


def installed(machine, *arguments):
    return machine.cli("install", *arguments, "--json").json["toolkits"][0]


def test_releases_stand_side_by_side_and_an_incomplete_patch_is_passed_over(offline):
    result = offline.cli("install", "13.0.1", "13.4")
    assert result.returncode == 0, result.stderr
    assert "CUDA 13.4.3 (nvidia-cuda-crt==13.4.99.*); taking 13.4.2" in result.stderr
    assert "NVIDIA's licence" in result.stderr
    assert stored(offline) == ["13.0.1", "13.4.2"]
    assert [Path(line) for line in reversed(result.stdout.splitlines())] == offline.roots()


@pytest.mark.parametrize(
    ("spec", "release"),
    [("13", "13.4.2"), ("13.0.88", "13.0.2"), (">=12.8,<13", "12.9.2"), ("<13.3", "13.0.2")],
)
def test_a_spec_gets_the_newest_release_that_it_admits(offline, spec, release):
    assert installed(offline, spec)["release"] == release
    offline.set(CUDAUP_PACKAGES=offline.bin)
    assert "already installed" in offline.cli("install", spec).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["13.1"], 3, "holds no wheel of cuda-toolkit"),
        (["13.3"], 3, "mixes"),
        (["10.2"], 3, "NVIDIA has no wheels of CUDA 10.2"),
        (["13.0", "--with", "cufft"], 3, "has no wheel of cufft"),
        (["13.0", "--with", "tensorrt"], 2, "unknown part 'tensorrt'"),
        (["./cuda"], 2, "not the path"),
        (["13.0", "--from", "nowhere"], 2, "does not exist"),
        ([], 2, "nothing to install"),
    ],
)
def test_a_failed_install_leaves_nothing(offline, arguments, status, message):
    result = offline.cli("install", *arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
    assert stored(offline) == []


def test_cuda_12_has_an_nvcc_only_with_the_conda_extra(offline):
    offline.set(CUDAUP_NO_CONDA=1)
    result = offline.cli("install", "12.9", "--json")
    [wheels] = result.json["toolkits"]
    assert "nvcc" not in wheels["components"]
    assert "no nvcc" in result.stderr
    assert "`conda` extra" in result.stderr
    assert offline.cli("install", "12.9", "--with", "nvcc").returncode == 3

    offline.set(CUDAUP_NO_CONDA=0)
    full = installed(offline, "12.9")
    assert (full["origin"], full["release"]) == ("store", "12.9.1")
    assert full["components"]["nvcc"]["version"] == "12.9.86"
    assert stored(offline) == ["12.9.1", "12.9.1+2"]
    root = Path(full["root"])
    assert (root / "lib/cudart.pc").read_text() == f"at={root}"
    assert not (root / "lib/libgcc_s.so.1").exists()
    assert uses(offline.plan(arch="90", toolkit="12.9", consumers="nvcc"), "nvcc") == ["12.9.86"]


def test_a_release_that_conda_forge_lacks_comes_as_wheels_with_a_note(offline):
    result = offline.cli("install", "12.8")
    assert result.returncode == 0
    assert "conda-forge has no nvcc 12.8" in result.stderr
    assert manifest(offline, "12.8.1")["layout"] == "wheel"


@pytest.mark.parametrize("spec", ["12.9", "13.4"])
def test_minimal_takes_the_assembler_and_libdevice_alone(offline, spec):
    assert set(installed(offline, spec, "--minimal")["components"]) == {"ptxas", "libdevice"}


@pytest.mark.parametrize("spec", ["12.9", "13.0"])
def test_parts_join_the_toolkit_where_it_is(offline, spec):
    root = Path(installed(offline, spec)["root"])
    before = contents(root)
    assert Path(installed(offline, spec, "--with", "cuSOLVER, libnvrtc")["root"]) == root
    headers = {path.name for path in root.rglob("*.h")}
    assert {"cusolverDn.h", "cublas_v2.h", "cusparse.h", "nvrtc.h"} <= headers
    assert "curand_kernel.h" not in headers
    assert before.items() <= contents(root).items()
    assert len(stored(offline)) == 1
    assert "already installed" in offline.cli("install", spec, "--with", "cublas").stderr
    offline.set(CUDAUP_NO_CONDA=1)
    said = offline.cli("install", spec, "--with", "curand").stderr
    assert ("needs packages from conda-forge" in said) == (spec == "12.9")


def test_a_minimal_toolkit_grows_into_a_whole_one(offline):
    root = installed(offline, "13.4", "--minimal")["root"]
    full = installed(offline, "13.4")
    assert full["root"] == root
    assert {"nvcc", "cicc", "libnvvm", "headers", "tileiras"} <= set(full["components"])
    assert "already installed" in offline.cli("install", "13.4", "--minimal").stderr


@pytest.mark.parametrize(("no_conda", "version"), [(0, "13.0.85"), (1, "13.2.86")])
def test_a_disassembler_that_has_no_wheel_of_its_release(offline, no_conda, version):
    offline.set(CUDAUP_NO_CONDA=no_conda)
    result = offline.cli("install", "13.0", "--with", "cuobjdump", "--json")
    assert result.json["toolkits"][0]["components"]["cuobjdump"]["version"] == version
    assert ("taking 13.2's" in result.stderr) == bool(no_conda)


@pytest.mark.parametrize(
    "damage", ["bin/ptxas", "include/crt/math_functions.h", "../../../cudaup-toolkit.json"]
)
def test_a_damaged_toolkit_and_debris_are_replaced(offline, damage):
    root = Path(installed(offline, "13.0")["root"])
    if damage == "bin/ptxas":
        script(root / damage, "exit 1")
    else:
        (root / damage).unlink()
    (shelf(offline) / ".partial-left/site").mkdir(parents=True)
    toolkit = installed(offline, "13.0")
    assert (toolkit["problems"], (root / damage).exists()) == ([], True)
    assert stored(offline) == ["13.0.2"]


def test_an_unwritable_store(offline):
    offline.set(CUDAUP_HOME=offline.log / "store")
    result = offline.cli("install", "13.0")
    assert result.returncode == 3
    assert "cannot write to the store" in result.stderr


def test_a_store_of_format_1_opens_and_grows(offline):
    entry = shelf(offline) / "13.0.2"
    offline.wheels("13.0.88", entry / "site")
    offline.distribution("cuda_toolkit", "13.0.2", entry / "site")
    names = ("nvidia_cuda_nvcc", "nvidia_nvvm", "nvidia_cuda_crt", "nvidia_cuda_runtime")
    packages = {"cuda_toolkit": "13.0.2", **dict.fromkeys(names, "13.0.88")}
    old = {"format": 1, "release": "13.0.2", "packages": packages}
    write(entry / "cudaup-toolkit.json", json.dumps(old))
    before = contents(entry / "site")

    assert "already installed" in offline.cli("install", "13.0").stderr
    assert offline.listing()["toolkits"][0]["disk_bytes"] > 0
    root = Path(installed(offline, "13.0", "--with", "cublas")["root"])
    assert (root / "include/cublas_v2.h").exists()
    assert before.items() <= contents(entry / "site").items()
    assert (stored(offline), manifest(offline, "13.0.2")["format"]) == (["13.0.2"], 2)


def test_a_toolkit_of_a_newer_format_is_neither_used_nor_touched(offline):
    installed(offline, "13.0")
    write(shelf(offline) / "13.0.2/cudaup-toolkit.json", '{"format": 3}')
    before = contents(shelf(offline) / "13.0.2")
    assert "format 3 by a newer cudaup" in offline.listing()["skipped"][0]["problem"]
    for command in ("install", "uninstall"):
        result = offline.cli(command, "13.0")
        assert result.returncode == 3
        assert "format 3 by a newer cudaup; upgrade cudaup" in result.stderr
    assert contents(shelf(offline) / "13.0.2") == before


def test_available_lists_what_the_source_has(offline):
    installed(offline, "13.0")
    offers = {
        each["release"]: each
        for each in offline.cli("list", "--available", "--json").json["available"]
    }
    assert [offers[each]["nvcc"] for each in ("13.0.2", "12.9.1", "12.8.1")] == [
        "wheel",
        "conda",
        None,
    ]
    assert [release for release, each in offers.items() if each["installed"]] == ["13.0.2"]
    assert "12.4.1" not in offers
    assert "13.0    wheel  sm_75-121  13.0.2* 13.0.1\n" in offline.cli("list", "--available").stdout


def test_a_downloaded_folder_serves_an_install_with_no_other_source(offline):
    folder = offline.root / "my packages"
    wanted = ("12.9", "13.0", "--with", "cublas")
    assert offline.cli("download", *wanted, "--to", folder).returncode == 0
    assert stored(offline) == []
    assert not list(folder.glob(".*")) + list(folder.rglob("*libgcc*"))
    offline.set(CUDAUP_PACKAGES=offline.bin)
    toolkits = offline.cli("install", *wanted, "--from", folder, "--json").json["toolkits"]
    assert [each["components"]["nvcc"]["version"] for each in toolkits] == ["12.9.86", "13.0.88"]
    result = offline.cli("install", "13.0", "--with", "curand", "--from", folder)
    assert result.returncode == 3
    assert "cudaup download" in result.stderr


def test_packages_are_downloaded_for_another_platform(offline):
    offline.cli("download", "13.0", "--platform", "windows-x86_64", "--to", "win")
    tags = {path.stem.rpartition("-")[2] for path in Path("win").iterdir()}
    assert tags == {"any", "win_amd64"}


def test_a_damaged_file_in_the_folder_is_named_and_downloaded_again(offline):
    offline.cli("download", "13.0", "--to", "packages")
    [wheel] = Path("packages").glob("nvidia_nvvm-*")
    wheel.write_bytes(wheel.read_bytes().replace(b"13.0.88", b"13.0.99", 1))
    result = offline.cli("install", "13.0", "--from", "packages")
    assert (result.returncode, stored(offline)) == (3, [])
    assert f"{wheel.name} is damaged" in result.stderr
    offline.cli("download", "13.0", "--to", "packages")
    assert offline.cli("install", "13.0", "--from", "packages").returncode == 0


def test_nothing_is_fetched_unasked_or_unneeded(offline):
    assert offline.cli("env", "--arch", "90", "--for", "nvcc").returncode == 3
    offline.triton("3.9.0")
    offline.plan(arch="103", install=True)
    assert stored(offline) == []


def test_install_flag_fits_each_consumer_and_the_driver(offline):
    offline.triton("3.4.0")
    offline.set(CUDAUP_NO_CONDA=1)
    plan = offline.plan(arch="103", driver="13.0", consumers="triton,nvcc", install=True)
    assert stored(offline) == ["12.9.1", "13.0.2"]
    assert (uses(plan, "triton"), uses(plan, "nvcc")) == (["12.9.86"], ["13.0.88"])
    assert manifest(offline, "12.9.1")["parts"] == ["ptxas"]


def test_install_flag_follows_pytorch_past_a_mixed_environment(offline):
    offline.torch(cuda="13.0")
    offline.distribution("flashinfer_python", "0.7.0")
    offline.wheels("13.0.88", offline.site, nvvm="13.4.92")
    plan = offline.plan(arch="90", install=True, strict=True)
    assert (stored(offline), plan.toolkit.origin) == (["13.0.2"], "store")
    root = Path(plan.environ()["CUDA_HOME"])
    for needed in ("cusolverDn.h", "cusparse.h", "curand_kernel.h", "nvrtc.h"):
        assert (root / "include" / needed).exists()
    assert (root / "lib64/stubs/libcuda.so").read_bytes().startswith(b"\x7fELF")


def test_a_consumer_that_needs_a_later_release_does_not_take_pytorch_along(offline):
    offline.torch(cuda="13.0")
    offline.cutile_python()
    plan = offline.plan(arch="90", driver="13.4", install=True)
    assert (uses(plan, "torch"), uses(plan, "cutile")) == (["13.0.88"], ["13.4.92"])


def test_install_for_a_cu12_pytorch_takes_conda_forges_nvcc(offline):
    offline.torch(cuda="12.9")
    offline.set(CUDAUP_NO_CONDA=1)
    refusal = offline.cli("install", "--for", "torch", "--arch", "90")
    assert refusal.returncode == 3
    assert "unset CUDAUP_NO_CONDA && cudaup install 12.9" in refusal.stderr
    offline.set(CUDAUP_NO_CONDA=0)
    toolkit = installed(offline, "--for", "torch", "--arch", "90")
    assert toolkit["components"]["nvcc"]["version"] == "12.9.86"
    assert list(Path(toolkit["root"]).rglob("cusolverDn.h"))


def test_install_for_adds_the_parts_to_the_release_that_a_spec_names(offline):
    offline.torch(cuda="13.0")
    installed(offline, "13.4", "--for", "torch", "--arch", "90")
    assert "cusolver" in manifest(offline, "13.4.2")["parts"]


def test_install_flag_adds_missing_parts_to_a_stored_toolkit(offline):
    installed(offline, "13.0")
    offline.torch(cuda="13.0")
    offline.plan(arch="90", install=True)
    assert "cublas" in manifest(offline, "13.0.2")["parts"]


def test_a_toolkit_that_lacks_parts_is_left_alone_and_gets_a_stored_twin(offline):
    system = offline.toolkit("13.0.88")
    offline.set(CUDA_HOME=system)
    offline.torch(cuda="13.0")
    before = contents(system)
    assert offline.plan(arch="90").environ()["CUDA_HOME"] == str(system)
    for install in (True, False):
        root = Path(offline.plan(arch="90", install=install).environ()["CUDA_HOME"])
        assert (root / "include/cublas_v2.h").exists()
    assert contents(system) == before


def test_doctors_fix_adds_the_missing_parts(offline):
    installed(offline, "13.0")
    offline.distribution("flashinfer_python", "0.7.0")
    write(offline.bin / "ninja", executable=True)
    offline.environ = offline.plan(arch="90").environ()
    offline.paste(findings(offline.doctor("--arch", "90"))["toolkit-incomplete"]["fix"] + " >&2")
    assert findings(offline.doctor("--arch", "90")) == {}


@pytest.mark.parametrize(
    ("choice", "release"),
    [
        ({"toolkit": "13.0.1"}, "13.0.1"),
        ({"toolkit": "<13"}, "12.9.2"),
        ({"driver": "13.4"}, "13.4.2"),
    ],
)
def test_install_flag_with_no_consumer_fetches_a_whole_main_toolkit(offline, choice, release):
    toolkit = offline.plan(arch="90", install=True, **choice).toolkit
    assert str(toolkit.release) == release
    assert "nvcc" in toolkit.components


@pytest.mark.parametrize("choice", [{}, {"toolkit": "13.4"}, {"consumers": "nvcc"}])
def test_install_flag_completes_a_minimal_toolkit(offline, choice):
    installed(offline, "13.4", "--minimal")
    plan = offline.plan(arch="90", driver="13.4", install=True, **choice)
    assert (stored(offline), uses(plan, "nvcc")) == (["13.4.2"], ["13.4.92"])


def test_a_shared_store_satisfies_an_install_and_is_never_added_to(offline):
    installed(offline, "13.0")
    team = Path(shutil.move(offline.root / "store", offline.root / "team"))
    offline.search(team)
    before = contents(team)
    assert Path(installed(offline, "13.0")["root"]).is_relative_to(team)
    assert Path(installed(offline, "13.0", "--with", "cublas")["root"]).is_relative_to(
        shelf(offline)
    )
    assert contents(team) == before


@pytest.mark.parametrize("has_own_toolkit", [False, True])
def test_with_gives_the_plans_toolkit_the_parts(offline, has_own_toolkit):
    if has_own_toolkit:
        offline.set(CUDA_HOME=offline.toolkit("13.0.88"))
    flags = ("--arch", "90", "--driver", "13.0", "--with", "nvrtc", "--json")
    assert offline.cli("env", *flags).returncode == 2
    root = Path(offline.cli("env", "--install", *flags).json["set"]["CUDA_HOME"])
    assert ((root / "include/nvrtc.h").exists(), stored(offline)) == (True, ["13.0.2"])


def test_a_stored_cuda_12_with_no_nvcc_leads_to_the_extra(offline):
    offline.set(CUDAUP_NO_CONDA=1)
    installed(offline, "12.9", "--minimal")
    refusal = offline.cli("which", "nvcc", "--toolkit", "12", "--arch", "90").stderr
    assert "unset CUDAUP_NO_CONDA && cudaup install 12.9" in refusal


def test_the_python_api_names_the_licence(offline, capsys):
    offline.plan(arch="90", toolkit="13.0", install=True)
    assert "under NVIDIA's licence" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [("13",), ("13.0", "--with", "cublas")])
def test_an_install_walks_the_files_of_one_stored_toolkit_once(offline, monkeypatch, arguments):
    offline.cli("install", "13.0.1", "13.0.2", "13.4")
    walked = []
    monkeypatch.setattr(
        "cudaup.store.installed.disk_use", lambda path: walked.append(path) or disk_use(path)
    )
    installed(offline, *arguments)
    assert len(walked) == 1
