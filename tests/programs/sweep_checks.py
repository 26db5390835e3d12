"""Judge the sweep's fused kernel by plain PyTorch, on faults that are planted at known inputs."""

import json
import sys
from pathlib import Path

import torch

import cudaup

sys.path.insert(0, str(Path(cudaup.__file__).parent / "parity/scripts"))
import samples
import sweep


def planted(faults):
    """abs, but for some inputs: {input bits: result bits}."""

    def operation(inputs):
        results = inputs.abs().view(torch.int32)
        for bits, wrong in faults.items():
            results = torch.where(inputs.view(torch.int32) == bits, wrong, results)
        return results.view(torch.float32)

    return operation


def swept(faults):
    found = sweep.sweep(sweep.first_chunk(), torch.abs, "", planted(faults), 2**32 // sweep.CHUNK)
    count, nans, distance, [example] = found["inductor"]
    return [count, nans, distance, samples.in_hex(example) if count else None]


ONE, NAN = 0x3F800000, 0x7FC00000
CASES = {
    "none": {},
    "ends": {-(2**31): 1, 2**31 - 1: 0, -1: 0, 0: 1},
    "largest": {ONE: ONE + 2, ONE + 1: ONE - 6, ONE - 2**31: ONE + 3},
    "across zero": {ONE: ONE - 2**31},
    "a lone NaN": {ONE: NAN},
    "another NaN": {NAN: NAN + 1},
}
print(json.dumps({name: swept(faults) for name, faults in CASES.items()}))
