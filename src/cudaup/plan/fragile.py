"""Variables that a plan must not set, since they would turn a framework's fallback into a crash."""

from cudaup.consumers.base.build import Build, builds_of, framework_binaries
from cudaup.consumers.base.role import Context
from cudaup.model.edits import Edit
from cudaup.plan.draft import Draft
from cudaup.plan.participants import Decision


def sparing(
    context: Context, names: list[str], draft: Draft, decisions: list[Decision]
) -> tuple[Draft, list[Build]]:
    """Return the draft without those variables, and the builds that could not be spared."""
    with framework_binaries(context) as binaries:
        builds = builds_of(names, context, binaries)
    exposed = []
    served = [decision.participant.role for decision in decisions if decision.served_by]
    firm = [role for role in served if not role.is_best_effort]
    for build in builds:
        name = build.fails_under
        if not name or draft.base.get(name) or not (root := draft.environ.get(name)):
            continue
        kept = tuple(edit for edit in draft.edits if edit.name != name)
        without = draft._replace(edits=kept).after(())
        # Whoever reads CUDA_PATH reads CUDA_HOME too.
        trials = (without, without.after([Edit("CUDA_HOME", root)]))
        for roles, trial in ((roles, trial) for roles in (served, firm) for trial in trials):
            pairs = ((role.predict(trial.environ), role.predict(draft.environ)) for role in roles)
            if all((new.tools, new.problems) == (old.tools, old.problems) for new, old in pairs):
                draft = trial
                break
        else:
            exposed.append(build)
    return draft, exposed
