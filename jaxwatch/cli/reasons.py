"""Commands that go on from a regression: to its reason and a workaround, and to a reproducer."""

import ast
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from jaxwatch.asv_plugin.console import end_line
from jaxwatch.cli.asking import command
from jaxwatch.cli.options import Rev
from jaxwatch.cli.projects import own_project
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
from jaxwatch.files import write_whole
from jaxwatch.investigate import progress
from jaxwatch.investigate.advice import explaining, workarounds
from jaxwatch.investigate.advice.later import with_later_release
from jaxwatch.investigate.advice.precedents import with_precedents
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.causes.blame import with_causes
from jaxwatch.investigate.questions import shrinking
from jaxwatch.investigate.runner import Runner, environment_for
from jaxwatch.model import Comparison, Workload
from jaxwatch.probe.outcome import Outcome, ProbeFailure
from jaxwatch.probe.sandbox import protections
from jaxwatch.probe.sandbox.run import Access
from jaxwatch.probe.subjects import Script, UsersFile
from jaxwatch.report import answer_text
from jaxwatch.track.explain_record import explain_open_regressions
from jaxwatch.workloads import standalone

app = typer.Typer()


def _explain_record(is_asked: bool) -> None:
    if not is_asked:
        return
    with own_project() as project, project.measuring_alone():
        count = 0
        for count, change in enumerate(explain_open_regressions(project), start=1):  # noqa: B007
            end_line()
            answer_text.print_explanation(change)
        print(f"\nRegressions newly explained: {count}. 'asv publish' puts them on the site.")
    sys.exit(0)


@command(app, without=["plot"])
def explain(
    question: Question,
    runner: Runner,
    good: Rev,
    bad: Rev,
    metric: Followed = None,
    budget: Annotated[
        float, typer.Option(min=0, help="Seconds for trying flags and options.")
    ] = workarounds.DEFAULT_SECONDS,
    later: Later = True,
    profiles: Annotated[
        Path | None, typer.Option(help="A folder for them.", show_default="CASE-profiles")
    ] = None,
    env_a: EnvA = None,
    env_b: EnvB = None,
    with_a: WithA = None,
    with_b: WithB = None,
    record: Annotated[
        bool,
        typer.Option(
            "--record",
            callback=_explain_record,
            is_eager=True,
            help="In place of all else: explain each open regression of the record, for the site.",
        ),
    ] = False,
) -> Answer:
    """Why is BAD slower, and what can be done today? Profiles, flags, the fix and the pin."""
    folder = question.output(profiles or Path(f"{question.stem}-profiles"), is_folder=True)
    workloads = followed(question.workloads, metric)[0]
    progress.expect(runs=15, other_seconds=budget)
    answer = install_and_compare(
        question, runner, workloads, (good, bad), (env_a, env_b), (with_a, with_b)
    )
    workloads = followed(question.workloads, metric)[0]  # Of tests, now those that changed.
    answer.changes = changes = with_causes(runner, workloads, answer.changes)
    changes = explaining.with_costs(runner, workloads, changes, folder)
    # What else a setting costs is judged on all that the case offers.
    changes = explaining.with_workarounds(runner, question.workloads, changes, budget)
    progress.expect(runs=6)
    if worst := explaining.worst_of(changes):
        found = with_precedents(question.project, [worst])[0]
        if later:
            workload = explaining.workload_of(worst, workloads)
            found = with_later_release(runner, workload, found, changes)
        changes = [found, *(each for each in changes if each is not worst)]
    files = {"Profiles": folder} if worst and folder.is_dir() else {}
    return replace(answer, question="explain", changes=changes, files=files)


@command(app, without=["plot"])
def shrink(
    question: Question,
    runner: Runner,
    good: Rev,
    bad: Rev,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .py file to write.")],
    metric: Followed = None,
    budget: Annotated[
        float, typer.Option(min=0, help="Seconds for trying smaller versions.")
    ] = shrinking.DEFAULT_SECONDS,
    is_trusted: Annotated[
        bool,
        typer.Option("--unprotected", help="Run edited code even where the system has no sandbox."),
    ] = False,
    env_a: EnvA = None,
    env_b: EnvB = None,
    with_a: WithA = None,
    with_b: WithB = None,
) -> Answer:
    """The smallest script that still shows what got worse. It runs without jaxwatch."""
    path, (workloads, wanted) = question.output(output), followed(question.workloads, metric)
    if not (file := workloads[0].subject.own_file) or len(workloads) > 1:
        raise JaxwatchError("Only a file can be shrunk. Put this benchmark's function in a case.")
    if path == Path(file.path):
        raise JaxwatchError("--output would replace the case file. Give it another name.")
    if (
        protections.chosen(runner.builds.conditions.sandbox) == protections.WEAKEST
        and not is_trusted
    ):
        raise JaxwatchError(
            "shrink runs edited versions of your code, and this system has no sandbox for them. "
            "One could change or delete a file outside its folder. Run this on Linux 6.2 or "
            "later, or accept that risk with --unprotected."
        )
    progress.expect(runs=6, other_seconds=budget)
    answer = install_and_compare(
        question, runner, workloads, (good, bad), (env_a, env_b), (with_a, with_b)
    )
    worst = explaining.worst_of([c for c in answer.changes if wanted in (None, c.metric)])
    if not worst:
        answer.notes.append(f"Nothing got worse, so {output} was not written.")
        return answer
    workload = explaining.workload_of(worst, workloads)
    search = shrinking.Shrinking(runner, workload, file, worst)
    if not (found := search.run(budget)):
        raise JaxwatchError(
            f"No version was found that shows it and does not write {search.changed_files[0]}, so "
            f"{output} was not written. Raise --budget, or take that write out of the file."
            if search.changed_files
            else "It did not show again in fresh pairs. Try on a quieter machine. If the code "
            "needs the network, fetch its data first: its edited versions get none."
        )
    shrunk, change = found
    smallest = shrunk.subject.own_file or file
    tree = ast.parse(smallest.text)
    needed = standalone.metadata_for(tree, [*workload.requirements, *change.head.overrides])
    write_whole(path, text := standalone.with_ending(needed + smallest.text, change.metric.name))
    question.go_on_with(path)
    question.workloads = [shrunk]
    changes = with_causes(runner, [shrunk], [change]) if question.has_report else [change]
    notes = [_in_plain_python(runner, shrunk, smallest.with_text(text), change)]
    if not search.is_finished:
        notes.append(f"The time ran out. Shrink {output} again to go on, or raise --budget.")
    if beside := [n for n in standalone.libraries_in(tree) if _is_beside(file, n)]:
        notes.append(f"It still imports {', '.join(beside)} from beside the original.")
    return Answer("shrink", answer.builds, changes, notes=notes, files={"Reproducer": path})


def _in_plain_python(
    runner: Runner, workload: Workload, file: UsersFile, change: Comparison
) -> str:
    """Run a reproducer as its reader will, on both sides, and say what it prints."""
    printed = []
    for build in (change.base, change.head):
        environment = environment_for(runner.builds, build, workload)
        try:
            if isinstance(environment, Outcome):
                raise ProbeFailure("error", environment.reason)
            done = environment.interpreter.run_users_code(
                *(file.path, *(file.arguments if isinstance(file, Script) else ())),
                timeout=workload.timeout,
                access=Access(file.folders, replaced={file.path: file.text}),
                start_in=file.start_in,
                variables={"PYTHONSAFEPATH": "", "JAX_TRACEBACK_FILTERING": "off"},
            )
            lines = (done.stderr if done.returncode else done.stdout).strip().splitlines()
            ending = f" (exit status {done.returncode})" if done.returncode else ""
            printed.append(f"on {build.label}, {''.join(lines[-1:])[:200]!r}{ending}")
        except ProbeFailure as failure:
            printed.append(f"on {build.label}, nothing, as {failure}")
    return f"Under plain Python it prints {', and '.join(printed)}."


def _is_beside(file: UsersFile, module: str) -> bool:
    path = Path(file.path).with_name(module)
    return path.is_dir() or path.with_suffix(".py").is_file()
