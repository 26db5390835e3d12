"""Assembling PTX with many ptxas releases at once, for `check` and the shim."""
