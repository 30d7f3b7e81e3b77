"""The cases of one inquiry, and the revisions that it has opened for them."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from jaxwatch.analysis.answer import Point
from jaxwatch.analysis.thresholds import COLD_METRICS
from jaxwatch.builds.environments import Environments
from jaxwatch.builds.revisions import History, Revision
from jaxwatch.investigate.subjects import Metric, Side, Subject, open_side
from jaxwatch.probe.client import DEFAULT_TIMEOUT_SECONDS
from jaxwatch.probe.reference import CaseRef

_UNITS_BY_TASK = {
    "exact": {
        "compilations": "compilations",
        "hlo_chars": "characters",
        "stablehlo_chars": "characters",
        "temp_bytes": "bytes",
        "python_calls": "calls",
    },
    "timings": dict.fromkeys(("run_time", *COLD_METRICS), "seconds"),
    "peak_memory": {"peak_rss_bytes": "bytes", "peak_device_bytes": "bytes"},
}
_SIDES_KEPT_IMPORTED = 3


def subjects_of_file(path: Path, size: int | None) -> list[Subject]:
    name = path.stem if size is None else f"{path.stem}({size})"
    case = CaseRef(str(path), params=() if size is None else (size,))
    timeout = DEFAULT_TIMEOUT_SECONDS
    return [
        Subject(name, case, task, {m: Metric(f"{name} {m}", u) for m, u in units.items()}, timeout)
        for task, units in _UNITS_BY_TASK.items()
    ]


def by_case(subjects: Sequence[Subject]) -> list[list[Subject]]:
    """Within a case, the task that also checks its result comes first."""
    ordered = sorted(subjects, key=lambda subject: (subject.name, subject.task != "exact"))
    return [list(group) for _, group in itertools.groupby(ordered, lambda subject: subject.name)]


def point_of(side: Side) -> Point:
    revision, environment = side.revision, side.environment
    name = revision.label if revision.release else revision.commit
    packages = environment.packages | environment.libraries
    return Point(name, revision.label, packages, dict(environment.interpreter.settings))


@dataclasses.dataclass
class Lab:
    history: History
    environments: Environments
    subjects: Sequence[Subject]
    settings: Mapping[str, str]
    stack: ExitStack
    _sides: dict[str, Side] = dataclasses.field(default_factory=dict)

    def side(self, revision: Revision) -> Side:
        """The same one each time, so that it remembers its exact metrics."""
        side = self._sides.pop(revision.commit, None) or self.new_side(revision, {})
        self._sides[revision.commit] = side
        for idle in list(self._sides.values())[:-_SIDES_KEPT_IMPORTED]:
            idle.probe.restart()
        return side

    def new_side(self, revision: Revision, own_settings: Mapping[str, str]) -> Side:
        settings = {**self.settings, **own_settings}
        return self.stack.enter_context(open_side(self.environments, revision, settings))
