"""The commands that no other test runs."""

import pytest
from browser import overview_data
from projects import NOWHERE

from jaxwatch.cli import suite

pytestmark = pytest.mark.slow


def test_releases_lists_the_manifest_offline(project):
    output = project.spawn("jaxwatch", "releases", UV_DEFAULT_INDEX=f"{NOWHERE}/simple")
    assert ["jax-v0.8.3", "3658d1b9"] in [line.split()[:2] for line in output.splitlines()]


def test_dashboard_measures_confirms_and_publishes(project, monkeypatch):
    """On a part of its selection. `make dashboard` takes the whole."""
    size = (suite.TOUR_CONFIRMED[1].replace("|temp_bytes", ""),)
    monkeypatch.setattr(suite, "TOUR_RELEASES", ("0.4.31", "0.4.33"))
    monkeypatch.setattr(suite, "TOUR_CONFIRMED", size)
    monkeypatch.setattr(suite, "TOUR_BENCHMARKS", size)
    assert "The site is in .asv/html" in project.run("jaxwatch", "dashboard")
    (timeline,) = overview_data(project.root / ".asv/html")
    assert [column["label"] for column in timeline["columns"]] == ["0.4.31", "0.4.33"]
    assert min(timeline["rows"][0]["values"]) > 10_000


def test_profile_runs_a_benchmark_on_a_release(project):
    output = project.asv("profile", r"polyval.Polyval.time_run\(1\)", "0.4.31")
    assert "function calls" in output
