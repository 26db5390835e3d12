"""`check --keep`: the cubins, in a folder of the user's that mirrors the inputs."""

import os
from collections.abc import Sequence
from pathlib import PurePath

from cudaup.errors import BadInputError
from cudaup.ptx.inputs import STDIN_NAME
from cudaup.ptx.matrix import Row
from cudaup.system.files import blocks_in
from cudaup.system.reads import absolute
from cudaup.system.user_files import put_file


class Keeper:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._stems: set[str] = set()
        self.count = 0

    def keep(self, rows: Sequence[Row]) -> None:
        """`rows` are those of one file."""
        stem = self._stem_for(rows[0].source.name)
        for cell in (cell for row in rows for cell in row.cells):
            if cell.cubin:
                path = f"{stem}.{cell.arch or 'default'}.{cell.assembler.label}.cubin"
                try:
                    put_file(path, blocks_in(cell.cubin))
                except OSError as error:
                    raise BadInputError(f"cannot write {path}: {error.strerror}") from None
                self.count += 1

    def _stem_for(self, name: str) -> str:
        """No input leads out of the folder, and no two get one name."""
        path = PurePath("stdin" if name == STDIN_NAME else absolute(name))
        if path.is_relative_to(absolute(".")):
            path = path.relative_to(absolute("."))
        parts = [part for part in path.parts if part not in (path.anchor, os.pardir)]
        stem = first = os.path.join(self._folder, *parts).removesuffix(".ptx")
        number = 1
        while stem.casefold() in self._stems:
            stem = f"{first}-{(number := number + 1)}"
        self._stems.add(stem.casefold())
        return stem
