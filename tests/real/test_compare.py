"""`cudaup.compare` with a real PyTorch, on the CPU. tests/gpu has the causes that need a GPU."""

from pathlib import Path

import pytest
from support import toolchains

import cudaup

PROGRAMS = Path(__file__).parents[1] / "programs"
SOURCE = Path(cudaup.__file__).parents[1]
CASES = """equal changed_input_and_dead_code gradient_alone training_step optimizer_step
    state_out_of_reach eager_that_differs_from_itself another_path_when_compiled
    signs_of_zero_and_nans rounding_that_exact_cures a_refused_plan refusals"""


@pytest.fixture
def bench(bench):
    bench.use_inductor(toolchains.torch(), SOURCE)
    return bench


def test_a_planted_cause_of_each_kind_is_found_in_a_transformer_block(bench):
    expected = {
        "dynamo": ("torch.Tensor.addcdiv_", "dynamo-rewrite"),
        "decomposition": ("torch.nn.functional.layer_norm", "decomposition"),
        "rounding": ("torch.Tensor.mul", "fusion"),
        "reduction": ("torch.Tensor.sum", "reduction-order"),
        "algorithm": ("torch.Tensor.pow", "algorithm"),
        "random": ("torch.nn.functional.dropout", "random-numbers"),
    }
    found = bench.bare("python", PROGRAMS / "planted.py", "cpu", "nothing", *expected).json
    assert found.pop("nothing")["equal"]
    firsts = {plant: comparison["operators"][0] for plant, comparison in found.items()}
    assert {plant: (f["operator"], *f["causes"]) for plant, f in firsts.items()} == expected
    lines = (PROGRAMS / "planted.py").read_text().splitlines()
    for plant, first in firsts.items():
        assert lines[first["line"] - 2] == f"def {plant}(h):"
        assert not found[plant]["equal"] and first["distance"]["differing"]


def test_what_users_give_it(bench):
    result = bench.bare("python", PROGRAMS / "compare_cases.py", *CASES.split())
    assert result.stdout.split() == CASES.split(), result.stderr


def test_a_cure_that_it_promises_is_one_that_exact_gives(bench):
    bench.use(toolchains.torch(), toolchains.triton("3.6.0"), SOURCE)
    bench.offer("13.0.2")
    result = bench.bare("python", PROGRAMS / "compare_cases.py", "rounding_that_exact_cures")
    assert result.stdout.split() == ["rounding_that_exact_cures"], result.stderr
    code = "import cudaup, torch; inputs = torch.randn(3, 1024).bfloat16()\n"
    code += "print(cudaup.compare(lambda a, b, c: a * b + c, *inputs).equal)"
    assert bench.run("--arch 90 --exact", "python", "-c", code).stdout == "True\n"


def test_it_names_pytorch_where_there_is_none(bench):
    bench.use(SOURCE)
    result = bench.bare("python", "-c", "import cudaup; cudaup.compare(abs, 1)")
    assert "RefusedError: compare needs PyTorch" in result.stderr
