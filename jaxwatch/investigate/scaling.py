"""One case at growing sizes."""

import logging
from collections.abc import Mapping, Sequence

from jaxwatch.analysis import growth
from jaxwatch.analysis.answer import Answer, Curve
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.changes import outcomes_of
from jaxwatch.investigate.lab import by_case, point_of
from jaxwatch.investigate.outcomes import value_in
from jaxwatch.investigate.subjects import Side, Subject

log = logging.getLogger(__name__)

Ladder = Mapping[int, Sequence[Subject]]  # By size.

# A machine's speed drifts, so the sizes take turns, and each keeps its best time.
ROUNDS = 3
# Where the user did not choose the sizes, they end once a timing is over this.
PATIENCE_SECONDS = {"run_time": 1.0, "first_call_time": 10.0}


def scale(ladders: Mapping[str, Ladder], sides: Sequence[Side], may_stop_early: bool) -> Answer:
    answer = Answer("scale", [point_of(side) for side in sides])
    for side in sides:
        for name, ladder in ladders.items():
            answer.curves += _climb(name, ladder, side, may_stop_early, answer.notes)
        side.probe.restart()
    if not answer.curves:
        raise JaxwatchError("\n".join(["It ran at no size.", *answer.notes]))
    return answer


def _climb(
    name: str, ladder: Ladder, side: Side, may_stop_early: bool, notes: list[str]
) -> list[Curve]:
    curves: dict[str, Curve] = {}
    label = side.revision.label

    def record(size: int, subject: Subject, is_first: bool) -> bool:
        (outcome,) = subject.measure_once(side) if is_first else subject.measure(side)
        if not isinstance(outcome, dict):
            notes.append(f"On {label}, {name} stops at size {size:,}: {outcome}")
            return False
        for metric, named in subject.metrics.items():
            if (value := value_in(outcome, metric)) is not None:
                values = curves.setdefault(metric, Curve(name, metric, named.unit, label)).values
                values[str(size)] = min(value, values.get(str(size), value))
        return True

    timed = []
    for size in sorted(ladder):
        log.info("%s at size %d on %s", name, size, label)
        (case,) = by_case(ladder[size])
        outcomes_of(case, side)
        if not all(record(size, subject, is_first=True) for subject in case):
            break
        timed += [(size, s) for s in case if any(m.unit == "seconds" for m in s.metrics.values())]
        if may_stop_early and any(
            metric in curves and max(curves[metric].values.values()) > limit
            for metric, limit in PATIENCE_SECONDS.items()
        ):
            break
    for number in range(2, ROUNDS + 1):
        log.info("%s on %s: timing round %d of %d", name, label, number, ROUNDS)
        for size, subject in timed:
            record(size, subject, is_first=False)
    for curve in curves.values():
        by_size = {int(size): value for size, value in curve.values.items()}
        curve.exponent = growth.exponent(curve.metric, by_size)
    return list(curves.values())
