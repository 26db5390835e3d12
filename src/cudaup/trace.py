"""What `-v` shows: each probe and each decision."""

from collections.abc import Callable

# The command line's, for as long as a command with -v runs. Test it before making the text.
listener: Callable[[str], None] | None = None
