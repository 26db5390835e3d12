"""Building CUDA sources by calling nvcc, with a cache. docs/build.md describes it.

A cached build costs little more than these modules' imports, so the heavy ones are put off.
"""
