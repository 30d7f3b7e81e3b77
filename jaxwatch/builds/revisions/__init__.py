"""Finds which JAX, or which commit of the project, a name or a range stands for."""
