"""The gate's report as a stranger's file, and as a comment."""

import http.server
import json
import threading
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from projects import call

from jaxwatch.errors import JaxwatchError
from jaxwatch.model import HloChange
from jaxwatch.report import gate_json, gate_markdown
from jaxwatch.report.gate_json import GateReport, Side
from jaxwatch.report.github import MARKER
from jaxwatch.store.confirmations import ComparisonJson

PIECES = [
    "`",
    "```",
    "~~~",
    "\n",
    "\r",
    "|",
    "\\",
    " ",
    "<b>",
    "</details>",
    "@someone",
    "[x](y)",
    "é",
]
HOSTILE = st.lists(st.sampled_from(PIECES), max_size=8).map(
    lambda parts: "".join(parts) + "PLANTED"
)


def report_with(text="name", count=1, **details):
    finding = ComparisonJson(
        text, text, text, text, "regression", 1.0, 2.0, 2.0, (1.5, 2.5), 12, text, text
    )
    side = Side(text, text, {"jax": text})
    hlo = {text: HloChange({text: (1, 2)}, text)}
    return GateReport("regression", side, side, text, text, [text], [finding] * count, hlo)


@given(HOSTILE)
def test_text_from_a_report_stays_inside_code(text):
    tokens = MarkdownIt("commonmark").enable("table").parse(gate_markdown.render(report_with(text)))
    leaves = [leaf for token in tokens for leaf in token.children or [token]]
    assert {leaf.type for leaf in leaves if "PLANTED" in leaf.content} == {"code_inline", "fence"}


@pytest.mark.parametrize("text", ["name", "é" * 5000])
def test_a_huge_report_fits_a_comment_and_keeps_its_verdict_and_command(text):
    markdown = gate_markdown.render(report_with(text, count=5000))
    assert len(f"{MARKER}\n{markdown}".encode()) <= 65_536
    assert markdown.startswith("## Failed: 5000 worse")
    assert "more in report.json" in markdown and "To reproduce" in markdown


def test_a_report_reads_back_even_as_windows_saves_it(tmp_path):
    path = tmp_path / "répôrt 1.json"
    path.write_bytes(b"\xef\xbb\xbf" + gate_json.dump(report_with()).replace(b"\n", b"\r\n"))
    assert gate_json.load(path) == report_with()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xff{", "not a gate report"),
        (gate_json.dump(report_with()).replace(b'"kind": "regression"', b'"kind": "<b>"'), "kind"),
        (gate_json.dump(report_with()).replace(b'"pairs": 12', b'"pairs": "many"'), "pairs"),
        (b" " * (gate_json.MAX_BYTES + 1), "over the limit"),
    ],
    ids=["bytes", "kind", "number", "size"],
)
def test_anything_else_is_refused(tmp_path, content, message):
    (tmp_path / "report.json").write_bytes(content)
    with pytest.raises(JaxwatchError, match=message):
        gate_json.load(tmp_path / "report.json")


@pytest.fixture
def github(tmp_path):
    """A stand-in for GitHub's API, with pull request 7 open at the commit "abc"."""
    quoting = {"id": 1, "user": {"login": "someone"}, "body": f"{MARKER} quoted"}
    comments = [quoting]

    class Handler(http.server.BaseHTTPRequestHandler):
        def respond(self):
            path = urlsplit(self.path).path.removeprefix("/repos/owner/repo/")
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
            if (self.command, path) == ("POST", "issues/7/comments"):
                comments.append({"id": 2, "user": {"login": "github-actions[bot]"}, **body})
            if (self.command, path) == ("PATCH", "issues/comments/2"):
                comments[1].update(body)
            pulls = [{"number": 7, "head": {"sha": "abc"}}]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(pulls if path == "pulls" else comments).encode())

        do_GET = do_POST = do_PATCH = respond

        def log_message(self, *args):
            pass

    def post(report, sha="abc"):
        run = {"head_sha": sha, "head_branch": "b", "head_repository": {"owner": {"login": "fork"}}}
        (tmp_path / "event.json").write_text(json.dumps({"workflow_run": run}))
        (tmp_path / "report.json").write_bytes(report)
        env = {
            "GITHUB_API_URL": f"http://127.0.0.1:{server.server_port}",
            "GITHUB_REPOSITORY": "owner/repo",
            "GITHUB_TOKEN": "token",
            "GITHUB_EVENT_PATH": str(tmp_path / "event.json"),
        }
        assert call(["jaxwatch", "comment", "--post", "report.json"], tmp_path, env).returncode == 0
        return [comment["body"] for comment in comments[1:]]

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield post
        server.shutdown()


def test_one_comment_is_kept_up_to_date(github):
    assert github(gate_json.dump(report_with()), sha="an older push") == []
    (first,) = github(gate_json.dump(report_with("first")))
    (second,) = github(gate_json.dump(report_with("second")))
    assert "`first`" in first and "`second`" in second
    (after_garbage,) = github(b"<script>")
    assert "No verdict" in after_garbage and "<script>" not in after_garbage
