"""What every part of jaxwatch speaks of. docs/architecture.md has a map of these types."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import Literal, Self, cast

from packaging.utils import canonicalize_name
from packaging.version import Version

from jaxwatch.metrics import RUN_TIME, Metric
from jaxwatch.probe.outcome import FailureKind
from jaxwatch.probe.subjects import Job, Subject
from jaxwatch.probe.tasks import REPLAYED, SHARING_A_COMPILATION, Task
from jaxwatch.probe.variables import ON_DISK

Pair = tuple[float, float]  # Two values that were taken back to back, on the base and the head.
Layer = Literal["jax", "jaxlib", "both", "library", "unknown"]
# What came of a comparison, in the words of the documented JSON and of the stored files. Each word
# stands for three small things, which `Comparison` has as `direction`, `failure` and `is_settled`.
Verdict = Literal[
    # The head is worse.
    "regression", "crash", "timeout", "out_of_memory", "error", "wrong_result", "now_skipped",
    "result_changed",
    # The head is better.
    "improvement", "fixed",
    # They are the same.
    "unchanged", "same_program",
    # It is not settled.
    "unconfirmed", "new", "removed", "still_failing", "lost", "skipped",
]  # fmt: skip
FAILURES: tuple[Verdict, ...] = ("crash", "timeout", "out_of_memory", "error")
BREAKAGES: tuple[Verdict, ...] = (*FAILURES, "wrong_result", "now_skipped", "result_changed")
WORSE: tuple[Verdict, ...] = ("regression", *BREAKAGES)


class Line(Enum):
    """A history, by the name of its branch."""

    RELEASES = "jax/releases"
    UPSTREAM = "jax/main"
    PROJECT = "main"
    OUTSIDE = "outside"  # No history: what is compared, and never recorded.


HISTORIES = (Line.RELEASES, Line.UPSTREAM, Line.PROJECT)


@dataclass(frozen=True)
class Outside:
    """A JAX that is in no history. Its revision's `commit` is its path, or a nightly's version."""

    kind: Literal["environment", "working tree", "nightly"]
    spelling: str
    version: Version


@dataclass(frozen=True)
class Revision:
    """A release of JAX, one of its commits, a JAX from outside, or a commit of the project."""

    line: Line
    commit: str
    release: Version | None = None
    outside: Outside | None = None

    @property
    def name(self) -> str:
        """A spelling that commands accept."""
        if self.outside:
            return self.outside.spelling
        return f"jax-v{self.release}" if self.release else self.commit[:12]

    @property
    def label(self) -> str:
        if self.outside:
            return self.outside.spelling
        return str(self.release) if self.release else self.commit[:8]

    @property
    def kind(self) -> str:
        return self.outside.kind if self.outside else "release" if self.release else "commit"

    @property
    def is_source(self) -> bool:
        """Whether it is Python code alone, which runs on a released jaxlib."""
        return self.kind in ("commit", "working tree")


@dataclass(frozen=True)
class Checkout:
    """A package's own folder, as a commit has it or else as it is on disk."""

    folder: Path
    commit: str | None = None
    distribution: str = ""  # With this name, the folder is a whole project, which gets built.

    @property
    def origin(self) -> str:
        return f"commit {self.commit[:8]}" if self.commit else ON_DISK


def library_in(requirement: str) -> str:
    """Its name. A folder or an address without one stands for itself."""
    named = re.match(r"\w[\w.-]*+(?![:/+])", requirement)
    return canonicalize_name(named[0]) if named else requirement


@dataclass(frozen=True)
class Build:
    """All that a workload runs on, and the key of the cache of environments."""

    revision: Revision  # What it is called by.
    pinned_jax: Revision | None = None  # Its JAX, where the revision is the project's.
    jaxlib_of: Revision | None = None  # Whose jaxlib it takes in place of its own.
    checkouts: tuple[Checkout, ...] = ()
    requirements: tuple[str, ...] = ()  # Libraries, as pip takes them.
    overrides: tuple[str, ...] = ()  # Libraries too, which win over any other mention of them.
    settings: tuple[tuple[str, str], ...] = ()  # Environment variables.
    python: str | None = None  # In place of the one that its jaxlib goes with.
    cuda: int | None = None  # A major version in place of the usual one, where its jaxlib has it.
    # The versions that were really imported, of JAX with its dependencies and of the libraries.
    packages: Mapping[str, str] = field(default_factory=dict, compare=False)
    libraries: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def commit(self) -> str:
        return self.revision.commit

    @property
    def label(self) -> str:
        return self.revision.label

    @property
    def jaxlib(self) -> str | None:
        return self.packages.get("jaxlib")

    def shares_jaxlib_with(self, other: "Build") -> bool:
        """Whether the close thresholds apply. Two releases never do, whatever they run on."""
        are_sources = self.revision.is_source and other.revision.is_source
        return self.commit == other.commit or (self.jaxlib == other.jaxlib and are_sources)

    def requiring(self, requirements: Iterable[str]) -> Self:
        return replace(self, requirements=tuple(sorted({*self.requirements, *requirements})))

    def overridden(self, requirements: Iterable[str]) -> Self:
        """Of two that name one library, the later counts. It also takes a checkout's place."""
        chosen = {library_in(text): text for text in (*self.overrides, *requirements)}
        kept = tuple(each for each in self.checkouts if each.distribution not in chosen)
        return replace(self, overrides=tuple(sorted(chosen.values())), checkouts=kept)

    def with_settings(self, added: Mapping[str, str]) -> Self:
        """XLA's flags add to its own."""
        own = dict(self.settings)
        flags = " ".join(each["XLA_FLAGS"] for each in (own, added) if "XLA_FLAGS" in each)
        return replace(
            self,
            settings=tuple({**own, **added, **({"XLA_FLAGS": flags} if flags else {})}.items()),
        )


@dataclass(frozen=True)
class Series:
    """One metric of one workload: a curve on the site, and what `-b` matches."""

    name: str
    workload: str
    metric: Metric
    unit: str
    task: Task = Task.EXACT
    version: str = ""  # Values of two versions are never compared.
    # In a suite: asv's benchmark, and which combination of its parameters this is.
    benchmark: str = ""
    params: tuple[str, ...] = ()
    index: int = 0
    # In a script or an eager case: one program that it compiles, or one of its own timing loops.
    program: str | None = None
    is_loop: bool = False
    calls: int | None = field(default=None, compare=False)  # Of that program.
    makes_the_steps: bool = field(default=False, compare=False)  # The costliest repeated one.
    call_seconds: float = field(default=0.0, compare=False)  # What one more of them costs.
    place: str = field(default="", compare=False)  # Its source line.
    stop_after: tuple[str, int] | None = field(default=None, compare=False)  # As in a `Job`.

    @property
    def is_found(self) -> bool:
        """Whether it belongs to a program that a hunt has added to the suite."""
        return self.workload.startswith("found.")

    @property
    def of_one_program(self) -> bool:
        return bool(self.program) and not self.is_loop

    @property
    def key(self) -> str:
        """What the probe's answer calls it."""
        return f"{self.metric.name} of {self.program}" if self.program else self.metric.name


@dataclass(frozen=True, eq=False)
class Workload:
    """A subject, the series that are measured of it, and the task that its next process does."""

    name: str
    subject: Subject
    series: tuple[Series, ...]
    timeout: float
    requirements: tuple[str, ...] = ()
    tags: frozenset[str] = frozenset()
    tolerance: float | None = None  # For its result, in place of the case's own.
    task: Task = Task.EXACT  # As for a case. `job` has what that means for this subject.
    program_metrics: tuple[Metric, ...] = ()  # Of each program, if it is a script or eager.
    # For that task: the programs to look at, and a folder for the files that it leaves.
    programs: tuple[str, ...] = ()
    saved_in: str = ""

    @property
    def metrics(self) -> list[Metric]:
        return [series.metric for series in self.series]

    @property
    def job(self) -> Job | None:
        """What the probe is asked. None where this kind of subject cannot do the task."""
        task = self.subject.task_for(self.task)
        stops = (each.stop_after for each in self.series if each.task is task)
        job = task and Job(self.subject, task, self.programs, self.saved_in, timeout=self.timeout)
        return job and replace(job, stop_after=next(stops, None))

    def task_of_series(self, task: Task) -> Task:
        """The task under which a series is grouped with those that share its process.

        A script's traced run is filed under EXACT, which is the first look at any subject. `job`
        translates that back.
        """
        own = self.subject.task_for(task) or task
        return Task.EXACT if own is self.subject.task_for(Task.EXACT) else own

    def doing(self, task: Task, programs: Iterable[str] = (), saved_in: str = "") -> Self:
        return replace(self, task=task, programs=tuple(programs), saved_in=saved_in)

    def placeholder_series(self, metric: Metric) -> Series:
        """What stands for a series in a comparison of its status or its result."""
        return Series(f"{self.name} {metric.name}", self.name, metric, "", self.task)

    def only(self, series: Iterable[Series]) -> Self:
        """The workload with just these series, and the cheapest task that gives the first."""
        kept = tuple(series)
        tasks = [each.task for each in kept] or [self.task]
        task = Task.EXACT if Task.EXACT in tasks else tasks[0]  # That one checks the result too.
        if set(tasks) == SHARING_A_COMPILATION:
            task = Task.TIMINGS
        if task is Task.TIMINGS and len(needed := {each.metric.task for each in kept}) == 1:
            task = needed.pop() or task
        timed = [s for s in kept if s.task is task and s.of_one_program]
        timed = [s for s in timed if s.metric is RUN_TIME or task in REPLAYED]
        return replace(self, series=kept).doing(task, (str(each.program) for each in timed))

    def part_with(self, series: Series) -> Self:
        """The one process that gives a series, which may be that of one of its programs."""
        return next((part for part in self.by_task() if series in part.series), self.only([series]))

    def by_task(self) -> list[Self]:
        """The parts that take one process each."""
        first = [Task.EXACT] * (self.task is Task.EXACT)
        tasks = dict.fromkeys(first + [series.task for series in self.series])
        return [self.only(s for s in self.series if s.task is task) for task in tasks]


@dataclass(frozen=True, slots=True)
class Reading:
    """What one series gave on one build: a value, a failure, or else a skip."""

    build: Build
    value: float | None = None
    failure: FailureKind | None = None
    reason: str = ""


@dataclass(frozen=True)
class Cause:
    """Who made a change. Without evidence, no experiment has been made."""

    layer: Layer = "unknown"
    evidence: str = ""
    commit: str | None = None
    commit_title: str = ""
    nightly: str | None = None  # The first that has it.
    library: str | None = None  # Its name, where the layer is "library".

    @property
    def name(self) -> str:
        return self.library or self.layer


@dataclass(frozen=True)
class HloChange:
    """What differs between two compiled programs."""

    operations: dict[str, tuple[int, int]]  # Counts before and after, where they differ.
    diff: str


@dataclass(frozen=True)
class Cost:
    """One place where a cost arises: a Python function, a pass of XLA, a kernel or a buffer."""

    name: str
    before: float
    after: float
    unit: str


@dataclass(frozen=True)
class Workaround:
    """Settings that undo a regression on the bad side, as fresh pairs have confirmed."""

    env: dict[str, str]
    ratio: float | None  # With them over without them. A cured failure has none.
    recovered: float  # The share of the rise that they remove.
    drawbacks: tuple[str, ...] = ()  # What they make worse, in words.
    # The releases on which they were run, and helped or did not.
    works_on: tuple[str, ...] = ()
    fails_on: tuple[str, ...] = ()
    # The same flag as `jax.jit` takes it for the slow function alone, if it works that way too.
    compiler_options: Mapping[str, str | bool] | None = None


@dataclass(frozen=True)
class Explanation:
    """Where a regression's cost went, and what to do about it."""

    costs: tuple[Cost, ...] = ()  # The largest difference first.
    accounts_for: float | None = None  # Their share of the difference between the two profiles.
    caveat: str = ""  # Where the profile is opaque, or there is none.
    workarounds: tuple[Workaround, ...] = ()
    tried: int | None = None  # How many settings were. None without a search.
    fixed_in: str | None = None  # The first later release without it.
    pin: str | None = None  # A requirement that avoids it.
    hints: tuple[str, ...] = ()  # Sentences, such as on a scan that avoids it.
    left: float | None = None  # The ratio that remains, where `fixed_in` fixes only most of it.

    def with_hint(self, hint: str) -> "Explanation":
        return replace(self, hints=(*self.hints, hint))


@dataclass(frozen=True, slots=True)
class Comparison:
    """Two builds on one series. Each command makes these, and each report shows them."""

    series: Series
    base: Build
    head: Build
    verdict: Verdict
    before: float | None = None
    after: float | None = None
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    pairs: int = 0
    reason: str = ""  # For a failure, a skip or a changed result.
    phase: str | None = None
    cause: Cause = Cause()
    hlo: HloChange | None = None
    suspects: tuple[str, ...] = ()  # Where revisions that do not run leave several to blame.
    samples: tuple[Pair, ...] = ()  # The pairs themselves.
    hardware: str = ""  # That which took the pairs, where they come from the store.
    explanation: Explanation = Explanation()
    is_intermittent: bool = False  # Of a failure: whether some runs do not have it.

    @property
    def direction(self) -> Literal["worse", "better"] | None:
        if self.verdict in WORSE:
            return "worse"
        return "better" if self.verdict in ("improvement", "fixed") else None

    @property
    def failure(self) -> FailureKind | None:
        """How the head fails, where the base does not."""
        is_failure = self.verdict in (*FAILURES, "wrong_result")
        return cast(FailureKind, self.verdict) if is_failure else None

    @property
    def is_settled(self) -> bool:
        """Whether it is known to have changed, or known not to."""
        return bool(self.direction) or self.verdict in ("unchanged", "same_program")

    @property
    def metric(self) -> Metric:
        return self.series.metric

    @property
    def workload(self) -> str:
        return self.series.workload

    @property
    def is_step(self) -> bool:
        return self.verdict in ("regression", "improvement")

    @property
    def evidence(self) -> Literal["exact", "pairs", "chain", "none"]:
        """What an answer of the store rests on. A chain is pairs by way of other revisions."""
        if self.metric.is_exact:
            return "none" if self.ratio is None else "exact"
        return "pairs" if self.pairs else "chain" if self.interval else "none"

    @property
    def values(self) -> Pair:
        assert self.before is not None and self.after is not None
        return self.before, self.after

    @property
    def rise(self) -> float:
        return self.values[1] - self.values[0]

    @property
    def size(self) -> float:
        """The same for a ratio and its inverse, and infinite where there is none."""
        return abs(math.log(self.ratio)) if self.ratio and self.ratio > 0 else math.inf


@dataclass(frozen=True, slots=True)
class Regression:
    """A change for the worse, and what became of it. It is derived, and never stored."""

    start: Comparison
    status: Literal["open", "fixed"]
    until: Build  # Where it was over, or else last compared.
    shape: Literal["step", "spike", "creep"] = "step"
    left: Comparison | None = None  # While it is open: from before its start to `until`.
    mended: Comparison | None = None  # The step that removed most of it.
