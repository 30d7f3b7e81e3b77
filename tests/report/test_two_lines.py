"""A commit keeps the blame for a release's regression when the releases are measured anew."""

from dataclasses import replace

import pytest
from made_up import chain, release, series_of, timeline_of

from jaxwatch.analysis.levels import levels_of
from jaxwatch.analysis.regressions import SeriesHistory
from jaxwatch.model import Build, Cause, Line, Reading, Revision
from jaxwatch.report.regressions.listing import entries_of
from jaxwatch.store.timelines import Row

RELEASES = [release(number) for number in range(3)]
COMMITS = [Build(Revision(Line.UPSTREAM, commit), packages={"jax": "0.1"}) for commit in "78"]


def row_on(builds, ratios, version, age):
    series, values = replace(series_of("run_time"), version=version), [1.0]
    for ratio in ratios:
        values.append(values[-1] * ratio)
    stored = {"box": {b.commit: Reading(b, v) for b, v in zip(builds, values, strict=True)}}
    links = [
        replace(each, base=builds[int(each.base)].commit, head=builds[int(each.head)].commit)
        for each in chain(*ratios, cause=Cause("jax", "The old jaxlib is as slow."))
    ]
    history = SeriesHistory(levels_of(series, builds, stored, links))
    return Row(series, {"param_names": []}, age, True, stored, history)


@pytest.mark.parametrize(
    "ratios, commit, state_on_main",
    [
        ((4, 1), "8", "open"),
        ((4, 1 / 4), "8", "fixed"),
        ((40, 1), None, "open"),  # The commit's threefold is the lesser part of that.
    ],
)
def test_a_commit_of_a_frozen_series_is_matched_with_the_newer_version(
    ratios, commit, state_on_main
):
    releases = timeline_of([row_on(RELEASES, ratios, "new", 0), row_on(RELEASES, (3, 1), "old", 1)])
    main = replace(
        releases,
        line=Line.UPSTREAM,
        builds=COMMITS,
        commits=dict.fromkeys("78", (0, "")),
        rows=[row_on(COMMITS, [3], "old", 1)],
    )
    [listed], [on_main] = entries_of([releases, main])
    assert (listed.start.series.version, listed.commit) == ("new", commit)
    assert on_main.regression.status == state_on_main
