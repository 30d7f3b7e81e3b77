"""Says what went wrong in a task, and where in the user's own file."""

import re
import traceback
from pathlib import Path

from jaxwatch.probe.case import WrongResult
from jaxwatch.probe.case_text import DISTRIBUTIONS, BadCase, place, users_frames
from jaxwatch.probe.measuring.loading.script import Exited
from jaxwatch.probe.outcome import FailureKind, Outcome
from jaxwatch.probe.subjects import UsersFile


def describe(error: BaseException, file: UsersFile | None) -> Outcome:
    """The outcome of a task that raised, with the line of the user's own code that led there."""
    details = "".join(traceback.format_exception(error))
    if isinstance(error, BadCase):
        return Outcome.failed("bad_case", str(error), details)
    named = str(error) if isinstance(error, Exited) else f"{type(error).__name__}: {error}"
    reason = named.strip().partition("\n")[0]
    frames = traceback.extract_tb(error.__traceback__)
    own = users_frames(frames, Path(file.path)) if file else []
    if isinstance(error, SyntaxError) and own and error.filename:
        where = place(Path(error.filename), error.lineno or 1)
        return Outcome.failed("bad_case", f"{where}: {reason}", details)
    if own:
        reason = f"{place(*own[-1])}: {reason}"
    if isinstance(error, ModuleNotFoundError) and own and own[-1][0] == Path(frames[-1].filename):
        # A missing submodule may just be missing from this revision.
        missing = error.name or "."
        if "." not in missing:
            package = DISTRIBUTIONS.get(missing, missing)
            return Outcome(failure="bad_case", reason=reason, missing_package=package)
    if isinstance(error, MemoryError) or re.search("RESOURCE_EXHAUSTED|Out of memory", reason):
        return Outcome.failed("out_of_memory", reason, details)
    kind: FailureKind = "wrong_result" if isinstance(error, WrongResult) else "error"
    return Outcome.failed(kind, reason, details)
