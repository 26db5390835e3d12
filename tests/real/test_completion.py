"""Completion scripts, in the real shells."""

import pytest
from support import toolchains
from support.machine import write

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
    script = write(machine.root / "script", machine.cli("completion", shell).stdout)
    ask = ASK[shell].format(script=script, words=words)
    assert machine.spawn("-c", ask, program=[toolchains.shell(shell)]).stdout.split()[0] == offered


def test_zsh_loads_its_script(machine):
    write(machine.root / "functions/_cudaup", machine.cli("completion", "zsh").stdout)
    ask = f"fpath+=({machine.root}/functions); autoload compinit; compinit -uD; "
    ask += "autoload +X $_comps[cudaup]; which _cudaup"
    assert "--minimal" in machine.spawn("-c", ask, program=[toolchains.shell("zsh")]).stdout
