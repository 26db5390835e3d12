"""Stands in for parity's sweep script, with what an H100 showed for a few functions."""

import json
import os
import signal
import sys
import time
from pathlib import Path

request = json.loads(Path(sys.argv[1]).read_text())
mode, environ = os.environ.get("FAKE_SWEEP"), os.environ
own_libdevice = "/triton/" in environ.get("TRITON_LIBDEVICE_PATH", "/triton/")
ftz, fusion = not environ.get("CUDAUP_NO_FTZ"), environ.get("TRITON_DEFAULT_FP_FUSION") != "0"
rounds = request["precise"] or environ.get("TORCHINDUCTOR_EMULATE_DIVISION_ROUNDING") == "1"
assert "TORCH_COMPILE_DISABLE" not in environ


def result(name, compiler):
    if name == "tanf" and compiler == "inductor":
        return {"problem": "RuntimeError: \x1b[31mno"}
    count = {
        "asinf": 24_388_310 * own_libdevice + 16_777_214 * ftz,
        "divf": 1_131_442 * (not (rounds if compiler == "inductor" else request["precise"])),
        "j0f": 4_172_362_502,
        "pow": 297 * (not fusion),  # as in a Triton that cannot keep its FMAs
        "optim.adamw.foreach": 26_332 * fusion,
    }.get(name, 0)
    bits = "0x" + "1" * (16 if name == "pow" else 8)
    example = {"inputs": [bits, bits], "eager": bits, "compiled": bits} if count else None
    counts = {"differing": count, "lone_nans": 2 * (name == "j0f"), "max_ulp": 2**31 * bool(count)}
    return {"inputs": 2**32, **counts, "example": example}


if mode == "no GPU":
    sys.exit("PyTorch 2.11.0 finds no GPU that it can use")
print("chatter\ncudaup:" + json.dumps({"gpu": "H100", "torch": "2.11.0", "triton": "3.6.0"}))
if mode == "hangs":
    Path(environ["TMPDIR"], f"{os.getpid()}.pid").touch()
    time.sleep(60)
for function in request["functions"]:
    if function["name"] == "cosf":
        sys.stdout.flush()
        os.kill(os.getpid(), signal.SIGKILL)
    results = {each: result(function["name"], each) for each in function["compilers"]}
    print("cudaup:" + json.dumps({"results": results}))
