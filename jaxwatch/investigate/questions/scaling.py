"""`jaxwatch scale`: one case at growing sizes."""

import logging
from collections.abc import Mapping, Sequence

from jaxwatch.analysis import growth
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.answer import Answer, Curve
from jaxwatch.investigate.questions.cases import outcomes_of
from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import metric_named
from jaxwatch.model import Build, Workload
from jaxwatch.workloads.names import Ladder

log = logging.getLogger(__name__)

# A machine's speed drifts, so the sizes take turns, and each keeps its best time.
ROUNDS = 3
# Where the user did not choose the sizes, they end once a timing is over this.
PATIENCE_SECONDS = {"run_time": 1.0, "first_call_time": 10.0}


def scale(
    runner: Runner, ladders: Mapping[str, Ladder], builds: Sequence[Build], may_stop_early: bool
) -> Answer:
    answer = Answer("scale", list(builds))
    for build in builds:
        for name, ladder in ladders.items():
            answer.curves += _climb(runner, name, ladder, build, may_stop_early, answer.notes)
        runner.restart()
    if not answer.curves:
        raise JaxwatchError("\n".join(["It ran at no size.", *answer.notes]))
    return answer


def _climb(
    runner: Runner, name: str, ladder: Ladder, build: Build, may_stop_early: bool, notes: list[str]
) -> list[Curve]:
    curves: dict[str, Curve] = {}
    label = build.label

    def record(size: int, part: Workload, is_first: bool) -> bool:
        (outcome,) = (runner.measure_once if is_first else runner.measure)(part, build)
        if not outcome.ran:
            notes.append(f"On {label}, {name} stops at size {size:,}: {outcome.reason}")
            return False
        for series in part.series:
            metric = series.metric.name
            if (value := outcome.get(metric)) is not None:
                values = curves.setdefault(metric, Curve(name, metric, series.unit, label)).values
                values[str(size)] = min(value, values.get(str(size), value))
        return True

    timed = []
    for size in sorted(ladder):
        log.info("%s at size %d on %s", name, size, label)
        outcomes_of(runner, ladder[size], build)
        parts = ladder[size].by_task()
        if not all(record(size, part, is_first=True) for part in parts):
            break
        timed += [(size, p) for p in parts if any(s.unit == "seconds" for s in p.series)]
        if may_stop_early and any(
            metric in curves and max(curves[metric].values.values()) > limit
            for metric, limit in PATIENCE_SECONDS.items()
        ):
            break
    for number in range(2, ROUNDS + 1):
        log.info("%s on %s: timing round %d of %d", name, label, number, ROUNDS)
        for size, part in timed:
            record(size, part, is_first=False)
    for curve in curves.values():
        by_size = {int(size): value for size, value in curve.values.items()}
        curve.exponent = growth.exponent(metric_named(curve.metric), by_size)
    return list(curves.values())
