"""`jaxwatch hunt`: searches thousands of generated programs for regressions between two builds.

`hunt.py` runs it. `generator/` makes the programs, `screening.py` takes one cheap look at each, and
`suspects.py` shrinks those that stand out. `grouping.py` makes families of these, and has
`examining.py` confirm and explain one program of each.
"""
