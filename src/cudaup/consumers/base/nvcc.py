"""What every consumer that runs an nvcc needs of it."""

import os
import re
from collections.abc import Sequence

from cudaup.binaries.loader import in_system
from cudaup.consumers.base.host import (
    HOST_COMPILER_CODES,
    HostSetup,
    is_given_headers,
    takes_ptxas_from_path,
    words_in,
)
from cudaup.consumers.base.role import Context, Prediction, Role, first_problem
from cudaup.model.catalog import installable
from cudaup.model.edits import Edit
from cudaup.model.environ import Environ
from cudaup.model.fix import Fix
from cudaup.model.problem import Code, Problem
from cudaup.model.releases import nvcc_only_in_conda
from cudaup.model.request import Request
from cudaup.model.shell import needs_quotes
from cudaup.model.source import Source
from cudaup.model.spec import parse_spec
from cudaup.model.toolkit import (
    NVCC_PARTS,
    Component,
    Flaw,
    Toolkit,
    mix_problem,
)
from cudaup.model.version import Version
from cudaup.system import reads

_ESSENTIAL_PARTS = ("ptxas", "cicc", "libdevice", "headers")
_CONDAS_FLAGS = ("CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS")
_STANDARD = {"include": "include", "lib": "lib64"}


def nvcc_fix(role: Role, wanted: Version | None = None) -> Fix | None:
    """What to do when no installable toolkit would serve a role that runs nvcc."""
    from cudaup.consumers.base.needs import parts_to_fetch
    from cudaup.inventory.conda_support import can_use_conda, conda_fix

    context, offers = role.context, installable(conda=True)
    able = {
        offer.version.series: offer
        for offer in offers
        if offer.version and nvcc_only_in_conda(offer.version) and not role.objection(offer)
    }
    if able and not can_use_conda(context.machine):
        series = wanted.series if wanted and wanted.series in able else max(able)
        parts = parts_to_fetch(context, [role], able[series])
        return conda_fix(Request(parse_spec(str(series)), parts))
    objections = map(role.objection, (*context.inventory.toolkits, *offers))
    if not any(problem and problem.code in HOST_COMPILER_CODES for problem in objections):
        return None
    if context.machine.windows:
        return Fix("install a version of Visual Studio's C++ tools that this nvcc accepts")
    return Fix("install a C++ compiler that this nvcc accepts, such as g++")


def driver_stub_edits(context: Context, root: str) -> list[Edit]:
    """Let any linker find -lcuda where no driver is. nvcc's own link step finds the stub anyway."""
    stubs = os.path.join(root, "lib64", "stubs")
    if not reads.exists(f"{stubs}/libcuda.so") or in_system(context.machine, "libcuda.so"):
        return []
    return [Edit("LIBRARY_PATH", stubs, context.machine.path_separator)]


def root_edits(context: Context, toolkit: Toolkit) -> list[Edit]:
    """Name one toolkit in every variable from which build tools take a root or an nvcc."""
    machine, root = context.machine, context.roots.root(toolkit)
    nvcc = machine.program_under(root, "nvcc")
    edits = [Edit("CUDA_HOME", root), Edit("CUDA_PATH", root)]
    if not cudacxx_is_clang(context):
        edits.append(Edit("CUDACXX", nvcc))
    for name in map(machine.variable, ("CUDA_ROOT", "CUDA_TOOLKIT_PATH", "CUDAToolkit_ROOT")):
        if name in machine.environ:
            edits.append(Edit(name, root))
    edits += _in_place_of_condas(context, toolkit, root)
    return edits + replace_inherited(context, "NVCC", root) + driver_stub_edits(context, root)


def _in_place_of_condas(context: Context, toolkit: Toolkit, root: str) -> list[Edit]:
    """conda's activation puts its own CUDA's folders in the compilers' flags, where they win."""
    environ, prefix = context.machine.environ, context.machine.environ.get("CONDA_PREFIX")
    if not prefix or context.inventory.listings.resolved(prefix) == toolkit.root:
        return []
    if needs_quotes(root):  # the flags are split at spaces
        return []
    folders = re.compile(rf"(?<=-[IL]){re.escape(prefix)}/targets/[\w-]+/(include|lib)\b")
    flags = {name: environ.get(name, "") for name in _CONDAS_FLAGS}
    return [
        Edit(name, folders.sub(lambda found: f"{root}/{_STANDARD[found[1]]}", value))
        for name, value in flags.items()
        if folders.search(value)
    ]


def cudacxx_is_clang(context: Context) -> bool:
    return context.machine.program_name(context.machine.environ.get("CUDACXX", "")).startswith(
        "clang"
    )


def nvcc_in(command_line: str) -> str:
    """The nvcc in a variable's value, which may also hold a launcher (`ccache nvcc`) or flags."""
    if reads.isfile(command_line) or reads.isfile(f"{command_line}.exe"):
        return command_line
    words = (word.strip('"') for word in words_in(command_line))
    named = [word for word in words if os.path.basename(word).startswith("nvcc")]
    return named[0] if named else command_line


def replace_inherited(context: Context, name: str, root: str) -> list[Edit]:
    """Point a variable that names an nvcc, if it is set, at the one under `root`."""
    nvcc = context.machine.program_under(root, "nvcc")
    value = context.machine.environ.get(name)
    if value is None:
        return []
    return [Edit(name, value.replace(nvcc_in(value), nvcc, 1) if value.strip() else nvcc)]


def host_setup(
    context: Context, toolkit: Toolkit, environ: Environ, arguments: Sequence[str]
) -> HostSetup:
    """The set-up after steering to `toolkit`, which is then seen through a flawless root."""
    return HostSetup(context, toolkit._replace(flaws=()), environ, arguments)


def toolkit_objection(context: Context, toolkit: Toolkit) -> Problem | None:
    """Why this toolkit's nvcc cannot compile for the target, the host compiler aside."""
    components = toolkit.components
    needed = ("nvcc", *(_ESSENTIAL_PARTS if toolkit.self_contained else ()))
    if "headers" not in components and is_given_headers(context):
        needed = tuple(name for name in needed if name != "headers")
    present = toolkit.present(NVCC_PARTS)
    if problem := first_problem(components, (*needed, *present)):
        return problem
    nvcc, ptxas = components["nvcc"], components.get("ptxas")
    # nvcc's own list omits the a and f targets, so its ptxas answers for it.
    archs = None if ptxas else ()
    nvcc = nvcc._replace(archs=ptxas.archs if ptxas else ())
    mix = mix_problem(present.values(), toolkit.root)
    return mix or context.target.objection(nvcc, archs)


def predict_nvcc(
    context: Context,
    path: str,
    source: Source,
    environ: Environ,
    arguments: Sequence[str],
    links: bool = True,
) -> Prediction:
    """What happens when the nvcc at `path` is run."""
    inventory = context.inventory
    root, lone_link = inventory.trace(path, environ)
    toolkit = inventory.toolkit_at(root)
    if not toolkit or "nvcc" not in toolkit.components:
        toolkit, _ = inventory.identify("nvcc", path)
    tools = toolkit.parts(NVCC_PARTS)
    problems: list[Problem | None] = []
    if problem := toolkit_objection(context, toolkit):
        if problem.is_predicate:
            problem = problem.reworded(f"{toolkit} {problem}")
        elif problem.component != "nvcc":
            problem = problem.reworded(f"in {toolkit}, {problem}")
        problems.append(problem)
    elif takes_ptxas_from_path(context, toolkit) and (
        ptxas := context.machine.which("ptxas", environ)
    ):
        tools["ptxas"] = inventory.identify("ptxas", ptxas)[1]
        if mix := mix_problem(tools.values(), "PATH"):
            problems.append(mix.reworded(f"it {mix}, the first on PATH"))
    if lone_link:
        text = f"{path} is a lone link, through which nvcc cannot find its own files"
        problems.append(Problem(Code.TOOLKIT_INCOMPLETE, text, path))
    host = HostSetup(context, toolkit, environ, arguments)
    compiler = host.in_use()
    tools["host-compiler"] = Component("host-compiler", compiler.path)
    problems.append(host.problem_with(compiler))
    in_the_way = (Flaw.NO_LINK_NAMES, Flaw.NO_LIB64) if links else ()
    for flaw in [flaw for flaw in toolkit.flaws if flaw in in_the_way][:1]:
        problems.append(
            Problem(
                Code.TOOLKIT_INCOMPLETE, f"{toolkit.root} {flaw.value}", toolkit.root, mild=True
            )
        )
    return Prediction(toolkit, tools, source, tuple(filter(None, problems)))
