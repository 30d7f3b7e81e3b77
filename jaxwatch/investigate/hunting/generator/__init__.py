"""Makes programs that look like users' code. It imports no JAX, so every release gets the same.

A `Recipe` is a chain of operations on one array, inside contexts such as a loop or a gradient.
`drawing.py` draws recipes and varies them, and `source.py` writes one out as a case file.
"""
