"""Build a FlashInfer JIT module, or the PyTorch extension in a file, and print the library."""

import sys

if sys.argv[1] == "flashinfer":
    from flashinfer.jit.quantization import gen_quantization_module

    module = gen_quantization_module()
    module.build(verbose=False)
    print(module.get_library_path())
else:
    from torch.utils.cpp_extension import load

    print(load("with_aten", [sys.argv[1]], is_python_module=False))
