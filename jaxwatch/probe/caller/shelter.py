"""Gives each of a probe's jobs a sandbox, and checks what comes back out of it."""

from dataclasses import replace
from pathlib import Path

from jaxwatch.probe.caller.interpreter import Interpreter
from jaxwatch.probe.outcome import Outcome
from jaxwatch.probe.redaction import without_secrets
from jaxwatch.probe.sandbox import refusals
from jaxwatch.probe.sandbox.run import Access, Sandbox
from jaxwatch.probe.subjects import Job, UsersFile

_MOST_PATHS_COPIED = 40  # After refusals, each of which costs a run.


class Shelter:
    """One probe's sandboxes, one after the other. `folder` is where the probe gets its answers."""

    def __init__(self, interpreter: Interpreter, folder: str) -> None:
        self._interpreter, self._folder = interpreter, folder
        self._sandbox: Sandbox | None = None
        self._file: UsersFile | None = None
        self._copied: list[str] = []  # Paths that a run has had to change, and could not.

    def open(self, job: Job) -> Sandbox:
        """Make the sandbox for a job, in place of the last one."""
        self.close()
        self._file, access = job.subject.own_file, Access(ours=(self._folder, job.saved_in))
        if file := self._file:
            copied, replaced = (
                (file.path, *self._copied),
                {file.path: file.text} if file.text else {},
            )
            access = replace(access, folders=file.folders, copied=copied, replaced=replaced)
        self._sandbox = self._interpreter.sandbox(access, is_mirrored=bool(file and self._copied))
        return self._sandbox

    def close(self) -> None:
        if self._sandbox:
            self._sandbox.close()
            self._sandbox = None

    def outcome_or_retry(self, outcome: Outcome, printed: str) -> Outcome | None:
        """The job's outcome as the user may see it, or None if it must run again.

        That is after a refused write which a copy of the file makes possible.
        """
        assert self._sandbox
        if outcome.failure in ("error", "crash") and (refused := self._refused(outcome, printed)):
            private = {str(path) for path in refused if self._sandbox.is_private(path)}
            is_worth_it = self._file and len(self._copied) < _MOST_PATHS_COPIED
            if is_worth_it and (new := private.difference(self._copied)):
                self._copied += new
                return None
            outcome = Outcome.failed("bad_case", refusals.advice(refused[-1]))
        if self._file and self._file.text:
            changed = {"changed_files": self._sandbox.changed_files()}
            outcome = replace(outcome, values=outcome.values | changed)
        if read := outcome.get("files_read"):
            real = list(map(self._sandbox.with_real_paths, read))
            outcome = replace(outcome, values=outcome.values | {"files_read": real})
        reason, details = (
            without_secrets(self._sandbox.with_real_paths(text), self._interpreter.settings)
            for text in (outcome.reason, outcome.details)
        )
        return replace(outcome, reason=reason, details=details)

    def _refused(self, outcome: Outcome, printed: str) -> list[Path]:
        assert self._sandbox
        start = Path(self._file.start_in if self._file else self._sandbox.plan["start_in"])
        output = self._sandbox.with_real_paths(printed + outcome.details)
        return list(filter(refusals.could_be_written, refusals.refused_paths(output, start)))
