"""Compiling in this process with one stage or factor switched, and then putting all back."""

import contextlib
import functools
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from typing import Any, NamedTuple
from unittest import mock

import torch
import torch._dynamo
import torch._functorch.config
import torch._inductor.config
import torch._inductor.utils

from cudaup.comparing.result import Cause
from cudaup.consumers import triton
from cudaup.consumers.startup import sitecustomize
from cudaup.consumers.torch import CACHE_TAG
from cudaup.exact import NO_FTZ
from cudaup.model.environ import Environ

# What --exact switches, by the difference that each switch removes.
FACTORS = (Cause.LIBDEVICE, Cause.FTZ, Cause.FUSION, Cause.APPROXIMATE)
_INDUCTOR_SWITCHES = {
    Cause.FTZ: "eager_numerics.disable_ftz",
    Cause.FUSION: "emulate_precision_casts",
    Cause.APPROXIMATE: "eager_numerics.division_rounding",
}


class Setting(NamedTuple):
    # None compiles nothing. The two others stop after Dynamo, and after the decompositions.
    backend: str | None = "inductor"
    # The factors that are as under --exact. The rest are as the process has them.
    exact: frozenset[Cause] = frozenset()
    # Replace every approximate instruction, also those that --exact leaves.
    precise: bool = False


EAGER, AS_IT_IS = Setting(None), Setting()
DYNAMO_ONLY, DECOMPOSED = Setting("eager"), Setting("aot_eager_decomp_partition")
EXACT = Setting(exact=frozenset(FACTORS))


class ExactPlan(NamedTuple):
    """What `cudaup run --exact` would do here."""

    # Empty if it would change nothing.
    environ: Environ
    # The one that Triton uses without it.
    usual_libdevice: str | None
    warnings: tuple[str, ...]


class Switchboard:
    def __init__(self, plan: Callable[[], ExactPlan]) -> None:
        # Functions that are equal, as most are, need no plan.
        self.plan = functools.cache(plan)

    @contextlib.contextmanager
    def compiling(self, setting: Setting) -> Iterator[Callable[[Any], Any]]:
        """Gives the function that compiles. What it returns must be called within the context."""
        if not setting.backend:
            with torch.compiler.set_stance("force_eager"):
                yield lambda function: function
            return
        with contextlib.ExitStack() as stack:
            for context in self._contexts(setting):
                stack.enter_context(context)
            stack.callback(_forget_kernels)
            _forget_kernels()
            yield functools.partial(torch.compile, backend=setting.backend)

    def _contexts(self, setting: Setting) -> Iterator[Any]:
        yield mock.patch.dict(os.environ)
        if knobs := sys.modules.get("triton.knobs"):
            yield knobs.nvidia.scope()  # Inductor pins the libdevice there
        # The graph caches' keys ignore libdevice, and workers would keep their own environment.
        caches = {"fx_graph_cache": False, "fx_graph_remote_cache": False, "compile_threads": 1}
        yield torch._inductor.config.patch(caches)
        yield torch._functorch.config.patch(
            enable_autograd_cache=False, enable_remote_autograd_cache=False
        )
        yield torch._dynamo.config.patch(suppress_errors=False)
        if setting.exact:
            sitecustomize.install()
            os.environ.update(self._variables(setting.exact))
            tag = self.plan().environ.get(CACHE_TAG, "cudaup-exact")
            yield torch.compiler.config.patch(cache_key_tag=tag)
            names = [_INDUCTOR_SWITCHES[f] for f in setting.exact & _INDUCTOR_SWITCHES.keys()]
            yield torch._inductor.config.patch(dict.fromkeys(filter(_is_switch, names), True))
        if setting.precise:
            yield _without_approximations()

    def _variables(self, factors: frozenset[Cause]) -> Mapping[str, str]:
        plan, variables = self.plan(), {}
        exact_libdevice = plan.environ.get(triton.LIBDEVICE) if Cause.LIBDEVICE in factors else None
        # Named even when it is the usual one, or from 2.12 Inductor would take CUDA_HOME's.
        if libdevice := exact_libdevice or plan.usual_libdevice:
            variables[triton.LIBDEVICE] = libdevice
        if Cause.FTZ in factors:
            variables[NO_FTZ] = "1"
        if Cause.FUSION in factors:
            variables[triton.FUSION] = "0"
        return variables


def _is_switch(name: str) -> bool:
    try:
        attrgetter(name)(torch._inductor.config)
    except AttributeError:  # an earlier PyTorch
        return False
    return True


def _forget_kernels() -> None:
    torch._dynamo.reset()
    torch._inductor.utils.clear_caches()


@contextlib.contextmanager
def _without_approximations() -> Iterator[None]:
    from cudaup.parity.scripts.precise import avoiding_approximations

    # Triton's cache cannot tell these kernels from the usual ones.
    with tempfile.TemporaryDirectory(prefix="cudaup-compare-") as folder, avoiding_approximations():
        os.environ["TRITON_CACHE_DIR"] = folder
        yield
