"""Completion scripts, in the real shells."""

import sys

import pytest
from support import toolchains
from support.machine import script, write

from cudaup.cli.completion import EXAMPLES

POWERSHELL = {
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": 1,
    "POWERSHELL_TELEMETRY_OPTOUT": 1,
    "POWERSHELL_UPDATECHECK": "Off",
}
ASK = {
    "bash": "source {script}; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1));"
    ' $(complete -p cudaup | grep -o "_shtab[a-z_]*"); printf "%s\\n" "${{COMPREPLY[@]}}"',
    "fish": "source {script}; complete -C '{words}'",
    "pwsh": "Get-Content -Raw {script} | Invoke-Expression; $line = '{words}';"
    " (TabExpansion2 $line $line.Length).CompletionMatches.CompletionText",
    # zsh completes only in its line editor, so this types into another zsh, which echoes the line.
    "zsh": """zmodload zsh/zpty; zpty inner {shell} -f
zpty -w inner 'autoload -Uz compinit; compinit -uD; eval "$(<{script})"; PS1=; unsetopt prompt_sp'
zpty -w inner 'cudaup() {{ print -r "OFFERED=$@[-1]=END" }}'
zpty -w inner '{words}'$'\\t'
zpty -r inner line '*OFFERED=[^$]*=END*'; print -r -- ${{${{line##*OFFERED=}}%%=END*}}""",
}


def completions(machine, shell, words):
    script(machine.bin / "train-the-model", "")
    for folder in ("home", "tmp"):
        (machine.root / folder).mkdir()
    work = write(machine.root / "work/results.xml").parent
    (work / "logs").mkdir()
    machine.set(PATH=f"{machine.bin}:/usr/bin:/bin", **POWERSHELL)
    text = machine.cli("completion", "powershell" if shell == "pwsh" else shell).stdout
    program, saved = toolchains.shell(shell), write(machine.root / "script", text)
    ask = ASK[shell].format(script=saved, words=words, shell=program)
    result = machine.spawn("-c", ask, program=[program], cwd=work)
    assert (result.returncode, result.stderr) == (0, "")
    return [line.split()[0].rstrip("/") for line in result.stdout.splitlines() if line.strip()]


@pytest.mark.parametrize("shell", ASK)
@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("cudaup doc", "doctor"),
        ("cudaup install --min", "--minimal"),
        ("cudaup doctor --for flash", "flashinfer"),
        ("cudaup install 11.", "11.8"),
        ("cudaup each --logs lo", "logs"),
        ("cudaup run --arch 90 -- train-the-m", "train-the-model"),
        ("cudaup each -- train-the-model resu", "results.xml"),
    ],
)
def test_commands_flags_programs_and_files_are_completed(machine, shell, words, offered):
    assert completions(machine, shell, words) == [offered]


def test_fish_completes_a_file_after_an_equals_sign(machine):
    assert completions(machine, "fish", "cudaup check --junit=resu") == ["--junit=results.xml"]


def test_powershell_may_have_nothing_to_offer(machine):
    assert completions(machine, "pwsh", "cudaup zzz") == []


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
    machine.set(PATH=f"{machine.bin}:/usr/bin:/bin", **POWERSHELL)
    name = "powershell" if shell == "pwsh" else shell
    lines = [line for line in EXAMPLES.splitlines() if name in line]
    result = machine.spawn("-c", "\n".join([*lines, ask]), program=[toolchains.shell(shell)])
    assert answer in result.stdout, result.stderr
