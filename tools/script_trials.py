"""Times `jaxwatch compare` on scripts, and looks for false alarms of its rule for few pairs.

Usage: .venv/bin/python tools/script_trials.py long [STEPS] | loaded [COUNT]

long    A script of about 20 s against itself made three times slower. STEPS sets its length.
loaded  A short script against itself, COUNT times, while as many processes spin as there are cores.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

SCRIPT = Path(__file__).resolve().parents[1] / "examples/training_script.py"


def compare(*words: str) -> Any:
    command = [
        str(Path(sys.executable).with_name("jaxwatch")),
        "compare",
        str(SCRIPT),
        "latest",
        "latest",
    ]
    return json.loads(subprocess.run([*command, "--json", *words], stdout=subprocess.PIPE).stdout)


def long(steps: int = 6_000) -> None:
    start = time.monotonic()
    for change in compare("--env-b", "SLOW=1", "--", str(steps))["changes"]:
        print(change["program"], change["metric"], change["values"], change["kind"])
    print(f"Settled after {time.monotonic() - start:.0f} s")


def loaded(count: int = 10) -> None:
    with contextlib.ExitStack() as stack:
        for _ in range(os.cpu_count() or 1):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(spinner.kill)
        for number in range(1, count + 1):
            answer = compare("--", "30")
            alarms = [(change["program"], change["metric"]) for change in answer["changes"]]
            print(f"{number}: {len(answer['metrics'])} series, alarms: {alarms}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] not in (["long"], ["loaded"]):
        sys.exit(__doc__)
    (long if sys.argv[1] == "long" else loaded)(*map(int, sys.argv[2:]))
