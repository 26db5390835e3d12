"""`cudaup completion`."""

from argparse import ArgumentParser, Namespace

from cudaup.consumers import consumer_names
from cudaup.model.catalog import installable
from cudaup.model.parts import PARTS
from cudaup.model.pin import PLATFORMS
from cudaup.nvcc.kinds import KINDS
from cudaup.system.machine import Machine

DESCRIPTION = "Print a script that makes a shell complete cudaup's commands and flags."
EXAMPLES = """\
  echo 'eval "$(cudaup completion bash)"' >> ~/.bashrc
  echo 'autoload -Uz compinit; compinit' >> ~/.zshrc   # unless it is there
  echo 'eval "$(cudaup completion zsh)"' >> ~/.zshrc
  echo 'cudaup completion fish | source' >> $__fish_config_dir/config.fish
  cudaup completion powershell | Out-String | Invoke-Expression   # in $PROFILE"""

_SHELLS = ("bash", "zsh", "fish", "powershell")
_PATHS = ("PATH", "FILE", "FOLDER", "DIR", "LOG", "SOURCE", "SPEC|FILE", "OUT", "REPORT")
# PowerShell raises an error at this line of shtab's. Without it, it offers files.
_RETURNS_NULL = "if ($results.Count -eq 0) { return $null }"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=_SHELLS, type=str.lower, help="the shell to write for")


def execute(args: Namespace, machine: Machine) -> int:
    import shtab

    from cudaup.cli import completers

    parser = args.whole_parser()
    # argparse has no public way to walk a parser.
    for command in (value for a in parser._actions for value in (a.choices or {}).values()):
        for action in command._actions:
            if action.metavar in _PATHS:
                action.complete = completers.PATH
            elif action.metavar == "COMMAND":
                action.complete = completers.COMMAND
            # These flags take lists and other spellings too, so only here are they choices.
            action.choices = action.choices or _values(action.dest)
    print(shtab.complete(parser, args.shell).replace(_RETURNS_NULL, ""))
    return 0


def _values(destination: str) -> list[str] | None:
    offers = installable()
    series = sorted({str(toolkit.version.series) for toolkit in offers if toolkit.version})
    values = {
        "spec": series,
        "specs": series,
        "consumers": consumer_names(),
        "parts": [*PARTS],
        "kind": [*KINDS],
        "platforms": [*PLATFORMS],
        "arch": sorted({name for toolkit in offers for name in toolkit.archs}),
    }
    return values.get(destination)
