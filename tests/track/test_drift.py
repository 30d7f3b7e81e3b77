"""The reference case between revisions, which `asv run` times on request."""

import json

import pytest
from projects import Project

pytestmark = pytest.mark.slow
HLO = ("-b", r"Polyval.track_hlo_chars\(1\)")


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("drift"))
    project.asv("run", "jax-v0.4.30..jax-v0.4.33", *HLO, JAXWATCH_REFERENCE="0.4.31")
    return project


def test_the_reference_runs_on_its_own_release_whichever_is_measured(measured):
    (old,), (new,) = (
        measured.results_by_jax()[v]["jaxwatch"]["drift"] for v in ("0.4.31", "0.4.33")
    )
    assert old["release"] == new["release"] == "0.4.31"
    assert old["version"] == new["version"]
    assert old["started_at"] != new["started_at"]
    assert 0 < new["run_time"] < new["first_call_time"]


def test_readings_are_kept_by_later_runs(measured):
    measured.asv("run", "0.4.33^!", *HLO)
    measured.asv("run", "0.4.33^!", *HLO, JAXWATCH_REFERENCE="0.12.1")
    stored = {v: file["jaxwatch"]["drift"] for v, file in measured.results_by_jax().items()}
    assert [reading["release"] for reading in stored["0.4.33"]] == ["0.4.31", "0.12.1"]


@pytest.mark.parametrize(
    ("reference", "message"), [("0.4.40", "Nearest: jax-v0.4.38"), ("main", "not a release")]
)
def test_a_bad_reference_is_refused_before_anything_is_measured(measured, reference, message):
    before = measured.stored_bytes()
    output = measured.asv("run", "0.4.31^!", *HLO, status=1, JAXWATCH_REFERENCE=reference)
    assert f"JAXWATCH_REFERENCE={reference}" in output and message in output
    assert measured.stored_bytes() == before


def test_a_reading_of_no_time_counts_as_damage_and_stops_no_publish(measured):
    path = measured.result_files()[0]
    original = path.read_bytes()
    content = json.loads(original)
    content["jaxwatch"]["drift"][0]["run_time"] = 0
    path.write_text(json.dumps(content))
    try:
        assert f"{path.name} is damaged" in measured.asv("publish")
    finally:
        path.write_bytes(original)
