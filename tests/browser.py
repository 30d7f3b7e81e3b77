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
    page.goto("about:blank")  # So that the view before cannot be taken for this one.
    page.goto(address)
    page.locator("main > div").wait_for()


def heat_cells(page, name):
    """The class and the text of each cell, for each version of one series."""
    return page.evaluate(
        """name => [...document.querySelectorAll(".heat tbody tr")]
            .filter(row => row.dataset.name === name)
            .map(row => [...row.querySelectorAll("td")].map(td => [td.className, td.textContent]))""",
        name,
    )


def overview_data(site):
    """Each timeline as the page receives it, without a browser."""
    scripts = re.findall(r"overview/data-\w+\.js", (site / "index.html").read_text())
    texts = [(site / script).read_text() for script in scripts]
    return [json.loads(text[text.index("(") + 1 : text.rindex(")")]) for text in texts]
