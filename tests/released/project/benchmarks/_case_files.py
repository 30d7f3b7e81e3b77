"""Base classes for a family that is one plain case file."""

import abc
import inspect
from pathlib import Path

from jaxwatch.probe.bridge import for_case_file, listed_sizes, tracked

from ._metrics import Exact, FirstCall, PeakMemory

SUITE = Path(__file__).parent


class CaseFile(Exact):
    # Not asv's own timing loop, which cannot replace donated arguments between calls.
    track_run_time = tracked("warm_call", "run_time", "seconds", samples=3)
    case = None  # type: ignore[assignment]

    @property
    @abc.abstractmethod
    def case_file(self) -> str:
        """Relative to this folder."""

    def __init_subclass__(cls) -> None:
        if not isinstance(path := vars(cls).get("case_file"), str):
            return
        if sizes := listed_sizes(SUITE / path):
            cls.params, cls.param_names = [sizes], ["size"]
        for name, method in inspect.getmembers(cls, lambda member: hasattr(member, "task")):
            setattr(cls, name, for_case_file(method, path))


class CaseFileWithFirstCall(CaseFile, FirstCall):
    pass


class CaseFileWithEverything(CaseFileWithFirstCall, PeakMemory):
    pass
