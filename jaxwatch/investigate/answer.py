"""What a command found: the content of every form of its report."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from jaxwatch.analysis.conclusion import Conclusion, NotCompared, conclude
from jaxwatch.analysis.seconds import Seconds
from jaxwatch.model import Build, Comparison, Regression
from jaxwatch.probe.caller.conditions import Conditions


@dataclass
class Curve:
    """One metric of one case, over releases or over sizes."""

    case: str
    metric: str
    unit: str
    revision: str = ""  # Over sizes only, like the next one.
    exponent: float | None = None
    program: str | None = None
    values: dict[str, float] = field(default_factory=dict)


@dataclass
class Answer:
    """The builds that a question was about, and what was measured on them."""

    question: Literal["compare", "history", "bisect", "scale", "gate", "explain", "shrink"]
    builds: list[Build]
    changes: list[Comparison] = field(default_factory=list)  # Each with its cause.
    comparisons: list[Comparison] = field(default_factory=list)  # Of every series.
    left_out: list[NotCompared] = field(default_factory=list)  # What has no series at all.
    seconds: list[Seconds] = field(default_factory=list)  # Of each workload that was timed.
    curves: list[Curve] = field(default_factory=list)
    avoid: list[Regression] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)  # What was written, by its title.
    stablehlo: str | None = None  # Of the worst change's program, where jaxlib is at fault.
    next_command: str | None = None
    conditions: Conditions | None = None  # Under which it was measured.

    @property
    def conclusion(self) -> Conclusion:
        """The verdict, findings and gaps. Every report takes them from here."""
        if self.question == "gate":
            return conclude(self.comparisons, self.left_out, across_programs=True)
        return conclude(self.comparisons, self.left_out, changes=self.changes)

    @property
    def has_a_trade(self) -> bool:
        """Whether timings have surely moved both ways, without which there is no break-even."""
        return {c.direction for c in self.changes if c.series.unit == "seconds"} > {"worse"}

    def last_with(self, regression: Regression) -> Build:
        return self.builds[self.builds.index(regression.until) - (regression.status != "open")]
