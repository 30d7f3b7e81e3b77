"""Says what went wrong in a task, and where in the user's own file."""

import re
import traceback
from pathlib import Path

from jaxwatch.probe.case import WrongResult
from jaxwatch.probe.case_text import BadCase, place, users_frames
from jaxwatch.probe.limits import FailureKind
from jaxwatch.probe.reference import CaseRef
from jaxwatch.probe.script import Exited

# Well-known modules whose distribution has another name.
_DISTRIBUTIONS = {
    "absl": "absl-py",
    "cv2": "opencv-python",
    "haiku": "dm-haiku",
    "PIL": "pillow",
    "sklearn": "scikit-learn",
    "tree": "dm-tree",
    "yaml": "pyyaml",
}


def describe(error: BaseException, case: CaseRef) -> tuple[FailureKind, str]:
    if isinstance(error, BadCase):
        return "bad_case", str(error)
    named = str(error) if isinstance(error, Exited) else f"{type(error).__name__}: {error}"
    summary = named.strip().partition("\n")[0]
    frames = traceback.extract_tb(error.__traceback__)
    own = [] if case.owner else users_frames(frames, Path(case.path))
    if isinstance(error, SyntaxError) and own and error.filename:
        return "bad_case", f"{place(Path(error.filename), error.lineno or 1)}: {summary}"
    if own:
        summary = f"{place(*own[-1])}: {summary}"
    if isinstance(error, ModuleNotFoundError) and own and own[-1][0] == Path(frames[-1].filename):
        # A missing submodule may just be missing from this revision.
        missing = error.name or "."
        if "." not in missing:
            return "bad_case", (
                f"{summary}. Bring it in with --with {_DISTRIBUTIONS.get(missing, missing)}, or "
                "list it in the file's inline script metadata."
            )
    if isinstance(error, MemoryError) or re.search("RESOURCE_EXHAUSTED|Out of memory", summary):
        return "out_of_memory", summary
    return "wrong_result" if isinstance(error, WrongResult) else "error", summary
