"""argparse, with cudaup's help and errors."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from typing import Any, NoReturn

from cudaup.errors import BadInputError
from cudaup.model.text import nearest


class _Formatter(RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        # A fixed width spares argparse from importing shutil on every start.
        super().__init__(prog, max_help_position=22, width=80)

    def _set_color(self, color: bool) -> None:
        """Python 3.14 would import its slow colour themes here, though most runs print no help."""
        self._wants_colour = color

    def __getattr__(self, name: str) -> Any:
        if name in ("_theme", "_decolor"):  # which argparse's own `_set_color` assigns
            getattr(super(), "_set_color")(self._wants_colour)  # noqa: B009 (absent before 3.14)
        return object.__getattribute__(self, name)

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        """Wrap each paragraph, unless it has line breaks of its own."""
        return "\n\n".join(
            paragraph if "\n" in paragraph else "\n".join(self._split_lines(paragraph, width))
            for paragraph in text.split("\n\n")
        )

    def _split_lines(self, text: str, width: int) -> list[str]:
        import textwrap

        return textwrap.wrap(text, width, break_on_hyphens=False)


class Parser(ArgumentParser):
    def __init__(self, prog: str, description: str, epilog: str) -> None:
        # No abbreviations: a flag added later would break the scripts that use them.
        super().__init__(
            prog, None, description, epilog, formatter_class=_Formatter, allow_abbrev=False
        )

    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        return self.without_strays(*self.parse_known_args(args, namespace))

    def without_strays(self, args: Namespace, strays: list[str], advice: str = "") -> Namespace:
        """Refuse the words that are left over. `advice` is for those that resemble no flag."""
        if strays:
            self.error(self._about_stray(strays[0], advice))
        return args

    def _about_stray(self, word: str, advice: str) -> str:
        if not word.startswith("-"):
            return f"unexpected argument {word!r}"
        near = nearest(word.partition("=")[0], self._option_string_actions, 0.75)
        guess = f"did you mean {near}?" if near and word.startswith("--") else advice
        return f"unknown option {word}" + (f"; {guess}" if guess else "")

    def error(self, message: str) -> NoReturn:
        raise BadInputError(f"{message}\nSee `{self.prog} --help`.")
