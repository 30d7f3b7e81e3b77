"""The overview's scripts, in Chromium, on made-up series."""

import random
import re

import pytest
from browser import heat_cells, launched, open_view, visiting
from made_up import row_of, timeline_of

from jaxwatch.metrics import METRICS
from jaxwatch.model import Cause
from jaxwatch.report.site.overview import write_overview

pytestmark = pytest.mark.slow
ROWS = [
    row_of("confirmed", "run_time", [1, 2, 2, 4], verdicts={1: True, 3: True}),
    row_of("mixed", "run_time", [1, 40, 40, 1.5], verdicts={1: True}),
    row_of("refuted", "run_time", [1, 2, 2, 2], verdicts={1: False}),
    row_of("noisy", "run_time", [1, 1.5, 1.5, 1.5]),
    row_of("drifting", "run_time", [1, 1.2, 1.4, 1.6]),
    row_of("spike", "hlo_chars", [10, 80, 10, 10], cause=Cause("jaxlib", "Old jax is as slow.")),
    row_of("creep", "hlo_chars", [100, 120, 140, 160]),
]


@pytest.fixture(scope="module")
def chromium():
    with launched() as browser:
        yield browser


def publish(folder, rows, drift=()):
    (folder / "site").mkdir()
    timeline = timeline_of(rows, drift)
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
    assert second["refuted"] == ["steady", "2 s"]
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

    page.get_by_text("1 unconfirmed difference").click()
    page.get_by_text("It has ruled out 1 more").wait_for()
    assert page.locator(".entry").get_attribute("data-name") == "noisy"


def test_the_upgrade_check_trusts_a_timing_only_along_confirmed_steps(page):
    open_view(page, "#upgrade?from=0.0&to=0.3")
    assert upgrade_outcomes(page) == {
        "confirmed": "worse",
        "creep": "worse",
        "spike": "same",
        **dict.fromkeys(["mixed", "refuted", "noisy", "drifting"], "unconfirmed"),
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
        before, after = (reading.value for reading in row.readings.values())
        is_step = row.series.metric.threshold(same_jaxlib=False).is_met(before, after)
        assert outcomes[row.series.name] == (
            ("worse" if after > before else "better") if is_step else "same"
        )


def test_the_counts_and_thresholds_say_what_they_rest_on(chromium, tmp_path):
    rows = [row_of("large", "run_time", [1, 9]), row_of("first", "first_call_time", [1, 1])]
    with visiting(chromium, publish(tmp_path, rows)) as page:
        open_view(page, "index.html")
        assert page.locator(".tile").first.text_content() == "1 open regression, 1 not confirmed"
        open_view(page, "#method")
        floor = METRICS["first_call_time"].threshold(same_jaxlib=False).difference
        assert f"and {floor * 1000:g} ms" in page.locator("tr", has_text="First call").inner_text()


def test_what_is_left_of_a_timed_regression_has_a_figure_only_from_pairs(chromium, tmp_path):
    rows = [
        row_of(name, "run_time", [1, 2, 2, 2.2], verdicts={1: True}, left=left)
        for name, left in (("unchecked", None), ("lasting", (3, 1.7)), ("passing", (3, 1.0)))
    ]
    with visiting(chromium, publish(tmp_path, rows)) as page:
        open_view(page, "index.html#changes")
        said = {
            row.series.name: page.locator(
                f"[data-name={row.series.name}] .facts > *"
            ).first.text_content()
            for row in rows
        }
        assert said == {
            "unchecked": "looks open at 0.3",
            "lasting": "open at 0.3: 1.70×",
            "passing": "gone by 0.3",
        }
        page.locator("[data-name=lasting] .facts").click()
        page.get_by_text("0.3 against 0.0, from 12 alternating pairs: ratio 1.70").wait_for()


def test_a_verdict_from_other_hardware_says_so_wherever_it_shows(chromium, tmp_path):
    rows = [
        row_of(name, "run_time", [1, 2], verdicts={1: name == "real"}, other_hardware="an abacus")
        for name in ("real", "noise")
    ]
    with visiting(chromium, publish(tmp_path, rows)) as page:
        open_view(page, "index.html")
        assert page.locator("td[title*='on other hardware']").count() == 2
        for view in ("#upgrade", "#changes"):
            open_view(page, view)
            assert "confirmed on other hardware" in page.locator("[data-name=real]").inner_text()
        page.locator("[data-name=real] .facts").click()
        page.get_by_text("From 12 alternating pairs on an abacus: ratio 2.00").wait_for()


def test_an_address_that_names_something_unmeasured_says_so(page):
    for address in ["#upgrade?from=9.9", "#glance?machine=other", "#series?name=gone"]:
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


def test_drift_is_drawn_against_its_median_and_stands_beside_timings_alone(chromium, tmp_path):
    drift = [
        (position, {"release": "0.9", "version": "v", "run_time": warm, "first_call_time": cold})
        for position, warm, cold in ((0, 2, 10), (1, 3, 10), (3, 1, 12))
    ]
    with visiting(chromium, publish(tmp_path, ROWS, drift)) as page:
        open_view(page, "index.html")
        assert "0.500× to 1.50× its median" in page.inner_text("main")
        page.get_by_role("link", name="The machine's drift").click()
        page.locator(".drift .chart svg").wait_for()
        assert "timed on JAX 0.9" in page.inner_text("main")
        assert page.locator(".drift .chart title").all_text_contents() == [
            *("0.0: 1.00×", "0.1: 1.50×", "0.3: 0.500×"),
            *("0.0: 1.00×", "0.1: 1.00×", "0.3: 1.20×"),
        ]
        open_view(page, "#series?name=noisy&version=v1")
        beside = page.locator("table.plain tbody td:nth-child(4)").all_inner_texts()
        assert beside == ["0.500×", "", "1.50×", "1.00×"]
        open_view(page, "#series?name=creep&version=v1")
        assert "drift" not in page.inner_text("main")
