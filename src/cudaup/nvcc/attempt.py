"""Running nvcc, and raising the right kind of error if it fails."""

import os
import re

from cudaup.errors import BuildError, HostCompilerMissingError
from cudaup.model.shell import as_typed
from cudaup.nvcc.compiler import Compiler
from cudaup.nvcc.exhaustion import named_in, suspected_from
from cudaup.nvcc.request import BuildRequest, beyond_builds
from cudaup.nvcc.steps import NvccCall
from cudaup.nvcc.workspace import Workspace
from cudaup.system.reads import resolved

# Narrow on purpose: an unknown message must fail a test, not skip it.
_NO_HOST_COMPILER = re.compile(
    r"""^(?:
        (?: (?P<unix>.+):\ No\ such\ file\ or\ directory
          | .+:\ (?:cannot\ execute|error\ trying\ to\ exec)\ .(?P<front_end>cc1plus).:
            \ (?:execvp|posix_spawnp?):\ No\ such\ file\ or\ directory
            (?:\ncompilation\ terminated\.)?
        ) \nnvcc\ fatal\ +:\ Failed\ to\ preprocess\ host\ compiler\ properties\.
      | nvcc\ fatal\ +:\ Cannot\ find\ compiler\ '(?P<windows>cl\.exe)'\ in\ PATH
      | (?:/bin/)?sh:\ (?:(?:line\ )?1:\ )?(?P<linker>g\+\+):\ (?:command\ )?not\ found
    )(?:\n\#\ --error\ \w+\ --)?\Z""",
    re.M | re.X,
)
_NOT_FOUND = re.compile(r"No such file|not found|[Ss]yntax error: |unexpected EOF")
# cl.exe names each file that it reads, and link.exe the import library.
_MSVC_CHATTER = re.compile(
    r"^(?:[^:\n]+\.(?:cu|c|cc|cpp|cxx|ii|gpu)| +Creating library .*)$\n?", re.M | re.I
)


def attempt(step: NvccCall, request: BuildRequest, compiler: Compiler, work: Workspace) -> str:
    """Return what nvcc printed, which is its warnings, or raise the failure."""
    status, output = _run(step, request, compiler, work)
    # nvcc can exit with 0 when one of its tools could not write.
    if status == 0 and os.path.isfile(step.product):
        return _MSVC_CHATTER.sub("", output).rstrip() if compiler.machine.windows else output
    # A source can make nvcc print anything, so the message counts only if an empty one gets it too.
    if status and _NO_HOST_COMPILER.search(output):
        again, message = _run_on_nothing(step, request, compiler, work)
        if again and (found := _NO_HOST_COMPILER.search(message)):
            raise HostCompilerMissingError(_about_host(found, compiler))
    if resource := named_in(output):
        raise resource.exhausted("while running nvcc")
    # A source can crash a compiler too.
    if status and (resource := suspected_from(output)):
        again, message = _run_on_nothing(step, request, compiler, work)
        if again and resource in (named_in(message), suspected_from(message)):
            raise resource.exhausted("while running nvcc")
    raise _failure(step.command, status, output, request, compiler)


def _run_on_nothing(
    step: NvccCall, request: BuildRequest, compiler: Compiler, work: Workspace
) -> tuple[int | None, str]:
    empty = os.path.join(work.folder, "empty.cu")
    open(empty, "wb").close()
    return _run(step._replace(inputs=(empty,)), request, compiler, work)


def _run(
    step: NvccCall, request: BuildRequest, compiler: Compiler, work: Workspace
) -> tuple[int | None, str]:
    status, output = work.run(step.command, compiler.machine.environ, request.folder)
    return status, output.encode(errors="surrogateescape").decode(errors="replace")


def _about_host(found: re.Match[str], compiler: Compiler) -> str:
    name = found["unix"] or found["windows"] or found["linker"] or "gcc's C++ front end"
    cure = (
        "Install Visual Studio's C++ build tools, and start from its x64 Native Tools prompt."
        if compiler.machine.windows
        else "Install g++, or name a C++ compiler with -ccbin."
    )
    return f"the host compiler is missing: nvcc cannot find {name}\n{found[0]}\n{cure}"


def _failure(
    command: list[str], status: int | None, output: str, request: BuildRequest, compiler: Compiler
) -> BuildError:
    if status is None:
        what = "could not be started"
    elif status < 0:
        what = f"was killed by signal {-status}"
    else:
        what = f"exited with status {status}" if status else "wrote no output file"
    version = compiler.version()
    name = os.path.basename(request.output or request.name)
    lines = [
        f"building {name} failed: nvcc {version or '(version unknown)'} {what}",
        f"command: {as_typed(command, compiler.machine.windows)}",
        f"folder: {request.folder}",
        output.expandtabs() or "(nvcc printed nothing)",
        *_limits(request, compiler, output),
    ]
    return BuildError("\n".join(lines), tuple(command), version, status, output)


def _limits(request: BuildRequest, compiler: Compiler, output: str) -> list[str]:
    """The known limits of nvcc that this build may have met."""
    machine = compiler.machine
    paths = [*request.inputs, *request.flags, machine.environ.get("LOCALAPPDATA", "")]
    notes = []
    if "keyword=value" in output and "," in "".join(map(os.path.basename, request.inputs)):
        notes.append("nvcc cannot take a comma in a source's name.")
    if odd := next((path for path in paths if beyond_builds(machine, path)), None):
        notes.append(f"nvcc hands {odd!r} to a shell, which may have changed it.")
    # An overlay can hide such a path from nvcc, so it is blamed only if something was not found.
    homes = (compiler.path, resolved(compiler.path)) if _NOT_FOUND.search(output) else ()
    if odd := next((home for home in homes if beyond_builds(machine, home)), None):
        character = beyond_builds(machine, odd)
        notes.append(
            f"nvcc cannot work from a path with {character!r} in it, since it "
            f"hands its paths to a shell: {odd}. Move the toolkit; CUDAUP_HOME places cudaup's own."
        )
    if machine.windows and (odd := next((path for path in paths if not path.isascii()), None)):
        notes.append(f"On Windows, nvcc may not take letters outside ASCII, as in {odd}.")
    return [f"note: {note}" for note in notes]
