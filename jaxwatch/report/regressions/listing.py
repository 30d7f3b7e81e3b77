"""The list of the record's regressions, with all that is known of each."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from jaxwatch.analysis.grouping import Relevance, is_creep_without_cause, rank_now
from jaxwatch.analysis.levels import Disagreement
from jaxwatch.model import Build, Comparison, Regression
from jaxwatch.report.numbers import format_change
from jaxwatch.report.regressions.two_lines import OnMain, TwoLines
from jaxwatch.report.site import links
from jaxwatch.store.timelines import Row, Timeline


@dataclass(frozen=True)
class Case:
    """One regression of one series."""

    timeline: Timeline
    row: Row
    regression: Regression
    on_main: OnMain | None = None  # Of a release's regression: where it came on JAX's main branch.
    fixed_by_release: Build | None = None  # Of a commit's, whose end only the releases show.
    disagreement: Disagreement | None = None  # Where its size depends on the processor.

    @property
    def start(self) -> Comparison:
        return self.regression.start

    @property
    def is_open(self) -> bool:
        return self.regression.status == "open"

    @property
    def relevance(self) -> Relevance:
        return rank_now(self.regression)[1]

    @property
    def is_indicator(self) -> bool:
        """Whether a user does not feel its own rise, or no longer what is left of it."""
        return self.relevance <= Relevance.SLIGHT

    @property
    def is_news(self) -> bool:
        """Whether it is worth a notification, which creep without a cause is not."""
        return not is_creep_without_cause(self.regression)

    @property
    def until(self) -> Build:
        """Where it was over, or else last compared."""
        return self.fixed_by_release or self.regression.until

    @property
    def state(self) -> str:
        """What is left of it, or where it was over, in words."""
        if not (left := self.regression.left):
            return f"fixed by {self.until.label}"
        caveat = ", without pairs" * (left.evidence == "none")
        return f"{format_change(left)} in {self.until.label}{caveat}"

    @property
    def commit(self) -> str | None:
        """The commit that brought it, where that is not simply its own revision."""
        on_main = self.on_main.commit if self.on_main and self.on_main.is_most else None
        return self.start.cause.commit or on_main

    @property
    def identity(self) -> tuple[str, str]:
        """Its place and its layer. Creep goes by its start, since its end moves on."""
        start, first = self.start, self.timeline.results[0]
        at = f"creep-{start.base.commit}" if self.regression.shape == "creep" else start.head.commit
        return f"{first.backend}/{first.architecture}/{at}", start.cause.layer

    @property
    def command(self) -> str:
        """What reproduces it, as it is now."""
        found, backend = self.regression.left or self.start, self.timeline.backend
        settings = links.tier_setting(found.series)
        settings += f"JAXWATCH_BACKEND={backend} " * (backend != "cpu")
        ends = f"{found.base.revision.name} {found.head.revision.name}"
        return f"{settings}asv continuous {ends} {links.bench_option(found.series)}"

    def when(self, word: str) -> str:
        """The word and its revision, unless it may have come with an earlier one."""
        if self.timeline.is_pinned(self.start):
            return f"{word} {self.start.head.label}"
        return f"between {self.start.base.label} and {self.start.head.label}"


Entry = Sequence[Case]  # The cases of one cause: the open ones first, in order of harm.


def entries_of(timelines: Sequence[Timeline], at: Collection[str] | None = None) -> list[Entry]:
    """Return each timeline's regressions in order of harm, the open ones first.

    With `at`, only those are listed that came with one of these commits.
    """
    lines = TwoLines(timelines)
    entries: list[Entry] = []
    for timeline in timelines:
        rows = {id(row.series): row for row in timeline.rows}
        disagreements = defaultdict(list)
        for each in timeline.disagreements():
            disagreements[id(each.series)].append(each)
        own = []
        for group in timeline.regressions():
            cases = []
            for found in group.cases:
                series = id(found.start.series)
                release = lines.release_that_fixes(found)
                state = replace(found, status="fixed", left=None) if release else found
                on_main = lines.on_main(found)
                disputed = _disagreement_on(found.start, disagreements[series])
                cases.append(Case(timeline, rows[series], state, on_main, release, disputed))
            own.append([case for case in cases if at is None or case.start.head.commit in at])
        entries += in_order(own)
    return entries


def in_order(entries: Iterable[Iterable[Case]]) -> list[Entry]:
    """Sort the cases of each entry, and the entries by their first. Empty ones are left out."""
    ordered = (sorted(cases, key=_rank, reverse=True) for cases in entries)
    return sorted(filter(None, ordered), key=lambda cases: _rank(cases[0]), reverse=True)


def by_revision(entries: Iterable[Entry]) -> list[Entry]:
    """Join all that came with one revision in one layer, which is worth one notification."""
    joined = defaultdict(list)
    for case in (case for entry in entries for case in entry):
        joined[id(case.timeline), case.identity].append(case)
    return in_order(joined.values())


def _rank(case: Case) -> tuple[bool, Relevance, float]:
    return rank_now(case.regression)


def _disagreement_on(rise: Comparison, found: Sequence[Disagreement]) -> Disagreement | None:
    """Return the disagreement on a rise itself, or else the latest on what became of it."""
    since = [each for each in found if each.base.commit == rise.base.commit]
    own = (each for each in since if each.head.commit == rise.head.commit)
    return next(own, since[-1] if since else None)
