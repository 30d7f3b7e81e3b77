"""Measures one case in a fresh process, inside the environment under test.

It runs under every tracked JAX, with only the standard library, psutil, numpy and jax.
Modules that the tracker or asv's discovery import too do not import jax.
"""
