"""Finds out where a regression's cost went, and what to do about it."""
