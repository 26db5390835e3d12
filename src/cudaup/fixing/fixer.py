"""Resolving repairs, and applying them."""

import os
from collections.abc import Callable, Iterator, Mapping

from cudaup.doctor.diagnose import Diagnosis
from cudaup.doctor.remedies.requirements import Requirements
from cudaup.doctor.report import Finding
from cudaup.errors import InstallError, RefusedError
from cudaup.fixing.backup import Backup
from cudaup.fixing.installer import Installer
from cudaup.fixing.repairs import Repair
from cudaup.model.fix import Fix, Reporter
from cudaup.model.problem import Code
from cudaup.model.text import listing
from cudaup.system.reads import resolved

# The codes from here on are about compilers.
_FIRST_OF_COMPILERS = list(Code).index(Code.CUDA_HOME_WRONG)


def resolved_repair(
    repair: Repair, diagnosis: Diagnosis, installer: Installer, report: Reporter | None
) -> Repair:
    """The first of its ways that the installer can resolve, and that breaks no requirement."""
    requirements = Requirements(diagnosis.packages, diagnosis.python)
    failures = []
    for steps in (repair.steps, *repair.fallbacks):
        try:
            changes = installer.resolve(steps)
            _check_changes(changes, requirements, diagnosis.python.sites[0])
        except InstallError as error:
            failures.append(f"{diagnosis.pasteable(Fix(steps=steps))}\n{error}")
            if report and len(failures) <= len(repair.fallbacks):
                report(f"this cannot be done, so another way is tried: {failures[-1]}")
        else:
            return repair._replace(steps=steps, changes=changes)
    raise InstallError(f"nothing is changed, since this cannot be done: {failures[-1]}")


def _check_changes(
    changes: Mapping[str, str | None], requirements: Requirements, site: str
) -> None:
    packages = requirements.packages
    # A package that is put back as it was breaks nothing that was whole.
    new = {n: v for n, v in changes.items() if n not in packages or packages[n].version != v}
    already = {name for name, lacking in requirements.unmet() if lacking in new}
    if broken := requirements.objectors(new) - already:
        raise InstallError(f"it would break the requirements of {listing(sorted(broken))}")
    for name in changes.keys() & packages.keys():
        if resolved(folder := os.path.dirname(packages[name].record)) != resolved(site):
            raise InstallError(f"{name} is in {folder}, outside the environment")


def apply_repairs(
    repairs: list[Repair],
    before: Diagnosis,
    installer: Installer,
    backup: Backup,
    diagnose_again: Callable[[], Diagnosis],
) -> Diagnosis:
    """Return the new diagnosis. Whatever it raises, the environment is as it was."""
    with backup.unless_it_fails():
        for step in (step for repair in repairs for step in repair.steps):
            installer.apply(step, backup.descriptors)
        after = diagnose_again()
        if harm := next(_harms(repairs, before, after), None):
            raise RefusedError(f"the repair is taken back, since {harm}")
        return after


def _harms(repairs: list[Repair], before: Diagnosis, after: Diagnosis) -> Iterator[str]:
    old = [finding for finding in before.report.findings if finding.severity == "error"]
    for finding in after.report.findings:
        if finding.severity == "error" and not any(_is_no_worse(finding, known) for known in old):
            yield f"it brings a new error: {finding.message}"
    unmet = [Requirements(d.packages, d.python).unmet() for d in (before, after)]
    for package, needed in sorted(unmet[1] - unmet[0]):
        yield f"it breaks what {package} requires of {needed}"
    aimed_at = {_identity(finding) for repair in repairs for finding in repair.findings}
    if aimed_at <= set(map(_identity, after.report.findings)):
        yield "it cures nothing"


def _identity(finding: Finding) -> tuple[object, ...]:
    """A message has versions in it, which a repair changes, so only its first word counts."""
    return finding.code, finding.severity, finding.consumers or finding.message.partition(" ")[0]


def _is_no_worse(new: Finding, old: Finding) -> bool:
    """A framework that could not start has lost nothing if its new build wants another nvcc."""
    if not set(new.consumers) <= set(old.consumers):
        return False
    is_of_compilers = [list(Code).index(Code(f.code)) >= _FIRST_OF_COMPILERS for f in (new, old)]
    was_dead = not is_of_compilers[1] or old.code == Code.CODE_NEWER_THAN_DRIVER.value
    return new.code == old.code or (bool(new.consumers) and is_of_compilers[0] and was_dead)
