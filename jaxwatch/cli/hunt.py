"""Commands that search generated programs for regressions."""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from jaxwatch.asv_plugin.console import clear_errors, end_line
from jaxwatch.builds.revisions import nightlies
from jaxwatch.cli.options import Env, Json, Memory, Rev, parse_settings
from jaxwatch.cli.progress_bar import showing_progress
from jaxwatch.cli.projects import any_project, own_project
from jaxwatch.cli.sides import EnvA, EnvB
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import write_unasked
from jaxwatch.investigate import progress, remarks
from jaxwatch.investigate.hunting import hunt as hunting
from jaxwatch.investigate.hunting import logbook
from jaxwatch.investigate.hunting.hunt import Hunt, Scope
from jaxwatch.investigate.hunting.reproducers import script_of
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Revision
from jaxwatch.project import Project, chosen_conditions
from jaxwatch.report import answer_json
from jaxwatch.report import hunt as report
from jaxwatch.track import hunts, machines
from jaxwatch.track.results_branch import HOSTED

app = typer.Typer()

Budget = Annotated[float, typer.Option(min=1, help="Seconds, after which nothing new is begun.")]
Programs = Annotated[int, typer.Option(min=1, help="How many to draw.")]
_EXIT_STATUS = {"worse": 1, "mixed": 1, "unknown": 2}


@app.command()
def hunt(
    a: Rev,
    b: Rev,
    budget: Budget = hunting.DEFAULT_SECONDS,
    seed: Annotated[int, typer.Option(help="Each gives other programs.")] = 0,
    programs: Programs = hunting.DEFAULT_PROGRAMS,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="For the reproducers.", show_default="hunt-A-B"),
    ] = None,
    resume: Annotated[bool, typer.Option(help="Keep what earlier hunts have measured.")] = True,
    record: Annotated[
        bool, typer.Option(help="In a project, add a hunt between two releases to the record.")
    ] = True,
    machine: Annotated[
        str | None, typer.Option("--machine", "-m", help="The name to record it under.")
    ] = None,
    env: Env = None,
    env_a: EnvA = None,
    env_b: EnvB = None,
    memory: Memory = None,
    as_json: Json = False,
) -> None:
    """What got worse from A to B? Searches thousands of generated programs."""
    printed, typed_in = sys.stdout, Path.cwd()
    # Only the answer goes to standard output.
    with contextlib.redirect_stdout(sys.stderr), clear_errors(2):
        try:
            folder = _checked(typed_in / (output or re.sub(r"[^\w.]+", "-", f"hunt {a} {b}")))
            settings = [parse_settings(env) | parse_settings(own) for own in (env_a, env_b)]
            with any_project(chosen_conditions(memory)) as project, project.measuring_alone():
                revisions = [project.history.resolve_jax(name) for name in (a, b)]
                nightlies.require_ahead((a, b), revisions)
                is_ours = record and typed_in.resolve().is_relative_to(project.root.resolve())
                if is_ours and machine:  # A faulty name is refused before all the work.
                    machines.claim(project, machine)
                found = _search(project, revisions, settings, Scope(seed, programs, budget), resume)
                if is_ours and hunts.belongs_in_the_record(project, *found.builds):
                    _record(project, found, machines.claim(project, machine))
            reproducers = _write_reproducers(found, folder)
        except (JaxwatchError, BrokenRevision, OSError) as error:
            prefix = "A revision cannot be measured: " * isinstance(error, BrokenRevision)
            if as_json:
                print(answer_json.dump_error(f"{prefix}{error}"), file=printed)
            raise JaxwatchError(f"{prefix}{error}") from None
    if as_json:
        print(report.dump(found, reproducers))
    else:
        report.print_hunt(found, reproducers)
    sys.exit(_EXIT_STATUS.get(found.conclusion.verdict, 0))


@app.command("hunt-new")
def hunt_new(
    budget: Budget = hunting.DEFAULT_SECONDS, programs: Programs = hunting.DEFAULT_PROGRAMS
) -> None:
    """The scheduled hunt: in a new release, as 'github-hosted'. It fills the tier 'found'."""
    with own_project() as project, project.measuring_alone():
        machines.register_unsteady(HOSTED)
        # A runner cannot commit its case files, so those of earlier runs come from the store.
        hunts.add_cases(project, (f for line in hunts.stored_hunts(project) for f in line.families))
        if pair := hunts.next_pair(project):
            found = _search(project, pair, [{}, {}], Scope(0, programs, budget), resume=True)
            _record(project, found, machines.claim(project, HOSTED))
            end_line()
            report.print_hunt(found, _write_reproducers(found, project.state / "hunt"))
        else:
            print("The newest release has been hunted in already.")


def _search(
    project: Project,
    revisions: Sequence[Revision],
    settings: Sequence[Mapping[str, str]],
    scope: Scope,
    resume: bool,
) -> Hunt:
    shared = dict(settings[0].items() & settings[1].items())  # For the releases between, too.
    with Runner(project.working_builds, settings=dict(sorted(shared.items()))) as runner:
        runner.builds.announce_downloads(revisions)
        base, head = runner.together(*map(runner.install, revisions, settings))
        hardware = machines.summary(machines.hardware())
        logbooks = logbook.folder_for(runner.builds, base, head, hardware)
        if not resume:
            shutil.rmtree(logbooks, ignore_errors=True)
        with showing_progress(progress.Estimate(runs_to_come=0)):
            found = hunting.hunt(runner, base, head, scope, logbooks)
        found.notes += remarks.on_revisions(project.history, found.builds)
        return found


def _record(project: Project, found: Hunt, machine: machines.Description) -> None:
    added = hunts.record(project, found, machine)
    note = f"The summary is in the record, under '{machine['machine']}'."
    if added:
        folder = os.path.relpath(added[0].parent, project.root)
        note += f" New case files in {folder}, which JAXWATCH_TIER=found tracks: {len(added)}."
    found.notes.append(note)


def _checked(folder: Path) -> Path:
    if folder.is_file() or not folder.parent.is_dir():
        raise JaxwatchError(f"Cannot write in {folder}. Name a folder in one that exists.")
    return folder


def _write_reproducers(found: Hunt, folder: Path) -> dict[str, Path]:
    return {
        family.name: write_unasked(folder / f"{family.name}.py", script_of(family).encode())
        for family in found.families
    }
