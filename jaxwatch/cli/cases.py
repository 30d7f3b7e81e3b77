"""Commands on one case: a file of the user's, or a benchmark of the suite."""

import math
import re
from typing import Annotated

import typer

from jaxwatch.builds import spans
from jaxwatch.builds.catalog import OLDEST
from jaxwatch.cli.questions import Question, command, parse_settings, repeatable
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate import scaling
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.blame import with_causes
from jaxwatch.investigate.cases import compare_cases
from jaxwatch.investigate.culprit import find_culprit
from jaxwatch.investigate.runner import Runner
from jaxwatch.investigate.sweep import sweep
from jaxwatch.metrics import RESULT, STATUS

app = typer.Typer()

_REVISION = (
    "A release (0.6.2, latest), jax/main, an upstream hash, nightly, installed, or the path of an "
    "environment or a clone. In a library's project, also one of its commits."
)
Rev = Annotated[str, typer.Argument(help=_REVISION)]
Revs = Annotated[list[str] | None, typer.Argument(help=_REVISION, show_default="latest")]
Followed = Annotated[
    str | None, typer.Option(help="What to follow.", show_default="what got worst")
]
Upstream = Annotated[
    bool, typer.Option(help="Go on to the commit, in JAX's git history, or to the nightly.")
]


@command(app, without=["plot"])
def compare(
    question: Question,
    runner: Runner,
    a: Rev,
    b: Rev,
    env_a: Annotated[list[str] | None, repeatable("--env-a", "NAME=VALUE", "On A only.")] = None,
    env_b: Annotated[list[str] | None, repeatable("--env-b", "NAME=VALUE", "On B only.")] = None,
    with_a: Annotated[list[str] | None, repeatable("--with-a", "PACKAGE", "On A only.")] = None,
    with_b: Annotated[list[str] | None, repeatable("--with-b", "PACKAGE", "On B only.")] = None,
) -> Answer:
    """Is it safe to go from A to B? Every metric, what changed, and why."""
    settings = [parse_settings(texts) for texts in (env_a, env_b)]
    own = [list(map(question.library, texts or [])) for texts in (with_a, with_b)]
    revisions = question.revisions(a, b)
    runner.builds.announce_downloads(revisions)
    builds = runner.together(*map(runner.install, revisions, settings, own))
    answer = compare_cases(runner, question.workloads, *builds)
    answer.changes = with_causes(runner, question.workloads, answer.changes)
    return answer


@command(app)
def history(
    question: Question,
    runner: Runner,
    first: Annotated[str, typer.Option("--from", help=_REVISION)] = str(OLDEST),
    last: Annotated[str, typer.Option("--to", help=_REVISION)] = "latest",
) -> Answer:
    """Every step over the releases, worse and better, and which releases to avoid."""
    releases = spans.between(runner.builds.history, *question.revisions(first, last))
    runner.builds.announce_downloads(releases)
    return sweep(runner, question.workloads, releases)


@command(app, without=["plot"])
def bisect(
    question: Question,
    runner: Runner,
    good: Rev,
    bad: Rev,
    metric: Followed = None,
    upstream: Upstream = True,
) -> Answer:
    """The first bad release, then the layer, then the commit. It finds fixes too."""
    own = [
        each
        for workload in question.workloads
        for each in (*workload.metrics, *workload.program_metrics)
    ]
    known = {each.name: each for each in (*own, RESULT, STATUS)}
    wanted = STATUS if metric == "crash" else known.get(metric or "")
    if metric and not wanted:
        raise JaxwatchError(f"--metric {metric} is unknown here. Use: {', '.join(known)}.")
    releases = spans.between(runner.builds.history, *question.revisions(good, bad))
    runner.builds.announce_downloads(releases, 2 + math.ceil(math.log2(len(releases) - 1)))
    return find_culprit(runner, question.workloads, releases, wanted, upstream)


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
