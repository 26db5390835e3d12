"""nvvm.py LIBNVVM LIBDEVICE SOURCE OUTPUT OPTION...: compile NVVM IR to PTX.

It has a process of its own, since libNVVM aborts on some files that it cannot read.
"""

import ctypes
import sys
from pathlib import Path


def main(library: str, libdevice: str, source: str, output: str, *options: str) -> None:
    try:
        nvvm = ctypes.CDLL(library)
        versions = [ctypes.c_int() for _ in range(4)]
        nvvm.nvvmIRVersion(*map(ctypes.byref, versions))
    except (OSError, AttributeError) as error:
        sys.exit(f"it cannot be loaded ({error})")
    program = ctypes.c_void_p()

    def fetched(name: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvvm, f"nvvmGet{name}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value + 1)
        getattr(nvvm, f"nvvmGet{name}")(program, buffer)
        return buffer.value

    def check(status: int) -> None:
        if status:
            nvvm.nvvmGetErrorString.restype = ctypes.c_char_p
            log = fetched("ProgramLog").strip() or nvvm.nvvmGetErrorString(status)
            sys.exit(log.decode(errors="replace"))

    version = f"!nvvmir.version = !{{!0}}\n!0 = !{{i32 {versions[0].value}, i32 0}}\n"
    text, bitcode = Path(source).read_bytes() + version.encode(), Path(libdevice).read_bytes()
    check(nvvm.nvvmCreateProgram(ctypes.byref(program)))
    check(nvvm.nvvmAddModuleToProgram(program, text, ctypes.c_size_t(len(text)), b"calls"))
    size = ctypes.c_size_t(len(bitcode))
    check(nvvm.nvvmLazyAddModuleToProgram(program, bitcode, size, b"libdevice"))
    words = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    check(nvvm.nvvmCompileProgram(program, len(options), words))
    Path(output).write_bytes(fetched("CompiledResult"))


if __name__ == "__main__":
    main(*sys.argv[1:])
