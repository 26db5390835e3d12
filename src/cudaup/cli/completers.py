"""The shell code that completes paths, and the command after `--`, in the form that shtab takes."""

import shtab

# shtab's own takes the flag in `--junit=FILE` for a part of the file's name.
_FISH_PATH = "(__fish_complete_path (commandline -ct | string replace -r -- '^--[^=]*=' ''))"
PATH = {**shtab.FILE, "fish": _FISH_PATH}

_BASH = """\
_cudaup_program_or_file() {
  if [[ ${COMP_WORDS[COMP_CWORD-1]} == -- && $1 != */* ]]; then
    compgen -c -- "$1"
  else
    compgen -f -- "$1"
  fi
}"""
_ZSH = """\
_cudaup_command() {
  if [[ $words[1] == -- ]]; then
    shift words
    (( CURRENT-- ))
  fi
  _normal
}"""
_FISH = """\
function _cudaup_command
  set -l words (commandline -opc)
  if set -l dashes (contains -i -- -- $words)
    set -e words[1..$dashes]
    complete -C (string join -- ' ' (string escape -- $words) (commandline -ct))
  end
end"""
# PowerShell tells a completer only the word, so programs and files are offered together.
_POWERSHELL = """\
function _cudaup_program_or_file($word) {
  if ($word) {
    Get-Command "$word*" -CommandType Application -ErrorAction Ignore | ForEach-Object Name
  }
  _shtab_powershell_compgen_files $word
}"""
COMMAND = {
    "bash": "_cudaup_program_or_file",
    "zsh": "_cudaup_command",
    "fish": "(_cudaup_command)",
    "powershell": "_cudaup_program_or_file",
    "preamble": {"bash": _BASH, "zsh": _ZSH, "fish": _FISH, "powershell": _POWERSHELL},
}
