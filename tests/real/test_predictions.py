"""In generated environments, doctor's predictions equal what the real consumers resolve."""

import json
import random
from pathlib import Path

import pytest
from support import toolchains
from support.machine import consumer, link, real, script, write
from support.ptx import ptx, real_ptxas

ROOT_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")


def scatter(bench, pick, names, values, chance=0.5):
    bench.set(**{name: pick.choice(values) for name in names if pick.random() < chance})


def compare(bench, name, arch, tools):
    """Return the consumer's entry, having checked each of `tools` that it resolved."""
    flags = ("--json", "--verify", "--arch", arch, "--for", name)
    report = json.loads(bench.spawn("doctor", *flags, cwd=bench.root).stdout)
    entry = consumer(report, name)
    resolved = entry["verified"]["resolved"]
    if entry["verified"]["outcome"] == "compiled":
        assert set(tools) <= set(resolved), report
    else:
        assert entry["verified"]["outcome"] == "failed" and not entry["works"], report
    for tool in set(tools) & set(resolved):
        assert real(entry["uses"][tool]["path"]) == real(resolved[tool]), report
    assert not [f for f in report["findings"] if f["code"] in ("prediction-wrong", "verify-failed")]
    return entry


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("version", ["3.1.0", "3.3.1", "3.4.0", "3.6.0", "3.9.0"])
def test_triton(bench, version, seed):
    pick = random.Random(f"{version} {seed}")
    bench.use(toolchains.triton(version))
    roots = [toolchains.cuda(each) for each in ("12.4.1", "12.9.1", "13.4.2")]
    values = [
        *(root / "bin/ptxas" for root in roots),
        "/gone",
        "ptxas",
        script(bench.root / "x", ""),
    ]
    names = ("TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH", "TRITON_PTXAS-BLACKWELL_PATH")
    scatter(bench, pick, names, values, 0.7)
    scatter(
        bench,
        pick,
        ["TRITON_LIBDEVICE_PATH"],
        [r / "nvvm/libdevice/libdevice.10.bc" for r in roots],
    )
    scatter(bench, pick, ROOT_VARIABLES, roots)
    bench.put_on_path(pick.choice(roots) / "bin")
    entry = compare(bench, "triton", pick.choice(["80", "90", "100"]), ["ptxas", "libdevice"])
    assert entry["works"] == (entry["verified"]["outcome"] == "compiled")


@pytest.mark.parametrize("seed", range(12))
def test_cutile_python(bench, seed):
    pick = random.Random(seed)
    releases = ["13.1.1", "13.2.2", "13.4.2"]
    roots = [toolchains.cuda(each) for each in releases]
    wheels = [toolchains.cuda_site(each) for each in pick.sample(releases, pick.randrange(2))]
    bench.use(toolchains.cutile(), *wheels)
    scatter(bench, pick, ROOT_VARIABLES, roots, 0.3)
    if pick.random() < 0.5:
        bench.put_on_path(pick.choice(roots) / "bin")
    else:
        bench.set(CUDA_HOME=pick.choice(roots))
    entry = compare(bench, "cutile", "103", ["tileiras"])
    assert entry["verified"]["resolved"]
    assert not entry["works"] or entry["verified"]["outcome"] == "compiled"


@pytest.mark.parametrize("seed", range(12))
def test_jax(bench, seed):
    pick = random.Random(seed)
    releases = ["12.9.1", "13.0.2", "13.4.2"]
    roots = [*map(toolchains.cuda, releases), toolchains.conda_cuda("12.8")]
    wheels = [toolchains.cuda_site(each) for each in pick.sample(releases, pick.randrange(2))]
    if pick.random() < 0.3:
        (bench.site / "nvidia/cu13").mkdir(parents=True)  # as PyTorch's wheels leave it
    bench.use(toolchains.jax(), bench.site, *wheels)
    bench.set(CUDA_HOME=pick.choice(roots[1:]))  # so that XLA never gets to this machine's CUDA
    scatter(bench, pick, ["CUDA_ROOT", "CUDA_PATH"], [*roots, "/gone"], 0.3)
    scatter(bench, pick, ["XLA_FLAGS"], [f"--xla_gpu_cuda_data_dir={root}" for root in roots])
    for root in pick.sample(roots, pick.randrange(3)):
        bench.put_on_path(root / "bin")
    assert compare(bench, "jax", "90", ["ptxas", "nvlink", "libdevice"])["verified"]["resolved"]


@pytest.mark.parametrize("seed", range(6))
def test_cmake(bench, seed):
    pick = random.Random(seed)
    bench.put_on_path(toolchains.cmake())
    sources = [toolchains.cuda("13.0.2"), toolchains.cuda("13.4.2"), toolchains.conda_cuda("12.8")]
    nvccs = [bench.spawn("which", "nvcc", "--toolkit", each).stdout.strip() for each in sources]
    roots = [Path(nvcc).parents[1] for nvcc in nvccs]
    bench.put_on_path(pick.choice(roots) / "bin")
    scatter(bench, pick, ["CUDACXX"], nvccs)
    scatter(bench, pick, ["CUDAToolkit_ROOT", *ROOT_VARIABLES], roots)
    assert compare(bench, "cmake", "90", ["nvcc", "cudart"])["verified"]["resolved"]


ASK_PATHFINDER = """
import json, warnings
from cuda import pathfinder
warnings.simplefilter("ignore")
found = {"nvcc": pathfinder.find_nvidia_binary_utility("nvcc")}
for ours, theirs in (("libnvvm", "nvvm"), ("nvrtc", "nvrtc"), ("nvjitlink", "nvJitLink")):
    try:
        found[ours] = pathfinder.load_nvidia_dynamic_lib(theirs).abs_path
    except pathfinder.DynamicLibNotFoundError:
        found[ours] = None
print(json.dumps(found))
"""


@pytest.mark.parametrize("seed", range(20))
def test_cuda_pathfinder(bench, seed):
    pick = random.Random(seed)
    venv = bench.root / "venv"
    bench.bare("python", "-m", "venv", "--without-pip", venv)
    sites = [toolchains.libraries("13.0.2"), toolchains.libraries("12.9.1")]
    [packages] = venv.glob("lib/python3.*/site-packages")
    for site in pick.sample(sites, pick.randrange(2)):
        link(packages / "nvidia", site / "nvidia")
    bench.use(toolchains.numba_and_cupy(), *pick.sample(sites, pick.randrange(2)))
    overlay = Path(bench.spawn("which", "nvcc", "--toolkit", sites[0]).stdout.strip()).parents[1]
    roots = [overlay, toolchains.cuda("13.4.2"), toolchains.conda_cuda("12.8")]
    scatter(bench, pick, ROOT_VARIABLES, roots)
    scatter(bench, pick, ["CONDA_PREFIX"], [toolchains.conda_cuda("12.4")], 0.25)
    scatter(bench, pick, ["LD_LIBRARY_PATH"], [root / "lib" for root in roots[:2]])
    actual = bench.bare(venv / "bin/python", "-c", ASK_PATHFINDER).json
    report = json.loads(bench.spawn("doctor", "--json", "--python", venv).stdout)
    numba, cupy = (consumer(report, name)["uses"] for name in ("numba", "cupy"))
    expected = ["libnvvm", "nvrtc", "nvjitlink"] * bool(actual["libnvvm"])
    for uses, names in ((numba, expected), (cupy, ["nvrtc", "nvcc"] * bool(actual["nvrtc"]))):
        assert bool(uses) == bool(names)
        predicted = {name: name in uses and real(uses[name]["path"]) for name in names}
        assert predicted == {name: bool(actual[name]) and real(actual[name]) for name in names}


@pytest.mark.parametrize(("series", "links"), [("12.4", False), ("12.8", True)])
def test_nvlink_rejects_the_code_of_a_newer_ptxas_only(bench, series, links):
    """The rule by which doctor judges the two that XLA finds."""
    write(bench.root / "k.ptx", ptx(target="sm_90"))
    for release, is_linked in (("12.4.1", True), ("12.8.1", links)):
        assembled = bench.bare(real_ptxas(release), "-c", "-arch=sm_90", "k.ptx", "-o", "k.cubin")
        assert assembled.returncode == 0, assembled.stderr
        nvlink = toolchains.conda_cuda(series) / "bin/nvlink"
        linked = bench.bare(nvlink, "-arch=sm_90", "k.cubin", "-o", "all.cubin")
        assert (linked.returncode == 0) == is_linked, linked.stderr
