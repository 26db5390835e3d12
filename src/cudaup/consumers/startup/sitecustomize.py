"""The part of `cudaup --exact` that no variable of Triton's can do: turning FTZ off.

The plan puts this folder first on PYTHONPATH, so every Python of the job runs this file, compile
workers too. Those may lack cudaup and be of any version. It imports no framework: it waits for
them to be imported. It ends by running the sitecustomize that it hides.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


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


def _skip_ftz_flag(backend: "Any", library: "Any") -> None:
    """Before 3.6 there is no option, so the cache key has to be told as well."""
    set_flag, key = library.set_nvvm_reflect_ftz, backend.hash
    library.set_nvvm_reflect_ftz = lambda module: None if _wanted() else set_flag(module)
    backend.hash = lambda self: key(self) + ("-no-ftz" if _wanted() else "")


def _adjust_inductor(config: "Any") -> None:
    # This is in the graph cache's key, which keeps apart a process that has lost PYTHONPATH.
    if _wanted() and hasattr(getattr(config, "eager_numerics", None), "disable_ftz"):
        config.eager_numerics.disable_ftz = True


_ADJUSTMENTS = {"triton.backends": _adjust_triton, "torch._inductor.config": _adjust_inductor}


def _adjust(name: str, module: "Any") -> None:
    try:
        _ADJUSTMENTS[name](module)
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
        if name not in _ADJUSTMENTS or name == self._searching or name in sys.modules:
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
    for name in _ADJUSTMENTS:
        if name in sys.modules:
            _adjust(name, sys.modules[name])


def _run_hidden_sitecustomize() -> None:
    from importlib.machinery import PathFinder

    # Only later entries, so that two files which both pass on like this cannot loop.
    here = os.path.dirname(os.path.abspath(__file__))
    entries = [os.path.abspath(entry) for entry in sys.path if os.path.isabs(entry)]
    later = entries[entries.index(here) :] if here in entries else entries
    spec = PathFinder.find_spec(__name__, [entry for entry in later if entry != here])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    install()
    _run_hidden_sitecustomize()
