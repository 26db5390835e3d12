import os
import sys
import types
import warnings
from pathlib import Path

import pytest
from support.machine import write

import cudaup


@pytest.fixture
def here(machine, monkeypatch):
    """Make the fake machine this process's own."""
    machine.wheels("12.9.86")
    machine.toolkit("13.0.88")
    machine.triton("3.4.0")
    machine.torch(cuda="13.0")
    monkeypatch.setattr(os, "environ", machine.hermetic())
    monkeypatch.syspath_prepend(machine.site)
    return machine


def test_importing_cudaup_loads_nothing_else(machine):
    code = "import cudaup, sys; print([m for m in sys.modules if m.startswith('cudaup')])"
    assert machine.spawn("-c", code, program=[sys.executable]).stdout == "['cudaup']\n"
    assert all(getattr(cudaup, name) for name in cudaup.__all__)


def test_toolkits(here):
    found = cudaup.toolkits()
    assert [(str(each.version), each.origin) for each in found] == [
        ("13.0.88", "system"),
        ("12.9.86", "wheel"),
        ("12.8.93", "triton"),
    ]
    assert found[0].version >= (13,)
    assert cudaup.resolve(arch=90, toolkit=found[1]).toolkit.root == found[1].root


def test_resolve_changes_nothing_and_activate_applies_it_once(here):
    before = dict(os.environ)
    planned = cudaup.resolve(arch="sm_103").environ()
    assert os.environ == before
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for _ in range(2):
            cudaup.activate(arch="sm_103")
            assert os.environ == planned
    assert "12.9.86" in planned["TRITON_PTXAS_PATH"]


@pytest.mark.parametrize(
    ("module", "consumer"),
    [
        ("triton", "triton"),
        ("torch.utils.cpp_extension", "torch"),
        ("torch.compiler.config", "torch"),
    ],
)
def test_activate_names_the_consumer_that_it_is_too_late_for(here, monkeypatch, module, consumer):
    monkeypatch.setitem(sys.modules, module, types.ModuleType(module))
    before = dict(os.environ)
    with pytest.raises(cudaup.RefusedError, match=f"too late for {consumer}"):
        cudaup.activate(arch="sm_103", strict=True)
    assert os.environ == before
    with pytest.warns(cudaup.CudaupWarning, match=f"too late for {consumer}") as caught:
        cudaup.activate(arch="sm_103")
    assert [each.filename for each in caught] == [__file__]


def test_it_is_never_too_late_to_change_nothing(here, monkeypatch):
    cudaup.activate(arch="sm_103")
    monkeypatch.setitem(sys.modules, "triton", types.ModuleType("triton"))
    assert cudaup.activate(arch="sm_103", strict=True).warnings == ()


def test_the_three_classes_of_build_failure_are_distinct():
    classes = (cudaup.NvccMissingError, cudaup.HostCompilerMissingError, cudaup.BuildError)
    for each in classes:
        assert [other for other in classes if issubclass(each, other)] == [each]
        assert issubclass(each, cudaup.CudaupError)


def test_pytest_does_not_warn_that_cudaup_was_imported_before_it(machine, tmp_path):
    """It would for an installed copy, all of whose modules it wants to rewrite."""
    site = tmp_path / "installed"
    info = site / "copy-1.dist-info"
    write(info / "METADATA", "Name: copy\nVersion: 1\n")
    write(info / "entry_points.txt", "[pytest11]\ncudaup = cudaup.pytest_plugin\n")
    write(info / "RECORD", "cudaup/__init__.py,,\n")
    write(site / "cudaup/__init__.py", Path(cudaup.__file__).read_text())
    write(site / "cudaup/pytest_plugin.py")
    machine.set(PYTHONPATH=site)
    code = "import cudaup, pytest; pytest.main(['-pno:xdist', '-pno:hypothesispytest'])"
    result = machine.spawn("-c", code, program=[sys.executable], cwd=site)
    assert "no tests ran" in result.stdout and "already imported" not in result.stdout
