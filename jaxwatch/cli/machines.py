"""Commands for long runs, on one machine or many."""

from pathlib import Path
from typing import Annotated

import typer

from jaxwatch.asv_plugin import backfill as backfilling
from jaxwatch.asv_plugin import shards, suite
from jaxwatch.asv_plugin.commands import measuring_alone
from jaxwatch.asv_plugin.merge import Merger
from jaxwatch.asv_plugin.start import asv_project, end_log_line
from jaxwatch.cli.suite import Bench
from jaxwatch.investigate.backfill import Budget
from jaxwatch.report.backfill import print_summary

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
    with asv_project() as conf:
        request = backfilling.Request(
            revisions,
            bench,
            machine,
            None if budget is None else Budget.parse(budget),
            every,
            None if shard is None else shards.parse(shard),
            scheduler,
        )
        with measuring_alone():
            summary = backfilling.backfill(conf, request)
        end_log_line()
        print()
        print_summary(summary)


@app.command()
def merge(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Other machines' folders of results.")
    ],
) -> None:
    """Add results from other machines. Exits with 1 after a conflict or a missing shard."""
    folders = [folder.absolute() for folder in folders]  # Before the current folder changes.
    with asv_project() as conf, measuring_alone():
        benchmarks = suite.discover(conf)
        merger = Merger(conf, benchmarks)
        merger.add_folders(folders)
        benchmarks.save()
        end_log_line()
    for problem in merger.problems:
        print(problem)
    print(f"Result files: {merger.changed} added or extended, {merger.unchanged} with nothing new.")
    raise typer.Exit(1 if merger.problems else 0)
