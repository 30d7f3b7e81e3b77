"""The committed record of JAX's releases, as a fresh clone publishes it."""

import json
import re

import pytest
from browser import heat_cells, launched, open_view, overview_data, visiting
from packaging.version import Version
from projects import NOWHERE, RECORD, ROOT, with_record

pytestmark = pytest.mark.slow
MACHINE = RECORD.name
NEWEST = Version("0.12.1")  # The manifest may have grown since.
HLO = ("-b", r"Polyval.track_hlo_chars\(1\)")


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    project = with_record(tmp_path_factory.mktemp("record"))
    output = project.asv("publish", UV_DEFAULT_INDEX=f"{NOWHERE}/simple")
    assert "damaged" not in output and "Left out" not in output
    return project


@pytest.fixture(scope="module")
def timeline(published):
    (only,) = overview_data(published.root / ".asv/html")
    return only


@pytest.fixture(scope="module")
def releases():
    rows = (ROOT / "jaxwatch/builds/releases.tsv").read_text().splitlines()[1:]
    versions = sorted(Version(row.split("\t")[0]) for row in rows)
    return [str(version) for version in versions if version <= NEWEST]


def test_jax_is_not_blamed_for_the_method_that_linear_scan_picks():
    lines = map(json.loads, (RECORD / "confirmations.jsonl").read_text().splitlines())
    last = {(e["before"], e["after"], e["finding"]["benchmark"]): e["blame"] for e in lines}
    layers = {blame["layer"] for key, blame in last.items() if blame and "'auto'" in key[2]}
    assert layers == {"jaxlib", "unknown"}


def test_the_site_has_every_release_with_the_whole_default_tier(published, timeline, releases):
    assert len(releases) == 47
    assert [column["label"] for column in timeline["columns"]] == releases
    assert [column["packages"]["jax"] for column in timeline["columns"]] == releases
    default_tier = [row for row in timeline["rows"] if not row["tier"]]
    assert len(default_tier) > 250
    assert [row["name"] for row in default_tier if {None, "failed"} & set(row["values"])] == []

    for curve in timeline["drift"]["curves"]:
        assert {column for column, _ in curve["ratios"]} == set(range(47))
    assert set(published.results()) <= set(
        published.site_json("index.json")["revision_to_hash"].values()
    )


@pytest.mark.parametrize(
    ("series", "release", "least", "cause"),
    [
        ("ScanIoCallback.track_run_time", "0.4.27", 5, "jax"),
        ("Polyval.time_run(1)", "0.4.33", 20, "jaxlib"),
        ("UnrolledReturns.track_hlo_chars('lax', 48)", "0.5.1", 7, "jaxlib"),
        ("ScanStackScalars.track_run_time", "0.11.1", 1000, "jaxlib"),
        ("GradScanManyLeavesFull.track_run_time", "0.12.0", 1 / 10, "jaxlib"),
        ("AssocScanComplexFull.track_compile_time", "0.12.1", 2, "jaxlib"),
    ],
)
def test_a_well_known_change_is_there_with_its_cause(timeline, series, release, least, cause):
    (change,) = (
        change
        for change in timeline["changes"]
        if timeline["rows"][change["row"]]["name"].endswith(series)
        and timeline["columns"][change["to"]]["label"] == release
        and change["shape"] != "creep"
    )
    values = timeline["rows"][change["row"]]["values"]
    if change["evidence"] == "exact":
        ratio = values[change["to"]] / values[change["from"]]
    else:
        assert change["evidence"] == "confirmed"
        ratio = change["paired"]["ratio"]
    assert ratio >= least if least > 1 else ratio <= least
    assert change["cause"] == cause


def test_every_listed_step_has_been_measured_and_no_open_one_is_back(timeline):
    listed = [change for change in timeline["changes"] if change["isTrusted"]]
    assert {change["evidence"] for change in listed} == {"exact", "confirmed"}
    assert all(
        change.get("blame")
        for change in listed
        if change["evidence"] == "exact" and change["shape"] != "creep"
    )
    remainders = [change["remainder"]["ratio"] for change in listed if "remainder" in change]
    assert len(remainders) > 20 and min(remainders) >= 1.25


def test_a_browser_draws_every_view_of_it(published, releases):
    with launched() as chromium, visiting(chromium, published.root / ".asv/html") as page:
        open_view(page, "index.html")
        cells = dict(zip(releases, heat_cells(page, "polyval.Polyval.time_run(1)")[0], strict=True))
        assert cells["0.4.33"] == ["worse large", "▲"]
        once = "naive_scan_grad.NaiveScanGradFull.time_run('indexed', 5)"
        assert not heat_cells(page, once)
        page.get_by_text("measured on one release only").first.click()
        page.locator(f'tr[data-name="{once}"]').wait_for()
        for view in ("changes", "upgrade", "scans", "method"):
            open_view(page, f"#{view}")
            assert not page.locator(".empty").count()


def test_it_is_small_and_names_no_folder_of_its_machine():
    files = [*RECORD.iterdir(), RECORD.with_name("benchmarks.json")]
    assert sum(path.stat().st_size for path in files) <= 15e6
    local = re.compile(r"/(root|home|Users|tmp|var|opt|usr|work)/|site-packages|https?://")
    assert [path.name for path in files if local.search(path.read_text())] == []


def test_ones_own_runs_stand_beside_it_and_never_change_it(tmp_path):
    project = with_record(tmp_path)
    record = project.root / "results" / MACHINE
    before = {path: path.read_bytes() for path in record.iterdir()}
    assert "Polyval.time_run(1)" in project.asv("compare", "0.4.31", "0.4.33")

    project.asv("run", "0.12.0^!", *HLO)
    project.asv("run", "NEW", "--steps", "1", "--no-pull", *HLO)  # The record has them all.
    own = [path for path in project.result_files() if path.parent != record]
    assert len(own) == 2
    table = project.asv("compare", "0.12.0", "0.12.0")
    assert "Polyval.track_hlo_chars(1)" in table and "time_run" not in table

    project.asv("publish")
    timelines = overview_data(project.root / ".asv/html")
    assert [(each["place"]["machine"], len(each["columns"])) for each in timelines] == [
        (MACHINE, 47),
        (own[0].parent.name, 2),
    ]
    assert {path: path.read_bytes() for path in record.iterdir()} == before
