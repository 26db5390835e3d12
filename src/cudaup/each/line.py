"""The result for one release: a line of the table that `each` and `bisect` end with."""

from typing import NamedTuple

from cudaup.each.rows import Trial, toolkit_id
from cudaup.model.version import Version, as_text


class Line(NamedTuple):
    """`status` is pass, fail, refused or skipped. A release that was not fetched has no trial."""

    version: Version | None
    status: str
    trial: Trial | None = None
    problem: str | None = None

    @property
    def has_nvcc(self) -> bool:
        return bool(self.trial and self.trial.toolkit.working("nvcc"))

    @property
    def first_error(self) -> str | None:
        return self.trial.first_error if self.trial and self.status == "fail" else None

    @property
    def elsewhere(self) -> tuple[str, ...]:
        pairs = self.trial.elsewhere if self.trial else ()
        return tuple(f"{name} uses {used}" for name, used in pairs)

    @property
    def unfit(self) -> str | None:
        return self.trial.unfit if self.trial else None

    @property
    def remarks(self) -> list[str]:
        """Why its result may say little about its release."""
        unfit = [f"this toolkit is unfit: {self.unfit}"] if self.unfit else []
        return [*unfit, *self.elsewhere]

    def to_json(self) -> dict[str, object]:
        trial = self.trial
        return {
            "version": as_text(self.version),
            "release": trial and as_text(trial.toolkit.release),
            "root": trial and trial.toolkit.root,
            "id": trial and toolkit_id(trial.toolkit),
            "status": self.status,
            "exit_status": trial and trial.exit_status,
            "seconds": round(trial.seconds, 3) if trial else 0,
            "problem": self.problem,
            "elsewhere": self.elsewhere,
            "unfit": self.unfit,
            "has_nvcc": trial and self.has_nvcc,
            "log": trial and trial.log,
            "first_error": self.first_error,
            "unsupported": sorted(trial.unsupported_files) if trial else [],
        }
