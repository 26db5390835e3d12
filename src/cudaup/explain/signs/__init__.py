"""Every message that `explain` knows. `phrases.py` describes how they are written."""

from cudaup.explain.signs import (
    architectures,
    compile_errors,
    context,
    guesses,
    host,
    libraries,
    missing,
    mixtures,
    names,
    programs,
    versions,
    wordings,
)

SIGNS = (
    *architectures.SIGNS,
    *mixtures.SIGNS,
    *versions.SIGNS,
    *programs.SIGNS,
    *libraries.SIGNS,
    *missing.SIGNS,
    *host.SIGNS,
    *compile_errors.SIGNS,
    *names.SIGNS,
    *wordings.SIGNS,
    *guesses.SIGNS,
    *context.SIGNS,
)
