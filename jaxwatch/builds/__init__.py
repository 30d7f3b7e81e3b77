"""Turns the name of a revision into an environment that runs it. Start at `environments.py`.

revisions/   Which JAX, or which commit, a name or a range stands for
releases/    JAX's releases, and the jaxlib and the plug-in that go with each
libraries/   What a workload needs beside JAX
packages/    The package indexes, uv and the Pythons, from which all is installed
cache/       The folders that an environment is made of, which never change
"""
