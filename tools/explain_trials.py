"""Asks `explain` and `shrink` about regressions whose reasons are known, and times them.

Usage: .venv/bin/python tools/explain_trials.py [CASE ...] [planted] [identical] [shrink]

Run it twice: the first time installs jaxlibs. `planted` needs JAXWATCH_JAX_REPO, a local clone.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from jaxwatch.builds.packages.uv import run_uv

ROOT = Path(__file__).resolve().parents[1]
KNOWN = {
    "pmap_sets_flags": ("0.4.31", "0.4.33"),
    "while_scalar_search": ("0.4.31", "0.4.33"),
    "assoc_scan_complex": ("0.12.0.1", "0.12.1"),
    "scan_io_callback": ("0.4.26", "0.4.27"),
    "loop_reads_intermediate_mem": ("0.7.1", "0.7.2"),
    "timeit_script": ("0.11.0", "0.11.1"),
}
PLANT = """
_unplanted = _scan_abstract_eval
def planted_check():
  return sorted(str(number) for number in range(200_000))
def _with_check(*args, **params):
  planted_check()
  return _unplanted(*args, **params)
scan_p.def_effectful_abstract_eval(_with_check)
"""


def ask(folder: Path, command: str, name: str, *words: str) -> Any:
    (case,) = [*ROOT.glob(f"benchmarks/known_cases/{name}.py"), *ROOT.glob(f"examples/{name}.py")]
    start, jaxwatch = time.monotonic(), Path(sys.executable).with_name("jaxwatch")
    done = subprocess.run(
        [jaxwatch, command, case, *words, "--json"], cwd=folder, stdout=subprocess.PIPE
    )
    answer = json.loads(done.stdout)
    print(f"{command} {name}, {time.monotonic() - start:.0f} s: {answer.get('summary') or answer}")
    for change in answer["changes"][:1]:
        places = [cost["name"] for cost in change["explanation"]]
        print(f"  {change['metric']}: {places}, {change['accounts_for']}, {change['caveat']}")
        keys = ("workarounds", "tried", "fixed_in", "pin", "hints")
        print(" ", {key: change[key] for key in keys}, flush=True)
    return answer


def known(name: str, folder: Path) -> None:
    ask(folder, "explain", name, *KNOWN[name])


def planted(folder: Path) -> None:
    clone = folder / "jax"
    source = os.environ["JAXWATCH_JAX_REPO"]
    subprocess.run(["git", "clone", "--quiet", "--shared", "--sparse", source, clone], check=True)
    subprocess.run(["git", "-C", clone, "sparse-checkout", "set", "jax"], check=True)
    with (clone / "jax/_src/lax/control_flow/loops.py").open("a") as file:
        file.write(PLANT)
    ask(folder, "explain", "scan_stack_scalars", "jax/main", str(clone))


def identical(folder: Path) -> None:
    answers = [ask(folder, "explain", "while_scalar_search", "0.4.33", "0.4.33") for _ in range(10)]
    print(f"Nothing explained and no flag: {sum(not each['changes'] for each in answers)} of 10")


def shrink(folder: Path) -> None:
    ask(folder, "shrink", "pipeline", "0.11.0", "0.11.1", "--output", "small.py")
    print((folder / "small.py").read_text())
    for version in ("0.11.0", "0.11.1"):
        run_uv("venv", "--no-project", "--python", sys.executable, venv := folder / version)
        run_uv("pip", "install", "--python", venv, f"jax=={version}", f"jaxlib=={version}")
        subprocess.run([venv / "bin/python", "-I", folder / "small.py"], check=True)


if __name__ == "__main__":
    trials: dict[str, Callable[[Path], None]] = {name: partial(known, name) for name in KNOWN}
    trials |= {each.__name__: each for each in (planted, identical, shrink)}
    if set(sys.argv[1:]) - trials.keys():
        sys.exit(__doc__)
    for chosen in sys.argv[1:] or trials:
        with tempfile.TemporaryDirectory() as temporary:
            trials[chosen](Path(temporary))
