"""Making Triton round as eager does, to see if an approximate instruction is the cause."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any
from unittest import mock

import triton.language as tl
from triton.backends import backends
from triton.language.extra.cuda import libdevice


@contextlib.contextmanager
def avoiding_approximations() -> Iterator[None]:
    """It holds for every kernel that is compiled meanwhile, Inductor's too."""
    backend = backends["nvidia"].compiler
    add_stages = backend.add_stages

    def with_rounding(self: Any, stages: dict[str, Any], *rest: Any) -> None:
        add_stages(self, stages, *rest)
        make_ptx = stages["ptx"]
        stages["ptx"] = lambda *arguments: re.sub(
            r"\b(?:(sqrt)\.approx|(div)\.full)\b", r"\1\2.rn", make_ptx(*arguments)
        )

    with (
        mock.patch.object(backend, "add_stages", with_rounding),
        mock.patch.object(tl.math, "exp", libdevice.exp),
    ):
        yield
