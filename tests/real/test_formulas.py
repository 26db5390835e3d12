"""Eager's formulas under `--exact`, in each PyTorch that they are for, with no GPU."""

from pathlib import Path

import pytest
from support import toolchains

PROGRAMS = Path(__file__).parents[1] / "programs"
EXACT = "--arch 90 --for triton --exact"
# Between them, these meet every formula and each of Dynamo's rewrites.
CASES = [
    "AdamW plain foreach",
    "AdamW tensor-betas foreach",
    "Adam amsgrad single",
    "RMSprop cpu-rate single",
    "SGD cpu-rate foreach",
    "Adagrad lr-decay foreach",
    "Adagrad decay single",
]
RELEASES = ["2.13", *(pytest.param(v, marks=pytest.mark.large) for v in ("2.11", "2.12", "2.14"))]


def use_pytorch(bench, release):
    if release == "2.13":
        bench.use_inductor(toolchains.torch(), toolchains.triton("3.6.0"))
    else:
        environment = toolchains.environment(f"pytorch-{release}", f"torch=={release}.*")
        bench.use_inductor(*environment.glob("lib/*/site-packages"))
    bench.offer("13.0.2")
    bench.set(TORCHINDUCTOR_COMPILE_THREADS=1)


@pytest.mark.parametrize("release", RELEASES)
def test_optimizers_follow_the_cuda_kernels_though_the_cache_is_warm(bench, release):
    use_pytorch(bench, release)
    job = ("python", PROGRAMS / "cuda_formulas_on_cpu.py")
    assert bench.bare(*job, CASES[0]).json[CASES[0]][0] > 0
    # SGD's first step has no momentum yet, so it compiles twice. Nothing breaks a graph.
    expected = {case: [0, 2 if case.startswith("SGD") else 1] for case in CASES}
    assert bench.run(EXACT, *job, *CASES).json == expected


@pytest.mark.parametrize("release", RELEASES)
def test_odd_operands_still_compile(bench, release):
    use_pytorch(bench, release)
    assert bench.run(EXACT, "python", PROGRAMS / "odd_operands.py", "cpu").json == {}


@pytest.mark.parametrize("release", RELEASES)
def test_inductor_emits_no_approximate_instruction(bench, release):
    use_pytorch(bench, release)
    job = ("python", PROGRAMS / "inductor_ptx.py")
    plain = bench.bare(*job).json
    assert len(plain) == 4 and all(plain.values())
    assert bench.run(EXACT, *job).json == {name: [] for name in plain}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("torch.__version__ = '2.99.0'", "it knows only 2.11 to 2.14"),
        ("torch.optim.SGD.__init__.__globals__.update(_multi_tensor_sgd=len)", "len has changed"),
    ],
)
def test_a_pytorch_that_it_does_not_know_is_left_alone_and_named(bench, change, reason):
    use_pytorch(bench, "2.13")
    code = f"""import torch; {change}
import torch._inductor.compile_fx, torch._inductor.codegen.triton as codegen
from torch._dynamo.variables import TensorVariable
patched = TensorVariable.call_method, codegen.TritonOverrides.hypot
patched += (torch._inductor.lowering.lowerings[torch.ops.aten.add.Tensor],)
print([f.__module__ for f in patched if "cudaup" in f.__module__])"""
    result = bench.run(EXACT, "python", "-c", code)
    assert (result.returncode, result.stdout) == (0, "[]\n"), result.stderr
    assert result.stderr.count("does not give eager's formulas") == 1 and reason in result.stderr


@pytest.mark.parametrize("triton", ["3.4.0", "3.6.0", "3.9.0"])
def test_float64_pow_keeps_the_fmas_that_eager_has(bench, triton):
    bench.use(toolchains.triton(triton), PROGRAMS)
    bench.offer("12.4.1")
    bench.set(TRITON_LIBDEVICE_PATH=toolchains.cuda("12.4.1") / "nvvm/libdevice/libdevice.10.bc")
    job = ("python", "-c", "import math_kernel; print(math_kernel.fmas_in_pow())")
    unfused = (
        "python",
        "-c",
        "import math_kernel as k; print(k.fmas_in_pow(enable_fp_fusion=False))",
    )
    assert bench.run(EXACT, *job).json == bench.bare(*job).json > bench.bare(*unfused).json
