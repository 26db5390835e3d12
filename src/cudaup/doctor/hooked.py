"""doctor and a hooked Python, which is judged under the plan that it would give itself."""

from collections.abc import Iterator

from cudaup.doctor.observation import Observation, Severity
from cudaup.hook.layout import hook_folder
from cudaup.inventory.python_env import PythonEnv
from cudaup.model.choice import Choice
from cudaup.model.fix import Cudaup, by_steps
from cudaup.model.problem import Code, Problem
from cudaup.system.machine import Machine

TYPE_CHECKING = False
if TYPE_CHECKING:  # most Pythons have no hook
    from cudaup.hook.state import Hook


def hook_for(machine: Machine, choice: Choice, python: PythonEnv) -> "Hook | None":
    if not (folder := hook_folder(python)):
        return None
    from cudaup.hook.state import examine_hook

    # --arch and --driver stand for another machine, where the hook would find those itself.
    target = {
        "CUDAUP_ARCH": ",".join(map(str, choice.archs)),
        "CUDAUP_DRIVER": str(choice.driver or ""),
    }
    return examine_hook(machine, python, folder, {k: value for k, value in target.items() if value})


def observe(hook: "Hook | None", python: PythonEnv) -> Iterator[Observation]:
    if hook and hook.problem:
        removing = by_steps(Cudaup(("hook", "remove", "--python", python.executable)))
        text = f"the hook of {python.executable} gives it no plan"
        fix = hook.problem.fix or removing
        problem = Problem(Code.HOOK_NOT_WORKING, text, hook.folder or "", fix=fix)
        yield Observation(problem, Severity.WARNING, tuple(hook.problem.text.split("\n")))
