"""Explanations of the record's regressions, as they are written in explanations.jsonl."""

from dataclasses import dataclass
from typing import Self

from pydantic import TypeAdapter

from jaxwatch.model import Comparison, Explanation

EXPLANATIONS_FILE = "explanations.jsonl"

Key = tuple[str, str, str, str]  # A series' name and version, and the base's and head's commits.


@dataclass(frozen=True)
class ExplanationLine:
    """Of one change in one series. Of two lines on the same, the later counts."""

    benchmark: str
    version: str
    before: str
    after: str
    backend: str
    explanation: Explanation

    @classmethod
    def of(cls, change: Comparison, backend: str, explanation: Explanation) -> Self:
        return cls(*key_of(change), backend, explanation)

    @property
    def key(self) -> Key:
        return self.benchmark, self.version, self.before, self.after


def key_of(change: Comparison) -> Key:
    return change.series.name, change.series.version, change.base.commit, change.head.commit


LINE = TypeAdapter(ExplanationLine)
