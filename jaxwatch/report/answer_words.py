"""The sentences and tables that the terminal and Markdown forms of an answer share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from jaxwatch.analysis import growth
from jaxwatch.analysis.conclusion import Harm, NotCompared
from jaxwatch.investigate.answer import Answer, Curve
from jaxwatch.metrics import WALL_TIME
from jaxwatch.model import WORSE, Build, Comparison, Regression
from jaxwatch.probe.redaction import shown
from jaxwatch.report import seconds_words
from jaxwatch.report.numbers import format_change, format_outcome, format_step, format_value

_MOST_NAMED = 4
_TIME_METRICS = ("run_time", "first_call_time", "lower_time")
_MEMORY_METRICS = ("temp_bytes", "peak_device_bytes", "peak_rss_bytes")


@dataclass(frozen=True)
class Table:
    title: str
    headings: tuple[str, ...]
    rows: list[list[str]]


def headline(answer: Answer) -> str:
    """The verdict and the finding that matters most, in one line."""
    if answer.question == "scale":
        return " ".join(_growth_sentences(answer))
    conclusion = answer.conclusion
    span = f"from {answer.builds[0].label} to {answer.builds[-1].label}"
    if conclusion.verdict == "same":
        is_sampled = any(each.is_sampled for each in answer.seconds)
        return f"No change {span}{' in the part that was run' * is_sampled}."
    if conclusion.verdict == "unknown":
        gap = "".join(f": {each.what} was not compared" for each in conclusion.not_compared[:1])
        return f"No verdict {span}{gap}."
    lead, others = conclusion.findings[0].lead, conclusion.findings[1:]
    if conclusion.findings[0].harm > Harm.INDICATOR:
        others = tuple(each for each in others if each.harm > Harm.INDICATOR)
    if answer.question == "bisect":
        return _culprit(lead)
    where = f" at {lead.head.label}" * (answer.question == "history")
    cause = f" Cause: {lead.cause.name}." if lead.cause.evidence else ""
    worse = sum(each.is_worse for each in others)
    counts = ((worse, "worse"), (len(others) - worse, "better"))
    rest = " and ".join(f"{count} {word}" for count, word in counts if count)
    also = f" Other findings: {rest}." if rest else ""
    if conclusion.verdict == "mixed" and not (worse or conclusion.findings[0].is_worse):
        also += " What got worse is too slight to feel."
    verdict, head = f"{conclusion.verdict.capitalize()} {span}", seconds_words.second_side(answer)
    seconds = answer.seconds[0] if len(answer.seconds) == 1 else None
    is_of_time = lead.series.unit == "seconds"
    if seconds and is_of_time and answer.has_a_trade and seconds.break_even is not None:
        here = f" Here {seconds_words.on_the_run(seconds)}." * (seconds.accounted is not None)
        return f"{verdict}: {seconds_words.trade(seconds, head)}{here}"
    has_moved = any(each.metric is WALL_TIME for each in conclusion.changes)
    is_told = lead.metric is WALL_TIME
    whole = f" In all, {seconds_words.on_the_run(seconds)}." if seconds and has_moved else ""
    if seconds and not has_moved and conclusion.findings[0].harm is Harm.INDICATOR:
        verdict += ", but too slightly to feel"
    is_one_of_many = len({each.workload for each in (*answer.comparisons, *answer.changes)}) > 1
    if (is_one_of_many or "::" in lead.workload) and not names_its_case(lead):
        where = f", in {lead.workload}{where}"
    return f"{verdict}: {_why(lead)}{where}.{cause}{'' if is_told else whole}{also}"


def names_its_case(change: Comparison) -> bool:
    """Whether the words for a change say which test or benchmark it is of."""
    return change.is_step and change.series.key.endswith(f" in {change.workload}")


def in_full(change: Comparison) -> str:
    """One change with its source line, and with the reason for a failure or a changed result."""
    series = change.series
    place = f" at {series.place}" * bool(series.place)
    if change.is_step:
        return f"{series.key}{place}, {format_step(change)}"
    what = f"{series.key}{place} changed" if series.program else kind_of(change).replace("_", " ")
    return f"{what}. {_reason(change)}".rstrip(". ")


def not_compared(answer: Answer) -> Iterator[str]:
    """What has no verdict. Things that lack one for the same reason share a line."""
    return gap_lines(answer.conclusion.not_compared)


def gap_lines(gaps: Iterable[NotCompared]) -> Iterator[str]:
    by_reason: dict[str, dict[str, None]] = {}
    for each in gaps:
        by_reason.setdefault(each.why.rstrip("."), {})[each.what] = None
    for why, names in by_reason.items():
        more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        yield f"{', '.join(list(names)[:_MOST_NAMED])}{more}: {why}."


def measured(answer: Answer) -> list[Comparison]:
    """The series that have a value at one of the two ends."""
    found = [] if answer.question == "history" else answer.comparisons
    return [each for each in found if each.before is not None or each.after is not None]


def tables(answer: Answer) -> list[Table]:
    ends = (answer.builds[0].label, answer.builds[-1].label)
    in_order = answer.changes if answer.question == "history" else answer.conclusion.changes
    found = [
        Table(
            "Every metric, from {} to {}".format(*ends),
            ("Case", "Metric", "Before", "After", "Ratio (95% interval)", "Outcome"),
            [[c.workload, c.series.key, *_values(c), _outcome(c)] for c in measured(answer)],
        ),
        Table(
            "Changes",
            ("Case", "Between", "Change", "Metric", "Before", "After", "Ratio", "Cause"),
            list(map(_change_row, in_order)),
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


def describe_conditions(answer: Answer) -> str:
    """The device, and the settings of the user's shell that both sides ran with."""
    conditions = answer.conditions
    inherited = shown(dict(conditions.inherited)) if conditions else {}
    listed = "".join(f", {name}={value}" for name, value in inherited.items())
    return f"Device: {conditions.backend if conditions else 'cpu'}{listed}"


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
        return f"{change.series.key} {format_step(change)}"
    kind = kind_of(change).replace("_", " ").capitalize()
    kind += f" in {change.series.program}" * bool(change.series.program)
    return f"{kind} ({change.reason.partition(':')[0]})" if change.is_intermittent else kind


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
    return "missing on one side" if is_missing else format_outcome(found.verdict, found)


def _between(change: Comparison) -> str:
    return f"{change.base.label} -> {change.head.label}"


def _releases(answer: Answer, regression: Regression) -> str:
    first, last = regression.start.head.label, answer.last_with(regression).label
    releases = first if first == last else f"{first} to {last}"
    return releases + (" (not fixed in this range)" if regression.status == "open" else "")
