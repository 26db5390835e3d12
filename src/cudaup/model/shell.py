"""Text that is meant for a shell, or that a tool hands to one."""

from collections.abc import Sequence

_ACTIVE_UNQUOTED = frozenset(" \t\n'\"$`&;|<>()")
_ACTIVE_IN_QUOTES = '$`"\\'


def quoted(word: str) -> str:
    import shlex

    return shlex.quote(word)


def export(name: str, value: str) -> str:
    """The POSIX shell command that gives a variable this value; it unsets for an empty one."""
    return f"export {name}={quoted(value)}" if value else f"unset {name}"


def as_typed(command: Sequence[str], windows: bool) -> str:
    if windows:
        from subprocess import list2cmdline

        return list2cmdline(command)
    return " ".join(map(quoted, command))


def needs_quotes(path: str) -> bool:
    """Whether it breaks a tool that pastes it into a command as it is, as lit does."""
    return not _ACTIVE_UNQUOTED.isdisjoint(path)


def beyond_nvcc(path: str, windows: bool) -> str | None:
    """A character of `path` that sh acts on when nvcc starts its tools, in double quotes."""
    return None if windows else next((c for c in path if c in _ACTIVE_IN_QUOTES), None)
