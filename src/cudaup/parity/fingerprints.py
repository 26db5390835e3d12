"""A module that calls each libdevice function, and a digest of the PTX that each call becomes."""

import hashlib
import re
from collections.abc import Mapping

from cudaup.parity.signatures import Signature

_CALLER = "call_"
_HEADER = """\
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128\
-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
target triple = "nvptx64-nvidia-cuda"
"""
_FUNCTION = re.compile(
    r"^(?:\.visible |\.weak )?\.func\s*(?:\([^)]*\))?\s*([\w$]+)[^;{]*\{$.*?^\}$", re.M | re.S
)
_TABLE = re.compile(r"^(?:\.\w+ )*\.(?:global|const) [^;=\[]*?([\w$]+)\s*(?:[\[=][^;]*)?;", re.M)
_EXTERNAL = re.compile(r"^\.extern (?:\.\w+\s+|\d+\s+|\([^)]*\)\s*)*([\w$]+)", re.M)
# What libNVVM numbers through the whole module, so that it depends on other functions.
_NUMBERED = re.compile(r"(BB|__local_depot)\d+")
_WORD = re.compile(r"(?<![\w$%.])[A-Za-z_$][\w$]*")


def calling_module(functions: Mapping[str, Signature]) -> str:
    parts = [_HEADER]
    for name, (result, parameters) in functions.items():
        arguments = ", ".join(f"{kind} %a{place}" for place, kind in enumerate(parameters))
        call = f"call {result} @__nv_{name}({arguments})"
        body = f"{call}\n  ret void" if result == "void" else f"%r = {call}\n  ret {result} %r"
        parts.append(f"declare {result} @__nv_{name}({', '.join(parameters)})")
        parts.append(f"define {result} @{_CALLER}{name}({arguments}) {{\n  {body}\n}}")
    return "\n".join([*parts, ""])


def digests(ptx: str) -> dict[str, str]:
    """By function, covering every helper and table that it reaches.

    A function that calls something undefined is left out: libdevice lacks it, or a part of it.
    """
    ptx = re.sub(r"[ \t]*//.*", "", ptx.replace("\r\n", "\n"))
    definitions = {
        found[1]: _NUMBERED.sub(r"\1", found[0])
        for pattern in (_FUNCTION, _TABLE)
        for found in pattern.finditer(ptx)
    }
    undefined = set(_EXTERNAL.findall(ptx))
    found = {}
    for caller in (name for name in definitions if name.startswith(_CALLER)):
        reached = [caller]
        for name in reached:  # grows as it goes
            for word in dict.fromkeys(_WORD.findall(definitions.get(name, ""))):
                if (word in definitions or word in undefined) and word not in reached:
                    reached.append(word)
        if undefined.isdisjoint(reached):
            text = " ".join(" ".join(map(definitions.__getitem__, reached)).split())
            found[caller.removeprefix(_CALLER)] = hashlib.sha256(text.encode()).hexdigest()[:24]
    return found
