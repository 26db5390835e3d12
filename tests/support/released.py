"""The files in tests/released, moved to the machine of a test."""

import sys
from pathlib import Path

import cudaup

FOLDER = Path(__file__).parents[1] / "released/e954da5"


def released(name, machine):
    text = (FOLDER / name).read_text().replace("/srv/g", str(machine.root))
    text = text.replace("/python3.11/", f"/python3.{sys.version_info.minor}/")
    library = str(Path(cudaup.__file__).parents[1])
    return text.replace("@PYTHON@", sys.executable).replace("@LIBRARY@", library)
