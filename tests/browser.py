"""Headless Chromium on a published site, served from a sub-path with the outside cut off."""

import contextlib
import http.server
import json
import os
import re
import shutil
import threading

import pytest

_UNWANTED_FEATURES = [
    # This list replaces Playwright's own, of which these keep the browser off the network.
    *("MediaRouter", "DialMediaRouteProvider", "OptimizationHints", "Translate", "HttpsUpgrades"),
    # Processes for the browser's own interface and for each new page, which take half the time.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "InitialWebUI", "PreloadTopChromeWebUI"),
    *("RenderDocument", "ProactivelySwapBrowsingInstance", "SpareRendererForSitePerProcess"),
    *("BackForwardCache", "PaintHolding"),
]
_FLAGS = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-gpu", "--disable-software-rasterizer", "--in-process-gpu"),
    "--disable-site-isolation-trials",
    f"--disable-features={','.join(_UNWANTED_FEATURES)}",
]
_SUB_PATH = "/some/site/"
_WINDOW = {"width": 1280, "height": 720}


def need(*programs):
    """The first of these that is installed. CI sets the variable, so that nothing is skipped."""
    if found := next(filter(None, map(shutil.which, programs)), None):
        return found
    give_up = pytest.fail if os.environ.get("JAXWATCH_REQUIRE_BROWSER") else pytest.skip
    give_up(f"{programs[0]} is not on PATH. On Debian: apt-get install {programs[0]}")


class Browser:
    """One page and one server for many tests, since a new page costs more than most tests do."""

    def __init__(self, chromium, server):
        self._server, self._problems = server, []
        base = f"http://127.0.0.1:{server.server_port}{_SUB_PATH}"
        context = chromium.new_context(base_url=base)
        context.set_default_timeout(20_000)
        context.route(re.compile(f"^(?!{re.escape(base)}|file:)"), self._refuse)
        self._page = page = context.new_page()
        page.on("pageerror", lambda error: self._problems.append(str(error)))
        page.on("console", lambda said: said.type == "error" and self._problems.append(said.text))

    @contextlib.contextmanager
    def visiting(self, site):
        """Yield a page whose addresses start at the site. A script error or outside request fails."""
        self._server.site = site
        self._problems.clear()
        try:
            yield self._page
        finally:
            self._page.goto("about:blank")
            if self._page.viewport_size != _WINDOW:
                self._page.set_viewport_size(_WINDOW)
        assert not self._problems, self._problems

    def _refuse(self, route):
        self._problems.append(f"asked for {route.request.url}")
        route.abort()


class _Handler(http.server.SimpleHTTPRequestHandler):
    def translate_path(self, path):
        self.directory = str(self.server.site)
        return super().translate_path(path.replace(_SUB_PATH, "/", 1))

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def launched():
    executable = need("chromium", "chromium-browser", "google-chrome")
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server,
    ):
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield Browser(
                playwright.chromium.launch(executable_path=executable, args=_FLAGS), server
            )
        finally:
            server.shutdown()


def open_view(page, address):
    """Within one page it follows the address as a link does, which is much faster than loading."""
    # The page itself moves, since `goto` can take a late note of the scroll position for arrival.
    has_moved = page.evaluate(
        """address => {
            const view = document.querySelector("main > div"), before = location.href;
            view?.classList.add("left");
            if (view && address.startsWith("#")) location.hash = address;
            return location.href !== before;
        }""",
        address,
    )
    if not has_moved:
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
    return dict(
        page.locator(f"{within} .entry[data-name]").evaluate_all(
            "found => found.map(entry => [entry.dataset.name, entry.innerText])"
        )
    )


def received(script):
    """The data that one of the site's scripts hands to the page."""
    text = script.read_text()
    return json.loads(text[text.index("(") + 1 : text.rindex(")")])


def overview_data(site):
    """Each timeline as the page receives it, with its rows' values, without a browser."""
    scripts = re.findall(r"overview/data-\w+\.js", (site / "index.html").read_text())
    timelines = [received(site / script) for script in scripts]
    for timeline in timelines:
        for row, cells in zip(timeline["rows"], received(site / timeline["cells"]), strict=True):
            row |= cells
    return timelines
