"""The record's regressions. The terminal, JSON, issues, the feed and the site show one list.

listing.py makes it, with what two_lines.py finds between JAX's releases and its main branch.
advice.py says what to do about a regression, and coverage.py what the list cannot speak for.
"""
