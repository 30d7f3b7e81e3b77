"""The committed record of JAX's releases, as a fresh clone publishes it."""

import json
import re

import pytest
from browser import heat_cells, launched, open_view, overview_data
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
    rows = (ROOT / "jaxwatch/builds/releases/releases.tsv").read_text().splitlines()[1:]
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
    assert change["evidence"] in ("exact", "pairs") and change["verdict"] != "unconfirmed"
    ratio = change["ratio"]
    assert ratio >= least if least > 1 else ratio <= least
    assert change["cause"] == cause


def test_the_command_lists_the_sites_regressions_each_once(published, timeline):
    listed = json.loads(published.run("jaxwatch", "regressions", "--json"))
    drawn = [timeline["changes"][group[0]] for group in timeline["regressions"]]
    assert [(each["benchmark"], each["left"]["ratio"]) for each in listed["regressions"]] == [
        (timeline["rows"][each["row"]]["name"], each["left"]["ratio"])
        for each in drawn
        if each["status"] == "open"
    ]
    assert sum(len(each["cases"]) for each in listed["regressions"]) > 49
    (slices,) = (
        case
        for entry in listed["regressions"]
        for case in entry["cases"]
        if "lower_time('slices')" in case["benchmark"] and case["start"]["head"] == "0.4.33"
    )
    assert slices["left"]["ratio"] == pytest.approx(4.55, abs=0.01)
    with launched() as browser, browser.visiting(published.root / ".asv/html") as page:
        open_view(page, "index.html#upgrade?from=0.4.31&to=0.12.1")
        page.locator("[data-kind=worse]").get_by_text("too little to feel").click()
        assert "4.55" in page.inner_text(f'.entry[data-name="{slices["benchmark"]}"] .size')


def test_a_browser_draws_every_view_of_it(published, releases):
    with launched() as browser, browser.visiting(published.root / ".asv/html") as page:
        open_view(page, "index.html#glance")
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
    files = [path for path in RECORD.parent.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) <= 40e6
    local = re.compile(r"/(root|home|Users|tmp|var|opt|usr|work)/|site-packages|https?://")
    assert [path.name for path in files if local.search(path.read_text())] == []


def test_a_new_machine_adds_the_next_release_to_it_and_changes_nothing(tmp_path):
    project = with_record(tmp_path)
    record = project.root / "results" / MACHINE
    for path in project.result_files():  # Three of its releases show the same, and sooner.
        if json.loads(path.read_bytes())["requirements"]["jax"] not in (
            "0.4.31",
            "0.4.33",
            "0.12.1",
        ):
            path.unlink()
    before = {path: path.read_bytes() for path in record.iterdir()}
    assert "Polyval.time_run(1)" in project.asv("compare", "0.4.31", "0.4.33")

    # Its architecture, whichever this is.
    project.asv("machine", "--machine", "new", "--arch", "x86_64", "--ram", "8GB")
    project.asv("run", "jax-v0.12.2^!", *HLO)
    (own,) = (path for path in project.result_files() if path.parent != record)
    table = project.asv("compare", "0.12.2", "0.12.2")
    assert "Polyval.track_hlo_chars(1)" in table and "time_run" not in table
    assert f"the results of '{MACHINE}'" in project.asv("compare", "0.4.31", "0.4.33")
    assert "No machine has" in project.asv("compare", "0.4.31", "0.12.2", status=1)

    project.asv("publish")
    (timeline,) = overview_data(project.root / ".asv/html")
    assert [(each["name"], each["count"]) for each in timeline["machines"]] == [
        (MACHINE, 3),
        (own.parent.name, 1),
    ]
    assert [column["label"] for column in timeline["columns"][-2:]] == ["0.12.1", "0.12.2"]
    (row,) = (
        r
        for r in timeline["rows"]
        if r["name"] == "polyval.Polyval.track_hlo_chars(1)" and not r["age"]
    )
    assert min(row["values"][-2:]) > 1000
    assert {path: path.read_bytes() for path in record.iterdir()} == before
