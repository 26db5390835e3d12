"""Compile math in Inductor's worker and here. An argument means: activate after `import torch`."""

import json
import os
import sys

import math_kernel
import torch._inductor.config

if sys.argv[1:]:
    import cudaup

    cudaup.activate(arch="90", consumers="triton", exact=True, strict=True)

from torch._inductor.async_compile import AsyncCompile, shutdown_compile_workers

pool = AsyncCompile.process_pool()
try:
    assert pool.submit(os.getpid).result(120) != os.getpid()
    worker = pool.submit(math_kernel.describe_with_inductor).result(120)
finally:
    shutdown_compile_workers()
here = math_kernel.describe_with_inductor()
print(json.dumps({"worker": worker, "here": here, "tag": torch.compiler.config.cache_key_tag}))
