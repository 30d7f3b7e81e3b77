"""What the shared record holds of each series, and so what a new revision is compared with."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterator

from jaxwatch.analysis import partners
from jaxwatch.model import Build, Line, Revision
from jaxwatch.project import Project
from jaxwatch.store.results import Params, Result
from jaxwatch.track.pairs import Pairing
from jaxwatch.workloads.suite import Suite


def shared_results(project: Project, architecture: str) -> Iterator[Result]:
    """Yield the results that a comparison on this machine would join, whoever took them."""
    for result in project.store.results():
        is_alike = (result.backend, result.architecture) == (
            project.conditions.backend,
            architecture,
        )
        if is_alike and result.can_be_repeated:
            yield result


class Neighbours:
    """Chooses a new revision's partners among the commits at which each series has a value."""

    def __init__(self, project: Project, architecture: str) -> None:
        self._line = functools.cache(
            lambda line: [r.commit for r in project.history.oldest_first(line)]
        )
        self._commits: dict[tuple[str, Params], dict[str | None, list[str]]] = defaultdict(dict)
        for result in shared_results(project, architecture):
            self.add(result)

    def add(self, result: Result) -> None:
        build = Build(Revision(Line.RELEASES, result.commit))  # Only the values matter here.
        for entry in (*result.frozen, *result.entries.values()):
            for params, reading in entry.readings(build):
                if reading.value is not None:
                    versions = self._commits[entry.name, params]
                    versions.setdefault(entry.version, []).append(build.commit)

    def pairings(self, revision: Revision, suite: Suite, planned: Collection[str]) -> list[Pairing]:
        """Return a revision's comparisons: with its neighbours first, and then with anchors.

        `planned` are the commits of the same run. A commit on a side branch gets none.
        """
        line = self._line(revision.line)
        places = {commit: place for place, commit in enumerate(line)}
        if (place := places.get(revision.commit)) is None:
            return []
        coming = [places[commit] for commit in planned if commit in places]
        chosen: dict[tuple[bool, int], list[str]] = defaultdict(list)
        for series in suite.series:
            versions = self._commits.get((series.benchmark, series.params), {})
            on_line = {v: {places[c] for c in own if c in places} for v, own in versions.items()}
            # A new version starts beside the last revision of the old ones.
            in_version = on_line.get(series.version, set())
            recorded = sorted(
                in_version if in_version - {place} else set().union(*on_line.values())
            )
            for other in partners.neighbours(recorded, place, coming):
                chosen[False, other].append(series.name)
            far = partners.anchor(sorted(in_version), place, series.workload)
            if far is not None and not series.metric.is_exact:
                chosen[True, far].append(series.name)
        return [
            Pairing(line[min(place, other)], line[max(place, other)], tuple(names), is_anchor)
            for (is_anchor, other), names in sorted(chosen.items())
        ]
