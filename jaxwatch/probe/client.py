"""The asking side: starts measuring processes, and turns their ends into values or errors."""

import contextlib
import dataclasses
import json
import selectors
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Literal, Self

import psutil

from jaxwatch.probe.case import CaseRef, Unsupported
from jaxwatch.probe.process import Interpreter, describe_exit

DEFAULT_TIMEOUT_SECONDS = 120.0

FailureKind = Literal["error", "wrong_result", "crash", "timeout"]


class ProbeFailure(Exception):
    def __init__(self, kind: FailureKind, summary: str, details: str = "") -> None:
        super().__init__(summary)
        self.kind, self.details = kind, details


class Probe:
    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter
        self._folder = tempfile.TemporaryDirectory(prefix="jaxwatch-probe-")
        self._output = Path(self._folder.name, "output")
        self._server: subprocess.Popen[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.restart()
        self._folder.cleanup()

    def measure(
        self,
        case: CaseRef,
        task: str,
        *,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
        new_interpreter: bool = False,
    ) -> dict[str, Any]:
        """Run one of `tasks` in a fresh process. Raises Unsupported or ProbeFailure."""
        # A fork's resident memory is partly its parent's.
        may_fork = not new_interpreter and task != "peak_memory"
        if not may_fork:
            self.restart()
        answer_file = Path(self._folder.name, "answer.json")
        answer_file.unlink(missing_ok=True)
        self._output.write_text("")
        request = {"case": dataclasses.asdict(case), "task": task, "may_fork": may_fork}
        status = self._ask({**request, "answer_file": str(answer_file)}, timeout)
        if status or not answer_file.exists():
            output = self._output.read_text(errors="replace")[-4000:]
            raise ProbeFailure("crash", f"the process {describe_exit(status)}", output)
        answer = json.loads(answer_file.read_text())
        if "unsupported" in answer:
            raise Unsupported(answer["unsupported"])
        if "error" in answer:
            raise ProbeFailure(answer["kind"], answer["error"], answer["traceback"])
        return dict(answer["values"])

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

    def _ask(self, request: dict[str, Any], timeout: float) -> int:
        server = self._server = self._server or self._start()
        assert server.stdin and server.stdout
        server.stdin.write(json.dumps(request) + "\n")
        server.stdin.flush()
        with selectors.DefaultSelector() as selector:
            selector.register(server.stdout, selectors.EVENT_READ)
            if not selector.select(timeout):
                self.restart()
                raise ProbeFailure("timeout", f"it did not finish within {timeout:g} s")
        if line := server.stdout.readline():
            return int(line)
        status = server.wait()
        self.restart()
        return status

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
