"""Commands that hold the logic of the hosted workflows."""

from typing import Annotated, Literal

import typer

from jaxwatch.asv_plugin.publish import publish
from jaxwatch.cli.projects import own_project
from jaxwatch.cli.suite import Bench
from jaxwatch.report.plain_values import show_value
from jaxwatch.track import machines, results_branch, unrecorded
from jaxwatch.track.results_branch import HOSTED
from jaxwatch.track.run import RunOptions, record_revisions

app = typer.Typer()


@app.command()
def track(bench: Bench = None) -> None:
    """The scheduled run: add what is new to the record as 'github-hosted', and publish."""
    with own_project() as project, project.measuring_alone():
        machines.register_unsteady(HOSTED)
        options = RunOptions(bench, HOSTED, skips_successes=True, skips_failures=True)
        for revision in unrecorded.for_today(project):
            # A failure is recorded like any other result.
            record_revisions(project, [revision], options, show_value)
        project.store.save_benchmarks(project.suite.benchmarks)
        publish(project)


@app.command("results-branch")
def branch(
    action: Annotated[Literal["restore", "save"], typer.Argument(help="Take from it, or add.")],
) -> None:
    """Keep the results of 'github-hosted' on the branch 'results' of origin."""
    with own_project() as project:
        (results_branch.restore if action == "restore" else results_branch.save)(project)
