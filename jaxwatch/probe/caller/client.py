"""Starts measuring processes, lets them take turns, and turns their ends into outcomes."""

import base64
import contextlib
import itertools
import json
import os
import pickle
import re
import select
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Self

from jaxwatch.probe import tasks
from jaxwatch.probe.caller.interpreter import Interpreter, describe_exit
from jaxwatch.probe.caller.limits import POLL_SECONDS, Watch, end_with_children
from jaxwatch.probe.caller.shelter import Shelter
from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.case_text import place
from jaxwatch.probe.outcome import Outcome, ProbeFailure, Values
from jaxwatch.probe.request import STACK_SIGNAL, Request
from jaxwatch.probe.subjects import Job, Subject
from jaxwatch.probe.tasks import Task

DEFAULT_TIMEOUT_SECONDS = 120.0
_KEPT_OUTPUT_CHARACTERS, _SECONDS_FOR_A_STACK = 4000, 0.3


def measure_in_turns(jobs: Sequence[tuple["Probe", Job]], timeout: float) -> list[Outcome]:
    """Run each job in a fresh process of its probe.

    They all prepare at once. Then their timed parts take turns, back to back and starting on the
    same core, because a shared core's speed can double within a tenth of a second.
    """
    probes = [probe for probe, _ in jobs]
    for probe, job in jobs:
        probe.begin(job)
    _wait_for(probes, timeout)
    core = -1
    while paused := [probe for probe in probes if not probe.outcome]:
        for probe in paused:
            probe.resume_on(core)
            _wait_for([probe], timeout)
            core = -1 if probe.paused_on is None else probe.paused_on
    return [probe.outcome for probe in probes if probe.outcome]


def _wait_for(probes: Sequence["Probe"], timeout: float) -> None:
    """Wait until each has paused or ended."""
    limits = (probe.interpreter.conditions.memory_limit for probe in probes)
    watch = Watch(timeout, min(limits, default=0))
    while busy := [probe for probe in probes if not probe.outcome and probe.paused_on is None]:
        ready = select.select([probe.events for probe in busy], [], [], POLL_SECONDS)[0]
        for probe in busy:
            if probe.events in ready:
                probe.read_event()
            else:
                probe.check(watch)


class Probe:
    """Measures on one interpreter, one job at a time. measuring/server.py has the protocol."""

    def __init__(self, interpreter: Interpreter, may_fork: bool = True) -> None:
        self.interpreter = interpreter
        self.outcome: Outcome | None = None  # Of the last job, once that has ended.
        self.paused_on: int | None = None  # The core on which it waits for its turn.
        # A device's driver does not survive a fork.
        self._may_fork = may_fork and interpreter.conditions.backend == "cpu"
        self._folder = tempfile.TemporaryDirectory(prefix="jaxwatch-probe-")
        self._output = Path(self._folder.name, "output")
        self._answer_file = Path(self._folder.name, "answer.json")
        self._shelter = Shelter(interpreter, self._folder.name)
        self._server: subprocess.Popen[bytes] | None = None
        self._own_variables: dict[Subject, dict[str, str]] = {}  # JAX's, that a case file sets.
        self._servers_variables: dict[str, str] = {}
        self._hash_seeds = itertools.count(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.restart()
        self._shelter.close()
        self._folder.cleanup()

    def measure(
        self, subject: Subject, task: Task, timeout: float = DEFAULT_TIMEOUT_SECONDS, **more: Any
    ) -> Values:
        """Do one job by itself. Raises Unsupported or ProbeFailure."""
        (outcome,) = measure_in_turns([(self, Job(subject, task, **more))], timeout)
        if outcome.failure:
            raise ProbeFailure(outcome.failure, outcome.reason_with_advice(), outcome.details)
        if outcome.is_unsupported:
            raise Unsupported(outcome.reason)
        return outcome.values

    def restart(self) -> None:
        """End the process that imported JAX, and its children. The next job starts a new one."""
        if server := self._server:
            self._server = None
            with server:
                end_with_children(server)

    def begin(self, job: Job) -> None:
        process = job.task.process
        if job.subject.runs_whole and not process.is_without_jax:
            process = tasks.BARE  # A script imports JAX itself, whatever the task.
        variables = self._own_variables.get(job.subject, {})
        may_fork = self._may_fork and not process.is_new
        if not may_fork or variables != self._servers_variables:
            self.restart()
        self._job, self._servers_variables = job, variables
        self.outcome = self.paused_on = None
        self._answer_file.unlink(missing_ok=True)
        self._output.write_text("")
        seed = {"PYTHONHASHSEED": str(next(self._hash_seeds))} if process.is_reseeded else {}
        self._server = self._server or self._start(variables | seed)
        self._measuring_pid = self._server.pid
        sandbox = self._shelter.open(job)
        sent = replace(
            job,
            subject=job.subject.seen_from(sandbox.inside),
            saved_in=job.saved_in or self._folder.name,
            libraries=self.interpreter.libraries,
            has_own_variables=bool(variables),
        )
        request = Request(
            sent,
            replace(process, is_new=not may_fork),
            sandbox.plan,
            str(self._answer_file),
            writes_for_real=bool(self.interpreter.conditions.allowed),
        )
        self._send(base64.b64encode(pickle.dumps(request, protocol=4)).decode())

    def resume_on(self, core: int) -> None:
        self.paused_on = None
        self._send(str(core))

    @property
    def events(self) -> IO[bytes]:
        assert self._server and self._server.stdout
        return self._server.stdout

    def check(self, watch: Watch) -> None:
        """End the job if it has gone over a limit."""
        try:
            watch.check(self._measuring_pid)
        except ProbeFailure as failure:
            where = self._line_reached() if failure.kind == "timeout" else ""
            self.restart()
            self._finish_or_retry(replace(failure.outcome, reason=f"{failure}{where}"))

    def _line_reached(self) -> str:
        """Ask a process that hangs where it is in the user's own file."""
        if not (file := self._job.subject.own_file):
            return ""
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._measuring_pid, STACK_SIGNAL)
        time.sleep(_SECONDS_FOR_A_STACK)
        path, stacks = Path(file.path), self._output.read_text(errors="replace")
        name = re.escape(path.name.encode("ascii", "backslashreplace").decode())
        # Each thread has its innermost call first, and the main thread comes last.
        for stack in reversed(stacks.split("(most recent call first):")[1:]):
            if found := re.search(rf'/{name}(, cell \d+)?", line (\d+) in', stack):
                is_on_disk = not (found[1] or file.text)
                plain = f"{path.name}{found[1] or ''}, line {found[2]}"
                return f", at {place(path, int(found[2])) if is_on_disk else plain}"
        return ""

    def read_event(self) -> None:
        assert self._server
        event, _, number = self.events.readline().decode().partition(" ")
        if event == "started":
            self._measuring_pid = int(number)
        elif event == "paused":
            self.paused_on = int(number)
        else:
            status = int(number) if event == "ended" else self._server.wait()
            if status or event != "ended":
                self.restart()
            self._read_answer(status)

    def _read_answer(self, status: int) -> None:
        answer = self._written()
        if "own_variables" in answer:
            self._own_variables[self._job.subject] = answer["own_variables"]
            self.begin(self._job)
        elif "outcome" in answer and not status:
            if self._job.task is Task.TRACED_RUN:  # It ends as Python does, which a user waits for.
                exiting = time.time() - self._answer_file.stat().st_mtime
                answer["outcome"]["values"]["exit_seconds"] = max(exiting, 0.0)
            self._finish_or_retry(Outcome(**answer["outcome"]))
        else:
            ending = f"the process {describe_exit(status)}"
            self._finish_or_retry(Outcome.failed("crash", ending, self._printed()))

    def _finish_or_retry(self, outcome: Outcome) -> None:
        written = self._written()
        if outcome.failure and "stage" in written:
            reason = f"{outcome.reason} (while {written['stage']})"
            outcome = replace(outcome, reason=reason, values=written["so_far"])
        self.outcome = self._shelter.outcome_or_retry(outcome, self._printed())
        if not self.outcome:
            self.begin(self._job)

    def _written(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._answer_file.read_text()))
        except (OSError, ValueError):  # It ended before it wrote, or while it did.
            return {}

    def _printed(self) -> str:
        return self._output.read_text(errors="replace")[-_KEPT_OUTPUT_CHARACTERS:]

    def _send(self, line: str) -> None:
        assert self._server and self._server.stdin
        unsent = f"{line}\n".encode()
        with contextlib.suppress(BrokenPipeError):  # Waiting will tell how it ended.
            while unsent:
                unsent = unsent[self._server.stdin.write(unsent) :]

    def _start(self, variables: dict[str, str]) -> subprocess.Popen[bytes]:
        with self._output.open("a") as output:
            return subprocess.Popen(
                [self.interpreter.executable, "-m", "jaxwatch.probe.measuring.server"],
                env=self.interpreter.variables() | variables,
                cwd=self._folder.name,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                bufsize=0,  # Or a second event could wait in a buffer, unseen by select.
                process_group=0,
            )
