"""Plain tables on stdout."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str | Text]]) -> None:
    """Only the last column wraps. No cell is read as markup."""
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 10_000  # in a pipe, a path must stay on one line
    table = Table(box=None, pad_edge=False)
    for heading in headings[:-1]:
        table.add_column(heading, no_wrap=True)
    table.add_column(headings[-1], overflow="fold")
    for row in rows:
        table.add_row(*row)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def arch_span(archs: Sequence[str]) -> str:
    numbers = [int(name[3:].rstrip("af")) for name in archs]
    return f"sm_{min(numbers)}-{max(numbers)}" if numbers else "-"
