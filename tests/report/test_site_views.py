"""The overview's scripts, in Chromium, on made-up series."""

import itertools
import random
import re

import pytest
from browser import heat_cells, launched, open_view, visiting
from made_up import chain, link, row_of, timeline_of

from jaxwatch.metrics import METRICS
from jaxwatch.model import Cause
from jaxwatch.report.site.overview import write_overview

pytestmark = pytest.mark.slow
BLAMED = link(0, 1, 8, before=10, cause=Cause("jaxlib", "Old jax is as slow."))
ROWS = [
    row_of("confirmed", "run_time", [1, 2, 2, 4], chain(2, 1, 2)),
    row_of("mixed", "run_time", [1, 40, 40, 1.5], chain(40, cause=Cause("jax", "Seen."))),
    row_of("refuted", "run_time", [1, 2, 1, 1], chain(1, 1, 1)),
    row_of("noisy", "run_time", [1, 1.5, 1.5, 1.5]),
    row_of("drifting", "run_time", [1, 1.2, 1.4, 1.6]),
    row_of("spike", "hlo_chars", [10, 80, 10, 10], [BLAMED]),
    row_of("creep", "hlo_chars", [100, 120, 140, 160]),
]


@pytest.fixture(scope="module")
def chromium():
    with launched() as browser:
        yield browser


def publish(folder, rows):
    (folder / "site").mkdir()
    timeline = timeline_of(rows)
    write_overview(folder / "site", [timeline], asv_needs_network=False)
    return folder / "site"


@pytest.fixture
def page(chromium, tmp_path):
    with visiting(chromium, publish(tmp_path, ROWS)) as page:
        yield page


def upgrade_outcomes(page):
    for folded in page.locator("section > details > summary").all():
        folded.click()
        folded.locator("+ .entries").wait_for()
    return page.evaluate(
        """Object.fromEntries([...document.querySelectorAll(".entry")]
            .map(entry => [entry.dataset.name, entry.closest("section").dataset.kind]))"""
    )


def test_only_a_confirmed_timing_gets_a_colour(page):
    open_view(page, "index.html")
    second = {row.series.name: heat_cells(page, row.series.name)[0][1] for row in ROWS}
    assert second["confirmed"] == ["worse medium", "▲ 2 s"]
    assert second["noisy"] == ["unconfirmed", "△ 1.5 s"]
    assert second["refuted"] == ["steady", "1 s"]
    assert second["spike"] == ["worse large", "▲ 80"]
    assert heat_cells(page, "mixed")[0][3] == ["unconfirmed", "▽ 1.5 s"]


def test_changes_lists_spikes_creep_and_fixed_regressions_and_keeps_noise_apart(page):
    open_view(page, "#changes")
    listed = {e.get_attribute("data-name"): e.inner_text() for e in page.locator(".entry").all()}
    assert listed.keys() == {"confirmed", "mixed", "spike", "creep"}
    assert "fixed in 0.2" in listed["spike"] and "cause: jaxlib" in listed["spike"]
    assert "slow creep" in listed["creep"] and "open at 0.3: 1.60" in listed["creep"]
    page.locator("[data-name=spike] .facts").click()
    page.get_by_text("Cause: Old jax is as slow.").wait_for()

    page.get_by_text("2 unconfirmed differences").click()
    page.get_by_text("These may be noise").wait_for()
    assert [e.get_attribute("data-name") for e in page.locator(".entry").all()] == [
        "mixed",
        "noisy",
    ]


def test_the_upgrade_check_trusts_a_timing_only_where_pairs_join_the_two(page):
    open_view(page, "#upgrade?from=0.0&to=0.3")
    assert upgrade_outcomes(page) == {
        **dict.fromkeys(["confirmed", "creep"], "worse"),
        **dict.fromkeys(["spike", "refuted"], "same"),
        **dict.fromkeys(["mixed", "noisy", "drifting"], "unconfirmed"),
    }
    open_view(page, "#upgrade?from=0.1&to=0.0")
    downgrade = upgrade_outcomes(page)
    assert (downgrade["confirmed"], downgrade["refuted"]) == ("better", "same")


def test_the_upgrade_check_applies_the_same_thresholds_as_python(chromium, tmp_path):
    draw = random.Random(0)
    sizes = [0, 2, 3, 100, 110, 150, 64_000, 640_000, 703_999, 704_000, 960_000]
    rows = [
        row_of(f"row{i}", draw.choice(["hlo_chars", "temp_bytes"]), draw.choices(sizes, k=2))
        for i in range(300)
    ]
    with visiting(chromium, publish(tmp_path, rows)) as page:
        open_view(page, "#upgrade")
        outcomes = upgrade_outcomes(page)
    for row in rows:
        before, after = (reading.value for reading in row.stored["box"].values())
        is_step = row.series.metric.threshold(same_jaxlib=False).is_met(before, after)
        assert outcomes[row.series.name] == (
            ("worse" if after > before else "better") if is_step else "same"
        )


def test_a_regression_counts_once_and_the_thresholds_are_stated(chromium, tmp_path):
    rows = [row_of(name, name, [1, 1], chain(9)) for name in ("run_time", "first_call_time")]
    with visiting(chromium, publish(tmp_path, rows)) as page:
        open_view(page, "index.html")
        assert page.locator(".tile").first.text_content() == "1 open regression"
        page.locator(".tile").first.click()
        page.get_by_text("and 1 more").click()
        page.locator(".entry .entry").wait_for()
        open_view(page, "#method")
        floor = METRICS["first_call_time"].threshold(same_jaxlib=False).difference
        assert f"and {floor * 1000:g} ms" in page.locator("tr", has_text="First call").inner_text()


def test_changes_and_the_upgrade_check_give_one_figure_for_any_two_releases(chromium, tmp_path):
    row = row_of("s", "run_time", [1, 9, 2, 5], [*chain(6, 0.5, 1.1), link(0, 3, 2.9)])
    with visiting(chromium, publish(tmp_path, [row])) as page:
        open_view(page, "index.html#changes")
        assert "open at 0.3: 2.90×" in page.inner_text(".entry")
        page.locator(".facts").click()
        page.get_by_text("0.3 against 0.0, from 12 alternating pairs on A: ratio 2.90").wait_for()
        for low, high in itertools.combinations(range(4), 2):
            found = row.levels.between(low, high)
            open_view(page, f"#upgrade?from=0.{low}&to=0.{high}")
            kind = {"regression": "worse", "improvement": "better"}.get(found.verdict, "same")
            assert upgrade_outcomes(page) == {"s": kind}
            assert f"{max(found.ratio, 1 / found.ratio):.2f}×" in page.inner_text(".entry .size")


def test_other_machines_show_by_their_ratios_and_so_does_their_disagreement(chromium, tmp_path):
    links = [
        link(0, 1, 1.0),
        link(0, 1, 3.0, hardware="an abacus"),
        link(1, 2, 2, hardware="an abacus"),
    ]
    row = row_of("s", "run_time", [1, 3], links, other={2: 500, 3: 700})
    with visiting(chromium, publish(tmp_path, [row])) as page:
        open_view(page, "index.html")
        assert [text for _, text in heat_cells(page, "s")[0]] == ["1 s", "▲ 3 s", "▲ 6 s", "apart"]
        page.get_by_role("link", name="1 comparison").click()
        page.get_by_text("3.00× on an abacus").wait_for()
        open_view(page, "#series?name=s&version=v1")
        page.get_by_text("As each machine stored them").click()
        page.get_by_text("500 s").wait_for()


def test_an_address_that_names_something_unmeasured_says_so(page):
    for address in ["#upgrade?from=9.9", "#glance?arch=other", "#series?name=gone"]:
        open_view(page, address)
        assert page.get_by_role("alert").is_visible() and not page.locator(".entry").count()


def test_a_long_history_is_paged_and_the_site_opens_from_disk(chromium, tmp_path):
    site = publish(tmp_path, [row_of("zigzag", "hlo_chars", [1, 2] * 200)])
    with visiting(chromium, site) as page:
        open_view(page, (site / "index.html").as_uri())
        assert page.locator("thead a").last.inner_text() == "0.399"
        page.get_by_text("Older").click()
        page.get_by_text("Newer").wait_for()
        assert page.locator("thead a").last.inner_text() == "0.339"
        page.get_by_role("link", name="Changes").click()
        page.get_by_text(re.compile("Show more")).click()
        assert page.locator(".entry").count() == 200
