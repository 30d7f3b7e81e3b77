"""Commands on one case: a file of the user's, or a benchmark of the suite."""

import math
import re
from typing import Annotated

import typer

from jaxwatch.builds.releases.catalog import OLDEST
from jaxwatch.builds.revisions import spans
from jaxwatch.cli.asking import command
from jaxwatch.cli.options import REVISION, Rev
from jaxwatch.cli.questions import Question
from jaxwatch.cli.sides import (
    EnvA,
    EnvB,
    Followed,
    Later,
    WithA,
    WithB,
    followed,
    install_and_compare,
)
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate import progress
from jaxwatch.investigate.advice.explaining import workload_of, worst_of
from jaxwatch.investigate.advice.later import with_later_release
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.causes.blame import with_causes
from jaxwatch.investigate.questions import scaling
from jaxwatch.investigate.questions.culprit import find_culprit
from jaxwatch.investigate.questions.sweep import sweep
from jaxwatch.investigate.runner import Runner

app = typer.Typer()

_RUNS_FOR_CAUSES, _SECONDS_FOR_CAUSES = 2, 30.0  # `explain` takes longer.

Revs = Annotated[list[str] | None, typer.Argument(help=REVISION, show_default="latest")]
Upstream = Annotated[
    bool, typer.Option(help="Go on to the commit, in JAX's git history, or to the nightly.")
]


@command(app, without=["plot"])
def compare(
    question: Question,
    runner: Runner,
    a: Annotated[str, typer.Argument(help=REVISION)] = "installed",
    b: Annotated[str, typer.Argument(help=REVISION)] = "latest",
    env_a: EnvA = None,
    env_b: EnvB = None,
    with_a: WithA = None,
    with_b: WithB = None,
) -> Answer:
    """Should I go from A to B? What that does in seconds, what changed, and why."""
    answer = install_and_compare(
        question,
        runner,
        question.workloads,
        names=(a, b),
        settings=(env_a, env_b),
        libraries=(with_a, with_b),
    )
    progress.expect(runs=_RUNS_FOR_CAUSES)
    answer.changes = with_causes(runner, question.workloads, answer.changes, _SECONDS_FOR_CAUSES)
    if answer.conclusion.worst:
        own = {"--env-a": env_a, "--env-b": env_b, "--with-a": with_a, "--with-b": with_b}
        words = [word for name, texts in own.items() for t in texts or () for word in (name, t)]
        answer.next_command = question.retyped("explain", a, b, *words)
    return answer


@command(app)
def history(
    question: Question,
    runner: Runner,
    first: Annotated[str, typer.Option("--from", help=REVISION)] = str(OLDEST),
    last: Annotated[str, typer.Option("--to", help=REVISION)] = "latest",
) -> Answer:
    """Every step over the releases, worse and better, and which releases to avoid."""
    releases = spans.between(runner.builds.history, *question.revisions(first, last))
    runner.builds.announce_downloads(releases)
    progress.expect(runs=5 * len(releases))
    return sweep(runner, question.case.to_follow(runner, releases), releases)


@command(app, without=["plot"])
def bisect(
    question: Question,
    runner: Runner,
    good: Rev,
    bad: Rev,
    metric: Followed = None,
    upstream: Upstream = True,
    later: Later = True,
) -> Answer:
    """The first bad release, then the layer, then the commit. It finds fixes too."""
    wanted = followed(question.workloads, metric)[1]
    releases = spans.between(runner.builds.history, *question.revisions(good, bad))
    runner.builds.announce_downloads(releases, 2 + math.ceil(math.log2(len(releases) - 1)))
    progress.expect(runs=4 * math.log2(len(releases)) + 8)
    workloads = question.case.to_follow(runner, releases)
    answer = find_culprit(runner, workloads, releases, wanted, upstream)
    if worst := worst_of(answer.changes):
        if later:
            workload = workload_of(worst, question.workloads)
            answer.changes = [with_later_release(runner, workload, worst, answer.comparisons)]
        if worst.is_step:
            ends = (build.revision.name.removeprefix("jax-v") for build in (worst.base, worst.head))
            answer.next_command = question.retyped("explain", *ends)
    return answer


@command(app, without=["size", "tolerance", "ignores_result"])
def scale(
    question: Question,
    runner: Runner,
    revisions: Revs = None,
    sizes: Annotated[str | None, typer.Option(help="In place of SIZES, as in 10,100,1000.")] = None,
) -> Answer:
    """How time and memory grow with the size: the exponents, and a plot."""
    chosen = re.split(r"\s*,\s*", sizes.strip()) if sizes else []
    if not all(re.fullmatch(r"[1-9]\d*", size) for size in chosen):
        raise JaxwatchError(f"--sizes {sizes} is not a list such as 10,100,1000.")
    ladders = question.ladders([int(size) for size in chosen])
    found = list(dict.fromkeys(question.revisions(*revisions or ["latest"])))
    runner.builds.announce_downloads(found)
    builds = list(map(runner.install, found))
    return scaling.scale(runner, ladders, builds, may_stop_early=not (question.file or chosen))
