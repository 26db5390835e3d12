"""Compiled optimizers against eager ones, and `cudaup.compare`, on the real kernels."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.machine import CUDAUP

from cudaup.system.machine import cores

PROGRAMS = Path(__file__).parents[1] / "programs"
EXACT = (*CUDAUP, "run", "--exact", "--strict", "--")


def table(call, prefix, *words, threads=1):
    """By case: how many values differ, and how many graphs were compiled."""
    parts = max(1, min(cores(), 16) // threads)

    def share(part):
        job = (sys.executable, PROGRAMS / "optimizer_cases.py", str(part), str(parts), *words)
        return json.loads(call(*prefix, *job, TORCHINDUCTOR_COMPILE_THREADS=str(threads)).stdout)

    with ThreadPoolExecutor(parts) as pool:
        return {name: row for rows in pool.map(share, range(parts)) for name, row in rows.items()}


def differing(rows):
    return {name: row["differing"] for name, row in rows.items() if row["differing"]}


def test_every_optimizer_is_bit_equal_under_exact_though_the_cache_is_warm(call, record_property):
    plain = table(call, ())
    exact = table(call, EXACT)
    record_property("tables", json.dumps({"plain": plain, "exact": exact}))
    assert len(differing(plain)) > len(plain) / 2
    assert differing(exact) == {}
    # No step is equal for having been left to eager, and none breaks into more graphs.
    assert {n: r for n, r in exact.items() if not 0 < r["graphs"] <= plain[n]["graphs"]} == {}


def test_compile_workers_give_the_same_bits(call):
    plain = table(call, (), "plain", threads=2)
    assert differing(plain)
    assert differing(table(call, EXACT, "plain", threads=2)) == {}
    assert table(call, (), "plain", threads=2) == plain


@pytest.mark.parametrize(
    ("plant", "operator", "cause", "cured"),
    [
        ("dynamo", "torch.Tensor.addcdiv_", "dynamo-rewrite", True),
        ("decomposition", "torch.nn.functional.layer_norm", "decomposition", False),
        ("fusion", "torch.Tensor.add", "fusion", True),
        ("rounding", "torch.Tensor.mul", "fusion", True),
        ("libdevice", "torch.atan", "libdevice", True),
        ("ftz", "torch.sin", "ftz", True),
        ("approximate", "torch.Tensor.div", "approximate-instruction", True),
        ("reduction", "torch.Tensor.sum", "reduction-order", False),
        ("algorithm", "torch.Tensor.pow", "algorithm", False),
        ("random", "torch.nn.functional.dropout", "random-numbers", False),
        ("nondeterministic", "torch.Tensor.index_add_", "nondeterministic", False),
    ],
)
def test_compare_finds_a_cause_in_a_transformer_block(call, plant, operator, cause, cured):
    done = call(sys.executable, PROGRAMS / "planted.py", "cuda", plant)
    print(done.stderr)
    found = json.loads(done.stdout)[plant]
    first = found["operators"][0]
    assert (first["operator"], first["causes"]) == (operator, [cause])
    assert first["cured_by_exact"] == found["cured_by_exact"] == cured
    assert found["repeatable"] == (plant != "nondeterministic")
    assert Path(first["file"]).name == "planted.py" and not found["notes"]


def test_what_compare_says_of_exact_is_what_exact_does(call):
    cured = ("dynamo", "fusion", "rounding", "libdevice", "ftz", "approximate")
    job = (sys.executable, PROGRAMS / "planted.py", "cuda")
    found = json.loads(call(*EXACT, *job, *cured, "reduction").stdout)
    assert [plant for plant, comparison in found.items() if not comparison["equal"]] == [
        "reduction"
    ]
    assert json.loads(call(*job, "nothing").stdout)["nothing"]["equal"]


def test_odd_operands_still_compile(call):
    done = call(*EXACT, sys.executable, PROGRAMS / "odd_operands.py", "cuda")
    assert json.loads(done.stdout) == {}


def test_compare_on_an_optimizers_step(call):
    code = """if True:
        import cudaup, json, torch
        def compared(**options):
            weight = torch.nn.Parameter(torch.randn(9999, device="cuda"))
            weight.grad = torch.randn_like(weight)
            optimizer = torch.optim.AdamW([weight], foreach=True, **options)
            for _ in range(3):
                optimizer.step()
            return cudaup.compare(optimizer.step).to_dict()
        print(json.dumps([compared(capturable=True), compared()]))"""
    capturable, usual = json.loads(call(sys.executable, "-c", code).stdout)
    assert capturable["operators"][0]["operator"] == "torch._foreach_addcmul_"
    assert capturable["cured_by_exact"] and "unknown" not in capturable["causes"], capturable
    assert not usual["cured_by_exact"] and "capturable=True" in usual["notes"][0]
