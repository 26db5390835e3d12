"""The repairs that a diagnosis calls for. doctor asks too, so this imports no installer."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cudaup.advice.project_tools import changes_job_packages
from cudaup.doctor.diagnose import Diagnosis
from cudaup.doctor.report import Finding
from cudaup.inventory.package_manager import is_externally_managed, project_tool
from cudaup.model.fix import PipInstall, PipReinstall, PipUninstall, Step
from cudaup.system.machine import Machine

PackageStep = PipInstall | PipReinstall | PipUninstall


class Repair(NamedTuple):
    """A change of packages, with the findings that it cures."""

    steps: tuple[PackageStep, ...]
    fallbacks: tuple[tuple[PackageStep, ...], ...]
    findings: tuple[Finding, ...]
    # Each package's new version or None, once the installer has resolved the steps.
    changes: Mapping[str, str | None] = {}

    @property
    def codes(self) -> list[str]:
        return list(dict.fromkeys(finding.code for finding in self.findings))


def repairs_in(diagnosis: Diagnosis) -> list[Repair]:
    """Those for errors and warnings that need nothing but the environment's installer."""
    repairs: dict[tuple[Step, ...], Repair] = {}
    for finding, fix in zip(diagnosis.report.findings, diagnosis.fixes, strict=True):
        steps = _package_steps(fix.steps)
        if finding.severity != "info" and steps and len(steps) == len(fix.steps):
            known = repairs.get(steps, Repair(steps, tuple(map(_package_steps, fix.fallbacks)), ()))
            repairs[steps] = known._replace(findings=(*known.findings, finding))
    return list(repairs.values())


def _package_steps(steps: Sequence[Step]) -> tuple[PackageStep, ...]:
    return tuple(s for s in steps if isinstance(s, PackageStep) and changes_job_packages(s))


def why_hands_off(machine: Machine, diagnosis: Diagnosis) -> str | None:
    """Why this environment is not cudaup's to change."""
    python = diagnosis.python
    if tool := project_tool(machine, python):
        return f"{tool.value} decides this project's packages, so make the edit with its tool"
    if is_externally_managed(python):
        return f"{python.executable} is externally managed; make a virtual environment for the job"
    site = python.sites[0] if python.sites else python.executable
    if not python.sites or not all(os.access(f, os.W_OK) for f in (site, os.path.dirname(site))):
        return f"{site} is not yours to write, and cudaup never uses root"
    return None
