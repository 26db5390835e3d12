"""`cudaup.compare()`: where a compiled function leaves eager's bits. It runs in the user's Python.

Only `result` may be imported where there is no PyTorch.
"""
