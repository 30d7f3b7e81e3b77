"""The text of the GitHub issue that the scheduled run keeps for a regression."""

from collections.abc import Iterator

from jaxwatch.model import Explanation
from jaxwatch.report.explanation_words import Advice, markdown_paragraphs
from jaxwatch.report.markdown import span, table_line, verbatim
from jaxwatch.report.numbers import format_ratio
from jaxwatch.report.regressions.advice import Adviser, attempts_on
from jaxwatch.report.regressions.as_text import HEADINGS, cells
from jaxwatch.report.regressions.listing import Case, Entry
from jaxwatch.report.site.links import short_place

_MOST_CASES = 30
_MOST_EXPLAINED = 3


def issue_for(entry: Entry, adviser: Adviser) -> tuple[str, str]:
    """Return an issue's title, and its text in Markdown."""
    worst = entry[0]
    start, timeline = worst.start, worst.timeline
    title = f"{format_ratio(start.ratio)} worse {worst.when('since')}: {start.series.name}"
    headings = (*HEADINGS, "Harm")
    rows = [
        [*map(span, cells(case)), "indicator" if case.is_indicator else "felt"]
        for case in entry[:_MOST_CASES]
    ]
    is_outdated = worst.is_open and worst.until.commit != timeline.builds[-1].commit
    explained = [case for case in entry if attempts_on(case)][:_MOST_EXPLAINED]
    pin = adviser.pin(worst)
    paragraphs = [
        f"From {start.base.label} to {start.head.label}, {len(entry)} series got worse on "
        f"{span(', '.join(short_place(timeline).values()))}.",
        "\n".join(map(table_line, [headings, ["---"] * len(headings), *rows])),
        is_outdated and f"Not compared: the first of these after {worst.until.label}.",
        start.cause.evidence and f"Cause: {span(start.cause.evidence)}",
        worst.commit and f"The first of these comes with commit {span(worst.commit)}.",
        *(_paragraphs("", Explanation(), [pin.advice]) if pin else ()),
        *(paragraph for case in explained for paragraph in _attempts(case, adviser)),
        "With jaxwatch set up in a clone of this repository, this reproduces it:",
        verbatim(worst.command, "sh"),
    ]
    return title[:200], "\n\n".join(each for each in paragraphs if each)


def _attempts(case: Case, adviser: Adviser) -> Iterator[str]:
    series = case.start.series
    for attempt in attempts_on(case):
        yield f"What follows was found on {span(series.name)}, on {attempt.on.label}."
        yield from _paragraphs(series.key, attempt.told, adviser.on_settings(attempt))


def _paragraphs(name: str, told: Explanation, advice: list[Advice]) -> Iterator[str]:
    yield from markdown_paragraphs(name, told, (each.words for each in advice))
    yield from (verbatim(each.to_copy, "sh") for each in advice if each.to_copy)
