"""The issues that the scheduled run keeps, on a stand-in for GitHub's API."""

import http.server
import json
import threading
import types
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest
from packaging.version import Version

from jaxwatch.builds.releases import catalog

WARM = ("-b", "cases.slow_loop.track_run_time")
SIZE = ("-b", "cases.slow_loop.track_hlo_chars")


@pytest.fixture
def issues(scripted):
    """The repository's issues. Somebody else has opened the first."""
    kept = [{"number": 0, "user": {"login": "someone"}, "body": None, "state": "open"}]

    class Handler(http.server.BaseHTTPRequestHandler):
        def respond(self):
            path = urlsplit(self.path).path.removeprefix("/repos/owner/repo/issues")
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
            if self.command == "POST":
                kept.append({"number": len(kept), "user": {"login": "github-actions[bot]"}})
                kept[-1] |= {"state": "open", **body}
            if self.command == "PATCH":
                kept[int(path[1:])] |= body
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(kept if self.command == "GET" else kept[-1]).encode())

        do_GET = do_POST = do_PATCH = respond

        def log_message(self, *args):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        scripted.env |= {
            "GITHUB_API_URL": f"http://127.0.0.1:{server.server_port}",
            "GITHUB_REPOSITORY": "owner/repo",
            "GITHUB_TOKEN": "token",
        }
        yield kept
        server.shutdown()


def post(project, machine="box"):
    return project.run("jaxwatch", "regressions", "-m", machine, "--post")


def test_one_issue_for_a_regression_is_opened_updated_and_closed(scripted, issues):
    scripted.asv("run", "0.4.30..0.4.33", "-m", "box", *SIZE)
    assert "Opened issue 1" in post(scripted) and "up to date" in post(scripted)
    assert issues[1]["title"] == "2.00x worse since 0.4.33: cases.slow_loop.track_hlo_chars"

    scripted.asv("run", "0.4.35^!", "-m", "box", *SIZE)
    assert "Updated issue 1" in post(scripted)
    assert "`2.00x in 0.4.35`" in issues[1]["body"] and "`jaxlib`" in issues[1]["body"]

    scripted.asv("run", "0.4.36^!", "-m", "box", *SIZE)
    assert "Closed issue 1" in post(scripted)
    assert [each["state"] for each in issues] == ["open", "closed"]


def test_a_release_is_not_blamed_for_what_unmeasured_ones_before_it_may_have_done(scripted, issues):
    for release in ("0.4.31", "0.4.35"):
        scripted.asv("run", f"{release}^!", "-m", "box", *SIZE)
    assert "0.4.31 to 0.4.35" in scripted.run("jaxwatch", "regressions")
    post(scripted)
    assert issues[1]["title"].startswith("2.00x worse between 0.4.31 and 0.4.35: ")


def test_a_second_series_joins_the_issue_and_an_old_regression_gets_none(scripted, issues):
    scripted.asv("run", "0.4.30..0.4.33", "-m", "box", *SIZE)
    scripted.asv("run", "0.4.35^!", "-m", "newcomer", *SIZE)
    assert "up to date" in post(scripted, "newcomer") and len(issues) == 1

    post(scripted)
    scripted.asv("run", "0.4.30..0.4.33", "-m", "box", *WARM)
    post(scripted)
    (ours,) = issues[1:]
    assert ours["title"].startswith("40.0x") and "2 series got worse" in ours["body"]


def test_a_release_that_is_newer_than_the_manifest_gets_its_issue(
    scripted, issues, tmp_path, monkeypatch
):
    """The job that measures and the job that posts each start with an empty cache."""
    uploaded = datetime(2090, 1, 1, tzinfo=UTC)
    sdist = types.SimpleNamespace(version=Version("90.0.0"), sha256="0" * 64, uploaded=uploaded)
    with monkeypatch.context() as with_an_index:
        with_an_index.setattr(catalog, "_sdists", lambda: [sdist])
        with_an_index.setattr(catalog.Catalog, "_extend_jaxlibs", lambda _: None)
        scripted.env["JAXWATCH_CACHE_DIR"] = str(tmp_path / "measuring")
        for release in ("0.4.31", "90.0.0"):
            scripted.asv("run", f"{release}^!", "-m", "box", *WARM)
        scripted.env["JAXWATCH_CACHE_DIR"] = str(tmp_path / "posting")
        assert "Opened issue 1" in post(scripted) and "90.0.0" in issues[1]["title"]

    scripted.env["JAXWATCH_CACHE_DIR"] = str(tmp_path / "without an index")
    assert "results of jax 90.0.0" in scripted.run("jaxwatch", "regressions", "--post", status=2)


def test_outside_a_workflow_it_says_what_is_missing(scripted):
    scripted.asv("run", "0.4.31^!", "-m", "box", *SIZE)
    output = scripted.run("jaxwatch", "regressions", "--post", status=2, GITHUB_API_URL="")
    assert "GITHUB_API_URL" in output
    assert "no results of the machine" in scripted.run(
        "jaxwatch", "regressions", "-m", "x", status=2
    )
