"""What the tests of the site share: a browser, and a site of made-up series."""

import pytest
from browser import launched
from made_up import timeline_of
from packaging.version import Version

from jaxwatch.report.regressions.listing import entries_of
from jaxwatch.report.site.about import About
from jaxwatch.report.site.overview import write_overview

ABOUT = About(releases=[Version(f"0.{number}") for number in range(5)])


@pytest.fixture(scope="module")
def browser():
    with launched() as browser:
        yield browser


@pytest.fixture
def visit(browser, tmp_path):
    """Publishes a timeline, or one of these rows."""

    def visit(rows, about=ABOUT):
        (site := tmp_path / "site").mkdir()
        timeline = timeline_of(rows) if isinstance(rows, list) else rows
        write_overview(site, [timeline], entries_of([timeline]), about, asv_needs_network=False)
        return browser.visiting(site)

    return visit
