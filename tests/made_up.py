"""Made-up series, for the shapes that no real history is sure to have."""

from jaxwatch.analysis.changes import SeriesHistory
from jaxwatch.analysis.findings import Finding
from jaxwatch.analysis.steps import FollowUp, JudgedStep, Record, find_steps
from jaxwatch.analysis.timeline import Column, Row, Timeline


def records_of(values):
    return [Record(str(i), f"0.{i}", True, f"0.{i}", {"series": v}) for i, v in enumerate(values)]


def paired(metric, before, after):
    ratio = after / before
    kind = "regression" if ratio >= 1.25 else "improvement" if ratio <= 0.8 else "unchanged"
    return Finding("series", "", metric, "", kind, before, after, ratio, None, 12)


def history_of(values, metric, verdicts=None, blame=None, other_hardware=None, left=None):
    """`verdicts` says, by position, whether alternating measurement bore a step out.

    `left` is a later position, and its paired ratio against the value before the first step.
    """
    records = records_of(values)
    steps = []
    for step in find_steps(records, "series", metric):
        check = follow_up = None
        if (is_real := (verdicts or {}).get(int(step.after.commit))) is not None:
            check = paired(metric, *(step.values if is_real else (step.values[0],) * 2))
            follow_up = FollowUp(step.after.commit, check, other_hardware)
        if left and not steps:
            follow_up = FollowUp(str(left[0]), paired(metric, 1, left[1]), other_hardware)
        steps.append(JudgedStep(step, "", check, blame, other_hardware, follow_up))
    return SeriesHistory(records, "series", metric, "", steps, on_steady_machine=True)


def row_of(name, metric, values, **options):
    changes = [(change, None) for change in history_of(values, metric, **options).changes()]
    unit = "seconds" if metric.endswith("_time") else "characters"
    by_commit = {str(position): value for position, value in enumerate(values)}
    return Row(name, name, "v1", name, [], metric, unit, 0, True, by_commit, {}, changes)


def timeline_of(rows):
    columns = [
        Column(str(i), f"0.{i}", f"jax-v0.{i}", "", 0, {"jaxlib": f"0.{i}"}, None)
        for i in range(len(rows[0].values))
    ]
    return Timeline("box", "jaxwatch", "cpu", "jax/releases", True, [{"cpu": "A"}], columns, rows)
