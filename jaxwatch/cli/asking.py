"""Registers and runs the commands on a case, and prints what is known if one is interrupted."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import typer

from jaxwatch.analysis.conclusion import NotCompared
from jaxwatch.asv_plugin.console import clear_errors, end_line
from jaxwatch.cli.options import SharedOptions
from jaxwatch.cli.progress_bar import showing_progress
from jaxwatch.cli.questions import Question
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.investigate import progress, remarks
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.comparison import INTERRUPTED
from jaxwatch.investigate.journal import mark_finished
from jaxwatch.investigate.rounds import OUT_OF_TIME
from jaxwatch.investigate.runner import Runner
from jaxwatch.probe import case_text
from jaxwatch.report import answer_json, answer_words

_RUNS_FOR_A_VERDICT = 3  # Of the user's code on each side, as the first estimate has it.
_EXIT_STATUS = {"worse": 1, "mixed": 1, "unknown": 2}


def command(
    app: typer.Typer, without: Sequence[str] = ()
) -> Callable[[Callable[..., Answer]], None]:
    """Register a command, which `_run` calls with the question and the runner.

    Its options are the fields of `SharedOptions` except those named in `without`, and the
    function's own parameters after the first two.
    """

    def add(ask: Callable[..., Answer]) -> None:
        own = list(inspect.signature(ask).parameters.values())[2:]
        context, case, *options = inspect.signature(SharedOptions).parameters.values()

        def entry(**typed: Any) -> None:
            arguments = {each.name: typed.pop(each.name) for each in own}
            request = SharedOptions(**typed)
            if "plot" not in without:
                request.default_plot = Path(f"{request.stem}-{ask.__name__}.png")
            _run(request, functools.partial(ask, **arguments))

        parameters = [context, case, *own, *(each for each in options if each.name not in without)]
        vars(entry)["__signature__"] = inspect.Signature(parameters)
        entry.__annotations__ = {each.name: each.annotation for each in parameters}
        app.command(ask.__name__, help=ask.__doc__)(entry)

    return add


def _run(request: SharedOptions, ask: Callable[[Question, Runner], Answer]) -> None:
    """Ask and print. It exits with 1 if anything got worse, and with 2 without a verdict."""
    output = sys.stdout
    # All but the answer goes to standard error, asv's log included.
    with contextlib.redirect_stdout(sys.stderr), clear_errors(2):
        try:
            question = Question(request)
            with question.runner() as runner:
                answer, is_interrupted = _asked(question, runner, ask)
                answer.notes += question.remarks(runner, answer)
                answer.left_out += [*remarks.on_mishaps(runner), *question.case.left_out()]
                answer.conditions = runner.builds.conditions
                if not is_interrupted:
                    question.add_stablehlo(runner, answer)
        except Exception as error:
            is_broken = isinstance(error, BrokenRevision)
            message = f"A revision cannot be measured: {error}" if is_broken else str(error)
            if request.as_json:
                print(answer_json.dump_error(message), file=output)
            if not isinstance(error, JaxwatchError | BrokenRevision | case_text.BadCase | OSError):
                raise
            raise JaxwatchError(message) from None
        with contextlib.redirect_stdout(output):
            question.print(answer)  # First, so that a file that cannot be written loses nothing.
        if is_interrupted:
            raise KeyboardInterrupt
        question.write_files(answer)
    sys.exit(0 if answer.question == "scale" else _EXIT_STATUS.get(answer.conclusion.verdict, 0))


def _asked(
    question: Question, runner: Runner, ask: Callable[[Question, Runner], Answer]
) -> tuple[Answer, bool]:
    """The answer, or after an interruption what is known so far, and whether it is that."""
    runner.on_verdict = _tell_first_verdict(runner)
    try:
        with showing_progress(progress.Estimate(_RUNS_FOR_A_VERDICT)):
            answer = ask(question, runner)
    except KeyboardInterrupt:
        if not (runner.answers and (runner.answers[0].comparisons or runner.answers[0].changes)):
            raise
        answer = runner.answers[0]
        goes_on = ". The same command goes on from here" * bool(runner.journal.folder)
        answer.left_out.insert(0, NotCompared("the rest", INTERRUPTED + goes_on))
        return answer, True
    if runner.journal.reused:
        answer.notes.append("It went on from what an earlier command measured within the hour.")
    # Where only the time for pairs ran out, the same command takes more.
    gaps = answer.conclusion.not_compared
    is_short = any(gap.matters and gap.of and gap.of.reason == OUT_OF_TIME for gap in gaps)
    if is_short and runner.journal.folder and answer.conclusion.verdict == "unknown":
        answer.notes.append("The same command goes on, with more pairs.")
    else:
        mark_finished(runner.journal, question.command)
    return answer, False


def _tell_first_verdict(runner: Runner) -> Callable[[Answer], None]:
    """Print the verdict on the question's two sides at once, since causes may take a while."""

    def tell(answer: Answer) -> None:
        if answer is runner.answers[0] and answer.changes:
            end_line()
            print(f"So far: {answer_words.headline(answer)}")

    return tell
