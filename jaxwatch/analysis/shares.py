"""Which changes make up a change in a whole, such as a first call, a loop, a test or a script."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from jaxwatch.metrics import CALLS, FIRST_CALL, RUN_TIME, TEST_TIME, WALL_TIME
from jaxwatch.model import Cause, Comparison, Layer, Verdict

LITTLE = 0.25  # A share below this explains nothing.
_MOST = 0.5


def is_whole(change: Comparison) -> bool:
    series = change.series
    is_call = series.metric is RUN_TIME and not series.of_one_program
    return change.is_step and (is_call or series.metric in (FIRST_CALL, WALL_TIME, TEST_TIME))


def seconds_in(whole: Comparison, part: Comparison) -> float:
    """What a part adds to its whole."""
    if part.metric is CALLS:
        return part.rise * part.series.call_seconds
    # How often a timing loop's own call runs a program is not known, so once is assumed.
    is_repeated = part.metric is RUN_TIME and not whole.series.is_loop
    return part.rise * ((part.series.calls or 1) if is_repeated else 1)


def accounted_for(whole: Comparison, verdict: Verdict, settled: Sequence[Comparison]) -> float:
    """The share of a whole's change that its settled parts explain, if it had this verdict."""
    whole = replace(whole, verdict=verdict)
    parts = parts_of(whole, settled)
    if whole.series.key == "compile_time":
        place = whole.workload, verdict, whole.metric
        parts = [c for c in settled if (c.workload, c.verdict, c.metric) == place]
    return sum(seconds_in(whole, part) for part in parts) / whole.rise


def confirmed_in(whole: Comparison, found: Sequence[Comparison]) -> float:
    """The seconds that confirmed changes add to a script's run, with the gains taken off."""
    if whole.is_step:
        return whole.rise
    verdicts: tuple[Verdict, ...] = ("regression", "improvement")
    parts = (part for way in verdicts for part in parts_of(replace(whole, verdict=way), found))
    return sum(seconds_in(whole, part) for part in parts)


def parts_of(whole: Comparison, others: Sequence[Comparison]) -> list[Comparison]:
    """The changes that went the same way, and whose time lies within the whole's."""
    if not is_whole(whole):
        return []
    place = whole.workload, whole.verdict, whole.base, whole.head
    alike = [c for c in others if (c.workload, c.verdict, c.base, c.head) == place]
    if whole.metric is FIRST_CALL:  # It shares the cause of the phase that moved most.
        return [c for c in alike if c.series.key == f"{whole.phase}_time"]
    programs = [c for c in alike if c.metric is RUN_TIME and c.series.of_one_program]
    phases = [c for c in alike if c.series.unit == "seconds" and not c.series.program and c.phase]
    counts = [c for c in alike if c.metric is CALLS]
    return programs + (phases + counts) * (whole.metric is WALL_TIME)


def cause_by_parts(whole: Comparison, parts: Sequence[Comparison]) -> Cause | None:
    """The cause of a whole, where parts with a known cause make up most of it."""
    if whole.metric is FIRST_CALL and parts:
        main = parts[0]
        evidence = f"Most of it is {main.metric.name}. {main.cause.evidence}"
        return Cause(main.cause.layer, evidence, library=main.cause.library)

    def share(part: Comparison) -> float:
        return seconds_in(whole, part) / whole.rise

    # One that is far larger than the whole cannot have been in it.
    known = [p for p in parts if p.cause.layer != "unknown" and share(p) < 2 / _MOST]
    shares: dict[Layer, float] = defaultdict(float)
    for part in known:
        shares[part.cause.layer] += share(part)
    layers = [layer for layer, total in shares.items() if total >= LITTLE]
    if sum(shares[layer] for layer in layers) < _MOST:
        return None
    named = sorted((p for p in known if p.cause.layer in layers), key=share, reverse=True)
    listed = " and ".join(part.series.key for part in named[:2])
    evidence, libraries = f"Most of it is {listed}.", {part.cause.library for part in named}
    if len(layers) > 1:
        return Cause("unknown" if "library" in layers else "both", evidence)
    return Cause(layers[0], evidence, library=libraries.pop() if len(libraries) == 1 else None)
