"""Commands on the suite's stored history, and on the gate's report."""

from pathlib import Path
from typing import Annotated

import typer

from jaxwatch.asv_plugin.console import clear_errors, end_line
from jaxwatch.asv_plugin.publish import publish
from jaxwatch.asv_plugin.run import run
from jaxwatch.cli.projects import any_project, own_project
from jaxwatch.errors import JaxwatchError
from jaxwatch.report import gate_json, gate_markdown, terminal
from jaxwatch.report.gate_json import GateReport, Side
from jaxwatch.track.confirm import StoredSteps
from jaxwatch.workloads.suite import FULL_TIER

app = typer.Typer()

# Both sides of two well-known regressions, and today's release.
TOUR_RELEASES = ("0.4.31", "0.4.33", "0.5.0", "0.5.1", "latest")
# Confirming a step takes a dozen pairs of processes, and these are the quick ones.
TOUR_CONFIRMED = (
    r"\.Polyval\.time_run\(1\)",
    r"\.UnrolledReturns\.track_(hlo_chars|temp_bytes)\('lax'",
)
TOUR_BENCHMARKS = (
    *TOUR_CONFIRMED,
    r"\.PolyvalFirstCall\.track_first_call_time\(1\)",
    r"\.UnrolledReturnsMemory\.peakmem_first_call\('lax', 64\)",
)

Bench = Annotated[
    list[str] | None, typer.Option("--bench", "-b", help="Only benchmarks that match this regex.")
]
MachineName = Annotated[str | None, typer.Option("--machine", "-m", help="As for asv.")]


@app.command()
def dashboard() -> None:
    """Measure a short selection on five releases, publish it, and say what changed."""
    with own_project() as project, project.measuring_alone():
        commits = [project.history.resolve(name).commit for name in TOUR_RELEASES]
        failed = run(project, commits, bench=TOUR_BENCHMARKS, skip_successful=True)
        StoredSteps(project, project.suite.select(TOUR_CONFIRMED), None, commits).confirm()
        stored = StoredSteps(project, project.suite.select(TOUR_BENCHMARKS), None, commits)
        publish(project)
        end_line()
        print()
        terminal.print_steps(stored.steps())
        site = project.config.html_dir
        print(f"\nThe site is in {site}. To see it: .venv/bin/asv preview --browser")
        print(f"These results are those of '{stored.machine}', in the menu under its header.")
        if failed:
            raise JaxwatchError("Some benchmarks failed. Their reasons are further up.")


@app.command()
def confirm(
    bench: Bench = None,
    machine: MachineName = None,
    at_least: Annotated[
        float, typer.Option(min=1, help="Leave timed steps under this factor for later.")
    ] = 1,
    stand_in: Annotated[
        bool, typer.Option("--stand-in", help="Judge another machine's steps on this hardware.")
    ] = False,
) -> None:
    """Measure both sides of each stored step alternately, and keep its verdict and its cause."""
    with own_project() as project, project.measuring_alone():
        stored = StoredSteps(project, project.suite.select(bench, FULL_TIER), machine)
        stored.confirm(at_least, stand_in)
        end_line()
        terminal.print_steps(stored.steps())


@app.command()
def releases(
    update: Annotated[
        bool, typer.Option("--update", help="Append new releases to the manifest.")
    ] = False,
) -> None:
    """List the tracked JAX releases."""
    with clear_errors(2), any_project() as project:
        if update:
            added = project.history.catalog.update_manifest()
            end_line()
            print(f"Added to the manifest: {', '.join(r.tag for r in added) or 'nothing'}.")
            return
        history = project.history
        history.catalog.refresh()
        end_line()
        rows = [
            (release.tag, commit[:8], f"{release.date:%Y-%m-%d}", str(release.parent or "-"))
            for commit, release in sorted(
                history.release_line.releases.items(), key=lambda item: item[1].version
            )
        ]
        terminal.print_table(("Release", "Hash", "Published", "Follows"), rows)


@app.command()
def comment(
    report: Annotated[Path, typer.Argument(help="A report.json from asv continuous.")],
    post: Annotated[bool, typer.Option("--post", help="Post it, in a workflow_run job.")] = False,
) -> None:
    """Check a gate report that came from elsewhere, and turn it into a pull-request comment."""
    with clear_errors(2):
        if not post:
            print(gate_markdown.render(gate_json.load(report)), end="")
            return
        from jaxwatch.report.github import post_comment

        try:
            checked = gate_json.load(report)
        except JaxwatchError as error:  # Or an older verdict would stay up.
            checked = GateReport(
                "error", Side("main"), Side("HEAD"), "asv continuous main HEAD", str(error)
            )
        print(post_comment(gate_markdown.render(checked)))
