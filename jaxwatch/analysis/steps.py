"""Steps between stored values, and how far each can be trusted."""

from dataclasses import replace
from typing import Literal

from jaxwatch.analysis.judging import judge
from jaxwatch.metrics import UNMISTAKABLE
from jaxwatch.model import Cause, Comparison, Reading, Series


def step_between(
    series: Series, old: Reading, new: Reading, confirmation: Comparison | None = None
) -> Comparison | None:
    """The change from one stored value to another, if it meets the threshold."""
    if not (step := judge(series, old, new)).is_step:
        return None
    cause = confirmation.cause if confirmation else Cause()
    base, head = old.build, new.build
    is_only_jax = base.jaxlib and (base.jaxlib, base.libraries) == (head.jaxlib, head.libraries)
    if is_only_jax and not cause.evidence:
        cause = Cause("jax")
    return replace(step, cause=cause, confirmation=confirmation)


def evidence_for(step: Comparison) -> Literal["exact", "confirmed", "not confirmed", "refuted"]:
    if step.metric.is_exact:
        return "exact"
    if step.confirmation is None or step.confirmation.verdict == "unconfirmed":
        return "not confirmed"
    return "confirmed" if step.confirmation.verdict == step.verdict else "refuted"


def is_confirmed(step: Comparison) -> bool:
    return evidence_for(step) in ("exact", "confirmed")


def is_trusted(step: Comparison, on_steady_machine: bool) -> bool:
    """Whether it is listed as a change. A very large one need not wait to be confirmed."""
    if evidence_for(step) == "not confirmed" and on_steady_machine:
        return UNMISTAKABLE.is_met(*best_of(step).values)
    return is_confirmed(step)


def best_of(step: Comparison) -> Comparison:
    """The paired measurement where there is one, as it is free of drift."""
    check = step.confirmation
    return check if check and check.before is not None and check.after is not None else step
