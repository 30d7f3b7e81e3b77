"""Says in words what an upgrade does to a run's seconds."""

from collections.abc import Sequence

from jaxwatch.analysis.conclusion import FELT
from jaxwatch.analysis.seconds import Seconds
from jaxwatch.investigate.answer import Answer
from jaxwatch.model import Pair
from jaxwatch.report.numbers import format_value


def second_side(answer: Answer) -> str:
    """How a sentence begins that is about the second side."""
    first, second = answer.builds[0].label, answer.builds[-1].label
    return second if first != second else "The second side"


def lines_of(answer: Answer) -> list[str]:
    """What is paid once, for the steps and in all. Several workloads get only their sum."""
    workloads, head = answer.seconds, second_side(answer)
    if len(workloads) != 1:
        wholes = [each.whole for each in workloads]
        return [f"{'In all:':12}{_from_to(summed(wholes))}"] if wholes else []
    (seconds,) = workloads
    # Without a finding on each side of it, a break-even may be made of noise.
    even = break_even(seconds, head) if answer.has_a_trade else ""
    once = f"{'Paid once:':12}{_from_to(seconds.once)}"
    if seconds.accounted is None:  # A case, whose run is one call.
        each = f"{'Each call:':12}{_from_to(seconds.repeated)}"
        return [f"{once} for tracing and compiling", f"{each}. {even}".strip()]
    helpers = ""
    if seconds.helpers:
        helpers = f" JAX's own helpers compile in {_from_to(seconds.of_helpers)}."
    whole = f"{'Sample:' if seconds.is_sampled else 'Whole run:':12}{_from_to(seconds.whole)}"
    steps = f"{'Steps:':12}{_from_to(seconds.repeated)}{_steps(seconds)}"
    has_steps = bool(seconds.program) or max(seconds.repeated) >= FELT["seconds"]
    return [
        f"{once} for imports, compiling and all else that is not repeated.{helpers}",
        *[f"{steps}. {even}".strip()] * has_steps,
        f"{whole}.{_accounting(seconds)}",
    ]


def summed(pairs: Sequence[Pair]) -> Pair:
    return sum(before for before, _ in pairs), sum(after for _, after in pairs)


def on_the_run(seconds: Seconds) -> str:
    before, after = (_time(each) for each in seconds.whole)
    run = "sample" if seconds.is_sampled else "run"
    if not seconds.direction:
        return f"the {run} takes {before} and {after}, which may be noise"
    return f"the {run} takes {after} in place of {before}"


def trade(seconds: Seconds, head: str) -> str:
    """For a run whose start and steps move in opposite directions."""
    (old, new), (before, after) = seconds.once, seconds.each_call
    factor, way = (before / after, "faster") if after < before else (after / before, "slower")
    return (
        f"start-up costs {more_or_less(new - old)}, and the steps are "
        f"{float(f'{factor:.2g}'):g} times {way}. {break_even(seconds, head)}"
    )


def break_even(seconds: Seconds, head: str) -> str:
    if (calls := seconds.break_even) is None:
        return ""
    word = "faster" if seconds.once[1] > seconds.once[0] else "slower"
    about = float(f"{calls:.2g}")
    if seconds.program and seconds.calls[0] == 1:
        return f"{head} is {word} once {seconds.program} runs {about:,g} times as long."
    of = f" of {seconds.program}" if seconds.program else ""
    return f"{head} is {word} from about {max(about, 1):,.0f} calls{of} on."


def more_or_less(seconds: float) -> str:
    return f"{_time(abs(seconds))} {'more' if seconds > 0 else 'less'}"


def _steps(seconds: Seconds) -> str:
    if not seconds.program:
        return ""
    before, after = seconds.calls
    if before == after == 1:
        return f" for one call of {seconds.program}"
    counts = f"{before:,}" if before == after else f"{before:,} -> {after:,}"
    return f" for {counts} calls of {seconds.program}, with {_from_to(seconds.each_call)} a step"


def _accounting(seconds: Seconds) -> str:
    difference = seconds.whole[1] - seconds.whole[0]
    if difference and not seconds.direction:
        runs = len(seconds.pairs)
        return f" After {runs} run{'s' * (runs > 1)} a side, that difference may be noise."
    if seconds.accounted is None or abs(difference) < max(FELT["seconds"], seconds.whole[0] / 10):
        return ""
    return (
        f" That is {more_or_less(difference)}, and its phases and programs add up to "
        f"{more_or_less(seconds.accounted)}."
    )


def _from_to(pair: Pair) -> str:
    return " -> ".join(map(_time, pair))


def _time(seconds: float) -> str:
    return format_value(seconds, "seconds") if seconds else "0 s"
