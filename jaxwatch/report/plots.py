"""Pictures of a case's history and of its growth."""

import io
import logging
from collections.abc import Sequence
from typing import Any

from jaxwatch.investigate.answer import Answer, Curve
from jaxwatch.model import WORSE
from jaxwatch.report.answer_words import main_curves
from jaxwatch.report.numbers import format_value

FORMATS = (".png", ".svg", ".pdf")
# Blue and orange, which do not depend on telling red from green.
_BETTER, _WORSE = "#0072B2", "#D55E00"
_ALWAYS_DRAWN = ("wall_time", "run_time", "first_call_time")


def picture(answer: Answer, suffix: str) -> bytes:
    """Draw an answer in the format that a file's suffix names."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    import matplotlib  # Takes half a second.
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure(layout="constrained")
        (_draw_growth if answer.question == "scale" else _draw_history)(figure, answer)
        content = io.BytesIO()
        figure.savefig(content, format=suffix[1:].lower(), dpi=120)
    return content.getvalue()


def _draw_history(figure: Any, answer: Answer) -> None:
    labels = [build.label for build in answer.builds]
    changed = {change.metric.name for change in answer.changes}
    programs = {(change.series.program, change.metric.name) for change in answer.changes}
    drawn = [c for c in answer.curves if not c.program or (c.program, c.metric) in programs]
    measured = list(dict.fromkeys(curve.metric for curve in drawn))
    shown = [m for m in _ALWAYS_DRAWN if m in measured]
    shown += [m for m in measured if m in changed and m not in shown]
    shown = shown or measured[:1] or ["status"]
    figure.set_size_inches(max(7.0, len(labels) / 4), 1 + 1.9 * len(shown))
    panels = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    for axes, metric in zip(panels, shown, strict=True):
        curves = [curve for curve in drawn if curve.metric == metric]
        for curve in curves:
            points = [curve.values.get(label, float("nan")) for label in labels]
            color, label = "0.3" if len(curves) == 1 else None, curve.program or curve.case
            axes.plot(points, ".-", color=color, label=label)
        _mark_changes(axes, answer, metric, labels, curves)
        _label_axis(axes, metric, curves)
        axes.grid(alpha=0.2)
        if curves and (axes is panels[0] or any(curve.program for curve in curves)):
            axes.legend(fontsize=8)
    panels[0].set_title("▲ confirmed worse    ▼ confirmed better    shaded: releases to avoid")
    panels[-1].set_xticks(range(len(labels)), labels, rotation=90)


def _mark_changes(
    axes: Any, answer: Answer, metric: str, labels: list[str], curves: Sequence[Curve]
) -> None:
    for change in answer.changes:
        for curve in curves:
            value = curve.values.get(change.head.label)
            is_its_own = (change.workload, change.metric.name) == (curve.case, metric)
            if is_its_own and change.series.program == curve.program and value is not None:
                marker, color = ("^", _WORSE) if change.verdict in WORSE else ("v", _BETTER)
                axes.plot(labels.index(change.head.label), value, marker, color=color, ms=9)
    for regression in answer.avoid:
        start = regression.start
        if start.metric.name == metric or not start.is_step:
            first, last = map(answer.builds.index, (start.head, answer.last_with(regression)))
            hatch = None if start.is_step else "xx"
            axes.axvspan(first - 0.5, last + 0.5, color=_WORSE, alpha=0.12, hatch=hatch, lw=0)


def _draw_growth(figure: Any, answer: Answer) -> None:
    figure.set_size_inches(8, 5.5)
    left = figure.subplots()
    axes_by_role = (left, left.twinx())
    pairs = main_curves(answer)
    for role, (axes, style) in enumerate(zip(axes_by_role, ("o-", "s--"), strict=True)):
        drawn = []
        for index, curve in enumerate(pair[role] for pair in pairs.values()):
            if curve:
                fit = "" if curve.exponent is None else f", exponent {curve.exponent:.2f}"
                label = f"{curve.case} on {curve.revision}: {curve.metric}{fit}"
                sizes = list(map(int, curve.values))
                axes.plot(sizes, list(curve.values.values()), style, c=f"C{index}", label=label)
                drawn.append(curve)
        _label_axis(axes, ("time (solid)", "memory (dashed)")[role], drawn)
    left.set(xscale="log", xlabel="size")
    left.xaxis.set_major_formatter(lambda size, _: f"{size:,.0f}")
    left.xaxis.set_minor_formatter("")
    left.grid(alpha=0.2)
    figure.legend(loc="outside lower center", fontsize=8)


def _label_axis(axes: Any, title: str, curves: Sequence[Curve]) -> None:
    values = [value for curve in curves for value in curve.values.values()]
    axes.set_ylabel(title)
    if not values:
        return
    if min(values) > 0 and max(values) > 10 * min(values):
        axes.set_yscale("log")
        axes.yaxis.set_minor_formatter("")
    else:
        axes.set_ylim(0, 1.1 * max(values) or 1)
    axes.yaxis.set_major_formatter(lambda value, _: format_value(value, curves[0].unit))
