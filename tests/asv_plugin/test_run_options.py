"""The options of `asv run`, which asv parses and jaxwatch's own loop follows."""

import base64
import json
import marshal
import zlib

import pytest
from projects import column

SIZE, WARM = "cases.slow_loop.track_hlo_chars", "cases.slow_loop.track_run_time"
FRAGILE = "cases.fragile.track_hlo_chars"
PLAIN = {"JAXWATCH_PAIRS": "0"}
ORDINARY = """
import os, time

class Ordinary:
    params, rounds, repeat, number, warmup_time = [1, 2], 2, 3, 1, 0

    def setup_cache(self):
        return os.getpid()

    def time_adding(self, cache, n):
        n + n

    def track_cache(self, cache, n):
        print("a word from the benchmark")
        return cache

def track_patience():
    time.sleep(60)
"""


def measured(project):
    return sorted(project.results_by_jax())


def test_samples_are_appended_to_the_stored_ones(scripted):
    for option in ("--record-samples", "--append-samples"):
        scripted.asv("run", "0.4.31^!", "-b", WARM, option)
    (stored,) = scripted.results().values()
    (samples,) = column(stored, WARM, "samples")
    assert len(samples) == 6 and column(stored, WARM, "stats_repeat") == [6]


@pytest.mark.parametrize(
    ("options", "versions"),
    [
        (["0.4.30..0.4.35", "--steps", "2"], ["0.4.33", "0.4.35"]),
        (["0.4.30..0.4.35", "--date-period", "1y"], ["0.4.31"]),
        (["HASHFILE:list.txt", "--interleave-rounds", "-j", "2"], ["0.4.30", "0.4.34"]),
        (["0.4.31^!", "--dry-run"], []),
    ],
)
def test_options_choose_the_revisions_that_are_stored(scripted, options, versions):
    (scripted.root / "list.txt").write_text("0.4.34\n\njax-v0.4.30\n")
    assert SIZE in scripted.asv("run", *options, "-b", SIZE, **PLAIN)
    assert measured(scripted) == versions


@pytest.mark.parametrize("spec", ["ALL", "TAGS"])
def test_all_and_tags_cover_the_releases_each_in_its_own_file(scripted, spec):
    assert "2 commits" in scripted.asv(
        "run", spec, "--steps", "2", "-b", SIZE, "--no-pull", **PLAIN
    )
    assert [path.name[:8] for path in scripted.result_files()] == [
        c[:8] for c in scripted.results()
    ]
    assert len(measured(scripted)) == 2


def test_new_measures_only_what_came_after_the_last_result(scripted):
    scripted.asv("run", "latest^!", "-b", SIZE)
    before = scripted.stored_bytes()
    assert "Nothing to measure" in scripted.asv("run", "NEW", "-b", SIZE)
    scripted.asv("run", "latest^!", "-b", WARM, "--quick")
    assert scripted.stored_bytes() == before


def test_find_stores_each_revision_that_it_measures(scripted):
    assert "1,000 -> 2,000" in scripted.asv("find", "0.4.30..0.4.33", SIZE)
    sizes = {jax: column(file, SIZE) for jax, file in scripted.results_by_jax().items()}
    assert sizes == {"0.4.30": [1000], "0.4.31": [1000], "0.4.33": [2000]}


def test_each_way_to_skip_measures_only_the_rest(scripted):
    both = ("-b", SIZE, "-b", FRAGILE)
    scripted.asv("run", "0.4.34^!", *both, status=2)
    for options, status, again in (
        (["-k"], 0, []),
        (["--skip-existing-commits", "-b", WARM], 0, []),
        (["--skip-existing-failed", "--durations"], 0, [SIZE]),
        (["--skip-existing-successful"], 2, [FRAGILE]),
        (["-k", "-a", "timeout=500"], 2, [FRAGILE]),
    ):
        output = scripted.asv("run", "EXISTING", *both, *options, status=status)
        assert [name for name in (SIZE, FRAGILE, WARM) if name in output] == again, options
        assert ("total duration" in output) == ("--durations" in options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-b", "no such thing"], "No benchmarks selected"),
        (["HASHFILE:absent"], "absent"),
        (["--set-commit-hash", "0.4.31"], "only for -E existing"),
        (["0.4.31^!", "-E", "existing"], "takes no range"),
        (["-E", "existing:/no/python"], "give it once"),
    ],
)
def test_options_that_cannot_be_followed_are_refused(scripted, options, message):
    assert message in scripted.asv("run", "--no-pull", *options, status=1)
    assert not scripted.result_files()


@pytest.mark.slow
def test_an_ordinary_benchmark_runs_as_in_asv(project):
    (project.root / "benchmarks/plain.py").write_text(ORDINARY)
    run, name = ("run", "0.4.31^!", "-b"), "plain.Ordinary.time_adding"
    output = project.asv(*run, "Ordinary", "--show-stderr", "-a", "repeat=4", "--profile")
    assert "a word from the benchmark" in output
    project.asv(*run, "patience", "-a", "timeout=0.5", status=2)
    (stored,) = project.results().values()
    assert column(stored, name, "stats_repeat") == [2 * 4] * 2
    assert len(set(column(stored, "plain.Ordinary.track_cache"))) == 1
    profile = marshal.loads(zlib.decompress(base64.b64decode(column(stored, name, "profile"))))
    assert "time_adding" in json.dumps(list(profile))
    assert "0.5 s" in stored["jaxwatch"]["failures"]["plain.track_patience"]
    assert "time_adding" in project.asv("profile", f"{name}(1)", "0.4.31")
