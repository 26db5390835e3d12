"""A project's .venv is read without running its Python, and must come out as that Python says."""

import json
import subprocess
import venv

import pytest
from support.machine import write

from cudaup.inventory.project_python import project_venv
from cudaup.system.machine import Machine

KEY = "include-system-site-packages"


@pytest.fixture
def folder(machine, monkeypatch):
    venv.create(folder := machine.root / "project/.venv", symlinks=True)
    monkeypatch.chdir(folder.parent)
    return folder


def assert_read_as_python_does(machine, folder):
    code = "import json, sys; print(json.dumps(sys.path))"
    path = json.loads(subprocess.check_output([folder / "bin/python", "-I", "-c", code]))
    python = project_venv(Machine(machine.hermetic()), []).python
    # The system's own .pth files may add folders that do not exist or are not read.
    sites = [entry for entry in path if entry.endswith("-packages")]
    assert bool(python.sites[1:]) == bool(sites[1:])
    own = [entry for entry in path if entry.startswith(str(folder))]
    assert [entry for entry in python.path if entry.startswith(str(folder))] == own


@pytest.mark.parametrize(
    "line",
    [f"{KEY} = false", f"{KEY}=TRUE", f" {KEY.upper()} = true", f'{KEY} = "true"', "no setting"],
)
@pytest.mark.parametrize("ending", ["\n", "\r"])
def test_pyvenv_cfg(machine, folder, line, ending):
    settings = folder / "pyvenv.cfg"
    [home] = [text for text in settings.read_text().splitlines() if text.startswith("home")]
    settings.write_text(f"{home}\nprompt = a{ending}{line}{ending}")
    assert_read_as_python_does(machine, folder)


def test_pth_files(machine, folder):
    [site] = folder.glob("lib/*/site-packages")
    for name in ("imported", "# comment", "import os", "import\tos", "other"):
        (site / name).mkdir()
    write(site / "a.pth", "imported\n# comment\nimport os\nimport\tos\n\nother \r\ngone\n")
    assert_read_as_python_does(machine, folder)
