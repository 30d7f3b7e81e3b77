"""The measuring side: imports JAX, then runs each request in a process of its own.

Requests arrive as JSON lines on standard input. For each, the answer is written to the file that
the request names, and then the exit status is printed as one line.
"""

import importlib
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

from jaxwatch.probe import fork
from jaxwatch.probe.case import CaseRef, Unsupported, WrongResult

_TIMED_WHEN_COLD = ("first_call", "first_lowering")


def serve() -> None:
    """Never starts a back end itself, because its threads would not survive a fork."""
    fork.die_with_parent()
    statuses = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A case may print, and so may JAX's import.
    importlib.import_module("jaxwatch.probe.tasks")
    may_fork = fork.is_faithful()
    ranges = fork.resident_ranges() if may_fork else []
    for line in sys.stdin:
        request = json.loads(line)
        if not (may_fork and request["may_fork"]):
            _answer_and_exit(request)
        if (child := os.fork()) == 0:
            fork.die_with_parent()
            if request["task"] in _TIMED_WHEN_COLD:
                fork.take_own_copy(ranges)
            _answer_and_exit(request)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=statuses)


def _answer_and_exit(request: dict[str, Any]) -> NoReturn:
    status = 1
    try:
        Path(request["answer_file"]).write_text(json.dumps(_answer(request)))
        status = 0
    finally:
        sys.stdout.flush()
        os._exit(status)  # JAX's clean-up takes longer than many measurements.


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    from jaxwatch.probe import tasks

    try:
        return {"values": getattr(tasks, request["task"])(CaseRef(**request["case"]).load)}
    except Unsupported as reason:
        return {"unsupported": str(reason)}
    except Exception as error:
        summary = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
        kind = "wrong_result" if isinstance(error, WrongResult) else "error"
        return {"error": summary, "kind": kind, "traceback": traceback.format_exc()}


if __name__ == "__main__":
    serve()
