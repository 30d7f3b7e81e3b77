"""The site's views, in Chromium, on made-up series."""

import math
from dataclasses import replace

import pytest
from browser import entries, heading, heat_cells, open_view
from made_up import chain, link, row_of, timeline_of

from jaxwatch.analysis.conclusion import conclude
from jaxwatch.analysis.judging import gate_verdict
from jaxwatch.metrics import METRICS
from jaxwatch.model import Cause, Cost, Explanation, Line, Workaround
from jaxwatch.report.site.about import About
from jaxwatch.store.explanations import key_of

pytestmark = pytest.mark.slow
MARKUP = "<img src=x onerror=alert(1)>"
BLAMED = link(0, 1, 8, cause=Cause("jaxlib", "Old jax is as slow.", "c0ffee" * 6, "Unroll less"))
ROWS = [
    row_of("confirmed", "run_time", [1, 2, 2, 4], chain(2, 1, 2)),
    row_of("mixed", "run_time", [1, 40, 40, 1.5], chain(40, cause=Cause("jax", "Seen."))),
    row_of("refuted", "run_time", [1, 2, 1, 1], chain(1, 1, 1)),
    row_of("noisy", "run_time", [1, 1.5, 1.5, 1.5]),
    row_of("drifting", "run_time", [1, 1.2, 1.4, 1.6]),
    row_of("spike", "run_time", [1, 8, 1, 1], [BLAMED, *chain(None, 1 / 8, 1)]),
    row_of("creep", "hlo_chars", [100, 120, 140, 160]),
    row_of("never", "temp_bytes", [math.nan] * 4),
]
MANY = [row_of(f"zigzag{n}", "hlo_chars", [1, 2] * 10) for n in range(40)]


@pytest.fixture
def page(visit):
    with visit(ROWS) as page:
        yield page


def upgrade_outcomes(page):
    return page.evaluate(
        """() => {
            for (const fold of document.querySelectorAll("details")) fold.dispatchEvent(new Event("toggle"));
            return Object.fromEntries([...document.querySelectorAll("[data-kind] .entry")]
                .map(entry => [entry.dataset.name, entry.closest("[data-kind]").dataset.kind]));
        }"""
    )


def facts(page):
    return dict(zip(*(page.locator(t).all_inner_texts() for t in ("dt", "dd")), strict=True))


def focused(page):
    return page.evaluate("(e => e.name || e.id || e.textContent)(document.activeElement)")


def test_the_entrance_gives_a_verdict_what_is_open_and_what_to_avoid(page):
    open_view(page, "index.html")
    assert page.inner_text("h1") == "JAX 0.3 is worse than 0.2"
    assert [*entries(page, ".verdict")] == ["confirmed"]
    assert "3 benchmarks: no alternating pairs join its values" in page.inner_text(".not-compared")
    assert "0.4 is out, and has no results here" in page.inner_text(".verdict")
    assert [*entries(page, ".columns > :first-child")] == ["mixed", "confirmed"]
    (avoided,) = entries(page, ".columns > :last-child").values()
    assert avoided.startswith("0.1\n") and "8.00× worse · 1 s → 8 s · fixed in 0.2" in avoided


def test_a_commit_that_fails_the_gate_is_worse_on_its_dashboard(visit):
    steady = [row_of(f"steady{n}", "run_time", [5, 5], chain(1)) for n in range(20)]
    rows = [*steady, row_of("s", "run_time", [1, 1.8], chain(1.8))]
    measured = conclude([row.levels.between(0, 1) for row in rows], across_programs=True)
    assert gate_verdict(measured, accept_regressions=False) == "regression"
    with visit(replace(timeline_of(rows), line=Line.PROJECT)) as page:
        open_view(page, "index.html")
        assert page.inner_text("h1") == "Commit 0.1 (1970-01-01) is worse than 0.0"
        assert "Of the 21 benchmarks compared, 1 gets" in page.inner_text(".verdict")
        assert "1.80× worse" in entries(page, ".verdict")["s"]


def test_every_list_folds_away_a_larger_indicator_which_earns_no_pin(visit):
    rows = [
        row_of(
            "blink",
            "lower_time",
            [0.001, 0.02],
            chain(20, before=0.001, cause=Cause("jax", "Seen.")),
        ),
        row_of("felt", "run_time", [1, 1.5], chain(1.5)),
    ]
    with visit(rows) as page:
        for address, within in [
            ("#changes", "main"),
            ("#release", "[data-kind=worse]"),
            ("#upgrade", "[data-kind=worse]"),
            ("#upgrade?from=0.1&to=0.0", "[data-kind=better]"),
        ]:
            open_view(page, address)
            assert [*entries(page, within)] == ["felt"], address
            page.locator(within).get_by_text("too little to feel (1)").click()
            page.locator("[data-name=blink]").wait_for()
            marked = [(name, "indicator" in text) for name, text in entries(page, within).items()]
            assert marked == [("felt", False), ("blink", True)], address
        open_view(page, "#regression?name=blink&in=0.1")
        assert facts(page)["What to do"].endswith("only an indicator, so it earns no pin.")


def test_only_a_confirmed_timing_gets_a_colour_and_only_a_measured_metric_a_row(page):
    open_view(page, "#glance")
    second = {row.series.name: heat_cells(page, row.series.name)[0][1] for row in ROWS[:-1]}
    assert second["confirmed"] == ["worse medium", "▲ 2 s"]
    assert second["noisy"] == ["unconfirmed", "△ 1.5 s"]
    assert second["refuted"] == ["steady", "1 s"]
    assert second["spike"] == ["worse large", "▲ 8 s"]
    assert heat_cells(page, "mixed")[0][3] == ["unconfirmed", "▽ 1.5 s"]
    assert not heat_cells(page, "never")


def test_the_list_has_spikes_creep_and_fixed_regressions_and_keeps_noise_apart(page):
    open_view(page, "#changes")
    page.get_by_text("text sizes and counts").click()
    page.locator("[data-name=creep]").wait_for()
    listed = entries(page)
    assert [*listed] == ["mixed", "confirmed", "creep", "spike"]
    assert "cause: jaxlib, commit c0ffeec0 · fixed in 0.2" in listed["spike"]
    assert "slow creep" in listed["creep"] and "1.60× worse" in listed["creep"]
    page.select_option("[name=show]", "unconfirmed")
    assert [*entries(page)] == ["mixed", "noisy"]


def test_a_regression_leads_to_its_cause_its_pin_and_the_release_that_fixed_it(page):
    open_view(page, "#regression?name=spike&in=0.1")
    assert "Run time became 8.00× worse in 0.1, and is fixed in 0.2" in page.inner_text(".verdict")
    told = facts(page)
    assert (
        "install 'jax>=0.2' 'jaxlib>=0.2'" in told["What to do"]
        and "jaxwatch explain" in told["Where the cost went"]
    )
    assert "c0ffeec0ff: Unroll less" in told["Cause"] and "Old jax is as slow." in told["Cause"]
    page.locator("dd p", has_text="fixes it").get_by_role("link", name="0.2").click()
    heading(page, "JAX 0.2")
    assert "fixes the regression of 0.1" in entries(page, "[data-kind=better]")["spike"]
    page.get_by_role("button", name="Older").click()
    assert [*entries(page, "[data-kind=worse]")] == ["mixed", "spike", "confirmed"]


def test_an_open_regression_tells_what_is_left_and_reproduces_that(visit):
    with visit([row_of("s", "run_time", [1, 9, 3, 3], chain(9, 1 / 3, 1))]) as page:
        open_view(page, "#regression?name=s&in=0.1")
        assert page.locator(".verdict .size").all_inner_texts() == [
            "▲ 9.00× worse",
            "▲ 3.00× worse",
        ]
        told = facts(page)
    assert told["Mended"] == "0.2 mends it in part: 3.00× better than 0.1."
    assert "pip install jax==0.0 jaxlib==0.0" in told["What to do"]
    assert "asv continuous jax-v0.0 jax-v0.3 -b '^s$'" in told["Reproduce it"]


@pytest.mark.parametrize("is_for_today", [True, False])
def test_a_regression_shows_its_stored_explanation(visit, is_for_today):
    workaround = Workaround({"XLA_FLAGS": "--a --b"}, 0.2, 0.9, (MARKUP,), ("0.4",) * is_for_today)
    costs = (Cost(MARKUP, 0.001, 0.008, "seconds"),)
    kept = Explanation(costs, 0.87, "The loop is one kernel.", (workaround,), tried=14)
    row = row_of("s", "run_time", [1, 9], chain(9))
    explained = {key_of(row.levels.between(0, 1)): kept}
    with visit(replace(timeline_of([row]), explained=explained)) as page:
        open_view(page, "#regression?name=s&in=0.1")
        assert page.locator(".costs td").all_inner_texts() == [MARKUP, "1 ms", "8 ms"]
        cost, remedy = map(facts(page).get, ["Where the cost went", "What to do"])
        open_view(page, "#upgrade")
        assert ("workaround on 0.1" in entries(page, "[data-kind=worse]")["s"]) != is_for_today
    assert "accounts for 87% of it. The loop is one kernel." in cost
    assert "removes 90%" in remedy and MARKUP in remedy
    assert ("export XLA_FLAGS='--a --b'" in remedy) == is_for_today
    assert ("untried on 0.4, the newest" in remedy) != is_for_today


def test_no_series_borrows_anothers_workaround_or_profile(visit):
    rows = [row_of(name, "run_time", [1, 9], chain(9)) for name in ("tried", "other")]
    workaround = Workaround({"XLA_FLAGS": "--cure"}, 0.2, 0.9, (), ("0.1", "0.4"))
    kept = Explanation((Cost("a loop", 1, 9, "seconds"),), 1, "Most is hlo_chars.", (workaround,))
    explained = {key_of(rows[0].levels.between(0, 1)): kept}
    with visit(replace(timeline_of(rows), explained=explained)) as page:
        open_view(page, "#regression?name=other&in=0.1")
        assert "--cure" not in page.inner_text("dl") and "a loop" not in page.inner_text("dl")
        page.locator("dd .note a", has_text="Run time of").click()
        page.get_by_text("Most is compiled size.").wait_for()
        open_view(page, "#search?q=--cure")
        assert [*entries(page)] == ["tried"]


def test_the_answer_follows_the_kinds_of_program_and_says_where_they_were_measured(visit):
    rows = [
        row_of("polyval.Polyval.time_run", "run_time", [1] * 4, chain(1, 1, 0.5)),
        row_of("real_programs.lstm.time", "run_time", {1: 1, 3: 3}, [link(1, 3, 3)]),
    ]
    with visit(rows) as page:
        open_view(page, "#upgrade?from=0.0&to=0.3")
        assert page.inner_text(".verdict h2") == "JAX 0.3 has no verdict against 0.0"
        assert page.locator("[data-kind=kinds] .badge").all_inner_texts() == [
            "no verdict",
            "better",
        ]
        assert "1 real program: not measured on 0.0" in page.inner_text(".not-compared")
        page.get_by_role("link", name="0.1 to 0.3").click()
        page.get_by_text("1 of 2 benchmarks gets noticeably worse, and 1 better").wait_for()
        page.get_by_label("Recurrent networks").check()
        assert page.inner_text(".verdict h2") == "Recurrent networks: JAX 0.3 is worse than 0.1"
        assert [*entries(page)] == ["real_programs.lstm.time"] and "kinds=recurrent" in page.url
        assert page.inner_text(".command code") == "jaxwatch compare your_script.py 0.1 0.3"


def test_two_versions_that_creep_up_to_one_release_have_one_regression(visit):
    frozen = replace(row_of("s", "hlo_chars", [100, 120, 140, 160, 180]), age=1)
    newer = row_of("s", "hlo_chars", {1: 110, 2: 130, 3: 150, 4: 176})
    with visit([newer, frozen]) as page:
        open_view(page, "#changes")
        assert page.locator(".entry .size").all_inner_texts() == ["▲ 1.60× worse"]


def test_a_few_bytes_from_none_are_no_step_and_have_no_ratio(visit):
    with visit([row_of("s", "temp_bytes", [0, 16])]) as page:
        open_view(page, "#upgrade?from=0.0&to=0.1")
        page.click("[data-kind=same] summary")
        assert page.inner_text("[data-kind=same] .entry .size") == "from 0"


def test_a_frozen_series_owes_its_gain_to_the_step_that_a_newer_version_has_measured(visit):
    frozen = replace(row_of("s", "run_time", [80, 80, 40, 1], chain(1, 1 / 2, 1 / 40)), age=1)
    with visit([row_of("s", "run_time", {2: 40, 3: 1}, [link(2, 3, 1 / 40)]), frozen]) as page:
        open_view(page, "#upgrade?from=0.0&to=0.3")
        assert "mostly by the gain in 0.3" in page.inner_text("[data-kind=better]")


def test_a_series_with_gaps_blames_no_release_that_it_cannot_single_out(visit):
    links = [link(1, 3, 5), link(3, 5, 0.2)]
    rows = [
        row_of("rare", "run_time", {1: 1, 3: 5, 5: 1}, links),
        row_of("s", "hlo_chars", [1] * 6),
    ]
    with visit(rows) as page:
        open_view(page, "#regression?name=rare&in=0.3")
        assert "worse between 0.1 and 0.3, and is fixed by 0.5" in page.inner_text(".verdict")
        assert "Install JAX 0.5 or later" in facts(page)["What to do"]
        page.locator(".chart svg").wait_for()
        lines = page.locator(".chart polyline").evaluate_all("all => all.map(l => l.points.length)")
        assert page.locator(".chart polyline.gap").count() == lines.count(2) == 2
        open_view(page, "#series?name=rare&at=0.3")
        assert page.inner_text("tr.chosen").startswith("0.3\t5 s")
        open_view(page, "#release?at=0.3")
        assert page.inner_text(".verdict h2") == "JAX 0.3 has no verdict against 0.2"
        assert "1 benchmark: not measured on 0.2" in page.inner_text(".not-compared")
        open_view(page, "#upgrade?from=0.1&to=0.3")
        assert upgrade_outcomes(page) == {"rare": "worse", "s": "same"}
        open_view(page, "#upgrade?from=0.0&to=0.3")
        assert upgrade_outcomes(page) == {"s": "same"}


def test_a_librarys_site_has_its_name_and_no_scans(visit):
    blamed = chain(3, cause=Cause("library", "The old one is as fast.", library="flax"))
    about = About(library="kalman", pinned_library="v1.2")
    with visit([row_of("s", "run_time", [1, 3], blamed)], about) as page:
        open_view(page, "index.html")
        assert page.inner_text(".brand") == "kalman" and "worse than 0.0 for kalman" in page.title()
        assert "kalman v1.2 on JAX's releases" in page.inner_text("#place")
        assert "cause: flax" in entries(page)["s"]
        assert "scan" not in page.inner_html("header")


def test_the_upgrade_check_trusts_a_timing_only_where_pairs_join_the_two(page):
    open_view(page, "#upgrade?from=0.0&to=0.3")
    assert upgrade_outcomes(page) == {
        **dict.fromkeys(["confirmed", "creep"], "worse"),
        **dict.fromkeys(["spike", "refuted"], "same"),
        **dict.fromkeys(["mixed", "noisy", "drifting"], "unconfirmed"),
    }


def test_the_upgrade_check_gives_causes_and_fixes_and_knows_a_downgrade(page):
    open_view(page, "#upgrade?from=0.0&to=0.1")
    assert (
        "cause: jaxlib, commit c0ffeec0 · fixed in 0.2"
        in entries(page, "[data-kind=worse]")["spike"]
    )
    page.get_by_role("button", name="Swap").click()
    assert page.inner_text(".verdict h2") == "JAX 0.0 has no verdict against 0.1"
    assert "40.0× better" in entries(page, ".verdict")["mixed"]
    page.get_by_text("jaxlib 0.1 → 0.0").wait_for()
    better = entries(page, "[data-kind=better]")["spike"]
    assert "8.00× better" in better and "avoids the regression in 0.1" in better


def test_a_regression_counts_once_and_the_thresholds_are_stated(visit):
    rows = [row_of(name, name, [1, 1], chain(9)) for name in ("run_time", "first_call_time")]
    with visit(rows) as page:
        open_view(page, "#release")
        assert len(entries(page, "[data-kind=worse]")) == 1
        page.get_by_text("and 1 more series (1 still open)").click()
        page.locator(".entry .entry").wait_for()
        open_view(page, "#method")
        floor = METRICS["first_call_time"].threshold(same_jaxlib=False).difference
        assert f"and {floor * 1000:g} ms" in page.inner_text("tr:has-text('fresh process')")


def test_other_machines_show_by_their_ratios_and_so_does_their_disagreement(visit):
    links = [
        link(0, 1, 1.0),
        link(0, 1, 3.0, hardware="an abacus"),
        link(1, 2, 2, hardware="an abacus"),
    ]
    with visit([row_of("s", "run_time", [1, 3], links, other={2: 500, 3: 700})]) as page:
        open_view(page, "#glance")
        assert [text for _, text in heat_cells(page, "s")[0]] == ["1 s", "▲ 3 s", "▲ 6 s", "apart"]
        open_view(page, "#regression?name=s&in=0.1")
        assert page.inner_text("main").count("3.00× on an abacus") == 1
        open_view(page, "#series?name=s&version=v1")
        page.get_by_text("that each machine stored").click()
        page.get_by_text("500 s").wait_for()


def test_an_address_that_names_something_unmeasured_says_so_and_the_menus_stay(page):
    for address in ["#glance?arch=other", "#series?name=gone", "#upgrade?from=9.9"]:
        open_view(page, address)
        assert page.get_by_role("alert").is_visible() and not page.locator(".entry").count()
    page.select_option("[name=from]", "0.0")
    page.locator(".verdict").wait_for()


def test_the_keyboard_keeps_its_place_and_the_tabs_their_choices(page):
    open_view(page, "#upgrade?from=0.1&to=0.3")
    page.focus("[name=from]")
    page.keyboard.press("ArrowDown")
    page.locator(".verdict", has_text="than 0.0").wait_for()
    assert focused(page) == "from"
    page.get_by_role("link", name="Regressions", exact=True).press("Enter")
    heading(page, "All regressions")
    assert focused(page) == "Regressions"
    page.locator("[name=find]").press_sequentially("spike")
    assert [*entries(page)] == ["spike"] and focused(page) == "find"
    page.get_by_role("link", name="Heat map").press("Enter")
    heading(page, "Heat map")
    assert page.locator(".heat tbody tr").count() == 1
    page.get_by_role("link", name="Upgrade check").press("Enter")
    page.locator(".verdict", has_text="than 0.0").wait_for()


def test_back_returns_to_the_same_place_and_the_labels_stay_in_sight(visit):
    with visit(replace(timeline_of(MANY), line=Line.UPSTREAM)) as page:
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 500})
            open_view(page, "#glance")
            last = page.get_by_role("link", name="zigzag9")
            last.focus()
            scroll = page.evaluate("scrollY")
            label = page.locator("thead a").last.bounding_box()
            assert scroll > 500 and 0 <= label["y"] < 100 and label["x"] < width
            page.keyboard.press("Enter")
            heading(page, "zigzag9")
            page.go_back()
            heading(page, "Heat map")
            assert (page.evaluate("scrollY"), focused(page)) == (scroll, "zigzag9")


def test_a_long_history_is_paged_and_the_site_opens_from_disk(visit, tmp_path):
    commits = timeline_of([row_of("zigzag", "hlo_chars", [1, 2] * 120)])
    with visit(replace(commits, line=Line.UPSTREAM)) as page:
        open_view(page, (tmp_path / "site/index.html").as_uri() + "#glance")
        labels = page.locator("thead a").all_inner_texts()
        assert labels[-1] == "0.239"
        page.get_by_text("Older").click()
        assert page.locator("thead a").last.inner_text() == f"0.{239 - len(labels)}"
        page.get_by_text("Newer").click()
        assert page.locator("thead a").all_inner_texts() == labels
        page.get_by_role("link", name="Regressions", exact=True).click()
        page.select_option("[name=show]", "better")
        page.get_by_text("Show more (19 left)").click()
        assert page.locator(".entry").count() == 119
