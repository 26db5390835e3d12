"""`cudaup run --report FILE`."""

import json
import os
import re
from collections.abc import Sequence

from cudaup.doctor.diagnose import diagnose
from cudaup.errors import BadInputError
from cudaup.model.choice import Choice
from cudaup.system.machine import Machine
from cudaup.system.writing import replace_file

_RANK_VARIABLES = ("RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK")


def warnings_about(template: str) -> list[str]:
    """A misspelt field would make every job write the same file."""
    return [
        f"--report takes {field} as it stands; only {{host}} and {{rank}} are filled in"
        for field in re.findall(r"\{(?!host\}|rank\})\w+\}", template)
    ]


def write_report(template: str, planned: Machine, choice: Choice, command: Sequence[str]) -> None:
    """Write what doctor would say inside the job. Jobs that share a file leave one whole report."""
    if template in ("", "-"):
        raise BadInputError("--report needs a file, since stdout belongs to the command")
    report = diagnose(planned, choice, command)
    ranks = (planned.environ.get(name, "") for name in _RANK_VARIABLES)
    rank = next(filter(str.isdigit, ranks), "0")
    path = template.replace("{host}", report.host).replace("{rank}", rank)
    content = (json.dumps(report.to_dict(), indent=2) + "\n").encode()
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # such as /dev/stderr
            with open(path, "wb") as device:
                device.write(content)
        else:
            replace_file(path, content)
    except OSError as error:
        raise BadInputError(f"cannot write the report {path}: {error.strerror}") from None
