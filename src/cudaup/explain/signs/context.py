"""Facts that name no cause, but help to judge the messages that do."""

from cudaup.explain.sign import Sign

SIGNS = (
    Sign(
        """
        Cuda compilation tools, release {found}
        The CUDA compiler identification is NVIDIA {found}
        """,
        fact="nvcc",
    ),
    Sign(
        """
        CUDA used to build PyTorch: {found}
        torch.version.cuda<:|=> {found}
        torch cuda version{gap}.. {found}
        """,
        fact="torch",
    ),
    Sign("-- Found CUDA<Toolkit|>: {gap}(found <suitable |>version {found}", fact="libraries"),
    Sign("CUDA Version: {found}{gap}GPU Name Persistence-M", fact="driver"),
    Sign("The <C|CXX> compiler identification is GNU {found}", fact="gcc"),
    Sign(
        """
        with CUDA capability {arch}
        compute capability<:|> {capability}
        <of|with> cuda capability {capability}
        """,
        fact="gpu",
        line_lacks=r"requir|minimum|support|>",
    ),
    # Failures that have nothing to do with the toolchain.
    Sign(
        """
        No space left on device
        Disk quota exceeded
        Read-only file system
        <CUDA|CUDA error:|cc1plus:|LLVM ERROR:|RESOURCE_EXHAUSTED:> out of memory
        OutOfMemoryError
        Cannot allocate memory
        Memory allocation failure
        Killed signal terminated program
        died due to signal 9
        out of resource: <shared|tensor|threads|registers>
        uses too much <shared|local|parameter>
        Register allocation failed
        too many resources requested
        an illegal <memory access|instruction> was encountered
        CUDA_ERROR_ILLEGAL_ADDRESS
        device-side assert triggered
        misaligned address
        <ncclSystemError|ncclInternalError|ncclRemoteError|ncclInvalidUsage|DistBackendError>
        Parsing error near
        ptxas application ptx input, line {n}; error
        <Unresolved extern function|Arguments mismatch for instruction>
        triton.compiler.errors.CompilationError
        undefined reference to <cudaMalloc|cudaFree|__cudaRegisterFunction>
        not supported on .target
        requires .target sm_
        ModuleNotFoundError: No module named
        Python.h: No such file
        """,
        fact="look-alike",
    ),
    Sign("Permission denied", fact="look-alike", line_has=r"cache|\.triton|/tmp|\.lock"),
    Sign(
        """
        error:
        Traceback (most recent call last)
        returned non-zero exit status
        Killed
        <Segmentation fault|Aborted (core dumped)|CMake Error at CMake|ninja: build stopped>
        <error|errors> detected in the compilation
        """,
        fact="failure",
        line_lacks=r"dlerror|could not load dynamic library",
    ),
    Sign("<Value|Key|Index|Type|Attribute|Runtime|Import|Assertion>Error:", fact="exception"),
)
