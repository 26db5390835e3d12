"""The manual's examples, run as they are written.

Compilers and Triton are real. Downloads come from the fake index, and the reader's own programs
and launchers are stand-ins.
"""

import re
import shutil
import sys
from pathlib import Path

import pytest
from support import published, toolchains
from support.machine import link, script, write
from support.ptx import ptx

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
# In an example that shows its output, these exit with 1 by design.
FINDS_FAULTS = ("python examples/", "cudaup doctor", "cudaup check")
# Their output depends on nothing that the stand-ins change.
SHOWN_AS_IT_IS = ("README.md", "doctor.md", "explain.md", "tasks.md")
STAND_INS = {
    "srun": 'exec "$@"',
    "torchrun": 'shift; exec python "$@"',
    "ssh": 'shift; exec "$@"',
    "make": "exec nvcc --version",
    "llvm-lit": 'exec "$LLVM_PTXAS_EXECUTABLE" -c - -arch=sm_80 < good.ptx',
    "pip": "echo 'Cuda compilation tools, release 12.4, V12.4.131'; echo building\n"
    "echo \"nvcc fatal   : Unsupported gpu architecture 'compute_120'\"",
    "cudaup": f'exec "{sys.executable}" -m cudaup "$@"',
    "pytest": f'exec "{sys.executable}" -m pytest -q -p no:cacheprovider "$@"',
}


def examples():
    for page in PAGES:
        for number, (kind, text) in enumerate(
            re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.S)
        ):
            # CI runs the commands that make an environment. One example needs a GPU.
            if kind in ("sh", "console", "python") and not re.search(r'-m venv|"native"', text):
                yield pytest.param(page.name, kind, text, id=f"{page.stem}-{number}")


@pytest.fixture
def project(bench, index):
    for name, body in STAND_INS.items():
        script(bench.bin / name, body)
    link(bench.bin / "env", shutil.which("env"))
    bench.set(CUDAUP_PACKAGES=index, GITHUB_ENV=bench.root / "github-env")
    bench.folder = bench.root / "project"
    shutil.copytree(ROOT / "examples", bench.folder / "examples")
    shutil.copy(ROOT / "examples/saxpy.cu", bench.folder)
    for name in "ab":
        write(bench.folder / f"{name}.cu", f"__device__ int {name}() {{ return 1; }}")
    for name in ("train.py", "transcribe.py"):
        write(bench.folder / name, "")
    write(bench.folder / "test_it.py", "def test_it():\n    assert __name__")
    write(bench.folder / "good.ptx", ptx())
    write(bench.folder / "kernels/good.ptx", ptx())
    write(bench.folder / "job.log", "RuntimeError: Found no NVIDIA driver on your system")
    write(bench.folder / "accent.ptx", ptx("// é"))
    (bench.folder / "reports").mkdir()
    return bench


@pytest.mark.parametrize(("page", "kind", "text"), list(examples()))
def test_an_example_runs(project, page, kind, text):
    if page in ("README.md", "doctor.md", "numerics.md"):
        project.use(toolchains.triton("3.4.0"))
    if "torch 2.6.0" in text:
        wheels = published.publish(project.root / "published")
        published.furnish(project, wheels, "torch==2.6.0", "torchvision")
        project.set(CUDAUP_ARCH="RTX 5090", CUDAUP_DRIVER="13.0")
    if page == "doctor.md" and kind == "console":
        project.set(CUDAUP_DRIVER="", _CUDAUP_SYSROOT=project.root)
    else:
        project.offer("11.8.0", "12.9.1", "13.0.2", "13.1.1", "13.4.2")
        project.search(toolchains.conda_cuda("12.8"))
    if page == "build.md":
        project.put_on_path(toolchains.cuda("13.4.2") / "bin")
    if "--locked\n" in text and page == "recipes.md":
        project.spawn("pin", "13.0", cwd=project.folder)
        project.spawn("lock", cwd=project.folder)
    if kind == "python":
        done = project.spawn("-c", text, program=[sys.executable], cwd=project.folder)
        assert done.returncode == 0, done.stderr
        return

    lines = [line for line in text.splitlines() if line and not line.startswith("#")]
    commands = lines if kind == "sh" else [line[2:] for line in lines if line.startswith("$ ")]
    output = ""
    for command in commands:
        done = project.spawn("-c", command, program=["/bin/bash"], cwd=project.folder)
        finds_fault = command.startswith(FINDS_FAULTS if kind == "console" else "cudaup parity")
        assert done.returncode == finds_fault, f"{command}\n{done}"
        assert "cudaup: error" not in done.stderr
        output += done.stdout + done.stderr
    if kind == "console" and page in SHOWN_AS_IT_IS:
        shown = [line for line in lines if not line.startswith("$ ") and "/" not in line]
        assert [line for line in shown if line not in output] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = (page.parent / file if file else page).read_text()
        headings = re.findall(r"(?m)^#+ (.*)", target)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
        ]


def test_the_readme_links_to_every_page():
    linked = re.findall(r"\]\(([^)#]+\.md)", (ROOT / "README.md").read_text())
    assert {ROOT / file for file in linked} == set(PAGES[1:])
