"""The options that set two sides apart or choose a metric, and the comparison they ask for."""

from collections.abc import Sequence
from typing import Annotated

import typer

from jaxwatch.cli.options import parse_settings, repeatable
from jaxwatch.cli.questions import Question
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.questions.culprit import needed_for
from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import RESULT, STATUS, Metric
from jaxwatch.model import Workload
from jaxwatch.workloads.members import OF_A_TEST, Members

Texts = list[str] | None
EnvA = Annotated[Texts, repeatable("--env-a", "NAME=VALUE", "On the first side only.")]
EnvB = Annotated[Texts, repeatable("--env-b", "NAME=VALUE", "On the second side only.")]
WithA = Annotated[Texts, repeatable("--with-a", "PACKAGE", "On the first side only.")]
WithB = Annotated[Texts, repeatable("--with-b", "PACKAGE", "On the second side only.")]
Later = Annotated[bool, typer.Option(help="Look for a later release that mends it.")]
Followed = Annotated[
    str | None, typer.Option(help="What to follow.", show_default="what got worst")
]


def install_and_compare(
    question: Question,
    runner: Runner,
    workloads: Sequence[Workload],
    names: Sequence[str],
    settings: Sequence[Texts],
    libraries: Sequence[Texts],
) -> Answer:
    """Install the two sides and compare them. Causes are found later, by `with_causes`.

    `names`, `settings` and `libraries` each hold what was typed for the first side and the second.
    """
    variables = list(map(parse_settings, settings))
    own = [question.case.libraries.of_one_side(texts or []) for texts in libraries]
    revisions = question.revisions(*names)
    runner.builds.announce_downloads(revisions)
    builds = runner.together(*map(runner.install, revisions, variables, own))
    return question.case.compare(runner, workloads, *builds)


def followed(
    workloads: Sequence[Workload], name: str | None
) -> tuple[list[Workload], Metric | None]:
    """What --metric leaves of the workloads, and that metric."""
    own = [each for w in workloads for each in (*w.metrics, *w.program_metrics)]
    own += OF_A_TEST if any(isinstance(each, Members) for each in workloads) else ()
    known = {each.name: each for each in (*own, RESULT, STATUS)}
    wanted = STATUS if name == "crash" else known.get(name or "")
    if name and not wanted:
        raise JaxwatchError(f"--metric {name} is unknown here. Use: {', '.join(known)}.")
    return [needed_for(wanted, each) for each in workloads], wanted
