"""XLA's search, which JAX and TensorFlow share. It finds each tool apart, so it mixes releases."""

import os
import re
from abc import abstractmethod
from collections.abc import Iterator

from cudaup.consumers.base.role import Prediction, Role, first_problem, not_found
from cudaup.model.environ import Environ
from cudaup.model.fix import Fix, switching_to
from cudaup.model.problem import Code, Problem
from cudaup.model.source import USUAL_PLACE, Source, by_variable, elsewhere
from cudaup.model.toolkit import Component, Toolkit, mix_problem
from cudaup.system import reads

PARTS = ("ptxas", "libdevice")
DATA_FLAG = "--xla_gpu_cuda_data_dir"
_PARALLEL_FLAG = "--xla_gpu_enable_llvm_module_compilation_parallelism"
# XLA's default, and the text of Python's None, which JAX's plugin passes on as a path.
IN_THE_WORKING_FOLDER = ("./cuda_sdk_lib", "None")
_LAST_THAT_XLA_WARNS_OF = (12, 6, 77)

Place = tuple[str, Source]
Places = Iterator[Place]


class XlaRole(Role):
    @abstractmethod
    def roots(self, environ: Environ) -> Places:
        """Where it looks after the data folder and PATH."""

    def data_folder(self, environ: Environ) -> Place:
        if flag := flag_in(environ, DATA_FLAG):
            return flag, by_variable("XLA_FLAGS")
        return IN_THE_WORKING_FOLDER[0], elsewhere("the working folder")

    def linker(self, environ: Environ) -> Places:
        """The copies of nvJitLink, if it would use that in place of ptxas."""
        return iter(())

    def links_modules(self, environ: Environ) -> bool:
        """Whether it compiles a program in parts, which is its only use for nvlink."""
        return switch_in(environ, _PARALLEL_FLAG) is True

    def skips(self, program: Component) -> bool:
        return not program.version or program.version < (11, 8) or program.version == (12, 3, 103)

    def search(self, environ: Environ) -> Prediction:
        tools, sources, toolkits = {}, {}, []
        # XLA may look in the working folder, whose programs cudaup must not run.
        folder, source = self.data_folder(environ)
        data = [] if folder in IN_THE_WORKING_FOLDER else [(folder, source)]
        found = {
            "nvjitlink": self.linker(environ),
            "ptxas": self.program("ptxas", environ, data),
            "nvlink": self.program("nvlink", environ, data),
            "libdevice": self._libdevice([*data, *self.roots(environ)]),
        }
        for name, places in found.items():
            if name in ("ptxas", "nvlink") and "nvjitlink" in tools:
                continue  # nvJitLink does their work
            for path, sources[name] in places:
                toolkit, tools[name] = self.context.inventory.identify(name, path)
                toolkits.append(toolkit)
                break
        if "ptxas" not in tools and "nvjitlink" not in tools:
            return not_found("it finds no ptxas", "ptxas")
        problem = self._problem(tools)
        # nvJitLink may be newer than the rest, so the toolkit is then libdevice's.
        toolkit = toolkits[-1 if "nvjitlink" in tools else 0]
        return Prediction(
            toolkit, tools, next(iter(sources.values())), (problem,) if problem else (), sources
        )

    def objection(self, toolkit: Toolkit) -> Problem | None:
        tools = toolkit.present(PARTS)
        if toolkit.private:
            return toolkit.privacy
        if "ptxas" in tools and self.skips(tools["ptxas"]):
            return tools["ptxas"].failure or Problem(
                Code.TOOLKIT_TOO_OLD, f"XLA skips {tools['ptxas']}"
            )
        return self._problem(tools)

    def review(self, environ: Environ) -> Iterator[Problem]:
        ptxas = self.predict(environ).version_of("ptxas")
        if ptxas and (12,) <= ptxas <= _LAST_THAT_XLA_WARNS_OF:
            text = (
                f"XLA warns that ptxas {ptxas} can miscompile, as all of CUDA 12 before 12.6.3 can"
            )
            yield Problem(
                Code.KNOWN_MISCOMPILE, text, str(ptxas), mild=True, fix=switching_to(12.9)
            )
        # CUDA 12's wheels have no nvlink, so XLA takes any other that it finds.
        nvlink = self.predict(environ).tools.get("nvlink")
        if ptxas and nvlink and nvlink.predates(ptxas) and self.links_modules(environ):
            text = f"it links with {nvlink}, which rejects the code of ptxas {ptxas}"
            fix = Fix(f"put an nvlink of CUDA {ptxas.series} or newer first on PATH")
            yield Problem(Code.MIXED_TOOLKIT, text, nvlink.path, fix=fix)

    def program(self, name: str, environ: Environ, first: list[Place]) -> Places:
        machine = self.context.machine
        folders = [(f"{root}/bin", source) for root, source in first]
        folders += [
            (folder, by_variable("PATH")) for folder in machine.search_folders("PATH", environ)
        ]
        for folder, source in (
            *folders,
            *((f"{root}/bin", source) for root, source in self.roots(environ)),
        ):
            path = machine.which(os.path.join(folder, machine.program(name)))
            if path and not self.skips(self.context.inventory.identify(name, path)[1]):
                yield path, source

    def _problem(self, tools: dict[str, Component]) -> Problem | None:
        target, linker = self.context.target, tools.get("nvjitlink")
        if linker:
            from cudaup.model.catalog import with_known_archs

            problem = target.objection(with_known_archs(linker, target.archs))
            return problem or first_problem(tools, ("libdevice",))
        if problem := first_problem(tools, PARTS) or target.objection(tools["ptxas"]):
            return problem
        return mix_problem((tools[name] for name in PARTS), mild=True)

    def common_roots(self, environ: Environ) -> Places:
        machine = self.context.machine
        if environ.get("CUDA_HOME"):
            yield environ["CUDA_HOME"], by_variable("CUDA_HOME")
        for root in ("/usr/local/cuda", "/opt/cuda") if machine.searches_system else ():
            yield machine.sysroot + root, USUAL_PLACE

    def _libdevice(self, roots: list[Place]) -> Places:
        for root, source in roots:
            if reads.isfile(path := f"{root}/nvvm/libdevice/libdevice.10.bc"):
                yield path, source


def prefixes_of(site: str) -> Places:
    for levels in ("../..", "../../.."):
        yield os.path.normpath(f"{site}/{levels}"), elsewhere("the environment's prefix")


def switch_in(environ: Environ, name: str) -> bool | None:
    """A Boolean flag, which is on if it has no value. None if it is not given."""
    value = flag_in(environ, name)
    return None if value is None else value.lower() not in ("false", "0")


def flag_in(environ: Environ, name: str) -> str | None:
    """The last value of a flag in XLA_FLAGS, where a value with spaces is in quotes."""
    flags = re.findall(r"""(--\w+)(?:=("[^"]*"|'[^']*'|\S*))?""", environ.get("XLA_FLAGS", ""))
    return next((value.strip("'\"") for flag, value in reversed(flags) if flag == name), None)
