"""Tracks JAX's performance. The interface is the command line: every module is private."""
