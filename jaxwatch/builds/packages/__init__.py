"""Reaches the package indexes, and runs uv on the right Python."""
