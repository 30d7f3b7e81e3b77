"""A function for each row of the table in probe/tasks.py.

Each takes the job and a function that pauses, and returns values by name. It pauses before and
after whatever it times, so that the other side of a comparison can take its turn. A value that
this JAX cannot give is left out, and is never 0.
"""
