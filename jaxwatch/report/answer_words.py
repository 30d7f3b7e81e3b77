"""The sentences and tables that the terminal and Markdown forms of an answer share."""

from collections.abc import Iterator
from dataclasses import dataclass

from jaxwatch.analysis import growth
from jaxwatch.investigate.answer import Answer, Curve
from jaxwatch.model import WORSE, Build, Comparison, Regression
from jaxwatch.probe.redaction import shown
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
    first, last = answer.builds[0].label, answer.builds[-1].label
    if not answer.changes:
        return f"No change from {first} to {last}."
    if answer.question == "bisect":
        return _culprit(answer.changes[0])
    if answer.question in ("explain", "shrink") and answer.is_worse:
        worst = answer.changes[0]
        cause = f" Cause: {worst.cause.name}." if worst.cause.evidence else ""
        return f"From {first} to {last}: {_why(worst)}.{cause}"
    worse = sum(change.verdict in WORSE for change in answer.changes)
    counts = {"worse": worse, "better": len(answer.changes) - worse}
    summary = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    return f"From {first} to {last}: {summary}.{_slowest_program(answer)}"


def _slowest_program(answer: Answer) -> str:
    worse = [c for c in answer.changes if c.verdict == "regression" and c.series.unit == "seconds"]
    programs = [c for c in worse if c.series.program and not c.series.is_loop]
    if answer.question != "compare" or not programs:
        return ""
    worst = max(programs, key=lambda change: change.size)
    return f" Worst: {_why(worst)}. Cause: {worst.cause.name}."


def tables(answer: Answer) -> list[Table]:
    ends = (answer.builds[0].label, answer.builds[-1].label)
    found = [
        Table(
            "Every metric, from {} to {}".format(*ends),
            ("Case", "Metric", "Before", "After", "Ratio (95% interval)", "Outcome"),
            [[c.workload, c.series.key, *_values(c), _outcome(c)] for c in answer.comparisons],
        ),
        Table(
            "Changes",
            ("Case", "Between", "Change", "Metric", "Before", "After", "Ratio", "Cause"),
            [_change_row(change) for change in answer.changes],
        ),
        Table(
            "Releases to avoid",
            ("Case", "Releases", "Why"),
            [[r.start.workload, _releases(answer, r), _why(r.start)] for r in answer.avoid],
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
            key = (change.workload, _between(change), " ".join(filter(None, words)))
            grouped.setdefault(key, []).append(change.series.key)
    has_several_cases = len({case for case, _, _ in grouped}) > 1
    for (case, between, text), metrics in grouped.items():
        yield f"{f'{case}, ' if has_several_cases else ''}{between}, {', '.join(metrics)}: {text}"


def changes_with_hlo(answer: Answer) -> list[Comparison]:
    """One for each case and pair of revisions."""
    shown = [c for c in answer.changes if c.hlo and c.cause.layer != "jax"] or answer.changes
    return list({(c.workload, c.series.program, _between(c)): c for c in shown if c.hlo}.values())


def kind_of(change: Comparison) -> str:
    return "recovery" if change.verdict == "fixed" else change.verdict


def describe_build(build: Build) -> str:
    parts = [f"{name} {version}" for name, version in {**build.packages, **build.libraries}.items()]
    parts += [f"{name}={value}" for name, value in shown(dict(build.settings)).items()]
    return f"{build.label}: {', '.join(parts)}"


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


def _culprit(change: Comparison) -> str:
    layer = change.cause.name
    if not change.cause.evidence and change.is_step:
        return f"{_why(change)} from {_between(change)}, but at no single revision."
    parts = [f"{'First bad' if change.verdict in WORSE else 'Fixed in'}: {change.head.label}"]
    if change.suspects:
        parts.append(f"It is one of {', '.join(change.suspects)}; all but the last do not run")
    parts += [_why(change), f"Cause: {layer}"]
    if change.cause.nightly:
        parts.append(f"First in {change.cause.nightly}")
    if change.cause.commit:
        parts.append(f"Commit: {change.cause.commit} ({change.cause.commit_title})")
    return ". ".join(parts) + "."


def _why(change: Comparison) -> str:
    if change.is_step:
        before, after, ratio = _values(change)
        return f"{change.series.key} {before} -> {after}, {ratio}"
    return kind_of(change).replace("_", " ").capitalize()


def _reason(change: Comparison) -> str:
    if not change.reason:
        return ""
    start = f"On {change.base.label}, " if change.verdict == "fixed" else ""
    text = start + change.reason.rstrip(".")
    return f"{text[0].upper() + text[1:] if text.startswith(('the ', 'it ', 'array ')) else text}."


def _cause(change: Comparison) -> str:
    layer, evidence = change.cause.name, change.cause.evidence
    if not evidence:
        return ""
    jaxlibs = f"jaxlib {change.base.jaxlib} to {change.head.jaxlib}"
    named = {"jaxlib": jaxlibs, "both": f"both jax and {jaxlibs}"}.get(layer, layer)
    return f"Cause: {named}. {evidence}"


def _change_row(change: Comparison) -> list[str]:
    values = _values(change) if change.is_step else ["-"] * 3
    kind = kind_of(change).replace("_", " ")
    return [
        change.workload,
        _between(change),
        kind,
        change.series.key,
        *values,
        change.cause.name,
    ]


def _values(found: Comparison) -> list[str]:
    before, after = (format_value(v, found.series.unit) for v in (found.before, found.after))
    return [before, after, format_change(found)]


def _outcome(found: Comparison) -> str:
    is_missing = found.verdict in ("new", "now_skipped")
    return "missing on one side" if is_missing else found.verdict.replace("_", " ")


def _between(change: Comparison) -> str:
    return f"{change.base.label} -> {change.head.label}"


def _releases(answer: Answer, regression: Regression) -> str:
    first, last = regression.start.head.label, answer.last_with(regression).label
    releases = first if first == last else f"{first} to {last}"
    return releases + (" (not fixed in this range)" if regression.status == "open" else "")
