"""The measuring process: imports JAX once, and then does most jobs in a fork each.

A request is a line on standard input, and "started PID" acknowledges it. The task may print
"paused CORE" and wait for a line with the core to go on from. It writes its outcome to a file as
JSON, and "ended STATUS" follows. Until then, that file says which stage the task has reached.
A case that sets JAX's variables answers "own_variables", and is started again with them.

A job that needs a new interpreter is done without a fork, and ends the process. Every job on a
script does, and the script then imports JAX itself.
"""

import base64
import contextlib
import faulthandler
import json
import os
import pickle
import sys
from pathlib import Path
from typing import Any, NoReturn

from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.measuring import dispatch, failures, linux, origins, settings, stages
from jaxwatch.probe.measuring.instruments.files_read import FilesRead
from jaxwatch.probe.outcome import Outcome
from jaxwatch.probe.request import STACK_SIGNAL, Request
from jaxwatch.probe.sandbox.restrict import restrict
from jaxwatch.probe.tasks import Task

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
        """Answer requests. It starts no back end itself, whose threads a fork would lose."""
        can_fork, ranges = linux.can_fork_faithfully(), None
        while line := self._requests.readline():
            request: Request = pickle.loads(base64.b64decode(line))
            if request.process.is_new or not can_fork:
                restrict(request.sandbox)  # First, because NumPy starts threads.
                if not request.process.is_without_jax:
                    dispatch.import_jax()
                self._answer_and_exit(request)
            if ranges is None:
                dispatch.import_jax()
                ranges = linux.resident_ranges()
            if (child := os.fork()) == 0:
                restrict(request.sandbox)
                if "numpy.random" in sys.modules:  # Or each side would have inputs of its own.
                    sys.modules["numpy.random"].seed(0)
                if request.process.is_cold:
                    linux.take_own_copy(ranges)
                self._answer_and_exit(request)
            print("ended", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=self._events)

    def _pause(self) -> None:
        print("paused", linux.current_core(), file=self._events)
        linux.move_to_core(int(self._requests.readline()))

    def _answer_and_exit(self, request: Request) -> NoReturn:
        status, file = 1, Path(request.answer_file)

        def note(stage: str, so_far: dict[str, Any]) -> None:
            file.write_text(json.dumps({"stage": stage, "so_far": so_far}))

        faulthandler.register(STACK_SIGNAL, all_threads=True)
        print("started", os.getpid(), file=self._events)
        answer: dict[str, Any] = {}
        try:
            stages.listeners.append(note)
            answer = self._answer(request)
            stages.listeners.clear()
            file.write_text(json.dumps(answer))
            status = 0
        finally:
            with contextlib.suppress(ValueError):  # A script may have closed it.
                sys.stdout.flush()
            # Only a proper exit writes out the files that the code has left open.
            if status or not (answer.get("stage") == _EXITING or request.writes_for_real):
                os._exit(status)  # JAX's clean-up takes longer than many measurements.
        sys.exit()  # After the first look at a subject it does run, so that a crash in it is seen.

    def _answer(self, request: Request) -> dict[str, Any]:
        job, file = request.job, Path(request.answer_file)
        settings.keep_chosen()
        is_first_look = job.task is job.subject.task_for(Task.EXACT)
        scratch = str(file.parent), request.sandbox["variables"]["TMPDIR"]
        read = FilesRead(*scratch) if is_first_look and job.subject.own_file else None
        try:
            values = dispatch.run_task(job, self._pause)
            values |= {"files_read": read.paths()} if read else {}
            if imported := origins.imported(job.subject.path):
                values["imported"] = imported
        except settings.SetTooLate as late:
            return {"own_variables": late.variables}
        except Unsupported as reason:
            return {"outcome": vars(Outcome.unsupported(str(reason)))}
        except (Exception, SystemExit) as error:
            outcome = failures.describe(error, job.subject.own_file)
            # Those two are no stage's fault, and no cost counts after them.
            has_stage = file.exists() and outcome.failure not in ("bad_case", "wrong_result")
            return (json.loads(file.read_text()) if has_stage else {}) | {"outcome": vars(outcome)}
        # A run that was stopped may have left threads that nothing would end.
        checks_clean_exit = is_first_look and "stopped_after" not in values
        exiting = {"stage": _EXITING, "so_far": values} if checks_clean_exit else {}
        return exiting | {"outcome": vars(Outcome(values))}


if __name__ == "__main__":
    _Server().serve()
