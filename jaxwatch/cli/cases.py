"""Commands on one case: a file of the user's, or a benchmark of the suite."""

import math
import re
from pathlib import Path
from typing import Annotated

import typer

from jaxwatch.builds import spans
from jaxwatch.builds.catalog import OLDEST
from jaxwatch.cli.questions import Question, Request, parse_settings, run
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate import scaling
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.blame import with_causes
from jaxwatch.investigate.cases import compare_cases
from jaxwatch.investigate.culprit import find_culprit
from jaxwatch.investigate.runner import Runner
from jaxwatch.investigate.sweep import sweep
from jaxwatch.metrics import RESULT, STATUS
from jaxwatch.model import Revision

app = typer.Typer()

_REVISION = "A release (0.6.2, latest), jax/main, or an upstream hash."


def _repeatable(flag: str, metavar: str, text: str) -> object:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


Case = Annotated[str, typer.Argument(help="A Python file with build(), or a benchmark's name.")]
Rev = Annotated[str, typer.Argument(help=_REVISION)]
Env = Annotated[list[str] | None, _repeatable("--env", "NAME=VALUE", "Set on every side.")]
With = Annotated[list[str] | None, _repeatable("--with", "PACKAGE", "A library or its folder.")]
Timeout = Annotated[float | None, typer.Option(help="Seconds for one process.", show_default="120")]
Memory = Annotated[
    str | None, typer.Option(help="For one process, such as 4GB.", show_default="40% of RAM")
]
Report = Annotated[Path | None, typer.Option(help="Write Markdown for a JAX issue to this file.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
Size = Annotated[int | None, typer.Option(min=1, help="For build(size).", show_default="largest")]
Plot = Annotated[Path | None, typer.Option(help="A .png, .svg or .pdf file to draw in.")]


@app.command()
def compare(
    context: typer.Context,
    case: Case,
    a: Rev,
    b: Rev,
    env: Env = None,
    env_a: Annotated[list[str] | None, _repeatable("--env-a", "NAME=VALUE", "On A only.")] = None,
    env_b: Annotated[list[str] | None, _repeatable("--env-b", "NAME=VALUE", "On B only.")] = None,
    libraries: With = None,
    size: Size = None,
    timeout: Timeout = None,
    memory: Memory = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Is it safe to go from A to B? Every metric, what changed, and why."""

    def ask(question: Question, runner: Runner) -> Answer:
        settings = [parse_settings(texts) for texts in (env_a, env_b)]
        revisions = [runner.builds.history.resolve_jax(name) for name in (a, b)]
        runner.builds.announce_downloads(revisions)
        answer = compare_cases(
            runner, question.workloads, *map(runner.install, revisions, settings)
        )
        answer.changes = with_causes(runner, question.workloads, answer.changes)
        return answer

    run(Request(context.obj, case, env, libraries, timeout, memory, report, as_json, size), ask)


@app.command()
def history(
    context: typer.Context,
    case: Case,
    first: Annotated[str, typer.Option("--from", help=_REVISION)] = str(OLDEST),
    last: Annotated[str, typer.Option("--to", help=_REVISION)] = "latest",
    env: Env = None,
    libraries: With = None,
    size: Size = None,
    timeout: Timeout = None,
    memory: Memory = None,
    plot: Plot = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Every step over the releases, worse and better, and which releases to avoid."""

    def ask(question: Question, runner: Runner) -> Answer:
        releases = _releases(runner, first, last)
        runner.builds.announce_downloads(releases)
        return sweep(runner, question.workloads, releases)

    plot = plot or _plot_name(case, "history")
    run(
        Request(context.obj, case, env, libraries, timeout, memory, report, as_json, size, plot),
        ask,
    )


@app.command()
def bisect(
    context: typer.Context,
    case: Case,
    good: Rev,
    bad: Rev,
    metric: Annotated[
        str | None, typer.Option(help="What to follow.", show_default="what got worst")
    ] = None,
    upstream: Annotated[
        bool, typer.Option(help="Go on to the commit, in JAX's git history.")
    ] = True,
    env: Env = None,
    libraries: With = None,
    size: Size = None,
    timeout: Timeout = None,
    memory: Memory = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """The first bad release, then the layer, then the commit. It finds fixes too."""

    def ask(question: Question, runner: Runner) -> Answer:
        own = [series.metric for workload in question.workloads for series in workload.series]
        known = {each.name: each for each in (*own, RESULT, STATUS)}
        wanted = STATUS if metric == "crash" else known.get(metric or "")
        if metric and not wanted:
            raise JaxwatchError(f"--metric {metric} is unknown here. Use: {', '.join(known)}.")
        releases = _releases(runner, good, bad)
        runner.builds.announce_downloads(releases, 2 + math.ceil(math.log2(len(releases) - 1)))
        return find_culprit(runner, question.workloads, releases, wanted, upstream)

    run(Request(context.obj, case, env, libraries, timeout, memory, report, as_json, size), ask)


@app.command()
def scale(
    context: typer.Context,
    case: Case,
    revisions: Annotated[
        list[str] | None, typer.Argument(help=_REVISION, show_default="latest")
    ] = None,
    sizes: Annotated[str | None, typer.Option(help="In place of SIZES, as in 10,100,1000.")] = None,
    env: Env = None,
    libraries: With = None,
    timeout: Timeout = None,
    memory: Memory = None,
    plot: Plot = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """How time and memory grow with the size: the exponents, and a plot."""

    def ask(question: Question, runner: Runner) -> Answer:
        chosen = re.split(r"\s*,\s*", sizes.strip()) if sizes else []
        if not all(re.fullmatch(r"[1-9]\d*", size) for size in chosen):
            raise JaxwatchError(f"--sizes {sizes} is not a list such as 10,100,1000.")
        ladders = question.ladders([int(size) for size in chosen])
        found = list(dict.fromkeys(map(runner.builds.history.resolve_jax, revisions or ["latest"])))
        runner.builds.announce_downloads(found)
        return scaling.scale(
            runner, ladders, list(map(runner.install, found)), not (question.file or chosen)
        )

    plot = plot or _plot_name(case, "scale")
    run(
        Request(context.obj, case, env, libraries, timeout, memory, report, as_json, plot=plot), ask
    )


def _releases(runner: Runner, first: str, last: str) -> list[Revision]:
    history = runner.builds.history
    return spans.releases_between(history, history.resolve_jax(first), history.resolve_jax(last))


def _plot_name(case: str, question: str) -> Path:
    stem = re.sub(r"\W+", "_", Path(case).name.removesuffix(".py")).strip("_")
    return Path(f"{stem}-{question}.png")
