"""`asv publish` on real results: releases, upstream commits, frozen series and odd names."""

import json
import math
import re
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path
from urllib.parse import quote

import asv
import pytest
from browser import entries, heading, heat_cells, need, open_view, overview_data
from projects import NOWHERE, Project, column, git, replace_in
from upstream_fixture import UpstreamFixture

from jaxwatch.report.site import vendor

pytestmark = pytest.mark.slow
GITHUB = "https://github.com/jax-ml/jax"
RELEASES = ("0.4.31", "0.4.33", "0.12.1")
HLO = "polyval.Polyval.track_hlo_chars"
MARKUP = "<img src=x onerror=alert(1)>"
ODD = f"planted.Odd.track_size({MARKUP + '$HOME'!r})"
PLANTED = f"""
def jax_version():
    from importlib.metadata import version
    return version("jaxlib")

class Odd:
    params = [[{MARKUP + "$HOME"!r}]]
    param_names = [{MARKUP!r}]

    def track_size(self, text):
        return (900 if jax_version() == "0.4.33" else 300) + 0 * len({MARKUP!r})

    track_size.pretty_name = {MARKUP!r}
    track_size.unit = {MARKUP!r}
    track_size.metric = "hlo_chars"

def track_edited():
    return 1000

def track_removed():
    if jax_version() == "0.4.33":
        raise ValueError({MARKUP!r})
    return 5

track_removed.unit = "apples"
"""


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    fixture = UpstreamFixture(tmp_path_factory.mktemp("upstream") / "jax")
    date = git(fixture.path, "log", "-1", "--format=%cI")  # It decides the jaxlib.
    git(fixture.path, "commit", "--quiet", "--amend", "-m", MARKUP, GIT_COMMITTER_DATE=date)
    return fixture


@pytest.fixture(scope="module")
def published(tmp_path_factory, upstream):
    project = Project(tmp_path_factory.mktemp("published"))
    project.env["JAXWATCH_JAX_REPO"] = str(upstream.path)
    project.env["JAXWATCH_PAIRS"] = "0"
    planted = project.root / "benchmarks/planted.py"
    planted.write_text(PLANTED)
    machine = ("--machine", "box")
    project.asv(
        "machine", *machine, "--cpu", MARKUP, "--os", "Linux", "--arch", "x", "--ram", "8GB"
    )
    infeed = r"HostFeed.track_hlo_chars\('add', 'infeed'"
    selection = ("-b", r"Polyval.(time_run|track_hlo_chars)\([12]\)", "-b", infeed, "-b", "planted")
    project.asv("run", "jax-v0.4.30..jax-v0.4.33", *machine, *selection, status=2)
    project.asv("run", "0.12.1^!", *machine, "-b", rf"{HLO}\(1\)", "-b", infeed, "-b", "planted")
    project.asv("run", "jax/main~2..jax/main", *machine, "-b", "planted.Odd")

    replace_in(planted, "return 1000", "return 7")
    planted.write_text(planted.read_text().partition("def track_removed")[0])
    project.asv("run", "0.4.33^!", *machine, "-b", "track_edited")

    path = next(p for p in project.result_files() if '"jax": "0.4.31"' in p.read_text())
    on_gpu = json.loads(path.read_text())
    on_gpu |= {"env_name": "jaxwatch-cuda", "env_vars": {"JAXWATCH_BACKEND": "cuda"}}
    column(on_gpu, HLO)[0] *= 10
    path.with_name(f"{path.name[:8]}-jaxwatch-cuda.json").write_text(json.dumps(on_gpu))
    project.asv("publish")
    return project


@pytest.fixture(scope="module")
def site(published):
    return published.root / ".asv/html"


@pytest.fixture
def page(browser, site):
    with browser.visiting(site) as page:
        yield page


def rows_named(timeline, name):
    return [row for row in timeline["rows"] if row["name"] == name]


def test_the_overview_holds_what_the_result_files_hold(published, site):
    releases, on_gpu, _ = overview_data(site)
    assert [(c["label"], c["url"]) for c in releases["columns"]] == [
        (version, f"{GITHUB}/releases/tag/jax-v{version}") for version in RELEASES
    ]
    files = [json.loads(p.read_text()) for p in published.result_files() if "cuda" not in p.name]
    by_jax = {file["requirements"]["jax"]: file for file in files}
    sizes = [column(by_jax[version], HLO)[0] for version in RELEASES]
    assert rows_named(releases, f"{HLO}(1)")[0]["values"] == sizes
    assert [*rows_named(releases, "polyval.Polyval.time_run(2)")[0]["stored"]["box"].values()] == [
        pytest.approx(column(by_jax[version], "polyval.Polyval.time_run")[1], rel=1e-5)
        for version in RELEASES[:2]
    ]
    assert math.isnan(column(by_jax["0.4.31"], HLO)[2]) and not rows_named(releases, f"{HLO}(4)")

    assert (releases["backend"], on_gpu["backend"], on_gpu["changes"]) == ("cpu", "cuda", [])
    assert rows_named(on_gpu, f"{HLO}(1)")[0]["values"] == [10 * sizes[0]]
    graphs = site.glob(f"graphs/**/branch-jax_releases/**/{HLO}.json")
    assert {json.loads(p.read_text())[0][1][0] for p in graphs} == {sizes[0], 10 * sizes[0]}


def test_an_edited_or_removed_benchmark_keeps_its_values_as_a_frozen_series(site):
    releases = overview_data(site)[0]
    edited = rows_named(releases, "planted.track_edited")
    assert [(row["age"], row["values"]) for row in edited] == [
        (0, [None, 7, None]),
        (1, [1000, 1000, 1000]),
    ]
    (removed,) = rows_named(releases, "planted.track_removed")
    assert (removed["values"], removed["unit"]) == ([5, "failed", 5], "apples")
    assert removed["age"] == 1 and not removed["isInSuite"]


def test_a_site_of_only_frozen_series_keeps_its_changes(published, project):
    shutil.copytree(published.root / "results", project.root / "results")
    listing = project.root / "results/benchmarks.json"
    listing.write_text(re.sub(r'"version": "\w+"', '"version": "new"', listing.read_text()))
    project.asv("publish", "jax-v0.4.30..jax-v0.4.33")
    releases = overview_data(project.root / ".asv/html")[0]
    assert [c["label"] for c in releases["columns"]] == ["0.4.31", "0.4.33"]
    assert all(row["age"] for row in releases["rows"])
    assert ODD in [releases["rows"][change["row"]]["name"] for change in releases["changes"]]


def test_asvs_graph_has_no_line_across_a_release_that_was_left_out(published, project):
    shutil.copytree(published.root / "results", project.root / "results")
    path = next(p for p in project.result_files() if '"jax": "0.4.33"' in p.read_text())
    content = json.loads(path.read_text())
    del content["results"][HLO]
    path.write_text(json.dumps(content))
    project.asv("publish", "jax-v0.4.30..jax-v0.12.1")
    graphs = project.root.glob(f".asv/html/graphs/**/*jaxwatch-py3.12/**/{HLO}.json")
    (points,) = (json.loads(graph.read_text()) for graph in graphs)
    assert [values[0] is None for _, values in points] == [False, True, False]


def test_the_feed_tells_the_overviews_regressions(site):
    titles = [t.text for t in ET.parse(site / "regressions.xml").findall("{*}entry/{*}title")]
    assert f"3.00x in 0.4.33: {ODD}" in titles


def test_the_heat_map_tells_skipped_failed_unmeasured_and_unconfirmed_apart(page):
    open_view(page, "#glance")

    def kinds(name):
        return [kind for kind, _ in heat_cells(page, name)[0]]

    assert kinds("host_feed.HostFeed.track_hlo_chars('add', 'infeed')")[2] == "skipped"
    assert kinds("planted.track_removed") == ["steady", "failed", "steady"]
    assert kinds("polyval.Polyval.time_run(1)") == ["steady", "unconfirmed", "unmeasured"]
    assert kinds(ODD) == ["steady", "worse medium", "better medium"]
    looks = page.evaluate(
        """["skipped", "failed", "unmeasured", "unconfirmed", "steady"]
            .map(kind => getComputedStyle(document.querySelector(`td.${kind}`)).background)"""
    )
    assert len(set(looks)) == 5


def test_a_failed_cell_leads_to_its_reason_and_its_release_is_one_to_avoid(page):
    open_view(page, "#glance")
    page.locator("td.failed").click()
    assert MARKUP in page.locator("tr", has_text="failed: ").inner_text()
    open_view(page, "index.html")
    assert "runs again in 0.12.1" in entries(page)["planted.track_removed"]
    open_view(page, "#upgrade?from=0.4.31&to=0.4.33")
    assert page.inner_text(".verdict h2") == "JAX 0.4.33 is worse than 0.4.31"
    assert "planted.track_removed" in entries(page, ".verdict")
    assert MARKUP in entries(page, "[data-kind=failing]")["planted.track_removed"]


def test_a_frozen_series_is_marked_and_an_address_needs_no_version(page):
    open_view(page, "#series?name=planted.track_edited")
    assert "frozen" not in page.inner_text("h1") and page.locator(".plain tbody tr").count() == 1
    page.get_by_role("link", name="frozen").click()
    heading(page, "frozen")
    assert page.locator(".plain td", has_text="1,000").count() == 3
    open_view(page, "#glance")
    assert len(heat_cells(page, "planted.track_edited")) == 2
    page.select_option("[name=frozen]", "hidden")
    assert len(heat_cells(page, "planted.track_edited")) == 1


def test_a_copied_command_reproduces_its_regression(page, published):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    open_view(page, "#changes?find=Odd")
    page.click(".entry .title")
    page.locator(".command", has_text="asv continuous").first.get_by_role("button").click()
    page.get_by_text("Copied").wait_for()
    command = page.evaluate("navigator.clipboard.readText()")
    assert "Failed: 1 worse" in published.run("sh", "-c", command, status=1)
    page.get_by_text("Copied").wait_for(state="detached")


def test_the_upgrade_check_has_an_address_to_share(page):
    open_view(page, "index.html")
    page.get_by_role("link", name="Upgrade check").click()
    page.locator("[data-kind=skipped]").get_by_text("form=add, via=infeed").wait_for()
    page.select_option("[name=from]", "0.4.31")
    page.get_by_text("jaxlib 0.4.31 → 0.12.1").wait_for()
    page.select_option("[name=to]", "0.4.33")
    page.locator("[data-kind=worse]").get_by_text("300 → 900").wait_for()
    shown = page.locator("main").inner_text()
    open_view(page, page.url)
    assert page.locator("main").inner_text() == shown


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("jax.lax.scan", "A long scan with a tiny step"),
        ("horner", "A long scan with a tiny step"),
        ("0.4.33", "JAX 0.4.33"),
        ("polyval 0.4.33", "Values on 0.4.33"),
        ("Polyval(1)", "unroll=1"),
        ("remat", "from scan_impls import checkpointed_scan"),
    ],
)
def test_search_finds_as_one_types(page, typed, found):
    open_view(page, "index.html")
    page.locator("#search").press_sequentially(typed)
    heading(page, f"Search: {typed}")
    assert found in page.inner_text("main") and "planted.track_edited" not in page.inner_text(
        "main"
    )


def test_a_benchmark_says_what_it_does_and_shows_its_code(page):
    open_view(page, "index.html")
    page.fill("#search", "horner")
    page.keyboard.press("Enter")
    heading(page, "A long scan with a tiny step")
    assert "def polyval(unroll: int)" in page.inner_text("pre")


def test_the_unroll_chart_draws_the_stored_values(page, site):
    open_view(page, "#scans")
    page.locator(".chart svg").first.wait_for()
    names = [f"polyval.Polyval.time_run({unroll})" for unroll in (1, 2)]
    stored = [rows_named(overview_data(site)[0], name)[0]["stored"]["box"]["1"] for name in names]
    drawn = [text.split(" ") for text in page.locator(".chart title").all_text_contents()]
    assert [name for name, _, _ in drawn] == [f"{name}:" for name in names]
    seconds = [float(number) * {"ms": 1e-3, "µs": 1e-6}[unit] for _, number, unit in drawn]
    assert seconds == pytest.approx(stored, rel=0.005)


def test_every_view_fits_a_phone_and_shows_names_as_text(page):
    page.set_viewport_size({"width": 360, "height": 700})
    views = ["home?", "glance?", "changes?", "upgrade?", "scans?", "method?", "search?", "release?"]
    views += [f"series?name={quote(ODD)}&", "benchmark?name=planted.Odd.track_size&"]
    addresses = [f"#{view}line={line}" for line in ("jax/releases", "jax/main") for view in views]
    for address in [*addresses, f"#regression?name={quote(ODD)}&in=0.4.33"]:
        open_view(page, address)
        assert MARKUP in page.locator("#place").inner_text()
        assert not page.locator("img, [role=alert]").count(), address
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), address


def test_jaxs_commits_have_the_same_views_but_for_the_upgrade_check(page, upstream):
    open_view(page, "index.html")
    assert "untested" not in page.inner_text("#place")
    page.get_by_label("History").select_option(label="JAX's main branch")
    tip = git(upstream.path, "rev-parse", "main")
    heading(page, f"Commit {tip[:8]} ")
    assert "released jaxlib, so XLA's changes went untested" in page.inner_text("#place")
    assert page.locator("nav a:visible").count() == page.locator("nav a").count() - 1
    assert not page.get_by_role("link", name="Upgrade check").count()
    page.locator("h1 a").first.click()
    on_github = page.get_by_role("link", name="On GitHub").get_attribute("href")
    assert on_github == f"{GITHUB}/commit/{tip}" and MARKUP in page.inner_text("main")
    date = page.locator("main > div > .note").first.inner_text()[:10]
    for named in (tip[:5], tip, date):
        open_view(page, f"#release?line=jax/main&at={named}")
        assert page.inner_text("h1") == f"Commit {tip[:8]}"
        open_view(page, f"#search?line=jax/main&q={named}")
        assert f"Commit {tip[:8]}\n" in page.inner_text("[data-kind=revisions]")


def test_the_overview_leads_to_asvs_graphs_which_work_offline(page):
    need("npm")
    open_view(page, "#glance")
    page.locator(".heat").get_by_role("link", name=MARKUP).click()
    page.locator(".chart svg").wait_for()
    page.get_by_role("link", name="Open asv's graph").click()
    page.locator("#main-graph").get_by_text("0.4.33").wait_for()
    assert page.locator("#range").input_value() == "0.4.31..0.12.1"
    page.locator(".panel-heading", has_text=MARKUP).wait_for()
    page.locator("#graphdisplay-state-params a", has_text="box").hover()
    page.locator(".tooltip", has_text=f"cpu: {MARKUP}").wait_for()

    page.get_by_text("These are each machine's plain values").wait_for()

    page.get_by_role("link", name="Plain values").click()
    page.locator(".benchmark-text", has_text=MARKUP).wait_for()
    page.locator('[id="summarygrid-planted.Odd.track_size"]').hover()
    page.locator(".tooltip", has_text=MARKUP).wait_for()
    assert not page.locator("img[src=x]").count()
    page.get_by_role("link", name="Benchmark list").click()
    heading(page, "Benchmarks")
    page.go_back()
    page.get_by_role("link", name="Regressions").click()
    heading(page, "All regressions")
    page.go_back()
    page.get_by_role("link", name="Overview", exact=True).click()
    heading(page, "JAX 0.12.1 ")


def test_a_damaged_library_is_not_used_and_offline_the_links_stay(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("JAXWATCH_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("npm_config_registry", NOWHERE)
    monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm"))
    monkeypatch.setattr(vendor.log, "handlers", [caplog.handler])
    (tmp_path / "site-libraries").mkdir()
    for package in vendor.PACKAGES:
        (tmp_path / "site-libraries" / package.tarball).write_text("damaged")
    original = Path(asv.__file__).with_name("www") / "index.html"
    page = Path(shutil.copy(original, tmp_path))
    assert not vendor.copy_libraries(tmp_path)
    vendor.link_to_copies(page)
    assert page.read_text() == original.read_text()
    assert "will load their libraries from CDNs, because npm" in caplog.text
