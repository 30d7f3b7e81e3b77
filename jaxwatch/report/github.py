"""Keeps one comment on a pull request up to date."""

import json
import os
from pathlib import Path
from typing import Any

import requests

from jaxwatch.errors import JaxwatchError

MARKER = "<!-- jaxwatch gate -->"
_AUTHOR = "github-actions[bot]"
_TIMEOUT_SECONDS = 30


def post_comment(markdown: str) -> str:
    """For the `workflow_run` event. Returns what was done.

    The pull request is found from GitHub's own event, never from the uploaded report.
    """
    try:
        api = _Api(*(os.environ[f"GITHUB_{name}"] for name in ("API_URL", "REPOSITORY", "TOKEN")))
        run = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())["workflow_run"]
    except KeyError as missing:
        raise JaxwatchError(
            f"{missing} is not set. Posting works only in a GitHub workflow_run job."
        ) from None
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


class _Api:
    def __init__(self, url: str, repository: str, token: str) -> None:
        self._base = f"{url}/repos/{repository}"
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
                f"GitHub's API failed: {error}. The token needs 'pull-requests: write'."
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
