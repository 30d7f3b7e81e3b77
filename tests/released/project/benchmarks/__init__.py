"""The suite: one module per workload family.

asv starts a process for every value, so these modules import jax and numpy only inside functions.
"""
