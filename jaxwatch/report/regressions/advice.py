"""What to do about a regression of the record: what to install, and what has been tried."""

import functools
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from jaxwatch.analysis.avoid import releases_with_the_fix, worth_avoiding
from jaxwatch.model import Build, Explanation, Line, Regression
from jaxwatch.report.explanation_words import Advice, on_settings
from jaxwatch.report.regressions.listing import Case
from jaxwatch.store.timelines import Timeline


@dataclass(frozen=True)
class Attempt:
    """What `jaxwatch explain --record` found of one series, on one revision that has its rise."""

    on: Build
    told: Explanation


@dataclass(frozen=True)
class Pin:
    """What to install to be rid of a regression, or why nothing is recommended."""

    advice: Advice
    release: Build | None = None  # The oldest that it allows.


def attempts_on(case: Case) -> list[Attempt]:
    """Return what was tried on this very series, the newest revision first."""
    timeline, series, base = case.timeline, case.start.series, case.start.base
    found = []
    for build in reversed(timeline.builds):
        if told := timeline.explained.get((series.name, series.version, base.commit, build.commit)):
            # One that names no release was run only there.
            named = (replace(w, works_on=w.works_on or (build.label,)) for w in told.workarounds)
            found.append(Attempt(build, replace(told, workarounds=tuple(named))))
    return found


def profile_of(case: Case) -> Attempt | None:
    """Return the attempt that looked at the rise itself, and so says where its cost went."""
    return next((a for a in attempts_on(case) if a.on.commit == case.start.head.commit), None)


class Adviser:
    """Advises on the regressions of one timeline. `releases` are all of JAX's, oldest first."""

    def __init__(self, timeline: Timeline, releases: Sequence[Version]) -> None:
        self._timeline = timeline
        is_of_jax = releases and timeline.line is not Line.PROJECT
        self._newest = str(releases[-1]) if is_of_jax else timeline.builds[-1].label

    @functools.cached_property
    def to_avoid(self) -> list[Regression]:
        """The large regressions that are over, for which their revisions are to be avoided."""
        return worth_avoiding(c for group in self._timeline.regressions() for c in group.cases)

    def on_settings(self, attempt: Attempt) -> list[Advice]:
        """Say which flags helped. One is offered to copy only if it ran on the newest release."""
        return list(on_settings(attempt.told, self._newest))

    def pin(self, case: Case) -> Pin | None:
        """Say what to install, which is never a release to avoid. An indicator earns no pin."""
        regression, good = case.regression, case.start.base
        is_worth_it = not case.is_indicator and regression.shape != "creep"
        if not (is_worth_it and self._timeline.line is Line.RELEASES):
            return None
        if case.is_open:
            last = "the last release that is known not to have it"
            if reasons := self._reasons_to_avoid.get(good.commit):
                words = f"No pin is recommended. {good.label}, {last}, is itself one to avoid"
                return Pin(Advice(f"{words}: {reasons[0]}."))
            return self._install("==", good, f"To avoid it, install JAX {good.label}, {last}.")
        builds = self._timeline.builds
        run = releases_with_the_fix(regression, case.row.levels, builds, self._reasons_to_avoid)
        if not run:
            return Pin(Advice("No pin is recommended. Each release with the fix is one to avoid."))
        if run[-1] is not builds[-1]:
            words = f"Install JAX {run[-1].label}. Later ones have it again, or are best avoided."
            return self._install("==", run[-1], words)
        words = f"Install JAX {run[0].label} or later."
        if run[0].commit != regression.until.commit:
            last_bad = builds[builds.index(run[0]) - 1].label
            words += f" It is gone in {regression.until.label}, but {last_bad} is best avoided too."
        return self._install(">=", run[0], words)

    def _install(self, relation: str, release: Build, words: str) -> Pin:
        # jax alone would accept the jaxlib that is there, which holds most regressions.
        versions = {"jax": release.label, "jaxlib": release.jaxlib}
        wanted = [f"{name}{relation}{version}" for name, version in versions.items() if version]
        # An accelerator's plug-ins must match too, and their names depend on the machine.
        line = shlex.join(["pip", "install", *wanted]) if self._timeline.backend == "cpu" else ""
        return Pin(Advice(words, line), release)

    @functools.cached_property
    def _reasons_to_avoid(self) -> dict[str, list[str]]:
        """By commit, what speaks against each revision that is to be avoided."""
        commits = [build.commit for build in self._timeline.builds]
        reasons = defaultdict(list)
        for first, end, why in self._spans_to_avoid():
            for commit in commits[commits.index(first) : commits.index(end)]:
                reasons[commit].append(why)
        return dict(reasons)

    def _spans_to_avoid(self) -> Iterator[tuple[str, str, str]]:
        """Yield the first commit of each, the first without it, and the reason. Worst first."""
        place = {build.commit: at for at, build in enumerate(self._timeline.builds)}
        for row in self._timeline.rows:
            for commit in (c for c, reading in row.gaps().items() if reading.failure):
                later = [c for c in row.points() if place[c] > place[commit]]
                if 0 < len(later) < len(row.levels.points):
                    yield commit, later[0], f"`{row.series.workload}` fails there"
        for each in sorted(self.to_avoid, key=lambda each: -each.start.size):
            start = each.start
            what = f"the {start.metric.title.lower()} of `{start.workload}`"
            why = f"it has the regression of {start.head.label} in {what}"
            yield start.head.commit, each.until.commit, why
