"""What an inquiry about one case found: the content of every form of its report."""

from dataclasses import dataclass, field
from typing import Literal

from jaxwatch.analysis.findings import Blame, Finding, HloChange

ChangeKind = Literal[
    "regression", "improvement", "crash", "timeout", "out_of_memory", "result_changed", "recovery"
]
FAILURES: tuple[ChangeKind, ...] = ("crash", "timeout", "out_of_memory")
WORSE: tuple[ChangeKind, ...] = (*FAILURES, "regression", "result_changed")

# In place of a metric: whether the case runs at all, and what it computes.
STATUS, RESULT = "status", "result"
UNEXAMINED = Blame("unknown", "")


@dataclass(frozen=True)
class Point:
    """A revision as it was measured."""

    name: str  # A release's number, or a whole hash.
    label: str
    packages: dict[str, str]
    settings: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Change:
    case: str
    metric: str
    kind: ChangeKind
    before: Point
    after: Point
    finding: Finding | None = None  # The values, for a regression or an improvement.
    reason: str = ""  # For all other kinds.
    blame: Blame = UNEXAMINED
    hlo: HloChange | None = None
    commit: str | None = None
    commit_title: str = ""
    suspects: tuple[str, ...] = ()  # Where revisions that do not run leave a range.

    @property
    def ratio(self) -> float | None:
        return self.finding.ratio if self.finding else None


@dataclass
class Curve:
    """One metric of one case, over releases or over sizes."""

    case: str
    metric: str
    unit: str
    revision: str = ""  # Over sizes only, like the next one.
    exponent: float | None = None
    values: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class BadSpan:
    """Releases to avoid."""

    first: str
    last: str
    is_open: bool
    change: Change


@dataclass
class Answer:
    question: Literal["compare", "history", "bisect", "scale"]
    points: list[Point]
    changes: list[Change] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # Every metric, between the two ends.
    curves: list[Curve] = field(default_factory=list)
    avoid: list[BadSpan] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_worse(self) -> bool:
        return any(change.kind in WORSE for change in self.changes)
