"""The asking side: starts measuring processes, and turns their ends into values or errors."""

import contextlib
import dataclasses
import json
import math
import selectors
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import psutil

from jaxwatch.probe.case import CaseRef, Unsupported
from jaxwatch.probe.process import Interpreter, describe_exit

DEFAULT_TIMEOUT_SECONDS = 120.0


class ProbeFailure(Exception):
    def __init__(
        self,
        kind: Literal["error", "wrong_result", "crash", "timeout"],
        summary: str,
        details: str = "",
    ) -> None:
        super().__init__(summary)
        self.kind, self.details = kind, details


Values = dict[str, Any]
Outcome = Values | Unsupported | ProbeFailure


def measure_in_turns(
    probes: Sequence["Probe"], case: CaseRef, task: str, timeout: float
) -> list[Outcome]:
    """Run one of `tasks` in a fresh process of each probe.

    They all prepare at once. Then their timed parts take turns, back to back and starting on the
    same core, because a shared core's speed can double within a tenth of a second.
    """
    for probe in probes:
        probe._begin(case, task)
    for probe in probes:
        probe._wait(timeout)
    core = -1
    while paused := [probe for probe in probes if probe._outcome is None]:
        for probe in paused:
            probe._send(str(core))
            core = probe._wait(timeout)
    return [outcome for probe in probes if (outcome := probe._outcome) is not None]


def as_asv_result(answers: Sequence[Values], metric: str) -> Any:
    """NaN for a skip, one value, or several in the form from which asv computes statistics."""
    if not answers or any(metric not in answer for answer in answers):
        return math.nan
    samples = [answer[metric] for answer in answers]
    return {"samples": samples, "number": 1} if len(samples) > 1 else samples[0]


class Probe:
    def __init__(self, interpreter: Interpreter, may_fork: bool = True) -> None:
        self._interpreter, self._may_fork = interpreter, may_fork
        self._folder = tempfile.TemporaryDirectory(prefix="jaxwatch-probe-")
        self._output = Path(self._folder.name, "output")
        self._answer_file = Path(self._folder.name, "answer.json")
        self._server: subprocess.Popen[str] | None = None
        self._outcome: Outcome | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.restart()
        self._folder.cleanup()

    def measure(self, case: CaseRef, task: str, timeout: float = DEFAULT_TIMEOUT_SECONDS) -> Values:
        """Raises Unsupported or ProbeFailure."""
        (outcome,) = measure_in_turns([self], case, task, timeout)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def sample(self, case: CaseRef, task: str, count: int, timeout: float) -> list[Values]:
        """Empty where the case is unsupported. Raises ProbeFailure."""
        try:
            return [self.measure(case, task, timeout) for _ in range(count)]
        except Unsupported:
            return []

    def restart(self) -> None:
        """End the importing process and its children. The next measurement starts a new one."""
        if server := self._server:
            self._server = None
            if server.poll() is None:
                for child in psutil.Process(server.pid).children(recursive=True):
                    with contextlib.suppress(psutil.NoSuchProcess):
                        child.kill()
                server.kill()
            server.communicate()

    def _begin(self, case: CaseRef, task: str) -> None:
        may_fork = self._may_fork and task != "peak_memory"  # A fork shares its parent's memory.
        if not may_fork:
            self.restart()
        self._outcome = None
        self._answer_file.unlink(missing_ok=True)
        self._output.write_text("")
        self._server = self._server or self._start()
        request = {"case": dataclasses.asdict(case), "task": task, "may_fork": may_fork}
        self._send(json.dumps({**request, "answer_file": str(self._answer_file)}))

    def _send(self, line: str) -> None:
        assert self._server and self._server.stdin
        with contextlib.suppress(BrokenPipeError):  # Waiting will tell how it ended.
            print(line, file=self._server.stdin, flush=True)

    def _wait(self, timeout: float) -> int:
        """Until the task ends or pauses. Returns the core on which it paused, or -1."""
        assert self._server and self._server.stdout
        with selectors.DefaultSelector() as selector:
            selector.register(self._server.stdout, selectors.EVENT_READ)
            if not selector.select(timeout):
                self.restart()
                self._outcome = ProbeFailure("timeout", f"it did not finish within {timeout:g} s")
                return -1
        event, _, number = self._server.stdout.readline().partition(" ")
        if event == "paused":
            return int(number)
        status = int(number) if event == "ended" else self._server.wait()
        if status or event != "ended":
            self.restart()
        self._outcome = self._read_outcome(status)
        return -1

    def _read_outcome(self, status: int) -> Outcome:
        if status or not self._answer_file.exists():
            output = self._output.read_text(errors="replace")[-4000:]
            return ProbeFailure("crash", f"the process {describe_exit(status)}", output)
        answer = json.loads(self._answer_file.read_text())
        if "unsupported" in answer:
            return Unsupported(answer["unsupported"])
        if "error" in answer:
            return ProbeFailure(answer["kind"], answer["error"], answer["traceback"])
        return dict(answer["values"])

    def _start(self) -> subprocess.Popen[str]:
        with self._output.open("a") as output:
            return subprocess.Popen(
                [self._interpreter.executable, "-m", "jaxwatch.probe.server"],
                env=self._interpreter.variables(),
                cwd=self._folder.name,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                text=True,
            )
