"""Keeps one comment on a pull request up to date, and one issue for each regression."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import requests
from packaging.version import Version

from jaxwatch.errors import JaxwatchError
from jaxwatch.files import short_digest
from jaxwatch.report.regressions.advice import Adviser
from jaxwatch.report.regressions.as_issue import issue_for
from jaxwatch.report.regressions.listing import Entry, by_revision

MARKER = "<!-- jaxwatch gate -->"
_AUTHOR = "github-actions[bot]"
_TIMEOUT_SECONDS = 30


def post_comment(markdown: str) -> str:
    """Post or replace the gate's comment, in a `workflow_run` job, and return what was done.

    The pull request is found from GitHub's own event, never from the uploaded report.
    """
    api = _Api("pull-requests")
    event = json.loads(Path(_variable("EVENT_PATH")).read_bytes())
    if not (run := event.get("workflow_run")):
        raise JaxwatchError("Posting a comment works only in a GitHub workflow_run job.")
    head = f"{run['head_repository']['owner']['login']}:{run['head_branch']}"
    pulls = api.pages("pulls", head=head, state="open")
    number = next((p["number"] for p in pulls if p["head"]["sha"] == run["head_sha"]), None)
    if number is None:
        return "No open pull request is at that commit any more, so nothing was posted."
    body = {"body": f"{MARKER}\n{markdown}"}
    for comment in api.pages(f"issues/{number}/comments"):
        if (comment["user"] or {}).get("login") == _AUTHOR and comment["body"].startswith(MARKER):
            api.call("PATCH", f"issues/comments/{comment['id']}", json=body)
            return f"Updated the comment on pull request {number}."
    api.call("POST", f"issues/{number}/comments", json=body)
    return f"Commented on pull request {number}."


def post_issues(entries: Sequence[Entry], releases: Sequence[Version]) -> Iterator[str]:
    """Open an issue for each open regression, update or close the rest, and yield what was done."""
    api = _Api("issues")
    ours = {
        issue["body"].partition("\n")[0].strip(): issue
        for issue in api.pages("issues", state="all", creator=_AUTHOR)
        if (issue["user"] or {}).get("login") == _AUTHOR and issue["body"]
    }
    joined = by_revision(entries)
    wanted = {_marker(*worst.identity) for worst, *_ in joined}
    advisers = {id(worst.timeline): Adviser(worst.timeline, releases) for worst, *_ in joined}
    for entry in joined:
        worst = entry[0]
        marker, is_open = _marker(*worst.identity), worst.is_open
        title, text = issue_for(entry, advisers[id(worst.timeline)])
        content = {"title": title, "body": f"{marker}\n{text}"}
        # It may have been opened before its cause was found.
        unblamed = _marker(worst.identity[0], "unknown")
        issue = ours.get(marker) or (None if unblamed in wanted else ours.pop(unblamed, None))
        if issue and issue["body"] != content["body"]:  # One that somebody closed stays closed.
            closing = {} if is_open else {"state": "closed"}
            api.call("PATCH", f"issues/{issue['number']}", json=content | closing)
            yield f"{'Updated' if is_open else 'Closed'} issue {issue['number']}."
        elif is_open and worst.is_news and not issue:
            yield f"Opened issue {api.call('POST', 'issues', json=content)['number']}."


def _marker(place: str, cause: str) -> str:
    return f"<!-- jaxwatch regression {short_digest(place)} {cause} -->"


def _variable(name: str) -> str:
    if not (value := os.environ.get(f"GITHUB_{name}")):
        raise JaxwatchError(f"'GITHUB_{name}' is not set. Posting works only in a GitHub workflow.")
    return value


class _Api:
    """GitHub's API for this workflow's repository. An error names the permission that it needs."""

    def __init__(self, permission: str) -> None:
        url, repository, token = map(_variable, ("API_URL", "REPOSITORY", "TOKEN"))
        self._base, self._permission = f"{url}/repos/{repository}", permission
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/vnd.github+json",
        }

    def call(self, method: str, path: str, **options: Any) -> Any:
        try:
            response = requests.request(
                method,
                f"{self._base}/{path}",
                headers=self._headers,
                timeout=_TIMEOUT_SECONDS,
                **options,
            )
            response.raise_for_status()
        except requests.RequestException as error:
            raise JaxwatchError(
                f"GitHub's API failed: {error}. The token needs '{self._permission}: write'."
            ) from None
        return response.json()

    def pages(self, path: str, **query: str) -> list[Any]:
        items: list[Any] = []
        while True:
            page = self.call(
                "GET", path, params={**query, "per_page": 100, "page": len(items) // 100 + 1}
            )
            items += page
            if len(page) < 100:
                return items
