"""The fake Windows layout against NVIDIA's win_amd64 wheels, whose programs cannot run here."""

import json
import shutil

import pytest
from support.windows import WHEELS, FakeWindows, real_wheels

# The packages that hold the compilers. The libraries' wheels are too large for what they would add.
PACKAGES = {
    "12.9.86": ("nvidia-cuda-nvcc-cu12==12.9.86", "nvidia-cuda-runtime-cu12==12.9.79"),
    "13.4.92": [f"nvidia-{n}==13.4.92" for n in ("cuda-nvcc", "nvvm", "cuda-crt", "cuda-runtime")],
}


@pytest.fixture(params=PACKAGES)
def build(request):
    return request.param


@pytest.fixture
def site(build):
    return real_wheels(build, *PACKAGES[build])


def test_each_fake_file_is_in_its_real_wheel(build, site):
    contents = json.loads((site / "contents.json").read_text())
    assert len(contents) == len(PACKAGES[build])
    for package, names in contents.items():
        assert {f"nvidia/{name}" for name in WHEELS[int(build[:2])][package].split()} <= set(names)


def test_the_real_tree_gives_the_fake_trees_components(build, site, tmp_path):
    def components(machine):
        [toolkit] = machine.listing()["toolkits"]
        paths = {name: each["path"] for name, each in toolkit["components"].items()}
        return {name: path.partition("/nvidia/")[2] for name, path in paths.items()}

    fake, real = FakeWindows(tmp_path / "fake"), FakeWindows(tmp_path / "real")
    fake.wheels(build)
    real.search(site)
    absent = ("nvrtc", "nvjitlink", "tileiras")
    assert components(real) == {k: v for k, v in components(fake).items() if k not in absent}


@pytest.mark.parametrize(("msvc", "status"), [("19.16", 3), ("19.50", 0), ("19.60", 3)])
def test_msvc_limits_come_from_the_real_header(tmp_path, msvc, status):
    machine = FakeWindows(tmp_path)
    header = "include/crt/host_config.h"
    real = real_wheels("13.4.92", *PACKAGES["13.4.92"]) / "nvidia/cu13"
    shutil.copy(real / header, machine.wheels("13.4.92") / header)
    machine.cl(machine.bin, msvc)
    result = machine.cli("env", "--for", "nvcc", "--arch", "90")
    assert result.returncode == status
    assert ("takes msvc" in result.stderr) == bool(status)
