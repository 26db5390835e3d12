"""Comparing compiled math with eager math: statically, and on a GPU."""
