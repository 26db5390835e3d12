"""`cudaup completion`."""

from argparse import ArgumentParser, Namespace

from cudaup.cli.main import whole_parser
from cudaup.system.machine import Machine

DESCRIPTION = "Print a script that makes a shell complete cudaup's commands and flags."
EXAMPLES = """\
  cudaup completion bash > ~/.local/share/bash-completion/completions/cudaup
  cudaup completion zsh > ~/.zfunc/_cudaup
  cudaup completion fish > ~/.config/fish/completions/cudaup.fish"""

_SHELLS = ("bash", "zsh", "fish", "powershell")
_PATHS = ("PATH", "FILE", "FOLDER", "LOG", "SOURCE", "SPEC|FILE", "OUT", "REPORT", "COMMAND")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=_SHELLS, type=str.lower, help="the shell to write for")


def execute(args: Namespace, machine: Machine) -> int:
    import shtab

    parser = whole_parser()
    # argparse has no public way to walk a parser.
    for command in (each for a in parser._actions for each in (a.choices or {}).values()):  # type: ignore[attr-defined]
        for action in command._actions:
            if action.metavar in _PATHS:
                action.complete = shtab.FILE
    print(shtab.complete(parser, args.shell))
    return 0
