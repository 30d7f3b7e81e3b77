"""The asking side: starts measuring processes, and turns their ends into values or errors."""

import contextlib
import dataclasses
import itertools
import json
import math
import select
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, Self

from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.limits import POLL_SECONDS, FailureKind, ProbeFailure, Watch, end_with_children
from jaxwatch.probe.process import Interpreter, backend, describe_exit
from jaxwatch.probe.redaction import without_secrets
from jaxwatch.probe.reference import CaseRef
from jaxwatch.probe.sandbox import refusals
from jaxwatch.probe.sandbox.run import Access, Sandbox
from jaxwatch.probe.tether import tethered

DEFAULT_TIMEOUT_SECONDS = 120.0
_MOST_PATHS_COPIED = 40  # After refusals, each of which costs a run.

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
    _wait_for(probes, timeout)
    core = -1
    while paused := [probe for probe in probes if probe._outcome is None]:
        for probe in paused:
            probe._resume_on(core)
            _wait_for([probe], timeout)
            core = -1 if probe._paused_on is None else probe._paused_on
    return [outcome for probe in probes if (outcome := probe._outcome) is not None]


def _wait_for(probes: Sequence["Probe"], timeout: float) -> None:
    """Until each has paused or ended."""
    watch = Watch(timeout, min((p._interpreter.conditions.memory_limit for p in probes), default=0))
    while busy := [p for p in probes if p._outcome is None and p._paused_on is None]:
        ready = select.select([probe._events for probe in busy], [], [], POLL_SECONDS)[0]
        for probe in busy:
            if probe._events in ready:
                probe._read_event()
            else:
                probe._check(watch)


def as_asv_result(answers: Sequence[Values], metric: str) -> Any:
    """NaN for a skip, one value, or several in the form from which asv computes statistics."""
    if not answers or any(metric not in answer for answer in answers):
        return math.nan
    samples = [answer[metric] for answer in answers]
    return {"samples": samples, "number": 1} if len(samples) > 1 else samples[0]


class Probe:
    def __init__(self, interpreter: Interpreter, may_fork: bool = True) -> None:
        self._interpreter = interpreter
        self._may_fork = may_fork and backend() == "cpu"  # A device's driver does not survive it.
        self._folder = tempfile.TemporaryDirectory(prefix="jaxwatch-probe-")
        self._output = Path(self._folder.name, "output")
        self._answer_file = Path(self._folder.name, "answer.json")
        self._server: subprocess.Popen[bytes] | None = None
        self._outcome: Outcome | None = None
        self._paused_on: int | None = None  # A core.
        self._settings: dict[str, dict[str, str]] = {}  # Variables that a case file sets, by path.
        self._server_settings: dict[str, str] = {}
        self._hash_seeds = itertools.count(1)
        self._sandbox: Sandbox | None = None
        self._copied: list[str] = []  # Paths that a run has had to change, and could not.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.restart()
        self._leave_sandbox()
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
            with server:
                end_with_children(server)

    def _begin(self, case: CaseRef, task: str) -> None:
        is_script = case.is_script and not task.startswith("replay")
        imports_jax_itself = is_script or task.endswith("import")
        is_reseeded = task == "lowering_digest" or (is_script and task == "timings")
        # A fork shares its parent's memory, its imports and the order of its sets.
        is_new = imports_jax_itself or is_reseeded or task == "peak_memory"
        may_fork = self._may_fork and not is_new
        settings = self._settings.get(case.path, {})
        if not may_fork or settings != self._server_settings:
            self.restart()
        self._outcome = self._paused_on = None
        self._request, self._server_settings = (case, task), settings
        self._answer_file.unlink(missing_ok=True)
        self._output.write_text("")
        seed = {"PYTHONHASHSEED": str(next(self._hash_seeds))} if is_reseeded else {}
        self._server = self._server or self._start(seed, *["--without-jax"] * imports_jax_itself)
        self._measuring_pid = self._server.pid
        sandbox = self._new_sandbox(case)
        inside = {"path": sandbox.inside(case.path), "folder": sandbox.inside(case.folder)}
        inside |= {"saved_in": case.saved_in or self._folder.name, "text": ""}
        request = {
            "case": dataclasses.asdict(case) | inside,
            "sandbox": sandbox.plan,
            "writes_for_real": bool(self._interpreter.conditions.allowed),
            "task": task,
            "may_fork": may_fork,
            "has_settings": bool(settings),
            "answer_file": str(self._answer_file),
        }
        self._send(json.dumps(request))

    def _new_sandbox(self, case: CaseRef) -> Sandbox:
        self._leave_sandbox()
        access = Access(
            folders=() if case.owner else (str(Path(case.path).parent), case.folder),
            ours=(self._folder.name, case.saved_in),
            copied=() if case.owner else (case.path, *self._copied),
            replaced={case.path: case.text} if case.text else {},
        )
        self._sandbox = self._interpreter.sandbox(access, is_mirrored=bool(self._copied))
        return self._sandbox

    def _leave_sandbox(self) -> None:
        if self._sandbox:
            self._sandbox.close()
            self._sandbox = None

    def _send(self, line: str) -> None:
        assert self._server and self._server.stdin
        with contextlib.suppress(BrokenPipeError):  # Waiting will tell how it ended.
            self._server.stdin.write(f"{line}\n".encode())

    def _resume_on(self, core: int) -> None:
        self._paused_on = None
        self._send(str(core))

    @property
    def _events(self) -> IO[bytes]:
        assert self._server and self._server.stdout
        return self._server.stdout

    def _check(self, watch: Watch) -> None:
        try:
            watch.check(self._measuring_pid)
        except ProbeFailure as failure:
            self.restart()
            self._fail(failure.kind, str(failure))

    def _read_event(self) -> None:
        assert self._server
        event, _, number = self._events.readline().decode().partition(" ")
        if event == "started":
            self._measuring_pid = int(number)
        elif event == "paused":
            self._paused_on = int(number)
        else:
            status = int(number) if event == "ended" else self._server.wait()
            if status or event != "ended":
                self.restart()
            self._read_answer(status)

    def _read_answer(self, status: int) -> None:
        answer = self._written()
        if status or not answer.keys() - {"stage", "so_far"}:
            output = self._output.read_text(errors="replace")[-4000:]
            self._fail("crash", f"the process {describe_exit(status)}", output)
            return
        if "settings" in answer:
            self._settings[self._request[0].path] = answer["settings"]
            self._begin(*self._request)
        elif "unsupported" in answer:
            self._outcome = Unsupported(self._publishable(answer["unsupported"]))
        elif "error" in answer:
            self._fail(answer["kind"], answer["error"], answer["traceback"])
        else:
            self._outcome = dict(answer["values"])
            self._outcome |= self._changes()

    def _written(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._answer_file.read_text()))
        except (OSError, ValueError):  # It ended before it wrote, or while it did.
            return {}

    def _fail(self, kind: FailureKind, summary: str, details: str = "") -> None:
        assert self._sandbox
        written, case = self._written(), self._request[0]
        summary += f" (while {written['stage']})" if "stage" in written else ""
        printed = self._output.read_text(errors="replace")[-4000:] + details
        start = Path(case.folder or Path(case.path).parent)
        named = refusals.refused_paths(self._sandbox.with_real_paths(printed), start)
        refused = [path for path in named if refusals.could_be_written(path)]
        if refused and kind in ("error", "crash"):
            new = [str(p) for p in refused if self._sandbox.is_private(p)]
            if set(new) - set(self._copied) and len(self._copied) < _MOST_PATHS_COPIED:
                self._copied += new
                self._begin(*self._request)
                return
            kind, summary, written = "bad_case", refusals.advice(refused[-1]), {}
        self._outcome = ProbeFailure(kind, self._publishable(summary), self._publishable(details))
        self._outcome.values = written.get("so_far", {}) | self._changes()

    def _changes(self) -> Values:
        assert self._sandbox
        return {"changed_files": self._sandbox.changed_files()} if self._request[0].text else {}

    def _publishable(self, text: str) -> str:
        assert self._sandbox
        return without_secrets(self._sandbox.with_real_paths(text), self._interpreter.settings)

    def _start(self, variables: dict[str, str], *options: str) -> subprocess.Popen[bytes]:
        with self._output.open("a") as output:
            return subprocess.Popen(
                tethered(self._interpreter.executable, "-m", "jaxwatch.probe.server", *options),
                env=self._interpreter.variables() | variables | self._server_settings,
                cwd=self._folder.name,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                bufsize=0,  # Or a second event could wait in a buffer, unseen by select.
            )
