import json
from venv import create as make_venv

import pytest
from support.machine import link, script, write


def only(machine):
    [toolkit] = machine.listing()["toolkits"]
    return toolkit


def versions(toolkit):
    return {name: part["version"] for name, part in toolkit["components"].items()}


def test_list_has_the_promised_fields(machine):
    root = machine.toolkit("12.9.86")
    assert machine.listing()["schema"] == 1
    toolkit = only(machine)
    assert (toolkit["root"], toolkit["origin"]) == (str(root), "system")
    assert (toolkit["version"], toolkit["ptx_isa"], toolkit["coherent"]) == ("12.9.86", "8.8", True)
    assert {"sm_90", "sm_90a", "sm_100f"} < set(toolkit["archs"])
    assert toolkit["components"]["ptxas"]["path"] == str(root / "bin/ptxas")
    assert versions(toolkit) == {
        **dict.fromkeys(["nvcc", "ptxas", "nvlink", "cicc", "libnvvm", "cudart"], "12.9.86"),
        "headers": "12.9",
        "libdevice": "12.9.86",
        "crt": None,
    }


def test_an_empty_machine(machine):
    assert machine.listing().items() >= {"schema": 1, "toolkits": [], "skipped": []}.items()
    assert "cudaup install" in machine.cli("list").stderr


@pytest.mark.parametrize(
    "name",
    ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_TOOLKIT_PATH", "CUDAToolkit_ROOT", "CUDAUP_PATH"],
)
def test_root_variables(machine, name):
    machine.set(**{name: f"{machine.toolkit('13.0.88', at='somewhere')}/"})
    assert only(machine)["found_by"] == [name]


def test_a_variable_that_names_a_program(machine):
    root = machine.toolkit("13.0.88", at="somewhere")
    machine.set(TRITON_PTXAS_PATH=root / "bin/ptxas")
    assert machine.roots() == [root]


@pytest.mark.parametrize(
    "body",
    [
        'exec {root}/bin/nvcc "$@"',
        '# /bin/nvcc "$@" is gone\nROOT="{root}"\n"${{ROOT}}/bin/nvcc" -ccbin g++ $@',
        'exec "$(dirname "$0")/../somewhere/bin/nvcc" "$@"',
        'here="$(cd "$(dirname "$0")" && pwd)"\nexec "$here/../somewhere/bin/nvcc" "$@"',
        'exec "${{UNSET_VARIABLE:-{root}}}/bin/nvcc" "$@"',
        'echo "#\\$ _HERE_={root}/bin"',  # a launcher that only `nvcc --dryrun` sees through
    ],
)
def test_path_through_wrappers(machine, body):
    root = machine.toolkit("13.0.88", at="somewhere")
    script(machine.bin / "nvcc", body.format(root=root))
    assert machine.roots() == [root]


def test_one_toolkit_however_many_links(machine):
    root = machine.toolkit("13.0.88", at="usr/local/cuda-13.0")
    alternative = link(machine.root / "etc/alternatives/cuda", root)
    default = link(machine.root / "usr/local/cuda", alternative)
    link(machine.bin / "ptxas", default / "bin/ptxas")
    link(machine.root / "farm/bin/ptxas", root / "bin/ptxas")
    machine.put_on_path(default / "bin")
    machine.set(CUDA_HOME=default, CUDA_PATH=machine.root / "farm")
    machine.set(CUDA_ROOT=root / "targets/x86_64-linux")
    assert machine.roots() == [root]


def test_standard_locations_and_no_system(machine):
    places = ["usr/local/cuda-13.4", "opt/cuda", "opt/nvidia/hpc_sdk/Linux_x86_64/25.7/cuda/12.9"]
    builds = ["13.4.92", "13.0.88", "12.9.86"]
    roots = [machine.toolkit(build, at) for build, at in zip(builds, places, strict=True)]
    assert machine.roots() == roots
    assert machine.listing()["toolkits"][2]["origin"] == "hpc-sdk"
    machine.set(CUDAUP_NO_SYSTEM=1)
    assert machine.roots() == []


def test_arm(machine):
    machine.cpu = "aarch64"
    root = machine.toolkit("13.0.88", "usr/local/cuda-13.0", target="sbsa-linux")
    (root / "lib64").unlink()
    sdk = machine.toolkit("12.9.86", "opt/nvidia/hpc_sdk/Linux_aarch64/25.7/cuda/12.9")
    assert machine.roots() == [root, sdk]
    assert "sbsa-linux" in machine.listing()["toolkits"][0]["components"]["cudart"]["path"]


def test_windows(machine):
    machine.system = "windows"
    machine.set(USERPROFILE=machine.root / "home")
    usual = machine.root / "Program Files/NVIDIA GPU Computing Toolkit/CUDA/v13.0"
    other, wheel = machine.root / "D/cuda", machine.site / "nvidia/cuda_nvcc"
    for root, build in ((usual, "13.0.88"), (other, "12.9.86"), (wheel, "12.4.131")):
        machine.program(root / "bin/ptxas.exe", build)
    write(usual / "bin/x64/cudart64_13.dll")
    write(wheel / "nvvm/bin/nvvm64_40_0.dll")
    write(machine.site / "nvidia/cuda_runtime/bin/cudart64_12.dll")
    machine.set(PROGRAMFILES=machine.root / "Program Files", CUDA_PATH_V12_9=other)
    found = {each["root"]: set(each["components"]) for each in machine.listing()["toolkits"]}
    assert found == {
        str(usual): {"ptxas", "cudart"},
        str(other): {"ptxas"},
        str(wheel): {"ptxas", "libnvvm", "cudart"},
    }


def test_debian_is_one_toolkit(machine):
    usr = machine.debian("11.8.89")
    assert machine.roots() == [usr]
    link(machine.bin / "nvcc", usr / "bin/nvcc")
    machine.set(CUDA_HOME=usr / "lib/cuda")
    toolkit = only(machine)
    assert toolkit["origin"] == "debian"
    assert {"nvcc", "ptxas", "cicc", "libdevice", "libnvvm", "headers"} < set(toolkit["components"])


def test_conda_prefixes(machine):
    active, other = machine.conda("12.8.93"), machine.conda("12.4.131", at="envs/old")
    machine.set(CONDA_PREFIX=active)
    write(machine.root / "home/.conda/environments.txt", f"{other}\n/gone\n")
    assert machine.roots() == [active, other]
    toolkit = machine.listing()["toolkits"][0]
    assert (toolkit["origin"], versions(toolkit)["libdevice"]) == ("conda", "12.8.93")


def test_wheels_of_two_majors_in_one_environment(machine):
    new, old = machine.wheels("13.0.88", machine.site), machine.wheels("12.9.86", machine.site)
    machine.distribution("cuda_toolkit", "13.0.2")
    toolkits = machine.listing()["toolkits"]
    assert [each["root"] for each in toolkits] == [str(new), str(old)]
    assert [set(versions(each).values()) for each in toolkits] == [{"13.0.88"}, {"12.9.86"}]
    assert [each["release"] for each in toolkits] == ["13.0.2", None]


def test_one_folder_can_mix_releases(machine):
    machine.wheels("13.0.88", nvvm="13.4.92")
    toolkit = only(machine)
    assert not toolkit["coherent"]
    assert (versions(toolkit)["ptxas"], versions(toolkit)["libdevice"]) == ("13.0.88", "13.4.92")
    assert "mixes nvcc 13.0.88 with cicc 13.4.92" in machine.cli("list").stdout


@pytest.mark.parametrize(("linker", "coherent"), [("13.5.79", True), ("13.0.88", False)])
def test_nvjitlink_may_be_newer_only(machine, linker, coherent):
    write(machine.wheels("13.2.86", machine.site) / "lib/libnvJitLink.so.13")
    machine.distribution("nvidia_nvjitlink", linker)
    assert only(machine)["coherent"] is coherent


def test_version_json(machine):
    packages = {"cuda": {"version": "12.8.1"}, "cuda_nvcc": {"version": "12.8.93"}}
    manifest = write(machine.toolkit("12.8.93") / "version.json", json.dumps(packages))
    assert (only(machine)["release"], versions(only(machine))["libdevice"]) == ("12.8.1", "12.8.93")
    manifest.write_text("[1, 2")
    assert (only(machine)["release"], only(machine)["coherent"]) == (None, True)


def test_frameworks_bundles_are_private_and_nothing_is_imported(machine):
    machine.triton("3.6.0")
    machine.torch("13.0", ptxas="13.0.88")
    torch, triton = machine.listing()["toolkits"]
    assert (torch["origin"], torch["private"], triton["private"]) == ("torch", True, True)
    assert versions(triton) == {"ptxas": "12.8.93", "ptxas-blackwell": "12.9.86", "libdevice": None}
    assert triton["coherent"]


def test_another_python_and_its_pth_files(machine):
    venv = machine.root / "venv"
    make_venv(venv, symlinks=True)
    [site] = venv.glob("lib/*/site-packages")
    inside = machine.wheels("12.9.86", site)

    def roots():
        return [t["root"] for t in machine.cli("list", "--json", "--python", venv).json["toolkits"]]

    assert machine.roots() == []
    assert roots() == [str(inside)]
    elsewhere = machine.wheels("13.0.88", machine.root / "elsewhere")
    write(site / "more.pth", str(machine.root / "elsewhere"))
    assert roots() == [str(elsewhere), str(inside)]


def test_a_version_managers_shim_is_asked_again_when_its_choice_changes(machine):
    for name in ("one", "two"):
        make_venv(machine.root / name, symlinks=True)
    [site] = machine.root.glob("two/lib/*/site-packages")
    root = machine.wheels("12.9.86", site)
    script(machine.bin / "python", f'exec {machine.root}/$PYENV_VERSION/bin/python "$@"')
    machine.set(PYENV_VERSION="one")
    assert machine.roots() == []
    machine.set(PYENV_VERSION="two")
    assert machine.roots() == [root]


def test_a_teams_store_and_a_newer_format(machine):
    entry = machine.root / "team/toolkits/linux-x86_64/13.0.2"
    root = machine.wheels("13.0.88", entry / "site")
    manifest = write(entry / "cudaup-toolkit.json", '{"format": 1}')
    machine.search(machine.root / "team")
    assert (only(machine)["root"], only(machine)["origin"]) == (str(root), "store")
    manifest.write_text('{"format": 3}')
    assert machine.roots() == []
    assert "newer cudaup" in machine.listing()["skipped"][0]["problem"]


def test_a_release_after_cudaup(machine):
    machine.wheels("14.0.21")
    assert "sm_130a" in only(machine)["archs"]
    assert str(machine.plan(arch="sm_130", consumers="nvcc").toolkit.version) == "14.0.21"
