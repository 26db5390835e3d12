"""Plans for formats that cannot unset a variable."""

import os

from cudaup.inventory.sources import HINT_VARIABLES
from cudaup.model.edits import Edit, apply_edits
from cudaup.plan.planner import Planner
from cudaup.plan.result import Plan


def without_unsetting(planner: Planner) -> Plan:
    """Replace each unset by a value under which every consumer uses the same tools.

    A variable for which there is no such value stays unset, for the caller to refuse.
    """
    scene, uses = planner.scene, planner.uses()
    offers: list[tuple[str, str]] = [
        (name, "") for name in ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
    ]
    for outcome, use in uses:
        offers += outcome.party.role.defaults(use).items()
    if planner.undoes_exact:
        from cudaup.plan.exact import stand_ins

        offers += stand_ins(scene, planner.draft.environ).items()
    in_use = [use.toolkit for _, use in uses if "nvcc" in use.tools or "tileiras" in use.tools]
    unset = [name for name, value in planner.plan().changes().items() if value is None]
    if {*HINT_VARIABLES, "CUDACXX"}.intersection(unset):
        for toolkit in filter(None, [*in_use, planner.candidates.main]):
            root = scene.roots.root(toolkit)
            offers += [(name, root) for name in HINT_VARIABLES]
            if toolkit.working("nvcc"):
                offers.append(("CUDACXX", os.path.join(root, "bin", scene.machine.program("nvcc"))))

    accepted: dict[str, Edit] = {}
    for name, value in offers:
        if name in unset and name not in accepted:
            trial = apply_edits(planner.draft.environ, (*accepted.values(), Edit(name, value)))
            now = [(outcome.party.role.predict(trial), use) for outcome, use in uses]
            if all(use.problem or (new.tools == use.tools and not new.problem) for new, use in now):
                accepted[name] = Edit(name, value)
    return planner.plan(list(accepted.values()))
