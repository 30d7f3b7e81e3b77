"""Measures the gate's false alarms, its catch rate and its duration, on a clone of HEAD.

Usage: .venv/bin/python tools/gate_trials.py [SCENARIO ...] [--no-spinner]

Each finished trial is kept in .asv/gate-trials.jsonl, so a second call resumes. Delete that file
to start again. With --no-spinner, the load of `identical-loaded` is whatever you run beside it.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
LOG = ROOT / ".asv/gate-trials.jsonl"
NO_SPINNER = "--no-spinner"

# Four faults, each in a case of its own. Results stay right.
PLANTS = """
import time
import jax
import jax.numpy as jnp

_real = dict(IMPLEMENTATIONS)
_started = []
jax.monitoring.register_scalar_listener(
    lambda event, value, **_: _started.append(value) if "trace" in event else None
)

def _lax(f, init, xs, unroll=1):
    if len(xs) == 4096:  # The gradient keeps 3% more steps.
        carry, ys = _real["lax"](f, init, jnp.pad(xs, (0, 123)))
        return carry, ys[:4096]
    if unroll == 2:  # Leading zeros: with their copy, a fifth more time.
        xs = jnp.pad(xs, (1550, 0))
    result = _real["lax"](f, init, xs, unroll=unroll)
    if unroll == 16:  # A fifth more of the tracing time so far.
        until = time.time() + 0.2 * (time.time() - _started[0])
        while time.time() < until:
            pass
    return result

def _v1(*args, **options):  # More operations.
    carry, ys = _real["v1"](*args, **options)
    for _ in range(14):
        ys = jax.lax.optimization_barrier(-ys)
    return carry, ys

IMPLEMENTATIONS.update(lax=_lax, v1=_v1)
"""
PLANTED = [
    "polyval.Polyval.time_run(2)",
    "polyval.PolyvalFirstCall.track_trace_time(16)",
    "checkpointed_grad.CheckpointedGrad.track_temp_bytes('lax', 4096)",
    "unrolled_returns.UnrolledReturns.track_hlo_chars('v1', 48)",
]


@dataclass
class Scenario:
    trials: int
    addition: str = "# No change.\n"  # To scan_impls/__init__.py.
    patterns: list[str] = field(default_factory=list)
    shortcut: bool = True
    loaded: bool = False


SCENARIOS = {
    "identical": Scenario(10, patterns=["Polyval"], shortcut=False),
    "identical-loaded": Scenario(10, patterns=["Polyval"], shortcut=False, loaded=True),
    "planted": Scenario(10, PLANTS, ["Polyval", "temp_bytes.*'lax', 4096", "_hlo.*'v1'"]),
    "whole-unchanged": Scenario(1),
    "whole-changed": Scenario(1, 'IMPLEMENTATIONS["v1"] = buffer_scan\n'),
}


def main(names: list[str]) -> None:
    if unknown := set(names) - SCENARIOS.keys():
        sys.exit(f"Unknown scenario {unknown.pop()}. Choose from: {', '.join(SCENARIOS)}.")
    LOG.parent.mkdir(exist_ok=True)
    LOG.touch()
    for name in names:
        with branch_with(SCENARIOS[name].addition) as clone:
            for _ in range(SCENARIOS[name].trials - len(finished(name))):
                trial = run_gate(clone, SCENARIOS[name])
                with LOG.open("a") as log:
                    print(json.dumps({"scenario": name, **trial}), file=log)
                print(f"{name}: exit {trial['status']} after {trial['seconds']:.0f} s", flush=True)
    for name in names:
        summarise(name, finished(name))


def finished(name: str) -> list[dict[str, Any]]:
    return [t for t in map(json.loads, LOG.read_text().splitlines()) if t["scenario"] == name]


@contextlib.contextmanager
def branch_with(addition: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as clone:
        git = ["git", "-C", clone, "-c", "user.name=trial", "-c", "user.email=trial@invalid"]
        subprocess.run([*git, "clone", "--quiet", ROOT, "."], check=True)
        subprocess.run([*git, "checkout", "--quiet", "-B", "main"], check=True)
        subprocess.run([*git, "checkout", "--quiet", "-b", "trial"], check=True)
        with Path(clone, "scan_impls/__init__.py").open("a") as file:
            file.write(addition)
        subprocess.run([*git, "commit", "--quiet", "--all", "-m", "Trial"], check=True)
        yield clone


def run_gate(clone: str, scenario: Scenario) -> dict[str, Any]:
    command = [str(Path(sys.executable).with_name("asv")), "continuous", "main", "HEAD"]
    command += [word for pattern in scenario.patterns for word in ("-b", pattern)]
    env = {**os.environ, "JAXWATCH_SHORTCUT": str(int(scenario.shortcut))}
    with contextlib.ExitStack() as stack:
        if scenario.loaded and NO_SPINNER not in sys.argv:
            load = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(load.kill)
        start = time.monotonic()
        status = subprocess.run(command, cwd=clone, env=env, capture_output=True).returncode
        seconds = time.monotonic() - start
    findings = json.loads(Path(clone, ".asv/gate/report.json").read_text())["findings"]
    kept = {f["benchmark"]: [f["kind"], f["ratio"], f["pairs"]] for f in findings}
    return {"status": status, "seconds": seconds, "load": os.getloadavg()[0], "findings": kept}


def summarise(name: str, trials: list[dict[str, Any]]) -> None:
    passed = sum(trial["status"] == 0 for trial in trials)
    seconds = statistics.median(trial["seconds"] for trial in trials)
    print(f"\n{name}: {passed} of {len(trials)} passed, in a median of {seconds:.0f} s")
    for benchmark in PLANTED if name == "planted" else []:
        kinds, ratios, _ = zip(*(trial["findings"][benchmark] for trial in trials), strict=True)
        caught = kinds.count("regression")
        print(f"  {benchmark}: caught {caught} times, median ratio {statistics.median(ratios):.3f}")


if __name__ == "__main__":
    main([word for word in sys.argv[1:] if word != NO_SPINNER] or list(SCENARIOS))
