"""Every page and list tells the same of the committed record, in order of harm."""

import itertools
import json
import math
import re
import shlex
import subprocess
import sys
from collections import defaultdict

import pytest
from browser import open_view, overview_data, received
from packaging.requirements import Requirement
from projects import NOWHERE
from projects import Project as Folder

from jaxwatch.analysis.conclusion import is_essential
from jaxwatch.analysis.grouping import Relevance
from jaxwatch.project import Config, Project
from jaxwatch.report.regressions.as_json import as_json
from jaxwatch.report.regressions.listing import entries_of
from jaxwatch.report.site.kinds import kind_of
from jaxwatch.store.timelines import timelines
from jaxwatch.workloads.suite import FULL_TIER, tags_of

pytestmark = pytest.mark.slow

# The views are drawn outside the document, since laying out thousands of pages would take minutes.
UNFOLDED = """window.unfolded = parts => {
    const view = el("div", {}, parts);
    for (let rest; (rest = view.querySelectorAll("details:not([open]), .more:not([hidden])")).length; )
        for (const each of rest)
            if (each.matches(".more")) each.click();
            else each.dispatchEvent(new Event("toggle")), each.setAttribute("open", "");
    return view;
}; null"""
UPGRADES = """pairs => {
    const timeline = dataOf(site.timelines[0].script);
    return JSON.stringify(pairs.map(([from, to]) =>
        [...unfolded(upgradeAnswer(timeline, from, to)).querySelectorAll("[data-kind] .entry")].map(entry =>
            [entry.dataset.name, entry.closest("[data-kind]").dataset.kind, entry.firstChild.textContent])));
}"""
# For each pair and kind: the verdict, and the part and ratio of each entry that gets worse.
EVERY_UPGRADE = """() => {
    const timeline = dataOf(site.timelines[0].script);
    const places = [...timeline.columns.keys()];
    return JSON.stringify(places.flatMap(from => places.filter(to => to !== from).flatMap(to =>
        Object.entries(upgradeConclusions(timeline, from, to)).map(([kind, { verdict }]) => {
            const answers = upgradeAnswers(timeline, from, to, kind ? [kind] : []);
            const worse = byCause(answers.filter(each => each.verdict === "regression"));
            return [from, to, kind, verdict, worse.map(([first]) => [first.relevance, Math.min(first.ratio, 1e300)])];
        }))));
}"""
# For each setting of the menus: each list's state, and the fold, badge and address of its entries.
EVERY_LIST = """() => {
    const timeline = dataOf(site.timelines[0].script), lists = [];
    for (const show of ["open", "fixed", "better"])
        for (const metric of ["", ...Object.keys(timeline.metrics)])
            for (const kind of ["", ...Object.keys(timeline.kinds)]) {
                const chosen = new URLSearchParams({ show, metric, kind });
                parameters = () => chosen;
                const entries = [...unfolded(chosenLists(timeline, show)).querySelectorAll(".entry")];
                lists.push([show, metric + kind, entries.map(entry => [
                    !entry.parentNode.closest(".entry"), entry.closest(".lesser")?.firstChild.textContent ?? "",
                    entry.firstChild.textContent, entry.dataset.name,
                    new URLSearchParams(entry.querySelector("a").hash).get("in")])]);
            }
    return JSON.stringify(lists);
}"""
FOLDS = ["", "Slow creep", "Indicators: too little", "Indicators: text sizes"]
REGRESSION_PAGES = """starts => starts.map(([name, release]) => {
    parameters = () => new URLSearchParams({name, in: release});
    const view = el("div", {}, regressionView(dataOf(site.timelines[0].script)));
    return [view.querySelector(".verdict").dataset.status, [...view.querySelectorAll(".figure-line")].map(line =>
        [...[...line.querySelectorAll("a")].map(a => a.text).reverse(), line.firstChild.textContent])];
})"""
VERDICTS = {
    "worse": "regression",
    "better": "improvement",
    "unconfirmed": "unconfirmed",
    "same": "unchanged",
}


def read(badge):
    """The verdict and the ratio in a badge's words."""
    signs = {"▲": "regression", "▼": "improvement", "△": "unconfirmed", "▽": "unconfirmed"}
    verdict = signs.get(badge[0], "unchanged")
    if badge.endswith(" 0") or badge == "not compared":
        return verdict, 0.0 if "down" in badge else None
    size = float(re.search(r"[\d.,]+", badge)[0].replace(",", ""))
    return verdict, 1 / size if "better" in badge else size


def size_in(badge):
    """How large a badge's change is, in either direction."""
    ratio = read(badge)[1]
    return max(ratio, 1 / ratio) if ratio else math.inf


def about(verdict, ratio):
    """To the three digits of a page. None stands for growth from 0, as in JSON."""
    return verdict, None if ratio in (None, float("inf")) else pytest.approx(ratio, rel=0.005)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The whole record, without JAX's history or a package index."""
    project = Folder(tmp_path_factory.mktemp("record"), with_results=True)
    output = project.asv("publish", UV_DEFAULT_INDEX=f"{NOWHERE}/simple")
    assert "damaged" not in output and "Left out" not in output
    return project


@pytest.fixture(scope="module")
def lines(published):
    """The timelines of JAX's releases and of its commits."""
    project = Project(published.root, Config.read(published.root / "asv.conf.json"))
    project.history.stay_offline()
    store = project.store
    return timelines(
        store, project.history, store.results(), store.require_benchmarks(), project.is_steady
    )


@pytest.fixture(scope="module")
def record(lines):
    return lines[0]


@pytest.fixture(scope="module")
def drawn(published):
    return overview_data(published.root / ".asv/html")


@pytest.fixture(scope="module")
def answers(record):
    """By two releases and a series: the answer of its newest version that has compared them."""
    found = defaultdict(dict)
    for row in sorted(record.rows, key=lambda row: row.age):
        for ends in itertools.combinations(range(len(row.levels.points)), 2):
            new = row.levels.between(*ends)
            own = found[new.base.label, new.head.label]
            old = own.get(row.series.name)
            if new.ratio is not None and (not old or old.evidence == "none" != new.evidence):
                own[row.series.name] = new
    return found


@pytest.fixture(scope="module")
def versions(record):
    """By a series and a release, the version that has a regression there."""
    starts = (case.start for group in record.regressions() for case in group.cases)
    return {(start.series.name, start.head.label): start.series.version for start in starts}


@pytest.fixture(scope="module")
def both_listed(lines):
    """By line, each case that `jaxwatch regressions --all --json` gives."""
    cases = defaultdict(list)
    for entry in as_json(entries_of(lines), lines, {})["regressions"]:
        cases[entry["line"]] += entry["cases"]
    return cases


@pytest.fixture(scope="module")
def listed(both_listed):
    assert {case["status"] for case in both_listed["jax/releases"]} == {"open", "fixed"}
    return both_listed["jax/releases"]


@pytest.fixture
def page(browser, published):
    with browser.visiting(published.root / ".asv/html") as page:
        open_view(page, "#benchmark?name=real_programs.lstm")  # It loads the values.
        page.evaluate(UNFOLDED)
        yield page


def load_upgrades(page, releases):
    scripts = page.evaluate("dataOf(site.timelines[0].script).upgrades")
    for high in releases:
        page.add_script_tag(url=scripts[high])


def test_every_pair_and_filter_is_in_order_within_its_coverage_and_of_one_state(
    page, record, answers, versions, both_listed, listed
):
    labels = [build.label for build in record.builds]
    needed = defaultdict(set)  # By kind: the timings without which nothing is the same.
    skipped = defaultdict(set)
    for row in (row for row in record.rows if row.is_in_suite and row.levels.points):
        if is_essential(row.series) and FULL_TIER not in tags_of(row.series):
            for kind in ("", kind_of(row.series).name):
                needed[kind].add(row.series.name)
            skipped[row.series.name] |= {reading.build.label for reading in row.gaps().values()}
    load_upgrades(page, range(len(labels)))
    upgrades = json.loads(page.evaluate(EVERY_UPGRADE))
    assert len(upgrades) >= len(labels) * (len(labels) - 1) * len(needed)
    assert {verdict for *_, verdict, _ in upgrades} == {
        "worse",
        "mixed",
        "better",
        "same",
        "unknown",
    }
    for start, end, kind, verdict, worse in upgrades:
        ends = labels[min(start, end)], labels[max(start, end)]
        assert worse == sorted(worse, reverse=True), (ends, kind)
        assert verdict in ("worse", "mixed") or not worse, (ends, kind)
        for name in needed[kind] if verdict in ("same", "better") else ():
            found = answers[ends].get(name)
            assert (found and found.evidence != "none") or skipped[name] >= set(ends), (ends, name)

    states = {(case["benchmark"], case["start"]["head"]): case["status"] for case in listed}
    for show, chosen, entries in json.loads(page.evaluate(EVERY_LIST)):
        order = [
            (-max(i for i, words in enumerate(FOLDS) if fold.startswith(words)), size_in(badge))
            for is_first, fold, badge, *_ in entries
            if is_first
        ]
        assert order == sorted(order, reverse=True), (show, chosen)
        shown = {(name, release) for *_, name, release in entries}
        if show != "better":
            own = {key for key, status in states.items() if status == show}
            assert shown <= own if chosen else shown == own, (show, chosen)

    for case in listed:  # The upgrade check, from before a regression to where it is over.
        found = answers[case["start"]["base"], case["until"]].get(case["benchmark"])
        if found and found.series.version == versions[case["benchmark"], case["start"]["head"]]:
            opposite = "regression" if case["status"] == "fixed" else "improvement"
            assert found.verdict != opposite, case
    on_main = {(c["benchmark"], c["start"]["head"]): c for c in both_listed["jax/main"]}
    matched = [c for c in listed if c["on_main"] and c["status"] == "fixed"]
    assert matched
    for case in matched:
        assert on_main[case["benchmark"], case["on_main"]["head"]]["status"] == "fixed", case


def test_the_upgrade_checks_data_has_the_records_answer_on_every_pair(
    published, record, answers, drawn
):
    site, labels = published.root / ".asv/html", [build.label for build in record.builds]
    rows = drawn[0]["rows"]
    tables = {
        (labels[low], labels[high]): table
        for high, script in enumerate(drawn[0]["upgrades"])
        for low, table in enumerate(received(site / script))
    }
    assert len(tables) > 1000
    for ends, table in tables.items():
        given = {
            rows[row]["name"]: (verdict, ratio)
            for row, verdict, _, ratio, *_ in table["answers"]
            if ratio is not None
        }
        assert given == {
            name: (found.verdict, float(f"{found.ratio:.7g}"))
            for name, found in answers[ends].items()
        }, ends
        for row, verdict, _, _, relevance, _ in (a for a in table["answers"] if len(a) == 6):
            if verdict == "regression" and rows[row]["unit"] not in ("seconds", "bytes"):
                assert relevance == Relevance.COUNT
            if verdict == "regression" and rows[row]["metric"] == "run_time":
                assert relevance == Relevance.FELT
    neighbours = [tables[ends]["up"][""] for ends in itertools.pairwise(labels)]
    assert drawn[0]["conclusions"][1:] == neighbours


def test_the_upgrade_check_draws_those_answers(page, record, answers, listed):
    """On some pairs of releases by which the command tells what is left of a regression."""
    labels = [build.label for build in record.builds]
    named = sorted({(c["left"]["base"], c["left"]["head"]) for c in listed if c["left"]})[::5]
    pairs = [list(map(labels.index, ends)) for ends in named]
    load_upgrades(page, {high for _, high in pairs})
    for ends, entries in zip(named, json.loads(page.evaluate(UPGRADES, pairs)), strict=True):
        shown = {
            name: (VERDICTS[kind], *read(badge))
            for name, kind, badge in entries
            if kind in VERDICTS
        }
        assert shown == {
            name: (found.verdict, *about(found.verdict, found.ratio))
            for name, found in answers[ends].items()
        }, ends


def test_the_command_gives_the_upgrade_checks_answers(versions, answers, listed):
    """But for a frozen series' regression, where a newer version has compared the same two."""
    checked = 0
    for case in listed:
        version = versions[case["benchmark"], case["start"]["head"]]
        for told in filter(None, (case["start"], case["left"], case["mended"])):
            found = answers[told["base"], told["head"]].get(case["benchmark"])
            if found and found.series.version == version:
                assert (told["verdict"], told["ratio"]) == about(found.verdict, found.ratio)
                checked += 1
    assert checked > len(listed)


def test_each_regressions_page_agrees_with_the_command(page, listed):
    starts = [(case["benchmark"], case["start"]["head"]) for case in listed]
    for case, (status, lines) in zip(listed, page.evaluate(REGRESSION_PAGES, starts), strict=True):
        told = {
            (each["base"], each["head"]): each for each in (case["start"], case["left"]) if each
        }
        assert status == case["status"], case
        assert {(base, head): read(badge) for base, head, badge in lines} == {
            ends: about(each["verdict"], each["ratio"]) for ends, each in told.items()
        }, case


def test_jaxs_commits_are_published_and_named_by_the_releases_that_have_them(page, drawn, listed):
    labels = [column["label"] for column in drawn[1]["columns"]]
    steps = {(labels[c["to"]], c["cause"], round(c["ratio"], 1)) for c in drawn[1]["changes"]}
    assert len(labels) > 500 and {("330afdc8", "jax", 3.7), ("4b7ed577", "jaxlib", 4.0)} <= steps
    named = {(case["start"]["head"], case["commit"][:8]) for case in listed if case["commit"]}
    assert {("0.4.33", "8cb35961"), ("0.9.0", "2150efed")} <= named  # 0.8.3 is a back-port.
    open_view(page, "#search?q=9616900")
    page.locator(".entry .title").first.click()
    page.get_by_role("link", name="becomes").click()
    page.get_by_text("between c1254426 and 9616900c (2024-04-06)").first.wait_for()


def test_the_naive_gradient_has_its_whole_curve_on_log_axes(page):
    open_view(page, "#scans")
    curves = page.locator("section", has_text="memory of a scan's gradient")
    curves.locator(".chart svg").last.wait_for()
    panels = curves.locator(".chart").evaluate_all(
        "all => all.map(chart => [chart.querySelectorAll('path').length, chart.textContent])"
    )
    whole = [text for points, text in panels if points >= 18]
    assert len(whole) == 3 and all(text.count("log scale") == 2 for text in whole)


def test_no_pin_allows_a_release_to_avoid(drawn):
    changes, labels = drawn[0]["changes"], [column["label"] for column in drawn[0]["columns"]]
    spans = (changes[number] for number in drawn[0]["avoid"])
    avoided = {label for each in spans for label in labels[each["to"] : each["until"]]}
    lines = {c["pin"]["advice"][1] for c in changes if c.get("pin")} - {""}
    assert lines and avoided
    for line in lines:
        assert not list(Requirement(shlex.split(line)[2]).specifier.filter(avoided)), line


def test_the_newest_jax_starts_with_every_workaround_that_an_open_regression_offers(drawn):
    """The project's own JAX is the newest release, or else the record's workarounds are too old."""
    offered = {
        to_copy
        for timeline in drawn
        for change in timeline["changes"]
        for attempt in change.get("attempts", ())
        for _, to_copy in attempt["advice"]
        if to_copy and change["status"] == "open"
    }
    newest = (drawn[0]["laterReleases"] or [drawn[0]["columns"][-1]["label"]])[-1]
    start = f"import jax; assert jax.__version__ == '{newest}'; jax.jit(abs)(-1.0)"
    for settings in offered:
        command = f"{settings}\n{shlex.join([sys.executable, '-c', start])}"
        done = subprocess.run(["sh", "-c", command], capture_output=True, text=True)
        assert done.returncode == 0, (settings, done.stderr)
