"""Which flags leave a build fit for the cache.

The cache sees what the preprocessor and the linker read, and files that a command names. A flag
that is handed on to another tool could make it read anything, so only those known not to count.
"""

import re
from collections.abc import Iterator, Sequence

from cudaup.model.environ import Environ
from cudaup.model.nvcc_options import values
from cudaup.nvcc import flags as nvcc_flags

# Nothing in it that a shell would expand.
_PATH = r"[^$`*?\[~;&|<>()\n]+"
_HOST_COMPILER = re.compile(
    rf"-(?:[DU].+|(?:I|L|l|isystem|iquote|idirafter|include|imacros|-sysroot=){_PATH}"
    r"|O\w*|w|W[\w+=-]+|g\d?|ggdb\d?|gdwarf(?:-\d)?|std=[\w+]+|stdlib=[\w+]+|m[\w.+=-]+"
    r"|pthread|pipe|pedantic(?:-errors)?|rdynamic|shared|static(?:-lib[\w+]+)?|(?:no-)?pie"
    r"|nostdinc(?:\+\+)?"
    # Of the -f flags, these few read or write files that no command names.
    r"|f(?!\S*(?:profile|plugin|module|branch-prob|use-ld|lto|list|dump|coverage|record|usage"
    r"|info|callgraph|trace|preprocessed|directives-only))[\w+=-]+)"
)
_LINKER = re.compile(
    rf"-(?:[Ll]{_PATH}|B(?:static|dynamic|symbolic(?:-functions)?)|[sSE]|O\d|z\w+|-?rpath=?.+|-?soname=?.+"
    r"|-(?:(?:no-)?(?:whole-archive|as-needed|gc-sections|undefined)|(?:start|end)-group"
    r"|export-dynamic|(?:en|dis)able-new-dtags|build-id(?:=\w+)?|exclude-libs=?[\w.:]+))"
)
_PTXAS = re.compile(
    r"-(?:v|-verbose|O\d|-opt-level=?\d|w|dlcm=\w+|dscm=\w+|-?maxrregcount=?\d+|-?fmad=?\w+"
    r"|-?warn-[\w-]+|-?Werror|-warning-as-error|-?lineinfo|-register-usage-level=?\d+)"
)
_FATBINARY = re.compile(r"--?compress[\w=-]*")
_NOTHING = re.compile(r"(?!)")
# Each option of nvcc's that hands its value on, and the words that are known to be harmless there.
_FORWARDING = {
    ("-Xcompiler", "--compiler-options"): _HOST_COMPILER,
    ("-Xlinker", "--linker-options"): _LINKER,
    ("-Xptxas", "--ptxas-options"): _PTXAS,
    ("-Xnvlink", "--nvlink-options"): re.compile(r"-v|--verbose|-?-suppress-[\w-]+"),
    ("-Xcudafe",): re.compile(r"--diag_\w+=?\w+|--display_error_number"),
    ("-Xfatbin",): _FATBINARY,
    ("-Xarchive", "--archive-options", "-Xcicc"): _NOTHING,
}
# These take the next word as their value.
_TAKES_A_VALUE = re.compile(
    r"-(?:[DUILlz]|isystem|iquote|idirafter|include|imacros|-?rpath|-?soname|-exclude-libs"
    r"|-opt-level|-?maxrregcount|-diag_\w+)"
)
# These make nvcc itself write other files, read from another folder, or hand on unknown flags.
_UNFIT_OPTIONS = (
    *nvcc_flags.KEEP,
    *("-time", "--time", "-fdevice-time-trace", "--fdevice-time-trace"),
    *("-ldir", "--libdevice-directory", "-dryrun", "--dryrun"),
)
_FORWARDS_UNKNOWN = re.compile(r"--?forward-unknown.*")
# These let gcc take its own programs from other places, or add to what nvcc hands on.
_UNFIT_VARIABLES = ("COMPILER_PATH", "GCC_EXEC_PREFIX", "PTXAS_FLAGS", "CUDAFE_FLAGS", "LIBRARIES")


def why_uncacheable(flags: Sequence[str], environ: Environ) -> str | None:
    """`flags` are all that nvcc reads, with those of its variables and options files."""
    for name in _UNFIT_VARIABLES:
        if environ.get(name):
            return f"{name} is set"
    for flag in flags:
        option = flag.partition("=")[0]
        if option in _UNFIT_OPTIONS or _FORWARDS_UNKNOWN.fullmatch(option) or "\n" in flag:
            return f"of {option}"
    for options, harmless in _FORWARDING.items():
        for word in _words(values(flags, options)):
            if not harmless.fullmatch(word):
                return f"of {options[0]} {word}"
    return None


def _words(given: Sequence[str]) -> Iterator[str]:
    """The flags in these comma-separated lists, each with its value attached."""
    words = iter([word for value in given for word in nvcc_flags.split(value.replace(",", " "))])
    for word in words:
        yield word + next(words, "") if _TAKES_A_VALUE.fullmatch(word) else word
