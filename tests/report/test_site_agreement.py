"""Every page and list gives the committed record's one verdict and ratio for any two releases."""

import itertools
import json
import re
from collections import defaultdict

import pytest
from browser import launched, need, open_view, overview_data, received
from projects import with_record

from jaxwatch.metrics import RUN_TIME
from jaxwatch.project import Config, Project
from jaxwatch.report import regressions
from jaxwatch.store.timelines import timelines

pytestmark = pytest.mark.slow

# The views are drawn outside the document, since laying out thousands of pages would take minutes.
UPGRADES = """pairs => {
    const timeline = dataOf(site.timelines[0].script);
    return JSON.stringify(pairs.map(([from, to]) => {
        const view = el("div", {}, upgradeAnswer(timeline, from, to));
        const folds = view.querySelectorAll("details");
        for (const fold of folds) fold.dispatchEvent(new Event("toggle"));
        for (const more of view.querySelectorAll(".more")) while (!more.hidden) more.click();
        return [...view.querySelectorAll("[data-kind] .entry")].map(entry =>
            [entry.dataset.name, entry.closest("[data-kind]").dataset.kind, entry.firstChild.textContent]);
    }));
}"""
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


def about(verdict, ratio):
    """To the three digits of a page. None stands for growth from 0, as in JSON."""
    return verdict, None if ratio in (None, float("inf")) else pytest.approx(ratio, rel=0.005)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    project = with_record(tmp_path_factory.mktemp("record"))
    project.asv("publish")
    return project


@pytest.fixture(scope="module")
def record(published):
    project = Project(published.root, Config.read(published.root / "asv.conf.json"))
    project.history.stay_offline()
    store = project.store
    found = timelines(
        store, project.history, store.results(), store.require_benchmarks(), project.is_steady
    )
    return found[0]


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
def listed(record):
    """Each case that `jaxwatch regressions --all --json` gives."""
    groups = regressions.as_json(regressions.listed([record], True), [record], {})["regressions"]
    cases = [case for group in groups for case in group["cases"]]
    assert {case["status"] for case in cases} == {"open", "fixed"}
    return cases


@pytest.fixture(scope="module")
def page(published):
    with launched() as browser, browser.visiting(published.root / ".asv/html") as page:
        yield page


def test_the_upgrade_checks_data_agrees_on_every_pair_of_releases(published, record, answers):
    site, labels = published.root / ".asv/html", [build.label for build in record.builds]
    timeline = overview_data(site)[0]
    names = [row["name"] for row in timeline["rows"]]
    tables = {
        (labels[low], labels[high]): table
        for high, script in enumerate(timeline["upgrades"])
        for low, table in enumerate(received(site / script))
    }
    assert len(tables) > 1000
    for ends, table in tables.items():
        expected = answers[ends]
        given = {names[row]: (verdict, ratio) for row, verdict, _, ratio, *_ in table["answers"]}
        assert {name: told for name, told in given.items() if told[1] is not None} == {
            name: (found.verdict, float(f"{found.ratio:.7g}")) for name, found in expected.items()
        }, ends
        verdicts = {found.verdict for found in expected.values()}
        is_unpaired = any(c.metric is RUN_TIME and c.evidence == "none" for c in expected.values())
        for direction, harmful in (("up", "regression"), ("down", "improvement")):
            verdict = table[direction]["verdict"]
            assert verdict in ("worse", "mixed") or harmful not in verdicts, ends
            assert verdict not in ("same", "better") or not is_unpaired, ends
    neighbours = [tables[ends]["up"] for ends in itertools.pairwise(labels)]
    assert timeline["conclusions"][1:] == neighbours


def test_the_upgrade_check_draws_those_answers(page, record, answers, listed):
    """On each pair of releases by which the command tells what is left of a regression."""
    labels = [build.label for build in record.builds]
    named = sorted({(c["left"]["base"], c["left"]["head"]) for c in listed if c["left"]})
    pairs = [list(map(labels.index, ends)) for ends in named]
    open_view(page, "#upgrade")
    scripts = page.evaluate("dataOf(site.timelines[0].script).upgrades")
    for high in {high for _, high in pairs}:
        page.add_script_tag(url=scripts[high])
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


def test_the_command_gives_the_upgrade_checks_answers(record, answers, listed):
    """But for a frozen series' regression, where a newer version has compared the same two."""
    versions = {
        (case.start.series.name, case.start.head.label): case.start.series.version
        for group in record.regressions()
        for case in group.cases
    }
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
    open_view(page, "#glance")
    starts = [(case["benchmark"], case["start"]["head"]) for case in listed]
    for case, (status, lines) in zip(listed, page.evaluate(REGRESSION_PAGES, starts), strict=True):
        told = {
            (each["base"], each["head"]): each for each in (case["start"], case["left"]) if each
        }
        assert status == case["status"], case
        assert {(base, head): read(badge) for base, head, badge in lines} == {
            ends: about(each["verdict"], each["ratio"]) for ends, each in told.items()
        }, case


def test_asvs_lists_agree_with_the_command(page, record, listed):
    """They have today's versions only."""
    need("npm")
    current = {
        (row.series.name, each.start.head.label)
        for row in record.rows
        if not row.age
        for each in row.history.regressions()
    }
    still_open = [
        case
        for case in listed
        if case["left"] and (case["benchmark"], case["start"]["head"]) in current
    ]

    def rows(address, table):
        page.goto(address)
        page.locator(f"{table} tbody tr").first.wait_for()
        return page.locator(f"{table} tbody tr").evaluate_all(
            "rows => rows.map(row => [...row.cells].map(td => [td.textContent, td.className]))"
        )

    def figure(text):
        size, release = re.match(r"([\d.,]+x|from 0|-).* in ([\d.]+\d)", text).groups()
        return release, float(size[:-1].replace(",", "")) if size.endswith("x") else None

    def left_of(case):
        return about(case["left"]["head"], case["left"]["ratio"])

    shown = defaultdict(list)
    for (name, _), _, _, (factor, _), *_ in rows("asv.html#/regressions", "#regressions-body"):
        shown[name].append(figure(factor))
    assert sum(map(len, shown.values())) == len(still_open) > 0
    assert all(left_of(case) in shown[case["benchmark"]] for case in still_open)

    last = {row[0][0]: row[2] for row in rows("asv.html#/summarylist", "#summarylist-body")}
    names = {case["benchmark"] for case in still_open} & last.keys()
    assert names
    for name in names:
        text, colour = last[name]
        (case, *_) = (
            c for c in still_open if c["benchmark"] == name and left_of(c) == figure(text)
        )
        assert "negative-change" not in colour
        assert ("positive-change" in colour) == (case["left"]["verdict"] == "regression")
