"""Headless Chromium on a published site, served from a sub-path with the outside cut off."""

import contextlib
import functools
import http.server
import json
import os
import re
import shutil
import threading

import pytest

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def need(*programs):
    """The first of these that is installed. CI sets the variable, so that nothing is skipped."""
    if found := next(filter(None, map(shutil.which, programs)), None):
        return found
    give_up = pytest.fail if os.environ.get("JAXWATCH_REQUIRE_BROWSER") else pytest.skip
    give_up(f"{programs[0]} is not on PATH. On Debian: apt-get install {programs[0]}")


@contextlib.contextmanager
def launched():
    executable = need("chromium", "chromium-browser", "google-chrome")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=_QUIET)


class _Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def visiting(chromium, site):
    """A page whose addresses start at the site. Any script error or outside request fails."""
    handler = functools.partial(_Handler, directory=site.parent)
    problems = []

    def refuse(route):
        problems.append(f"asked for {route.request.url}")
        route.abort()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        base = f"http://127.0.0.1:{server.server_port}/{site.name}/"
        with chromium.new_context(base_url=base) as context:
            context.set_default_timeout(20_000)
            context.route(re.compile(f"^(?!{re.escape(base)}|file:)"), refuse)
            page = context.new_page()
            page.on("pageerror", lambda error: problems.append(str(error)))
            page.on("console", lambda said: said.type == "error" and problems.append(said.text))
            try:
                yield page
            finally:
                server.shutdown()
    assert not problems, problems


def open_view(page, address):
    """Within one page it follows the address as a link does, which is much faster than loading."""
    page.evaluate("document.querySelector('main > div')?.classList.add('left')")
    before = page.url
    page.goto(address)
    if page.url == before:
        page.reload()
    page.locator("main > div:not(.left)").wait_for()


def heading(page, words):
    """Waits until a view with this heading has been drawn."""
    page.locator("main:not([aria-busy]) h1", has_text=words).wait_for()


def heat_cells(page, name):
    """The class and the text of each cell, for each version of one series."""
    return page.evaluate(
        """name => [...document.querySelectorAll(".heat tbody tr")]
            .filter(row => row.dataset.name === name)
            .map(row => [...row.querySelectorAll("td")].map(td => [td.className, td.textContent]))""",
        name,
    )


def entries(page, within="main"):
    """The text of each entry of a list, by its series."""
    found = page.locator(f"{within} .entry[data-name]").all()
    return {each.get_attribute("data-name"): each.inner_text() for each in found}


def overview_data(site):
    """Each timeline as the page receives it, with its rows' values, without a browser."""

    def received(script):
        text = (site / script).read_text()
        return json.loads(text[text.index("(") + 1 : text.rindex(")")])

    scripts = re.findall(r"overview/data-\w+\.js", (site / "index.html").read_text())
    timelines = list(map(received, scripts))
    for timeline in timelines:
        for row, cells in zip(timeline["rows"], received(timeline["cells"]), strict=True):
            row |= cells
    return timelines
