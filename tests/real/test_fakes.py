"""The fakes, and the tables that stand for releases not yet installed, against the originals."""

import pytest
from support import toolchains
from support.machine import FakeMachine

from cudaup import toolkits
from cudaup.model.catalog import installable

RELEASES = ["11.8.0", "12.0.1", "12.4.1", "12.9.1", "13.0.2", "13.1.1", "13.2.2", "13.4.2"]


def found_in(machine):
    [toolkit] = toolkits(environ=machine.hermetic(), python=toolchains.python())
    return toolkit


def described(toolkit):
    parts = {
        name: (part.version and part.version.series, part.archs, part.ptx_isa, part.problem)
        for name, part in toolkit.components.items()
        if name not in ("nvjitlink", "cuobjdump", "nvdisasm", "crt")
    }
    crt = toolkit.components.get("crt")
    return (
        parts,
        crt and [crt.host_limits.get(name) for name in ("gcc", "glibc")],
        toolkit.origin,
        toolkit.flaws,
        toolkit.coherent,
    )


@pytest.mark.parametrize("release", RELEASES)
def test_wheels(machine, release):
    machine.search(toolchains.cuda_site(release))
    original = found_in(machine)
    fake = FakeMachine(machine.root / "fake")
    fake.wheels(str(original.version))
    assert described(found_in(fake)) == described(original)

    [offer] = [each for each in installable() if str(each.release) == release]
    assert (offer.version, offer.release) == (original.version, original.release)
    for name, part in offer.components.items():
        assert set(part.archs) == set(original.components[name].archs)
        assert part.host_limits == original.components[name].host_limits


@pytest.mark.parametrize("series", ["12.4", "12.8"])
def test_conda(machine, series):
    machine.search(toolchains.conda_cuda(series))
    original = found_in(machine)
    fake = FakeMachine(machine.root / "fake")
    fake.search(fake.conda(str(original.version)))
    assert described(found_in(fake)) == described(original)


@pytest.mark.parametrize("version", ["3.1.0", "3.3.1", "3.4.0", "3.6.0", "3.9.0"])
def test_tritons_bundles(machine, version):
    machine.search(toolchains.triton(version))
    fake = FakeMachine(machine.root / "fake")
    fake.triton(version)
    left_out = found_in(machine).components.keys() - found_in(fake).components.keys()
    assert left_out == {"cuobjdump", "nvdisasm"}
    for name, part in found_in(fake).components.items():
        assert part[2:] == found_in(machine).components[name][2:]
