"""Commands on one case: a file of the user's, or a benchmark of the suite."""

import math
import re
from pathlib import Path
from typing import Annotated

import typer

from jaxwatch.analysis.answer import RESULT, STATUS, Answer
from jaxwatch.builds import spans
from jaxwatch.builds.catalog import OLDEST
from jaxwatch.cli.inquiry import Inquiry, Request, parse_settings, run
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate import scaling
from jaxwatch.investigate.changes import compare_cases, with_blame
from jaxwatch.investigate.guilt import find_guilty
from jaxwatch.investigate.lab import Lab
from jaxwatch.investigate.sweep import sweep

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

    def ask(_: Inquiry, lab: Lab) -> Answer:
        settings = [parse_settings(texts) for texts in (env_a, env_b)]
        revisions = [lab.history.resolve_jax(name) for name in (a, b)]
        lab.environments.announce_downloads(revisions)
        base, head = map(lab.new_side, revisions, settings)
        answer = compare_cases(lab.subjects, base, head)
        answer.changes = with_blame(lab.environments, lab.subjects, answer.changes, base, head)
        return answer

    run(Request(case, env, libraries, timeout, memory, report, as_json, size), ask)


@app.command()
def history(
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

    def ask(_: Inquiry, lab: Lab) -> Answer:
        releases = spans.releases_between(lab.history, *map(lab.history.resolve_jax, (first, last)))
        lab.environments.announce_downloads(releases)
        return sweep(lab, releases)

    plot = plot or _plot_name(case, "history")
    run(Request(case, env, libraries, timeout, memory, report, as_json, size, plot), ask)


@app.command()
def bisect(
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

    def ask(_: Inquiry, lab: Lab) -> Answer:
        known = dict.fromkeys([*(m for s in lab.subjects for m in s.metrics), RESULT, STATUS])
        wanted = STATUS if metric == "crash" else metric
        if wanted and wanted not in known:
            raise JaxwatchError(f"--metric {metric} is unknown here. Use: {', '.join(known)}.")
        releases = spans.releases_between(lab.history, *map(lab.history.resolve_jax, (good, bad)))
        lab.environments.announce_downloads(releases, 2 + math.ceil(math.log2(len(releases) - 1)))
        return find_guilty(lab, releases, wanted, upstream)

    run(Request(case, env, libraries, timeout, memory, report, as_json, size), ask)


@app.command()
def scale(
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

    def ask(inquiry: Inquiry, lab: Lab) -> Answer:
        chosen = re.split(r"\s*,\s*", sizes.strip()) if sizes else []
        if not all(re.fullmatch(r"[1-9]\d*", size) for size in chosen):
            raise JaxwatchError(f"--sizes {sizes} is not a list such as 10,100,1000.")
        ladders = inquiry.ladders([int(size) for size in chosen])
        found = list(dict.fromkeys(map(lab.history.resolve_jax, revisions or ["latest"])))
        lab.environments.announce_downloads(found)
        return scaling.scale(ladders, list(map(lab.side, found)), not (inquiry.file or chosen))

    plot = plot or _plot_name(case, "scale")
    run(Request(case, env, libraries, timeout, memory, report, as_json, plot=plot), ask)


def _plot_name(case: str, question: str) -> Path:
    stem = re.sub(r"\W+", "_", Path(case).name.removesuffix(".py")).strip("_")
    return Path(f"{stem}-{question}.png")
