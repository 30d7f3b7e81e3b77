"""The measuring side: imports JAX, then runs each request in a process of its own.

With --without-jax it leaves that import to its one request.

A request is a line of JSON on standard input, and "started PID" acknowledges it. The task may
print "paused CORE" and wait for a line with the core to go on from. It writes its answer to a
file, and "ended STATUS" follows. Until then, that file says which stage the task has reached.
"""

import contextlib
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

from jaxwatch.probe import dispatch, failures, linux, origins, settings, stages, tether
from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.reference import CaseRef
from jaxwatch.probe.sandbox.restrict import restrict

_TIMED_WHEN_COLD = (
    "first_call",
    "first_lowering",
    "timings",
    "program_timings",
    "python_of_lowering",
)
_EXITING = "the interpreter was exiting"


class _Server:
    def __init__(self) -> None:
        # The pipes get new numbers, because a case may print or read, and JAX's import too.
        self._requests = os.fdopen(os.dup(0))
        self._events = os.fdopen(os.dup(1), "w", buffering=1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        if origins.LIBRARY_PATHS:
            sys.meta_path.insert(0, origins.LibraryFirst)

    def serve(self) -> None:
        """Never starts a back end itself, because its threads would not survive a fork."""
        can_fork, parent = linux.can_fork_faithfully(), os.getpid()
        ranges = None
        while line := self._requests.readline():
            request = json.loads(line)
            if not (can_fork and request["may_fork"]):
                restrict(request["sandbox"])  # First, because NumPy starts threads.
                if "--without-jax" not in sys.argv:
                    dispatch.import_jax()
                self._answer_and_exit(request)
            if ranges is None:
                dispatch.import_jax()
                ranges = linux.resident_ranges()
            if (child := os.fork()) == 0:
                restrict(request["sandbox"])
                tether.die_with(parent)
                if request["task"] in _TIMED_WHEN_COLD:
                    linux.take_own_copy(ranges)
                self._answer_and_exit(request)
            print("ended", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=self._events)

    def _pause(self) -> None:
        print("paused", linux.current_core(), file=self._events)
        linux.move_to_core(int(self._requests.readline()))

    def _answer_and_exit(self, request: dict[str, Any]) -> NoReturn:
        status, file = 1, Path(request["answer_file"])

        def note(stage: str, so_far: dict[str, Any]) -> None:
            file.write_text(json.dumps({"stage": stage, "so_far": so_far}))

        print("started", os.getpid(), file=self._events)
        answer: dict[str, Any] = {}
        try:
            stages.listeners.append(note)
            answer = self._answer(request)
            stages.listeners.clear()
            if request["task"] == "exact" and "values" in answer:
                answer |= {"stage": _EXITING, "so_far": answer["values"]}
            file.write_text(json.dumps(answer))
            status = 0
        finally:
            with contextlib.suppress(ValueError):  # A script may have closed it.
                sys.stdout.flush()
            # Only a proper exit writes out the files that the code has left open.
            if status or not (answer.get("stage") == _EXITING or request["writes_for_real"]):
                os._exit(status)  # JAX's clean-up takes longer than many measurements.
        sys.exit()  # But once for each case it does run, because it can crash.

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        case = CaseRef(**request["case"])
        settings.keep_chosen()
        try:
            answer = dispatch.answer(case, request["task"], self._pause, request["has_settings"])
            if "values" in answer and (imported := origins.imported(case)):
                answer["values"]["imported"] = imported
            return answer
        except Unsupported as reason:
            return {"unsupported": str(reason)}
        except (Exception, SystemExit) as error:
            kind, summary = failures.describe(error, case)
            file = Path(request["answer_file"])
            reached = json.loads(file.read_text()) if file.exists() else {}
            if kind in ("bad_case", "wrong_result"):  # No stage's fault, and no cost counts.
                reached = {}
            return reached | {"error": summary, "kind": kind, "traceback": traceback.format_exc()}


if __name__ == "__main__":
    _Server().serve()
