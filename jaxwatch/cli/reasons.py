"""Commands that go on from a regression: to its reason and a workaround, and to a reproducer."""

import ast
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from jaxwatch.asv_plugin.console import end_line
from jaxwatch.cli.options import Rev
from jaxwatch.cli.projects import own_project
from jaxwatch.cli.questions import Question, command
from jaxwatch.cli.sides import EnvA, EnvB, Followed, Later, WithA, WithB, compared, followed
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import write_whole
from jaxwatch.investigate import explaining, shrinking, workarounds
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.blame import with_causes
from jaxwatch.investigate.later import with_later_release
from jaxwatch.investigate.precedents import with_precedents
from jaxwatch.investigate.runner import Runner, environment_for
from jaxwatch.model import Comparison, Workload
from jaxwatch.probe.limits import ProbeFailure
from jaxwatch.probe.sandbox import protections
from jaxwatch.probe.sandbox.run import Access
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
    answer = compared(question, runner, workloads, (good, bad), (env_a, env_b), (with_a, with_b))
    changes = with_causes(runner, workloads, answer.changes)
    changes = explaining.with_costs(runner, workloads, changes, folder)
    # What else a setting costs is judged on all that the case offers.
    changes = explaining.with_workarounds(runner, question.workloads, changes, budget)
    if worst := explaining.worst_of(changes):
        found = with_precedents(question.project, [worst])[0]
        if later:
            found = with_later_release(runner, explaining.workload_of(worst, workloads), found)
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
    if any(each.case.owner for each in workloads):
        raise JaxwatchError("Only a file can be shrunk. Put this benchmark's function in a case.")
    if any(path == Path(each.case.path) for each in workloads):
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
    answer = compared(question, runner, workloads, (good, bad), (env_a, env_b), (with_a, with_b))
    worst = explaining.worst_of([c for c in answer.changes if wanted in (None, c.metric)])
    if not worst:
        answer.notes.append(f"Nothing got worse, so {output} was not written.")
        return answer
    workload = explaining.workload_of(worst, workloads)
    search = shrinking.Shrinking(runner, workload, worst)
    if not (found := search.run(budget)):
        raise JaxwatchError(
            f"No version was found that shows it and does not write {search.changed_files[0]}, so "
            f"{output} was not written. Raise --budget, or take that write out of the file."
            if search.changed_files
            else "It did not show again in fresh pairs. Try on a quieter machine. If the code "
            "needs the network, fetch its data first: its edited versions get none."
        )
    shrunk, change = found
    tree = ast.parse(shrunk.case.text)
    needed = standalone.metadata_for(tree, [*workload.requirements, *change.head.overrides])
    write_whole(path, text := standalone.with_ending(needed + shrunk.case.text, change.metric.name))
    question.go_on_with(path)
    question.workloads = [shrunk]
    changes = with_causes(runner, [shrunk], [change]) if question.has_report else [change]
    notes = [_in_plain_python(runner, shrunk, change, text)]
    if not search.is_finished:
        notes.append(f"The time ran out. Shrink {output} again to go on, or raise --budget.")
    if beside := [n for n in standalone.libraries_in(tree) if _is_beside(workload, n)]:
        notes.append(f"It still imports {', '.join(beside)} from beside the original.")
    return Answer("shrink", answer.builds, changes, notes=notes, files={"Reproducer": path})


def _in_plain_python(runner: Runner, workload: Workload, change: Comparison, text: str) -> str:
    case, printed = workload.case, []
    folders = (case.folder or str(Path(case.path).parent), str(Path(case.path).parent))
    for build in (change.base, change.head):
        environment = environment_for(runner.builds, build, workload)
        try:
            if isinstance(environment, ProbeFailure):
                raise environment
            done = environment.interpreter.run_users_code(
                *(case.path, *case.arguments),
                timeout=workload.timeout,
                access=Access(folders, replaced={case.path: text}),
                start_in=folders[0],
                variables={"PYTHONSAFEPATH": ""},
            )
            lines = (done.stderr if done.returncode else done.stdout).strip().splitlines()
            ending = f" (exit status {done.returncode})" if done.returncode else ""
            printed.append(f"on {build.label}, {''.join(lines[-1:])[:200]!r}{ending}")
        except ProbeFailure as failure:
            printed.append(f"on {build.label}, nothing, as {failure}")
    return f"Under plain Python it prints {', and '.join(printed)}."


def _is_beside(workload: Workload, module: str) -> bool:
    path = Path(workload.case.path).with_name(module)
    return path.is_dir() or path.with_suffix(".py").is_file()
