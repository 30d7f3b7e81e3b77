"""Compares a project's own tests and benchmarks, of which there may be thousands.

`first_run` runs them all once on each side. `statuses` finds those that newly fail. `screening`
clears those that cannot have changed or do not move, and `comparing` confirms the few that do.
"""
