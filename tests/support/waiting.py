"""Waiting on a condition, since a loaded machine makes any fixed pause too short."""

import time

PATIENCE_SECONDS = 180


def wait_until(condition, about=lambda: "", seconds=PATIENCE_SECONDS):
    """`about` gives the text to show if it never holds."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain\n{about()}"
        time.sleep(0.02)
    return value
