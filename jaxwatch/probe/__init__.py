"""Measures one subject in a fresh process, inside the build under test.

`caller/` runs in jaxwatch's own process, and `measuring/` in the build. The files here are what
the two say to each other: a task, a subject and an outcome. Whatever runs in the build needs only
Python 3.10, NumPy and JAX.
"""
