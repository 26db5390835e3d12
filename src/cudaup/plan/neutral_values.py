"""Plans for formats that cannot unset a variable."""

from cudaup.inventory.sources import HINT_VARIABLES
from cudaup.model.edits import Edit, apply_edits
from cudaup.plan.planner import Planner


def neutral_edits(planner: Planner) -> list[Edit]:
    """Return an edit in place of each unset, under which every consumer uses the same tools.

    A variable for which there is no such value stays unset, for the caller to refuse.
    """
    context, uses = planner.context, planner.predictions()
    offers: list[tuple[str, str]] = [
        (name, "") for name in ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
    ]
    for decision, prediction in uses:
        offers += decision.participant.role.neutral_values(prediction).items()
    if planner.undoes_exact:
        from cudaup.exact.edits import neutral_values

        offers += neutral_values(context, planner.draft.environ).items()
    in_use = [
        prediction.toolkit
        for _, prediction in uses
        if "nvcc" in prediction.tools or "tileiras" in prediction.tools
    ]
    unset = [name for name, value in planner.changes().items() if value is None]
    if {*HINT_VARIABLES, "CUDACXX"}.intersection(unset):
        for toolkit in filter(None, [*in_use, planner.candidates.main]):
            root = context.roots.root(toolkit)
            offers += [(name, root) for name in HINT_VARIABLES]
            if toolkit.working("nvcc"):
                offers.append(("CUDACXX", context.machine.program_under(root, "nvcc")))

    accepted: dict[str, Edit] = {}
    for name, value in offers:
        if name in unset and name not in accepted:
            trial = apply_edits(planner.draft.environ, (*accepted.values(), Edit(name, value)))
            now = [
                (decision.participant.role.predict(trial), prediction)
                for decision, prediction in uses
            ]
            if all(
                prediction.problem or (new.tools == prediction.tools and not new.problem)
                for new, prediction in now
            ):
                accepted[name] = Edit(name, value)
    return list(accepted.values())
