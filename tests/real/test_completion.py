"""Completion scripts, in the real shells."""

import sys

import pytest
from support import toolchains
from support.machine import script, write

from cudaup.cli.completion import EXAMPLES

ASK = {
    "bash": "source {script}; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1));"
    ' $(complete -p cudaup | grep -o "_shtab[a-z_]*"); echo "${{COMPREPLY[@]}}"',
    "fish": "source {script}; complete -C '{words}'",
}


@pytest.mark.parametrize("shell", ASK)
@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("cudaup doc", "doctor"),
        ("cudaup install --min", "--minimal"),
        ("cudaup doctor --for trit", "triton"),
    ],
)
def test_commands_and_flags_are_completed(machine, shell, words, offered):
    machine.set(PATH="/usr/bin:/bin")
    saved = write(machine.root / "script", machine.cli("completion", shell).stdout)
    ask = ASK[shell].format(script=saved, words=words)
    assert machine.spawn("-c", ask, program=[toolchains.shell(shell)]).stdout.split()[0] == offered


def test_zsh_loads_its_script(machine):
    write(machine.root / "functions/_cudaup", machine.cli("completion", "zsh").stdout)
    ask = f"fpath+=({machine.root}/functions); autoload compinit; compinit -uD; "
    ask += "autoload +X $_comps[cudaup]; which _cudaup"
    assert "--minimal" in machine.spawn("-c", ask, program=[toolchains.shell("zsh")]).stdout


@pytest.mark.parametrize(
    ("shell", "ask", "answer"),
    [
        ("bash", "source ~/.bashrc; complete -p cudaup", "_shtab_cudaup"),
        # It is registered by a hook that runs before the first prompt.
        ("zsh", "source ~/.zshrc; $precmd_functions; echo $_comps[cudaup]", "_shtab_cudaup"),
        ("fish", "source $__fish_config_dir/config.fish; complete -C 'cudaup doc'", "doctor"),
        ("pwsh", "(TabExpansion2 'cudaup doc' 10).CompletionMatches.CompletionText", "doctor"),
    ],
)
def test_the_lines_in_the_help_load_it(machine, shell, ask, answer):
    script(machine.bin / "cudaup", f'exec "{sys.executable}" -m cudaup "$@"')
    (machine.root / "home").mkdir(exist_ok=True)
    machine.set(PATH=f"{machine.bin}:/usr/bin:/bin", DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1)
    machine.set(POWERSHELL_TELEMETRY_OPTOUT=1, POWERSHELL_UPDATECHECK="Off")
    name = "powershell" if shell == "pwsh" else shell
    lines = [line for line in EXAMPLES.splitlines() if name in line]
    result = machine.spawn("-c", "\n".join([*lines, ask]), program=[toolchains.shell(shell)])
    assert answer in result.stdout, result.stderr
