"""What a backfill chooses to measure, on made-up series."""

import functools
import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from long_history import LongHistory
from made_up import link, series_of

from jaxwatch.analysis.backfill import Goal, Plan
from jaxwatch.analysis.levels import levels_of
from jaxwatch.analysis.regressions import SeriesHistory
from jaxwatch.builds.environments import Builds
from jaxwatch.builds.revisions.history import History
from jaxwatch.builds.revisions.stretches import oldest_first, stretches_of
from jaxwatch.errors import JaxwatchError
from jaxwatch.model import Build, Line, Reading, Revision
from jaxwatch.store import shards
from jaxwatch.track.backfill import Budget


@functools.cache
def build(point, jaxlib):
    return Build(Revision(Line.UPSTREAM, str(point)), packages={"jaxlib": str(jaxlib)})


class World:
    """Each series is `(metric, {point: factor})`. Plain timings are up to twice too slow."""

    def __init__(self, count, series, switches=(), broken=(), seed=0):
        self.builds = [build(point, sum(s <= point for s in switches)) for point in range(count)]
        self.series, self.broken, self.rng = series, broken, random.Random(seed)
        self.stored, self.links, self.jobs = {}, {name: [] for name in series}, []

    def truth(self, name, point):
        return 1e6 * math.prod(f for at, f in self.series[name][1].items() if at <= point)

    def histories(self, names):
        return {name: SeriesHistory(self.levels(name)) for name in names}

    def levels(self, name):
        tried = {self.builds[p]: own[name] for p, own in sorted(self.stored.items()) if name in own}
        stored = {"box": {each.commit: Reading(each, value) for each, value in tried.items()}}
        return levels_of(
            series_of(self.series[name][0], name), list(tried), stored, self.links[name]
        )

    def run(self, goal=Goal(), workers=1, most_jobs=math.inf):  # noqa: B008
        plan, running = Plan(self.builds, self.series, goal, self.histories), []
        for point, values in self.stored.items():
            plan.note_tried(point, {name: value is not None for name, value in values.items()})
        while len(self.jobs) < most_jobs:
            while len(running) < workers and (job := plan.take()):
                running.append((job, plan.partners(job)))
            if not running:
                break
            job, partners = running.pop(self.rng.randrange(len(running)))
            self.jobs.append(job)
            self.measure(job, partners)
            plan.finish(job, () if job.points[-1] in self.broken else job.series)
        return plan

    def measure(self, job, partners):
        point, timed = job.points[-1], [n for n in job.series if self.series[n][0] == "run_time"]
        for partner, names in partners.items() if point not in self.broken else ():
            low, high = sorted((partner, point))
            for name in set(names).intersection(timed):
                ratio = self.truth(name, high) / self.truth(name, low)
                self.links[name].append(link(low, high, ratio * self.rng.uniform(0.97, 1.03)))
        for name in job.series if job.purpose != "confirm" else ():
            value = self.truth(name, point) * (self.rng.uniform(1, 2) if name in timed else 1)
            self.stored.setdefault(point, {})[name] = None if point in self.broken else value


def found(plan):
    return {(c.series.name, gap) for gap, c in plan.changes() if c.evidence in ("exact", "pairs")}


@st.composite
def rising_worlds(draw):
    count = draw(st.integers(2, 400))
    points = st.integers(1, count - 1)
    steps = st.dictionaries(points, st.sampled_from([1.03, 1.6, 8.0]), max_size=3)
    series = {f"s{i}": ("hlo_chars", draw(steps)) for i in range(draw(st.integers(1, 3)))}
    return count, series, draw(st.sets(points, max_size=2))


@settings(max_examples=40)
@given(rising_worlds(), st.integers(1, 4))
def test_each_exact_step_is_pinned_by_halving_with_any_number_of_workers(made, workers):
    count, series, switches = made
    world = World(count, series, switches)
    planted = {
        (name, (at - 1, at))
        for name, (_, steps) in series.items()
        for at, factor in steps.items()
        if at not in switches or factor > 1.5  # Across jaxlibs, less decides nothing.
    }
    assert found(world.run(workers=workers)) == planted
    assert len(world.stored) <= 2 + 2 * len(switches) + len(planted) * math.ceil(math.log2(count))
    asked = [(name, job.points) for job in world.jobs for name in job.series]
    assert len(asked) == len(set(asked))


@settings(max_examples=30)
@given(rising_worlds(), st.integers(0, 30))
def test_a_resumed_plan_measures_what_an_undisturbed_one_does(made, stop):
    whole, stopped = World(*made), World(*made)
    whole.run()
    stopped.run(most_jobs=stop)
    stopped.run()
    assert stopped.stored == whole.stored
    jobs = len(stopped.jobs)
    stopped.run()
    assert len(stopped.jobs) == jobs


@settings(max_examples=30)
@given(rising_worlds(), st.integers(1, 60), st.integers(1, 3))
def test_a_budget_is_spent_but_never_exceeded(made, budget, workers):
    world = World(*made)
    for _ in range(2):
        world.run(Goal(fills=True, most_points=budget), workers)
        assert len(world.stored) == min(budget, made[0])


def test_the_largest_change_comes_first_and_only_its_series_is_measured():
    world = World(64, {"small": ("hlo_chars", {10: 1.1}), "large": ("hlo_chars", {50: 9.0})})
    plan = world.run(Goal(fills=True, most_points=8))
    assert ("large", (49, 50)) in found(plan) and ("small", (9, 10)) not in found(plan)
    halved = [job.series for job in world.jobs if job.purpose == "halve"]
    assert plan.is_cut_short and halved == [("large", "small"), *[("large",)] * 5]


def test_what_is_left_goes_to_the_widest_gaps_and_finds_a_step_that_was_undone():
    world = World(65, {"s": ("hlo_chars", {10: 2.0, 20: 0.5})})
    assert found(world.run()) == set()
    assert found(world.run(Goal(fills=True, most_points=14))) == {("s", (9, 10)), ("s", (19, 20))}
    assert [job.points[0] for job in world.jobs[:4]] == [0, 64, 32, 16]


def test_every_point_is_measured_once_when_changes_are_not_followed():
    world = World(50, {"s": ("run_time", {10: 9.0})}, switches=[30])
    world.run(Goal(follows_changes=False, fills=True), workers=3)
    assert sorted(job.points for job in world.jobs) == [(point,) for point in range(50)]


@settings(max_examples=5)
@given(st.integers(0, 10**6))
def test_twofold_noise_is_never_chased(seed):
    world = World(1000, {f"t{i}": ("run_time", {}) for i in range(20)}, [500], seed=seed)
    assert found(world.run()) == set()
    assert set(world.stored) == {0, 499, 500, 999}


@settings(max_examples=30)
@given(st.integers(1, 999), st.sampled_from([1.3, 2.6, 5.0, 40.0, 0.1]), st.integers(0, 10**6))
def test_a_timed_step_is_pinned_and_confirmed_through_twofold_noise(at, factor, seed):
    world = World(1000, {"t": ("run_time", {at: factor})}, seed=seed)
    assert found(world.run()) == {("t", (at - 1, at))}
    assert len(world.stored) <= 12


@given(st.integers(1, 199), st.sets(st.integers(1, 198), max_size=5))
def test_a_step_is_narrowed_to_the_nearest_commits_that_run(at, broken):
    world = World(200, {"s": ("hlo_chars", {at: 2.0})}, broken=broken)
    low = max(point for point in range(at) if point not in broken)
    high = min(point for point in range(at, 200) if point not in broken)
    assert found(world.run()) == {("s", (low, high))}


@pytest.mark.parametrize("broken", [range(200, 800), range(600, 1000)])
def test_of_a_long_broken_stretch_only_the_edges_are_sought(broken):
    world = World(1000, {"s": ("hlo_chars", {700: 2.0})}, broken=broken)
    world.run()
    assert {broken.start - 1, broken.start} <= world.stored.keys()
    assert len(world.stored) < 30


@pytest.mark.slow
def test_three_steps_among_a_thousand_commits_take_at_most_forty(tmp_path, monkeypatch):
    upstream = LongHistory(tmp_path, 1000)
    monkeypatch.setenv("JAXWATCH_JAX_REPO", str(upstream.path))
    history = History(tmp_path)
    stretches = stretches_of(Builds(history, None), oldest_first(history, "jax/main"))
    assert sum(len(stretch.revisions) for stretch in stretches) == 1000
    assert 550 < len(stretches) < 670  # The others leave jax/ as it is.
    points = {stretch.revisions[0].commit: i for i, stretch in enumerate(stretches)}
    *planted, switch = (
        points[upstream.commits[n]] for n in ("more calls", "unrolled", "slower", "switch")
    )
    assert [stretch.jaxlib for stretch in stretches[switch - 1 : switch + 1]] == [
        "0.4.31",
        "0.4.33",
    ]

    world = World(len(stretches), {str(at): ("hlo_chars", {at: 2.0}) for at in planted}, [switch])
    assert found(world.run()) == {(str(at), (at - 1, at)) for at in planted}
    assert len(world.stored) <= 40


@given(st.integers(1, 50), st.integers(1, 60))
def test_each_two_neighbours_meet_in_exactly_one_shard(length, count):
    parts = [shards.part_of(range(length), k, count) for k in range(1, count + 1)]
    assert [item for part in parts for item in part[:-1]] == list(range(length - 1))
    assert all(parts) and parts[-1][-1] == length - 1


def test_a_budget_is_commits_or_time():
    assert Budget.parse("200") == Budget(commits=200)
    assert Budget.parse("1.5h") == Budget.parse("90m") == Budget(seconds=5400)


@pytest.mark.parametrize(
    ("parse", "text"),
    [(Budget.parse, text) for text in ("", "0", "-3", "1.5", "nan", "3 weeks")]
    + [(shards.parse, text) for text in ("0/4", "5/4", "1", "1/0", "a/b")],
)
def test_a_bad_budget_or_shard_gets_an_example(parse, text):
    with pytest.raises(JaxwatchError, match=r"such as 200|is 1/4"):
        parse(text)
