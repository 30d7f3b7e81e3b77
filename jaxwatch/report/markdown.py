"""Pieces of Markdown in which any text stays text."""

import re
from collections.abc import Iterable

from jaxwatch.model import HloChange

_MAX_SPAN = 300
_MAX_BLOCK = 3_000
_MAX_OPERATIONS = 8


def table_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def span(text: str, limit: int = _MAX_SPAN) -> str:
    # Look-alikes, since a backtick would end the span and a bar the table cell.
    plain = " ".join(text[:limit].replace("`", "'").replace("|", "¦").split())
    return f"`{plain}`" if plain else ""


def block(text: str, language: str = "text") -> str:
    plain = re.sub("`{3,}", "``", text[:_MAX_BLOCK])
    return f"```{language}\n{plain}\n```"


def hlo_section(case: str, change: HloChange) -> str:
    counts = list(change.operations.items())[:_MAX_OPERATIONS]
    listed = ", ".join(f"{span(name)} {old} → {new}" for name, (old, new) in counts)
    return (
        f"{span(case)}: {listed or 'the same operations'}\n\n"
        f"<details><summary>Start of the diff</summary>\n\n"
        f"{block(change.diff, 'diff')}\n\n</details>\n"
    )


def verbatim(text: str, language: str) -> str:
    """Unlike `block`, whole and unchanged, for what a reader will run."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
