"""asv's own script, which lists a suite and runs the benchmarks that do not use the probe."""

import importlib.util
import json
import math
import statistics
import subprocess
import tempfile
from pathlib import Path

from jaxwatch.model import Workload
from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.client import Outcome, ProbeFailure
from jaxwatch.probe.process import Interpreter
from jaxwatch.probe.sandbox.run import Access

# The tasks of such a benchmark, without and with a `setup_cache`.
PLAIN, PLAIN_CACHED = PLAIN_TASKS = ("asv", "asv-cached")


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
    """An ordinary asv benchmark's value, in the form in which the probe answers."""
    commands = [["setup_cache"]] * (workload.task == PLAIN_CACHED) + [["run", "None", "value.json"]]
    with tempfile.TemporaryDirectory() as folder:
        for mode, *rest in commands:
            arguments = [mode, workload.case.path, workload.case.owner, "{}", *rest]
            try:
                done = run_script(interpreter, arguments, workload.timeout, folder)
            except ProbeFailure as failure:
                return failure
            if status := done.returncode:
                summary = done.stderr.strip().rpartition("\n")[2] or f"exit status {status}"
                return ProbeFailure("error" if status > 0 else "crash", summary, done.stderr)
        value = json.loads(Path(folder, "value.json").read_text())
    if isinstance(value, dict):
        value = statistics.median(value["samples"])
    if not isinstance(value, int | float):
        return ProbeFailure("error", f"it returned {value!r}, which is not a number")
    if math.isnan(value):
        return Unsupported("it skipped itself")
    return {series.metric.name: value for series in workload.series}
