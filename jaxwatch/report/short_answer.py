"""The answer on two builds in at most 15 lines, with the verdict last, next to the prompt."""

from collections.abc import Iterator, Sequence

from jaxwatch.analysis.conclusion import Finding, Harm
from jaxwatch.investigate.answer import Answer
from jaxwatch.metrics import CALLS, RESULT, RUN_TIME
from jaxwatch.model import Comparison
from jaxwatch.probe.redaction import shown
from jaxwatch.report import answer_words as words
from jaxwatch.report import seconds_words
from jaxwatch.report.numbers import format_ratio, format_value

MOST_LINES = 15
_MOST_GAPS, _MOST_INDICATORS, _MOST_LIBRARIES = 2, 3, 4


def lines_of(answer: Answer) -> list[str]:
    """The sides, the seconds, the findings that matter, the gaps, the next step and the verdict."""
    start = [_sides(answer), *seconds_words.lines_of(answer)]
    end = [*_gaps(answer), *([f"Note: {' '.join(answer.notes)}"] if answer.notes else [])]
    end += [*_next_step(answer), words.headline(answer)]
    findings = _findings(answer, room=MOST_LINES - len(start) - len(end))
    return [" ".join(line.splitlines()) for line in (*start, *findings, *end)]


def _sides(answer: Answer) -> str:
    """The device and the shell's settings, and what differs between the sides."""
    old, new = (
        {**build.packages, **build.libraries, **shown(dict(build.settings))}
        for build in (answer.builds[0], answer.builds[-1])
    )
    names = [name for name in {**old, **new} if old.get(name) != new.get(name)]
    moved = [f"{name} {old.get(name, 'unset')} -> {new.get(name, 'unset')}" for name in names]
    more = f" and {len(moved) - _MOST_LIBRARIES - 2} more" * (len(moved) > _MOST_LIBRARIES + 2)
    differing = ", ".join(moved[: _MOST_LIBRARIES + 2]) + more
    same = f"Both sides have jax {new.get('jax')}" if old.get("jax") == new.get("jax") else ""
    return ". ".join(filter(None, [words.describe_conditions(answer), same, differing])) + "."


def _findings(answer: Answer, room: int) -> list[str]:
    findings = answer.conclusion.findings
    felt = [each for each in findings if each.harm > Harm.INDICATOR] or [
        *findings[:_MOST_INDICATORS]
    ]
    is_one_case = len({each.lead.workload for each in findings}) == 1
    room -= len(felt) > room - 1 or len(findings) > len(felt)
    # The best news stays in sight, however much bad news there is.
    gain = next((each for each in felt if not each.is_worse), None)
    listed = felt[: max(room, 1)]
    if gain and gain not in listed and len(listed) > 1:
        listed[-1] = gain
    lines = [_finding(each, is_one_case) for each in listed]
    if rest := [each for each in findings if not any(each is other for other in listed)]:
        lines.append(_rest(rest))
    if listed and len(listed) < room and (evidence := listed[0].lead.cause.evidence):
        lines.insert(1, f"{'':8}{evidence}")
    return lines


def _finding(finding: Finding, is_one_case: bool) -> str:
    lead = finding.lead
    name = "" if is_one_case or words.names_its_case(lead) else f"{lead.workload}: "
    cause = f" Cause: {lead.cause.name}." if lead.cause.evidence else ""
    word = "Worse:" if finding.is_worse else "Better:"
    return f"{word:8}{name}{words.in_full(lead)}{_in_all(lead)}.{cause}"


def _in_all(change: Comparison) -> str:
    """What it adds to the run, where that is not the difference that has just been shown."""
    series = change.series
    if change.is_step and change.metric is CALLS:
        return f": {seconds_words.more_or_less(change.rise * series.call_seconds)}"
    if change.is_step and change.metric is RUN_TIME and (series.calls or 0) > 1:
        total = seconds_words.more_or_less(change.rise * (series.calls or 0))
        return f": {total} in {format_value(series.calls, '')} calls"
    return ""


def _rest(findings: Sequence[Finding]) -> str:
    named = [
        f"{each.lead.series.key} {format_ratio(each.lead.ratio)}"
        if each.lead.is_step
        else f"{each.lead.workload} ({words.kind_of(each.lead).replace('_', ' ')})"
        for each in findings[:_MOST_INDICATORS]
    ]
    more = f" and {len(findings) - len(named)} more" * (len(findings) > len(named))
    are_slight = all(each.harm is Harm.INDICATOR for each in findings)
    return f"{'Too slight to feel' if are_slight else 'Also'}: {', '.join(named)}{more}."


def _gaps(answer: Answer) -> Iterator[str]:
    """A series that cannot matter is only counted."""
    gaps = answer.conclusion.not_compared
    told = [each for each in gaps if each.matters or not each.of or each.of.metric is RESULT]
    lines = list(words.gap_lines(told))
    others = len(lines[_MOST_GAPS:]) + len(gaps) - len(told)
    lines = lines[:_MOST_GAPS]
    if others and lines:
        lines[-1] += f" --all lists {others} more."
    elif others:
        lines = [f"{others} minor series, which --all lists."]
    return (f"Not compared: {line}" for line in lines)


def _next_step(answer: Answer) -> Iterator[str]:
    if answer.next_command:
        yield f"For the reason and a workaround: {answer.next_command}"
    elif answer.question == "compare" and answer.comparisons:
        yield f"--all shows each of the {len(words.measured(answer))} series."
