"""Prints the backfill workflow's step outputs: the range by hashes, and the shards' numbers.

Usage: .venv/bin/python tools/backfill_matrix.py RANGE SHARDS

The shards start at different times, and jax/main moves on meanwhile.
"""

import json
import sys
from pathlib import Path

from jaxwatch.builds.revisions.history import History
from jaxwatch.errors import JaxwatchError
from jaxwatch.model import Line

MOST_JOBS = 256  # GitHub's limit on a matrix.


def outputs(spec: str, shards: str) -> dict[str, str]:
    if not (shards.isascii() and shards.isdigit() and 1 <= int(shards) <= MOST_JOBS):
        raise JaxwatchError(f"The number of shards must be from 1 to {MOST_JOBS}, not {shards!r}.")
    history = History(Path.cwd())
    revisions = history.resolve_range(spec)
    if revisions[0].line is Line.PROJECT:
        raise JaxwatchError("The workflow measures JAX's history. Name releases, or jax/main.")
    pinned = " ".join(spec.split())
    if revisions[0].line is Line.UPSTREAM:
        pinned = f"--max-count={len(revisions)} {revisions[0].commit}"
        if history.resolve_range(pinned) != revisions:
            raise JaxwatchError(f"The range {spec!r} has holes. Write it as A..B.")
    return {"range": pinned, "shards": json.dumps(list(range(1, int(shards) + 1)))}


if __name__ == "__main__":
    try:
        print("\n".join(f"{name}={value}" for name, value in outputs(*sys.argv[1:]).items()))
    except JaxwatchError as error:
        sys.exit(f"Error: {error}")
