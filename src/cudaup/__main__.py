"""Start-up of the `cudaup` process, which comes before each of the user's commands."""

import gc
import sys


def start() -> int:
    # The process is short-lived, so collecting garbage only costs time.
    gc.disable()
    try:
        status = _run()
    except KeyboardInterrupt:  # during the imports
        status = 130
    gc.freeze()  # or Python collects at exit all the same
    return status


def _run() -> int:
    import argparse

    # cudaup speaks only English; this spares argparse a search for translations of its headings.
    vars(argparse)["_"] = lambda message: message

    from cudaup.cli.main import main

    return main()


if __name__ == "__main__":
    sys.exit(start())
