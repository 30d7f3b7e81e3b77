"""Times `jaxwatch bisect` through 400 upstream-like commits, one of which is a planted slowdown.

Usage: .venv/bin/python tools/bisect_speed.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import backfill_fixture

CASE = Path(__file__).resolve().parents[1] / "benchmarks/known_cases/scan_stack_scalars.py"
COMMITS = 400


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        upstream = Path(folder, "jax")
        # So long that COMMITS of them come after the jaxlib's switch.
        notable = backfill_fixture.build(upstream, int(COMMITS / (1 - backfill_fixture.SWITCH_AT)))
        jaxwatch = Path(sys.executable).with_name("jaxwatch")
        start = time.monotonic()
        done = subprocess.run(
            [jaxwatch, "bisect", CASE, notable["switch"], "jax/main", "--json"],
            cwd=folder,
            env={**os.environ, "JAXWATCH_JAX_REPO": str(upstream)},
            stdout=subprocess.PIPE,
        )
        answer = json.loads(done.stdout)
    is_right = [change["commit"] for change in answer["changes"]] == [notable["slower"]]
    print(answer.get("summary") or answer["error"])
    print(f"{'Right' if is_right else 'WRONG'}, after {time.monotonic() - start:.0f} s")
    sys.exit(not is_right)


if __name__ == "__main__":
    main()
