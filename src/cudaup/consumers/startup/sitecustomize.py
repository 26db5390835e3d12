"""What `cudaup --exact` needs and no variable can do: FTZ off, and eager's formulas.

The plan puts this folder first on PYTHONPATH, so every Python of the job runs this file, compile
workers too. Those may lack cudaup and be of any version. It imports no framework: it waits for
them to be imported. It ends by running the sitecustomize that it hides.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))


def _wanted() -> bool:
    # Asked at each compile, so that undoing the plan takes effect within a process.
    return os.environ.get("CUDAUP_NO_FTZ") == "1"


def _adjust_triton(module: "Any") -> None:
    # Up to 3.3 the backend's own module never passes through the import system.
    if "nvidia" not in module.backends:
        return
    backend = module.backends["nvidia"].compiler
    names = backend.__init__.__globals__
    parse_options = backend.parse_options

    def with_exact_defaults(self: "Any", options: "Any") -> "Any":
        if _wanted():
            options = dict(options)
            if options.get("enable_reflect_ftz") is None:
                options["enable_reflect_ftz"] = False
            # Triton 3.1 does not read this variable itself.
            unfused = os.environ.get("TRITON_DEFAULT_FP_FUSION") == "0"
            if unfused and options.get("enable_fp_fusion") is None:
                options["enable_fp_fusion"] = False
        return parse_options(self, options)

    if "enable_reflect_ftz" not in names["CUDAOptions"].__dataclass_fields__:
        _skip_ftz_flag(backend, names["nvidia"])
    backend.parse_options = with_exact_defaults
    _keep_pow_fused(backend)
    # Not all of this shows in the options, so the cache's key has to be told.
    key = backend.hash
    backend.hash = lambda self: key(self) + ("-cudaup-exact" if _wanted() else "")


def _skip_ftz_flag(backend: "Any", library: "Any") -> None:
    """Before 3.6 there is no option for it."""
    set_flag = library.set_nvvm_reflect_ftz
    library.set_nvvm_reflect_ftz = lambda module: None if _wanted() else set_flag(module)


def _keep_pow_fused(backend: "Any") -> None:
    """Eager's float64 pow has FMAs that libdevice leaves to the compiler, so allow them there."""
    import re

    def fused(function: "re.Match[str]") -> str:
        return re.sub(r"= (fadd|fsub|fmul) double", r"= \1 contract double", function[0])

    def with_fused_pow(make_ptx: "Any", llvm_ir: str, *rest: "Any") -> "Any":
        core_of_pow = r"(?ms)^define [^\n]*@__internal_accurate_pow\(.*?^}"
        return make_ptx(re.sub(core_of_pow, fused, llvm_ir), *rest)

    def add_stages(self: "Any", stages: "Any", *rest: "Any") -> None:
        usual_stages(self, stages, *rest)
        if _wanted():
            make_ptx = stages["ptx"]
            stages["ptx"] = lambda *arguments: with_fused_pow(make_ptx, *arguments)

    usual_stages, backend.add_stages = backend.add_stages, add_stages


def _adjust_inductor(config: "Any") -> None:
    # This is in the graph cache's key, which keeps apart a process that has lost PYTHONPATH.
    if _wanted() and hasattr(getattr(config, "eager_numerics", None), "disable_ftz"):
        config.eager_numerics.disable_ftz = True


_FOR_FTZ = {"triton.backends": _adjust_triton, "torch._inductor.config": _adjust_inductor}
# The functions of _cudaup_formulas.py.
_FOR_FORMULAS = {
    "torch._dynamo": "adjust_dynamo",
    "torch._inductor.lowering": "adjust_lowerings",
    "torch._inductor.codegen.triton": "adjust_codegen",
}
_ADJUSTED = (*_FOR_FTZ, *_FOR_FORMULAS)
_obstacles: "list[Exception]" = []


def _adjust(name: str, module: "Any") -> None:
    (_turn_ftz_off if name in _FOR_FTZ else _supply_formulas)(name, module)


def _supply_formulas(name: str, module: "Any") -> None:
    try:
        if not _obstacles:
            getattr(_formulas(), _FOR_FORMULAS[name])(module)
    except Exception as error:  # whatever has changed in PyTorch, the job must still start
        _obstacles.append(error)
    # Dynamo is imported by jobs that compile nothing, and by every compile worker.
    if _obstacles and name == "torch._inductor.lowering":
        sys.stderr.write(
            "cudaup: warning: --exact does not give eager's formulas to PyTorch "
            f"{sys.modules['torch'].__version__} ({_obstacles[0]}), so compiled optimizers, "
            "sigmoid, reciprocal and hypot may differ. Check with `cudaup parity --exact`\n"
        )


def _formulas() -> "Any":
    """Loaded by its path, since the job may have changed sys.path by now."""
    from importlib.util import module_from_spec, spec_from_file_location

    name = "_cudaup_formulas"
    if name not in sys.modules:
        spec: Any = spec_from_file_location(name, os.path.join(_HERE, f"{name}.py"))
        sys.modules[name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
    return sys.modules[name]


def _turn_ftz_off(name: str, module: "Any") -> None:
    try:
        _FOR_FTZ[name](module)
    except (AttributeError, KeyError, TypeError) as error:
        sys.stderr.write(
            f"cudaup: warning: --exact cannot turn FTZ off in this {name} ({error!r}). "
            "Fix: pass enable_reflect_ftz=False to each kernel\n"
        )


class _AfterImport:
    """A finder that lets the others find, and adjusts the module once it has run."""

    is_cudaup_hook = True
    _searching = ""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        # A reload is left alone: `find_spec` would answer with the spec that is already wrapped.
        if name not in _ADJUSTED or name == self._searching or name in sys.modules:
            return None
        from importlib.util import find_spec

        self._searching = name  # another hook of this kind may ask us in turn
        try:
            spec: Any = find_spec(name)
        finally:
            self._searching = ""
        if spec and hasattr(spec.loader, "exec_module"):
            execute = spec.loader.exec_module

            def execute_and_adjust(module: "Any") -> None:
                execute(module)
                if module.__name__ == name:  # one loader may serve many modules
                    _adjust(name, module)

            spec.loader.exec_module = execute_and_adjust
        return spec


def install() -> None:
    if any(hasattr(finder, "is_cudaup_hook") for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _AfterImport())
    for name in _ADJUSTED:
        if name in sys.modules:
            _adjust(name, sys.modules[name])


def _run_hidden_sitecustomize() -> None:
    from importlib.machinery import PathFinder

    # Only later entries, so that two files which both pass on like this cannot loop.
    entries = [os.path.abspath(entry) for entry in sys.path if os.path.isabs(entry)]
    later = entries[entries.index(_HERE) :] if _HERE in entries else entries
    spec = PathFinder.find_spec(__name__, [entry for entry in later if entry != _HERE])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    install()
    _run_hidden_sitecustomize()
