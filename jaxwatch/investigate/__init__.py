"""Runs workloads and compares builds.

The files here are what everything else is made of: the runner, the one comparison, the one trial
and the one answer. The folders use them.
"""
