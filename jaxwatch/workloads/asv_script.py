"""asv's own script, which lists a suite and runs the benchmarks that do not use the probe."""

import importlib.util
import json
import math
import statistics
import subprocess
import tempfile
from pathlib import Path

from jaxwatch.model import Workload
from jaxwatch.probe.caller.interpreter import Interpreter
from jaxwatch.probe.outcome import Outcome, ProbeFailure
from jaxwatch.probe.sandbox.run import Access
from jaxwatch.probe.subjects import AsvBenchmark


def run_script(
    interpreter: Interpreter, arguments: list[str], timeout: float, *folders: str
) -> subprocess.CompletedProcess[str]:
    """Run one of the script's commands, which may write only in these folders.

    It starts in the first of them. Raises ProbeFailure at a limit.
    """
    package = importlib.util.find_spec("asv")
    assert package and package.origin
    return interpreter.run_users_code(
        *(str(Path(package.origin).with_name("benchmark.py")), *arguments),
        timeout=timeout,
        access=Access(ours=folders),
        start_in=folders[0],
        # The script takes PYTHONPATH off its path again, unless this is set too.
        variables={"ASV": "true", "ASV_PYTHONPATH": interpreter.variables()["PYTHONPATH"]},
    )


def measure(workload: Workload, interpreter: Interpreter) -> Outcome:
    """Run an ordinary asv benchmark, and give its value as the probe would."""
    benchmark = workload.subject
    assert isinstance(benchmark, AsvBenchmark)
    commands = [["setup_cache"]] * benchmark.has_setup_cache + [["run", "None", "value.json"]]
    with tempfile.TemporaryDirectory() as folder:
        for mode, *rest in commands:
            arguments = [mode, benchmark.path, benchmark.name, "{}", *rest]
            try:
                done = run_script(interpreter, arguments, workload.timeout, folder)
            except ProbeFailure as failure:
                return failure.outcome
            if status := done.returncode:
                reason = done.stderr.strip().rpartition("\n")[2] or f"exit status {status}"
                return Outcome.failed("error" if status > 0 else "crash", reason, done.stderr)
        value = json.loads(Path(folder, "value.json").read_text())
    if isinstance(value, dict):
        value = statistics.median(value["samples"])
    if not isinstance(value, int | float):
        return Outcome.failed("error", f"it returned {value!r}, which is not a number")
    if math.isnan(value):
        return Outcome.unsupported("it skipped itself")
    return Outcome({series.metric.name: value for series in workload.series})
