"""The sentences and tables that the terminal and Markdown forms of an answer share."""

from collections.abc import Iterator
from dataclasses import dataclass

from jaxwatch.analysis import growth
from jaxwatch.analysis.answer import WORSE, Answer, BadSpan, Change, Curve, Point
from jaxwatch.analysis.findings import Finding
from jaxwatch.report.numbers import format_change, format_value

_TIME_METRICS = ("run_time", "first_call_time", "lower_time")
_MEMORY_METRICS = ("temp_bytes", "peak_device_bytes", "peak_rss_bytes")


@dataclass(frozen=True)
class Table:
    title: str
    headings: tuple[str, ...]
    rows: list[list[str]]


def headline(answer: Answer) -> str:
    if answer.question == "scale":
        return " ".join(_growth_sentences(answer))
    first, last = answer.points[0].label, answer.points[-1].label
    if not answer.changes:
        return f"No change from {first} to {last}."
    if answer.question == "bisect":
        return _culprit(answer.changes[0])
    worse = sum(change.kind in WORSE for change in answer.changes)
    counts = {"worse": worse, "better": len(answer.changes) - worse}
    summary = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    return f"From {first} to {last}: {summary}."


def tables(answer: Answer) -> list[Table]:
    ends = (answer.points[0].label, answer.points[-1].label)
    found = [
        Table(
            "Every metric, from {} to {}".format(*ends),
            ("Case", "Metric", "Before", "After", "Ratio (95% interval)", "Outcome"),
            [[f.case, f.metric, *_values(f), _outcome(f)] for f in answer.findings],
        ),
        Table(
            "Changes",
            ("Case", "Between", "Change", "Metric", "Before", "After", "Ratio", "Cause"),
            [_change_row(change) for change in answer.changes],
        ),
        Table(
            "Releases to avoid",
            ("Case", "Releases", "Why"),
            [[span.change.case, _releases(span), _why(span.change)] for span in answer.avoid],
        ),
        Table(
            "Growth",
            ("Case", "JAX", "Metric", "Smallest", "Largest", "Exponent", "Growth"),
            [_growth_row(curve) for curve in answer.curves if answer.question == "scale"],
        ),
    ]
    is_one_case = len({row[0] for table in found for row in table.rows}) == 1
    start = int(is_one_case)
    return [
        Table(table.title, table.headings[start:], [row[start:] for row in table.rows])
        for table in found
        if table.rows
    ]


def explanations(answer: Answer) -> Iterator[str]:
    """Why each change happened. Changes with the same evidence share a line."""
    grouped: dict[tuple[str, str, str], list[str]] = {}
    for change in answer.changes:
        words = [_reason(change), _cause(change)]
        if any(words):
            key = (change.case, _between(change), " ".join(filter(None, words)))
            grouped.setdefault(key, []).append(change.metric)
    has_several_cases = len({case for case, _, _ in grouped}) > 1
    for (case, between, text), metrics in grouped.items():
        yield f"{f'{case}, ' if has_several_cases else ''}{between}, {', '.join(metrics)}: {text}"


def changes_with_hlo(answer: Answer) -> list[Change]:
    """One for each case and pair of revisions."""
    shown = [c for c in answer.changes if c.hlo and c.blame.layer != "jax"] or answer.changes
    return list({(c.case, _between(c)): c for c in shown if c.hlo}.values())


def describe_point(point: Point) -> str:
    parts = [f"{name} {version}" for name, version in point.packages.items()]
    parts += [f"{name}={value}" for name, value in point.settings.items()]
    return f"{point.label}: {', '.join(parts)}"


def main_curves(answer: Answer) -> dict[tuple[str, str], tuple[Curve | None, Curve | None]]:
    """By case and revision: the curve that stands for time, and the one for memory."""

    def best(key: tuple[str, str], metrics: tuple[str, ...]) -> Curve | None:
        own = [c for c in answer.curves if (c.case, c.revision) == key and c.metric in metrics]
        return min(own, key=lambda c: (c.exponent is None, metrics.index(c.metric)), default=None)

    keys = dict.fromkeys((curve.case, curve.revision) for curve in answer.curves)
    return {key: (best(key, _TIME_METRICS), best(key, _MEMORY_METRICS)) for key in keys}


def _growth_sentences(answer: Answer) -> Iterator[str]:
    for (case, revision), curves in main_curves(answer).items():
        parts = [
            f"{word} is {growth.order_of(curve.exponent)} ({curve.metric}, {curve.exponent:.2f})"
            for word, curve in zip(("time", "memory"), curves, strict=True)
            if curve and curve.exponent is not None
        ]
        yield f"{case} on {revision}: {' and '.join(parts) or 'see the table'}."


def _growth_row(curve: Curve) -> list[str]:
    sizes = sorted(curve.values, key=int)
    ends = [f"{format_value(curve.values[s], curve.unit)} at {s}" for s in (sizes[0], sizes[-1])]
    if curve.exponent is None:
        return [curve.case, curve.revision, curve.metric, *ends, "-", "too little to tell"]
    fit = [f"{round(curve.exponent, 2) + 0:.2f}", growth.order_of(curve.exponent)]
    return [curve.case, curve.revision, curve.metric, *ends, *fit]


def _culprit(change: Change) -> str:
    layer = change.blame.layer
    if not change.blame.evidence and change.finding:
        return f"{_why(change)} from {_between(change)}, but at no single release."
    parts = [f"{'First bad' if change.kind in WORSE else 'Fixed in'}: {change.after.label}"]
    if change.suspects:
        parts.append(f"It is one of {', '.join(change.suspects)}; all but the last do not run")
    parts += [_why(change), f"Cause: {layer}"]
    if change.commit:
        parts.append(f"Commit: {change.commit} ({change.commit_title})")
    return ". ".join(parts) + "."


def _why(change: Change) -> str:
    if change.finding:
        before, after, ratio = _values(change.finding)
        return f"{change.metric} {before} -> {after}, {ratio}"
    return change.kind.replace("_", " ").capitalize()


def _reason(change: Change) -> str:
    if not change.reason:
        return ""
    start = f"On {change.before.label}, " if change.kind == "recovery" else ""
    text = start + change.reason.rstrip(".")
    return f"{text[0].upper() + text[1:] if text.startswith(('the ', 'it ', 'array ')) else text}."


def _cause(change: Change) -> str:
    layer, evidence = change.blame.layer, change.blame.evidence
    if not evidence:
        return ""
    jaxlibs = "jaxlib {} to {}".format(
        *(p.packages["jaxlib"] for p in (change.before, change.after))
    )
    named = {"jaxlib": jaxlibs, "both": f"both jax and {jaxlibs}"}.get(layer, layer)
    return f"Cause: {named}. {evidence}"


def _change_row(change: Change) -> list[str]:
    values = _values(change.finding) if change.finding else ["-"] * 3
    kind = change.kind.replace("_", " ")
    return [change.case, _between(change), kind, change.metric, *values, change.blame.layer]


def _values(finding: Finding) -> list[str]:
    before, after = (format_value(value, finding.unit) for value in (finding.before, finding.after))
    return [before, after, format_change(finding)]


def _outcome(finding: Finding) -> str:
    is_missing = finding.kind in ("new", "now_skipped")
    return "missing on one side" if is_missing else finding.kind.replace("_", " ")


def _between(change: Change) -> str:
    return f"{change.before.label} -> {change.after.label}"


def _releases(span: BadSpan) -> str:
    releases = span.first if span.first == span.last else f"{span.first} to {span.last}"
    return releases + (" (not fixed in this range)" if span.is_open else "")
