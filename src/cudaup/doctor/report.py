"""What doctor returns."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

DRIVER_NOT_JUDGED = "whether the driver can load the code, as it is unknown; give --driver"


class Finding(NamedTuple):
    """`fix` can be pasted into a POSIX shell, or on Windows into PowerShell.

    Where no command can help, it is a comment.
    """

    code: str
    severity: str
    message: str
    evidence: str
    fix: str
    consumers: tuple[str, ...] = ()


class Tool(NamedTuple):
    path: str
    version: str | None
    why: str


class Verification(NamedTuple):
    """`outcome` is `ran`, `compiled`, `loaded`, `failed` or `skipped`.

    `resolved` is what it used.
    """

    outcome: str
    resolved: Mapping[str, str]


class ConsumerEntry(NamedTuple):
    name: str
    version: str | None
    uses: Mapping[str, Tool]
    works: bool
    verified: Verification | None = None
    newer_than_tested: bool = False


class BuildEntry(NamedTuple):
    """A framework's own build. `cuda` is None for a CPU build, and `libraries` is by soname."""

    name: str
    version: str | None
    cuda: str | None
    sass: tuple[str, ...]
    ptx: tuple[Mapping[str, str], ...]
    # For each target: `native`, `jit`, `no` or `unknown`.
    runs: Mapping[str, str]
    libraries: Mapping[str, Tool]
    # Files that it maps too, though another copy of the library is the one in use.
    second_copies: tuple[str, ...] = ()
    verified: Verification | None = None


class Report(NamedTuple):
    cudaup: str
    host: str
    platform: str
    python: str
    gpus: tuple[Mapping[str, str], ...]
    target: Mapping[str, Any]
    variables: Mapping[str, str]
    toolkits: tuple[Mapping[str, Any], ...]
    consumers: tuple[ConsumerEntry, ...]
    findings: tuple[Finding, ...]
    not_judged: tuple[str, ...]
    builds: tuple[BuildEntry, ...] = ()
    # Whether `python` is that of the project's .venv, since no environment is active.
    python_is_projects: bool = False
    # The `state` and the `folder` of the Python's hook, if it has one.
    hook: Mapping[str, str] | None = None

    @property
    def ok(self) -> bool:
        """Whether there is no finding of severity `error`."""
        return all(finding.severity != "error" for finding in self.findings)

    def __repr__(self) -> str:
        found = ", ".join(f"{finding.severity} {finding.code}" for finding in self.findings)
        return f"<Report on {len(self.consumers)} consumers: {found or 'no findings'}>"

    def to_dict(self) -> dict[str, Any]:
        """What `doctor --json` prints."""
        fields = as_json(self)
        if not self.hook:
            del fields["hook"]
        return {"schema": 1, **fields}


def exit_status(findings: Iterable[Finding], strict: bool) -> int:
    failing = ("error", "warning") if strict else ("error",)
    return 1 if any(finding.severity in failing for finding in findings) else 0


def as_json(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: as_json(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return list(map(as_json, value))
    return value
