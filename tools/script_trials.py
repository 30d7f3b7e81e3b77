"""Times `jaxwatch compare` on scripts against a hand-written loop, and looks for wrong answers.

Usage: .venv/bin/python tools/script_trials.py speed STEPS [same]
       .venv/bin/python tools/script_trials.py loaded COUNT [planted] [--no-spinners]
       .venv/bin/python tools/script_trials.py agrees RUNS FILE A B [--with LIBRARY] [-- ARGUMENTS]

speed   examples/training_script.py against itself, with its step three times slower unless `same`.
        The baseline is three plain runs on each side.
loaded  The same with few steps, COUNT times, while as many processes spin as there are cores.
agrees  Any script's answer in seconds, beside the medians of RUNS plain runs on each side.
"""

import contextlib
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from jaxwatch.analysis import paired
from jaxwatch.cli.projects import any_project
from jaxwatch.investigate.runner import Runner

SCRIPT = Path(__file__).resolve().parents[1] / "examples/training_script.py"
JAXWATCH = Path(sys.executable).with_name("jaxwatch")


def compare(*words: str | Path) -> tuple[Any, float, float]:
    """The answer, the seconds until its verdict was printed, and those until its end."""
    start, verdict_after = time.monotonic(), None
    with tempfile.TemporaryFile() as output:
        command = [JAXWATCH, "compare", "--json", *words]
        with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True) as process:
            for line in process.stderr or ():
                if line.startswith("So far:"):
                    verdict_after = time.monotonic() - start
        seconds = time.monotonic() - start
        output.seek(0)
        return json.load(output), verdict_after or seconds, seconds


def plain_runs(
    runs: int, command: list[str], sides: list[tuple[str, dict[str, str]]], libraries: list[str]
) -> list[list[float]]:
    """The seconds of each run under plain Python, by side. The sides alternate."""
    seconds: list[list[float]] = [[], []]
    with any_project() as project, Runner(project.working_builds, overrides=libraries) as runner:
        builds = [runner.install(project.history.resolve_jax(name), env) for name, env in sides]
        pythons = [runner.builds.install(build).interpreter for build in builds]
    for _ in range(runs):
        for taken, python in zip(seconds, pythons, strict=True):
            with tempfile.TemporaryDirectory() as folder:
                start = time.monotonic()
                env = python.variables() | {"MPLBACKEND": "agg"}
                subprocess.run(
                    [python.executable, *command],
                    cwd=folder,
                    env=env,
                    capture_output=True,
                    check=True,
                )
                taken.append(time.monotonic() - start)
    return seconds


def speed(steps: str, *rest: str) -> None:
    slow = {} if "same" in rest else {"SLOW": "1"}
    plain = plain_runs(3, [str(SCRIPT), steps], [("latest", {}), ("latest", slow)], [])
    options = ["--env-b", "SLOW=1"] * bool(slow)
    answer, verdict_after, seconds = compare(SCRIPT, "latest", "latest", *options, "--", steps)
    report_speed(answer, verdict_after, seconds, plain)


def report_speed(
    answer: Any, verdict_after: float, seconds: float, plain: list[list[float]]
) -> None:
    baseline = 3 * sum(map(statistics.fmean, plain))
    print(answer.get("summary") or answer["error"])
    print("Plain runs: {:.1f} s and {:.1f} s.".format(*map(statistics.median, plain)), end=" ")
    print(f"Baseline {baseline:.0f} s, verdict {verdict_after / baseline:.2f} times that,", end=" ")
    print(f"whole answer {seconds / baseline:.2f} times ({seconds:.0f} s).")


def loaded(count: str, *rest: str) -> None:
    options = ["--env-b", "SLOW=1"] * ("planted" in rest)
    with contextlib.ExitStack() as stack:
        for _ in range(0 if "--no-spinners" in rest else os.cpu_count() or 1):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(spinner.kill)
        for number in range(1, int(count) + 1):
            answer, _, seconds = compare(SCRIPT, "latest", "latest", *options, "--", "30")
            found = [f"{each['metric']} of {each['program']}" for each in answer["changes"]]
            load = os.getloadavg()[0]
            print(f"{number}: {answer['verdict']} in {seconds:.0f} s at load {load:.1f}: {found}")
            sys.stdout.flush()


def agrees(runs: str, file: str, first: str, second: str, *rest: str) -> None:
    options = rest[: rest.index("--")] if "--" in rest else rest
    command = [str(Path(file).resolve()), *rest[len(options) + 1 :]]
    half = functools.partial(
        plain_runs, int(runs) // 2, command, [(first, {}), (second, {})], list(options[1::2])
    )
    early = half()  # A shared machine's speed drifts, so they lie around the answer.
    answer, verdict_after, seconds = compare(file, first, second, *rest)
    plain = [before + after for before, after in zip(early, half(), strict=True)]
    report_speed(answer, verdict_after, seconds, plain)
    print("Each plain run:", *(" ".join(f"{s:.1f}" for s in side) + ";" for side in plain))
    if told := answer.get("seconds"):
        wholes = [a + b for a, b in zip(told["once"], told["repeated"], strict=True)]
        errors = [w / statistics.median(side) - 1 for w, side in zip(wholes, plain, strict=True)]
        print("The answer has {:.1f} s and {:.1f} s,".format(*wholes), end=" ")
        print("which is off by {:+.0%} and {:+.0%}.".format(*errors))
        seen = paired.estimate(list(zip(*plain, strict=True)))
        print(f"Its direction: {told['direction'] or 'none'}.", end=" ")
        print(
            "The plain runs' ratio: {:.2f} ({:.2f} to {:.2f}).".format(seen.ratio, *seen.interval)
        )


if __name__ == "__main__":
    trials: dict[str, Any] = {"speed": speed, "loaded": loaded, "agrees": agrees}
    if len(sys.argv) < 3 or sys.argv[1] not in trials:
        sys.exit(__doc__)
    trials[sys.argv[1]](*sys.argv[2:])
