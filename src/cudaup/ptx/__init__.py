"""Many releases at once: the PTX matrix, the lit shim, `each` and `bisect`."""
