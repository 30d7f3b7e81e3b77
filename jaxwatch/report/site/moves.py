"""Gathers what the record holds on a move between two revisions, for `conclude` to judge."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from jaxwatch.analysis.conclusion import Conclusion, NotCompared, conclude, is_essential
from jaxwatch.analysis.judging import judge
from jaxwatch.metrics import ratio_of
from jaxwatch.model import FAILURES, Comparison, Line, Reading, Series, Verdict
from jaxwatch.report.regressions.coverage import NO_PAIRS, never_measured
from jaxwatch.report.site.about import About
from jaxwatch.report.site.hunts import hunted_pairs, suspects
from jaxwatch.report.site.kinds import FOUND, OTHER, kind_of
from jaxwatch.report.site.layout import Layout
from jaxwatch.store.timelines import Row
from jaxwatch.workloads.suite import FULL_TIER, series_of, tags_of

Ends = tuple[int, int]  # The positions of an earlier revision and a later one.
Versions = Sequence[tuple[int, Row]]  # The rows of one series with their numbers, the newest first.
# A row's number and its comparison. None stands for one that is known to show no step.
Answer = tuple[int, Comparison | None]

_NO_RATIO, _PLAIN_VALUES, _COMPARED = range(3)  # What an answer can rest on.
OPPOSITES: dict[Verdict, Verdict] = {
    **dict.fromkeys(FAILURES, "fixed"),
    "fixed": "error",
    "regression": "improvement",
    "improvement": "regression",
    "new": "now_skipped",
    "now_skipped": "new",
}


@dataclass
class Move:
    """What is known of some series, or of all, from one revision to a later one."""

    differences: list[Comparison] = field(default_factory=list)  # Confirmed or not.
    # One for each benchmark, reason and weight. Its first series stands for the others.
    left_out: dict[tuple[str, str, bool], NotCompared] = field(default_factory=dict)
    unchanged: int = 0  # How many were compared, and show no step.
    # For the upgrade check's list: the row, evidence and ratio of each series that reads the same.
    steady: list[tuple[int, str, float]] = field(default_factory=list)
    steady_benchmarks: set[str] = field(default_factory=set)  # Those of the unchanged series.

    @classmethod
    def of(cls, parts: "Parts") -> "Move":
        """Join the moves of all kinds of program."""
        whole = cls()
        for part in parts.values():
            whole.differences += part.differences
            whole.left_out |= part.left_out
            whole.unchanged += part.unchanged
            whole.steady += part.steady
            whole.steady_benchmarks |= part.steady_benchmarks
        return whole

    def leave_out(self, benchmark: str, gap: NotCompared) -> None:
        self.left_out.setdefault((benchmark, gap.why, gap.matters), gap)

    def reversed(self) -> "Move":
        """Return the downgrade."""
        return replace(self, differences=list(map(backwards, self.differences)))

    def conclusion(self, line: Line) -> Conclusion:
        """Say what the move amounts to."""
        found = self.differences
        changes = [each for each in found if each.direction]
        # On JAX's lines a skip means that JAX lacks an API or a metric, which hides a series. A
        # project's own commit that loses one has broken it, and fails the gate too.
        if line is not Line.PROJECT:
            changes = [each for each in changes if each.verdict != "now_skipped"]
        return conclude(
            found,
            self.left_out.values(),
            changes=changes,
            across_programs=True,
            unchanged=self.unchanged,
        )


Parts = Mapping[str, Move]  # By kind of program.


def moves_of(layout: Layout, about: About) -> dict[Ends, Parts]:
    """Return the move between every two releases, or from each commit to the next."""
    positions = range(len(layout.position))
    is_releases = layout.timeline.line is Line.RELEASES
    pairs = itertools.combinations(positions, 2) if is_releases else itertools.pairwise(positions)
    moves: dict[Ends, dict[str, Move]] = {ends: defaultdict(Move) for ends in pairs}

    def part_of(series: Series) -> str:
        return kind_of(series).name if is_releases else OTHER.name  # Commits have no upgrade check.

    today = {s.name: s for benchmark in about.benchmarks.values() for s in series_of(benchmark)}
    lacking: dict[str, Move] = defaultdict(Move)
    for gap in never_measured(layout.timeline, about.benchmarks):
        lacking[part_of(today[gap.what])].leave_out(layout.benchmark_of(today[gap.what]), gap)
    for parts, (kind, move) in itertools.product(moves.values(), lacking.items()):
        parts[kind].left_out |= move.left_out
    # One series at a time, since the fit of only one is kept in memory.
    for versions in layout.versions.values():
        series, kind = _SeriesOnLine(layout, versions), part_of(versions[0][1].series)
        answers = series.answers()
        for ends, parts in moves.items():
            if answer := answers.get(ends):
                series.add_answer(parts[kind], *answer)
            else:
                series.add_without_values(parts[kind], *ends)
    _add_what_hunts_found(moves, layout, about)
    return dict(moves)


def _add_what_hunts_found(
    moves: Mapping[Ends, dict[str, Move]], layout: Layout, about: About
) -> None:
    """Keep a move from being called the same or better, where a hunt has found a regression in it.

    That holds until the regression's reproducer is in the record, which then speaks for it.
    """
    measured = {layout.benchmark_of(row.series) for row in layout.rows}
    for name, low, high in sorted(set(suspects(layout, hunted_pairs(layout, about)))):
        gap = NotCompared(name, "found by a hunt, and not yet in the record")
        for ends, parts in moves.items() if name not in measured else ():
            if ends[0] <= low and high <= ends[1]:
                parts[FOUND.name].leave_out(name, gap)


def backwards(found: Comparison) -> Comparison:
    """Return what a downgrade makes of a comparison."""
    verdict = OPPOSITES.get(found.verdict, found.verdict)
    ratio = None if found.ratio is None else ratio_of(found.ratio, 1.0)
    interval = found.interval and (ratio_of(found.interval[1], 1), ratio_of(found.interval[0], 1))
    return Comparison(
        *(found.series, found.head, found.base, verdict, found.after, found.before),
        *(ratio, interval, found.pairs, found.reason, found.phase),
    )


def breaks(layout: Layout) -> Iterator[tuple[int, Comparison]]:
    """Yield each place where a series stops or starts to give a value, with its row's number."""
    for versions in layout.versions.values():
        told: set[int] = set()  # A newer version's account of a revision is the one to give.
        for number, row in versions:
            readings = _readings_around_gaps(layout, row)
            for (_, old), (at, new) in itertools.pairwise(readings.items()):
                if at not in told and (old.value is None) != (new.value is None):
                    yield number, judge(row.series, old, new)
            if len(versions) > 1:
                told.update((list(readings) or [*map(layout.at, row.levels.points)])[1:])


class _SeriesOnLine:
    """One series in all its versions, which adds what it knows to each move."""

    def __init__(self, layout: Layout, versions: Versions) -> None:
        self._layout, self._versions = layout, versions
        rows = [row for _, row in versions]
        self._series, self._is_in_suite = rows[0].series, rows[0].is_in_suite
        self._benchmark = layout.benchmark_of(self._series)
        self._is_essential = is_essential(self._series)
        # The full tier mostly has further sizes of what the others have, and may be missing.
        self._is_expected = self._is_essential and FULL_TIER not in tags_of(self._series)
        self._readings = [(row.series, _readings_around_gaps(layout, row)) for row in rows]
        self._measured = {layout.at(build) for row in rows for build in row.levels.points}
        self._measured.update(at for _, readings in self._readings for at in readings)
        # Where it fails or has risen, whichever revision it was last measured on before.
        self._troubled = {at for _, own in self._readings for at in own if own[at].failure}
        differences = (each for row in rows for each in row.history.differences())
        self._troubled.update(layout.at(each.head) for each in differences if each.rise > 0)
        self._gaps: dict[tuple[str, bool], NotCompared] = {}
        self._on_neither = self._gap("measured on neither", self._is_expected)

    def answers(self) -> dict[Ends, Answer]:
        """Return for each move the answer of the newest version that has compared its ends."""
        is_releases = self._layout.timeline.line is Line.RELEASES
        answers: dict[Ends, Answer] = {}
        for number, row in self._versions:
            places = [self._layout.at(build) for build in row.levels.points]
            pairs = _every_pair(row) if is_releases else _neighbours(row, places)
            for low, high, is_steady in pairs:
                known = answers.get(ends := (places[low], places[high]))
                if not known or _strength(known[1]) < _COMPARED:
                    found = None if is_steady else row.levels.between(low, high)
                    if not known or _strength(found) > _strength(known[1]):
                        answers[ends] = number, found
        return answers

    def add_answer(self, move: Move, row: int, found: Comparison | None) -> None:
        """Add the series to a move on whose two ends it has values."""
        if found is None:
            self._add_unchanged(move)
        elif found.ratio is None:
            move.leave_out(self._benchmark, self._gap(NO_PAIRS, self._is_essential))
        elif found.verdict != "unchanged":
            move.differences.append(found)
        else:
            move.steady.append((row, evidence := found.evidence, found.ratio))
            if evidence == "none":
                move.leave_out(self._benchmark, self._gap(NO_PAIRS, self._is_essential))
            else:
                self._add_unchanged(move)

    def add_without_values(self, move: Move, low: int, high: int) -> None:
        """Add the series to a move on one end of which it failed, was skipped or was not run."""
        if low not in self._measured and high not in self._measured:
            if self._is_in_suite:
                move.leave_out(self._benchmark, self._on_neither)
            return
        for series, readings in self._readings:
            if (old := readings.get(low)) and (new := readings.get(high)):
                if old.value is None and new.value is None:
                    has_failed = bool(old.failure or new.failure)
                    why = "it fails, and runs on neither" if has_failed else "skipped on both"
                    move.leave_out(self._benchmark, self._gap(why, has_failed))
                else:
                    move.differences.append(judge(series, old, new))
                return
        if self._is_in_suite:
            lacking = high if low in self._measured else low
            why = f"not measured on {self._layout.labels[lacking]}"
            if lacking in self._measured:
                why = "the benchmark was edited in between"
            move.leave_out(
                self._benchmark, self._gap(why, self._is_expected or high in self._troubled)
            )

    def _add_unchanged(self, move: Move) -> None:
        move.unchanged += 1
        move.steady_benchmarks.add(self._benchmark)

    def _gap(self, why: str, matters: bool) -> NotCompared:
        """Return one object for all moves with the same gap, which saves most of the memory."""
        if (why, matters) not in self._gaps:
            self._gaps[why, matters] = NotCompared(self._series.name, why, matters)
        return self._gaps[why, matters]


def _strength(found: Comparison | None) -> int:
    """Say how much an answer rests on, so that a frozen version's can stand in for a weaker one."""
    if found is None or found.evidence != "none":
        return _COMPARED
    return _NO_RATIO if found.ratio is None else _PLAIN_VALUES


def _every_pair(row: Row) -> Iterator[tuple[int, int, bool]]:
    """Yield every two points of a row, like `_neighbours`, with none known to be steady."""
    for low, high in itertools.combinations(range(len(row.levels.points)), 2):
        yield low, high, False


def _neighbours(row: Row, places: Sequence[int]) -> Iterator[tuple[int, int, bool]]:
    """Yield the points of each two adjacent revisions, and whether they are known to be steady.

    The row's history has found its steps already. To ask again for thousands of commits is slow.
    """
    levels, parts = row.levels, row.levels.parts.tolist()
    moved = {each.head.commit for each in row.history.differences()}
    for low, high in itertools.pairwise(range(len(places))):
        if places[high] == places[low] + 1:
            is_exact = row.series.metric.is_exact
            is_compared = parts[low] == parts[high] if is_exact else bool(levels.links(low, high))
            yield low, high, is_compared and levels.points[high].commit not in moved


def _readings_around_gaps(layout: Layout, row: Row) -> dict[int, Reading]:
    """Return a row's readings by position, in order, if it ever failed or was skipped."""
    gaps = {c: each for c, each in row.gaps().items() if c not in layout.install_failures}
    if not gaps:
        return {}
    valued = zip(row.levels.points, row.levels.values.tolist(), strict=True)
    readings = [*gaps.values(), *itertools.starmap(Reading, valued)]
    return dict(sorted((layout.at(each.build), each) for each in readings))
