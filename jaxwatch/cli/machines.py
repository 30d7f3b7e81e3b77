"""Commands for long runs, on one machine or many."""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from jaxwatch.asv_plugin.console import clear_errors
from jaxwatch.cli.projects import own_project
from jaxwatch.cli.suite import Bench
from jaxwatch.errors import JaxwatchError
from jaxwatch.report import backfill as report
from jaxwatch.store import shards
from jaxwatch.store.merge import Merger
from jaxwatch.track.backfill import Backfill, Budget

log = logging.getLogger(__name__)
app = typer.Typer()


@app.command()
def backfill(
    revisions: Annotated[
        str, typer.Argument(metavar="RANGE", help="Such as jax/main~2000..jax/main.")
    ],
    bench: Bench = None,
    budget: Annotated[
        str | None,
        typer.Option(
            help="Commits with results (200), or time for this run (90m, 8h, 2d). What the "
            "changes leave of it goes to the widest gaps."
        ),
    ] = None,
    every: Annotated[bool, typer.Option("--every", help="Measure each commit.")] = False,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Measure on this Dask cluster, or scheduler file."),
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="K/N", help="Only the Kth of N parts of the range.")
    ] = None,
    machine: Annotated[
        str | None,
        typer.Option(
            "--machine",
            "-m",
            help="As for asv. With --scheduler or --shard, the hardware's name is appended.",
        ),
    ] = None,
) -> None:
    """Pin each change in a range to its commit, measuring as few commits as that takes."""
    if scheduler and Path(scheduler).is_file():  # Before the current folder changes.
        scheduler = str(Path(scheduler).resolve())
    with own_project() as project, project.measuring_alone():
        limit = None if budget is None else Budget.parse(budget)
        part = None if shard is None else shards.parse(shard)
        work = Backfill(project, revisions, bench, every, part)
        with work.workers(machine, scheduler) as workers:
            plan = work.plan(workers.machine, limit)
            log.info("%s", report.opening(work, plan, workers.machine["machine"]))
            seconds = (limit or Budget()).seconds
            is_complete = work.run(
                plan, workers, seconds, lambda now: log.info("%s", report.progress(work, now))
            )
        # A cluster's client may be no machine to measure on.
        causes = work.find_causes(plan, workers.machine) if is_complete and not scheduler else {}
    print()
    report.print_summary(work, plan, is_complete, causes)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def dask(
    context: typer.Context,
    role: Annotated[
        Literal["scheduler", "worker"], typer.Argument(help="Followed by Dask's own arguments.")
    ],
) -> None:
    """Start a Dask scheduler or worker that lets in only those who hold your cluster's key."""
    with clear_errors(2):
        try:
            from jaxwatch.track import cluster_key
        except ModuleNotFoundError as error:
            raise JaxwatchError(
                f"This needs Dask ({error}). Install it with: pip install -e '.[dask]'"
            ) from None
        if role == "scheduler":
            cluster_key.create_unless_valid()
        variables = cluster_key.variables_for_dask()
    # With --no-dashboard alone, Dask still listens for HTTP on every interface.
    private = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "dask", role, *private, *context.args]
    os.execve(sys.executable, command, variables)


@app.command()
def merge(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Other machines' folders of results.")
    ],
) -> None:
    """Add results from other machines. Exits with 1 after a conflict or a missing shard."""
    folders = [folder.absolute() for folder in folders]  # Before the current folder changes.
    with own_project() as project, project.measuring_alone():
        merger = Merger(project.store, project.suite.benchmarks)
        merger.add_folders(folders)
        project.store.save_benchmarks(project.suite.benchmarks)
    for problem in merger.problems:
        print(problem)
    print(f"Result files: {merger.changed} added or extended, {merger.unchanged} with nothing new.")
    raise typer.Exit(1 if merger.problems else 0)
