"""A broken environment is named, repaired from a folder of packages, and then runs."""

import json
import os
import shlex
import shutil
import venv
import zipfile
from importlib.metadata import PackageNotFoundError, distribution

from packaging.requirements import Requirement
from support.machine import CUDAUP

# Another way to start cudaup, such as a tool that has a Python of its own.
TOOL = shlex.split(os.environ.get("CUDAUP_TEST_TOOL", "")) or CUDAUP
JOB = "import torch; print(int(torch.ones(8, device='cuda').mul(3).sum()))"


def with_dependencies(name, extras=(), found=None):
    found = {} if found is None else found
    try:
        package = found[name] = distribution(name)
    except PackageNotFoundError:
        return found
    for needed in map(Requirement, package.requires or ()):
        marker = needed.marker
        is_wanted = not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras))
        if is_wanted and needed.name not in found:
            with_dependencies(needed.name, needed.extras, found)
    return found


def files_of(package):
    return [file for file in package.files if ".." not in file.parts and file.locate().is_file()]


def pack(package, folder):
    """The wheel that it was installed from, made again, since the machine may be offline."""
    tag = package.read_text("WHEEL").rpartition("Tag: ")[2].split()[0]
    folder.mkdir()
    name = f"{package.name.replace('-', '_')}-{package.version}-{tag}.whl"
    with zipfile.ZipFile(folder / name, "w") as wheel:
        for file in files_of(package):
            wheel.write(file.locate(), str(file))


def test_pytorch_that_has_lost_a_library(call, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    [site] = tmp_path.glob("env/lib/*/site-packages")
    python = tmp_path / "env/bin/python"
    for name, package in {**with_dependencies("torch"), **with_dependencies("pip")}.items():
        if name.startswith("nvidia-cusparselt"):
            pack(package, tmp_path / "packages")
            continue
        for file in files_of(package):
            (site / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file.locate(), site / file)
    assert "libcusparseLt" in call(python, "-c", JOB, status=1).stderr

    doctor = (*TOOL, "doctor", "--python", python, "--json")
    findings = json.loads(call(*doctor, status=1).stdout)["findings"]
    errors = [finding for finding in findings if finding["severity"] == "error"]
    assert [error["code"] for error in errors] == ["library-not-found"]
    assert "libcusparseLt" in json.dumps(errors)

    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": tmp_path / "packages"}
    print(call(*TOOL, "fix", "--python", python, "--yes", **offline).stdout)
    assert call(python, "-c", JOB).stdout == "24\n"
    call(*doctor)
