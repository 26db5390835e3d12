"""What a rule reports, and how reports of one cause become one finding."""

from collections.abc import Callable, Iterable

from cudaup.consumers.role import Role
from cudaup.doctor.report import CODES, SEVERITIES, Finding
from cudaup.light_typing import NamedTuple
from cudaup.model.fault import Fault


class Observation(NamedTuple):
    """With no `role`, the fault's text is a whole sentence about the machine."""

    fault: Fault
    severity: str
    # One line, or several.
    evidence: str | tuple[str, ...]
    role: Role | None = None


def findings_from(
    observations: Iterable[Observation], fix_for: Callable[[list[Observation]], str]
) -> list[Finding]:
    groups: dict[tuple[str, str], list[Observation]] = {}
    for each in observations:
        groups.setdefault((each.fault.code, each.fault.cause), []).append(each)
    findings = []
    for (code, _), group in groups.items():
        severity = min((each.severity for each in group), key=SEVERITIES.index)
        roles = pressing_roles(group)
        lead = min(group, key=lambda each: (not each.role, SEVERITIES.index(each.severity)))
        subject = ", ".join(dict.fromkeys(map(str, roles)))
        findings.append(
            Finding(
                code,
                severity,
                f"{subject}: {lead.fault.clause}" if subject else str(lead.fault),
                "\n".join(dict.fromkeys(line for each in group for line in _lines(each.evidence))),
                fix_for(group),
                tuple(dict.fromkeys(role.consumer for role in roles)),
            )
        )
    return sorted(findings, key=_urgency)


def pressing_roles(group: list[Observation]) -> list[Role]:
    """One that only rates a remark is not blamed for the others' error, nor part of their fix."""
    pressing = [each for each in group if each.severity != "info" and each.role] or group
    return list(dict.fromkeys(each.role for each in pressing if each.role))


def _urgency(finding: Finding) -> tuple[bool, int, int]:
    # A wrong root goes first even as a warning: its fix must come before any plan's.
    is_root = finding.code == CODES[0] and finding.severity != "info"
    return not is_root, SEVERITIES.index(finding.severity), CODES.index(finding.code)


def _lines(evidence: str | tuple[str, ...]) -> list[str]:
    lines = (evidence,) if isinstance(evidence, str) else evidence
    return [line.replace("\n", "\\n") for line in lines]
