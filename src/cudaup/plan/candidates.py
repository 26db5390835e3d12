"""Which toolkits a plan may use: the named ones, the hinted ones, and the main one."""

import os

from cudaup.consumers import torch
from cudaup.consumers.role import Scene
from cudaup.inventory.sources import HINT_VARIABLES, anything_at, why_dead
from cudaup.light_typing import NamedTuple
from cudaup.model.choice import TOOLKIT_FLAG
from cudaup.model.spec import Spec
from cudaup.model.toolkit import Toolkit
from cudaup.plan.ranking import Hint, Ranking, compiler_mix, miscompiles

_COMMAND, NVCC_ON_PATH = "the command", "the nvcc on PATH"


class Candidates(NamedTuple):
    ranking: Ranking
    # Every toolkit, best first.
    ranked: list[Toolkit]
    spec: Spec | None
    # Those that `spec` names, best first.
    named: list[Toolkit]
    main: Toolkit | None
    # The toolkit of a command such as /opt/cuda/bin/nvcc, whose consumer can use no other.
    of_command: Toolkit | None
    # Variables that name no folder that could be a root.
    dead_hints: list[str]
    remarks: list[str]
    # Where `spec` comes from, and whether it is the toolkit of the project's lock.
    named_by: str = TOOLKIT_FLAG
    is_locked: bool = False
    # The pin's file, if `spec` comes from there.
    named_in: str | None = None
    # Whether the project has a lock that is stale or not installed, which only `sync` cures.
    needs_sync: bool = False

    @property
    def name(self) -> str:
        """What to call `spec`. A lock's is a path that the user has never typed."""
        if self.is_locked and self.main:
            return f"the project's locked CUDA {self.main.release or self.main.version}"
        return f"the named toolkit {self.spec}"

    def reason(self, toolkit: Toolkit) -> str:
        if any(toolkit.root == each.root for each in self.named):
            return "that of the project's lock" if self.is_locked else f"named by {self.named_by}"
        return self.ranking.reason(toolkit)


def find_candidates(scene: Scene, spec: Spec | None) -> Candidates:
    of_command = _of_command(scene)
    hints, dead, remarks = _hints(scene)
    if of_command:
        hints.insert(0, Hint(_COMMAND, of_command))
    ranking = Ranking(scene.target, hints, torch.built_with(scene))
    matches = _matches(scene, spec) if spec else []
    ranked = ranking.ordered([*(h.toolkit for h in hints), *matches, *scene.inventory.toolkits])

    def doubtful(toolkit: Toolkit) -> tuple[bool, bool]:
        return bool(ranking.unfitness(toolkit)), bool(compiler_mix(toolkit))

    named = sorted(ranking.ordered(matches), key=doubtful)
    if spec:
        main = named[0] if named else None
    else:
        fit = [each for each in ranked if not each.private and not ranking.unfitness(each)]
        main = min(fit, key=doubtful, default=None)
        remarks += _passed_over(ranking, main)
    return Candidates(ranking, ranked, spec, named, main, of_command, dead, remarks)


def _matches(scene: Scene, spec: Spec) -> list[Toolkit]:
    inventory = scene.inventory
    if spec.is_path:
        found = inventory.add(
            anything_at(spec.text, TOOLKIT_FLAG, scene.machine, inventory.listings)
        )
        found = [each for each in found if not each.private] or found
    else:
        found = [
            each
            for each in inventory.toolkits
            if not each.private and spec.admits(each.version, each.release)
        ]
    # A broken toolkit that is named by path stays, so that its fault gets reported.
    return [each for each in found if each.compiler or (spec.is_path and each.problems)]


def _of_command(scene: Scene) -> Toolkit | None:
    if not any(map(scene.runs, ("nvcc", "tileiras"))) or not os.path.dirname(scene.command[0]):
        return None
    path = scene.machine.which(scene.command[0])
    return scene.inventory.toolkit_at(scene.inventory.trace(path).root) if path else None


def _hints(scene: Scene) -> tuple[list[Hint], list[str], list[str]]:
    inventory, machine = scene.inventory, scene.machine
    hints, dead, remarks = [], [], []
    for name in HINT_VARIABLES:
        value = machine.environ.get(name)
        if value is None:
            continue
        if problem := why_dead(value, machine):
            dead.append(name)
            remarks.append(f"{name}={value!r} {problem}; ignoring it")
        elif toolkit := inventory.toolkit_at(value):
            hints.append(Hint(name, toolkit))
        else:
            remarks.append(f"{name}={value!r} holds no CUDA toolkit; ignoring it")
    nvcc = machine.which("nvcc")
    if nvcc and (found := inventory.toolkit_at(inventory.trace(nvcc).root)):
        hints.append(Hint(NVCC_ON_PATH, found))
    return hints, dead, remarks


def _passed_over(ranking: Ranking, main: Toolkit | None) -> list[str]:
    """One remark for each hinted toolkit that lost to the main one."""
    sources: dict[str, list[str]] = {}
    for source, toolkit in ranking.hints:
        if main and toolkit.root == main.root:
            break
        if source == _COMMAND:
            continue
        reason = ranking.unfitness(toolkit) or compiler_mix(toolkit)
        if not reason and miscompiles(toolkit):
            reason = "this build is known to miscompile"
        sources.setdefault(f"({toolkit}): {reason or 'is private'}", []).append(source)
    return [f"{skipping(names)} {about}" for about, names in sources.items()]


def skipping(hints: list[str]) -> str:
    return f"skipping {' and '.join(hints)}"
