"""CMake, which takes the compiler from one variable and the runtime from another."""

import os
import re
from collections.abc import Iterable, Iterator

from cudaup.consumers.base import nvcc as nvcc_rules
from cudaup.consumers.base.build_systems import program_of, version_of, with_runtime
from cudaup.consumers.base.role import Context, Importance, Prediction, Role, not_found
from cudaup.consumers.cmake_folders import folders_of_command, settings_in, stale_folder
from cudaup.model.arch import Arch
from cudaup.model.edits import Edit
from cudaup.model.environ import Environ
from cudaup.model.fix import Fix, unsetting
from cudaup.model.problem import Code, Problem
from cudaup.model.source import FIRST_ON_PATH, Source, by_variable, elsewhere
from cudaup.model.toolkit import Toolkit
from cudaup.model.version import Version

TYPE_CHECKING = False
if TYPE_CHECKING:  # only --verify should pay for importing it
    from cudaup.consumers.base.trials import Trial

# The variable for each language's compiler, and the names that CMake tries without it.
_HOST_COMPILERS = {"CXX": ("c++", "g++", "clang++"), "CC": ("cc", "gcc", "clang")}
_SETTINGS = {"CXX": "CMAKE_CXX_COMPILER", "CC": "CMAKE_C_COMPILER"}
_PREFIXES = "CMAKE_PREFIX_PATH"

Place = tuple[str, Source]


def roles(context: Context, required: bool) -> list[Role]:
    if nvcc_rules.cudacxx_is_clang(context):  # then it takes clang's toolkit, and no nvcc
        return []
    program = program_of(context, "cmake")
    return [CMake(context, program)] if required or program else []


def why_idle(context: Context) -> str | None:
    return "CUDACXX makes it take clang's toolkit" if nvcc_rules.cudacxx_is_clang(context) else None


class CMake(Role):
    consumer = "cmake"
    importance = Importance.INCIDENTAL
    build_list = "CUDAARCHS"

    def __init__(self, context: Context, program: str | None) -> None:
        super().__init__(context)
        self.version = version_of(context, program)
        self.root_variable = context.machine.variable("CUDAToolkit_ROOT")
        self.settings = settings_in(context.command[1:]) if context.runs("cmake") else {}

    def search(self, environ: Environ) -> Prediction:
        compilers = self._compilers(environ)
        if not compilers and environ.get("CUDACXX"):
            text = f"CUDACXX names {environ['CUDACXX']!r}, which is not a program"
            wrong = Problem(Code.CUDA_HOME_WRONG, text, "CUDACXX", fix=unsetting("CUDACXX"))
            return Prediction(None, {}, by_variable("CUDACXX"), (wrong,))
        if not compilers:
            return not_found("it finds no nvcc (CUDACXX is not set, and none is on PATH)")
        uses = [self._use(path, source, environ) for path, source in compilers.items()]
        return next((prediction for prediction in uses if prediction.problem), uses[0])

    def objection(self, toolkit: Toolkit) -> Problem | None:
        environ = self.context.machine.environ
        host = nvcc_rules.host_setup(self.context, toolkit, environ, _host_arguments(environ))
        return nvcc_rules.toolkit_objection(self.context, toolkit) or host.objection()

    def steer(self, toolkit: Toolkit, environ: Environ) -> list[Edit]:
        root = self.context.roots.root(toolkit)
        return [
            Edit("CUDACXX", self.context.machine.program_under(root, "nvcc")),
            Edit(self.root_variable, root),
            *nvcc_rules.host_setup(
                self.context, toolkit, environ, _host_arguments(environ)
            ).edits(),
        ]

    def takes_in_list(self, arch: Arch) -> bool:
        version = self.version or Version()
        return arch.suffix != "f" or version >= (4, 0, 2) or (3, 31, 8) <= version < (4,)

    def review(self, environ: Environ) -> Iterator[Problem]:
        return self._stale((".", "build"), environ)

    def cautions(self, environ: Environ) -> Iterator[Problem]:
        return self._stale(folders_of_command(self.context), environ)

    def own_fix(self, release: Version | None) -> Fix | None:
        return None if release else nvcc_rules.nvcc_fix(self)

    def _stale(self, folders: Iterable[str], environ: Environ) -> Iterator[Problem]:
        prediction = self.predict(environ)
        for folder in () if prediction.problem else folders:
            if problem := stale_folder(self.context, folder, prediction.tools["nvcc"]):
                yield problem

    def _use(self, nvcc: str, source: Source, environ: Environ) -> Prediction:
        arguments = _host_arguments(environ)
        prediction = nvcc_rules.predict_nvcc(self.context, nvcc, source, environ, arguments)
        root = environ.get(self.root_variable)
        other = self.context.inventory.toolkit_at(root) if root else None
        runtime = other.working("cudart") if other else None
        return with_runtime(prediction, runtime, self.root_variable) if runtime else prediction

    def _compilers(self, environ: Environ) -> dict[str, Source]:
        """Each nvcc that it may take, the likeliest first. The project's languages decide."""
        machine = self.context.machine
        if environ.get("CUDACXX"):
            path = machine.which(nvcc_rules.nvcc_in(environ["CUDACXX"]), environ)
            return {path: by_variable("CUDACXX")} if path else {}
        folders = list(self._program_folders(environ))
        last = [(os.path.join(environ.get("CUDA_PATH", ""), "bin"), by_variable("CUDA_PATH"))]
        searches = [[beside] for beside in self._beside_host_compilers(folders, environ)]
        compilers: dict[str, Source] = {}
        for places in (*searches, folders + last):
            if found := self._find(("nvcc",), places):
                compilers.setdefault(*found)
        return compilers

    def _beside_host_compilers(self, folders: list[Place], environ: Environ) -> Iterator[Place]:
        for variable, names in () if self.context.machine.windows else _HOST_COMPILERS.items():
            named = self.settings.get(_SETTINGS[variable]) or environ.get(variable, "")
            if found := self._find(named.split()[:1] or names, folders):
                language = "C++" if variable == "CXX" else "C"
                yield os.path.dirname(found[0]), elsewhere(f"beside the {language} compiler")

    def _program_folders(self, environ: Environ) -> Iterator[Place]:
        """Where find_program looks. On Windows, Ninja's builds try PATH first."""
        machine = self.context.machine
        if not machine.windows:
            given = self.settings.get(_PREFIXES, "").split(";")
            for prefix in filter(None, (*given, *machine.entries(environ.get(_PREFIXES)))):
                for folder in (f"{prefix}/bin", f"{prefix}/sbin", prefix):
                    yield folder, by_variable(_PREFIXES)
            for folder in machine.entries(environ.get("CMAKE_PROGRAM_PATH")):
                yield folder, by_variable("CMAKE_PROGRAM_PATH")
        yield from ((folder, FIRST_ON_PATH) for folder in machine.search_folders("PATH", environ))
        if machine.searches_system and not machine.windows:
            for prefix in ("/usr/local", "/usr"):
                yield f"{machine.sysroot}{prefix}/bin", elsewhere("a system folder")

    def _find(self, names: Iterable[str], folders: list[Place]) -> Place | None:
        """A relative path leads into the project, whose programs cudaup must not run."""
        machine = self.context.machine
        for name in names:
            for folder, source in folders:
                path = os.path.join(folder, machine.program(name))
                is_trusted = os.path.isabs(path) or source == FIRST_ON_PATH
                if is_trusted and (found := machine.which(path)):
                    return found, source
        return None


def _host_arguments(environ: Environ) -> tuple[str, ...]:
    return ("-ccbin", environ["CUDAHOSTCXX"]) if environ.get("CUDAHOSTCXX") else ()


def verify(trial: "Trial") -> None:
    def read(text: str) -> None:
        trial.paths.update(re.findall(r"^-- cudaup (\w+)=(.+?)\r?$", text, re.M))

    role = trial.role
    taken = (a if role.takes_in_list(a) else a._replace(suffix="a") for a in role.archs)
    archs = ";".join(f"{arch.number}{arch.suffix}-real" for arch in taken)
    project = os.path.dirname(trial.file("CMakeLists.txt"))
    trial.run("cmake", "-S", project, "-B", ".", f"-DCMAKE_CUDA_ARCHITECTURES={archs}", read=read)
    trial.run("cmake", "--build", ".")
    trial.run_answer()
