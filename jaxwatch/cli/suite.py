"""Commands on the suite's stored history, and on the gate's report."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from jaxwatch.asv_plugin.console import clear_errors, end_line
from jaxwatch.asv_plugin.publish import publish
from jaxwatch.cli.projects import any_project, own_project
from jaxwatch.errors import JaxwatchError
from jaxwatch.model import Line
from jaxwatch.report import gate_json, gate_markdown, terminal
from jaxwatch.report.gate_json import GateReport, Side
from jaxwatch.report.plain_values import show_value
from jaxwatch.report.regressions import as_json, as_text
from jaxwatch.report.regressions.listing import entries_of
from jaxwatch.store.timelines import timelines, unknown_releases
from jaxwatch.track import machines, unrecorded
from jaxwatch.track.confirm import Record
from jaxwatch.track.run import RunOptions, record_revisions
from jaxwatch.workloads.suite import FULL_TIER

app = typer.Typer()

# Both sides of two well-known regressions, and today's release.
TOUR_RELEASES = ("0.4.31", "0.4.33", "0.5.0", "0.5.1", "latest")
# Confirming a step takes a dozen pairs of processes, and these are the quick ones.
TOUR_CONFIRMED = (
    r"\.Polyval\.time_run\(1\)",
    r"\.UnrolledReturns\.track_(hlo_chars|temp_bytes)\('lax'",
)
TOUR_CONFIRMED_FROM = 3
TOUR_BENCHMARKS = (
    *TOUR_CONFIRMED,
    r"\.PolyvalFirstCall\.track_first_call_time\(1\)",
    r"\.UnrolledReturnsMemory\.peakmem_first_call\('lax', 64\)",
)

Bench = Annotated[
    list[str] | None, typer.Option("--bench", "-b", help="Only benchmarks that match this regex.")
]


@app.command()
def dashboard() -> None:
    """Measure a short selection on five releases, publish it, and say what changed."""
    with own_project() as project, project.measuring_alone():
        if project.config.library:
            raise JaxwatchError("This is a tour of JAX's own suite. Use asv run and asv publish.")
        *old, newest = map(project.history.resolve, TOUR_RELEASES)
        commits = [revision.commit for revision in (*old, newest)]
        options = RunOptions(TOUR_BENCHMARKS, skips_successes=True)
        # The old ones are in the record already, and each neighbour of theirs is a download.
        all_ran = record_revisions(project, old, replace(options, in_pairs=False), show_value)
        all_ran &= record_revisions(project, [newest], options, show_value)
        machine = machines.own(project)
        confirmed = Record(project, project.suite.select(TOUR_CONFIRMED), machine, commits[:-1])
        confirmed.fill_in(TOUR_CONFIRMED_FROM)
        confirmed.blame(lambda _: True)
        tour = Record(project, project.suite.select(TOUR_BENCHMARKS), machine, commits)
        publish(project)
        end_line()
        print()
        terminal.print_differences(tour.differences())
        site = project.config.html_dir
        print(f"\nThe site is in {site}. To see it: .venv/bin/asv preview --browser")
        print(f"What '{machine['machine']}' measured has joined the record there.")
        if not all_ran:
            raise JaxwatchError("Some benchmarks failed. Their reasons are further up.")


@app.command()
def confirm(
    bench: Bench = None,
    machine: Annotated[
        str | None, typer.Option("--machine", "-m", help="At the revisions of this machine.")
    ] = None,
    at_least: Annotated[
        float, typer.Option(min=1, help="Only where stored values differ by this factor.")
    ] = 1,
) -> None:
    """Fill in the pairs that older results lack, and find the cause of each step."""
    with own_project() as project, project.measuring_alone():
        record = Record.of_machine(project, project.suite.select(bench, FULL_TIER), machine)
        record.fill_in(at_least)
        record.settle()
        end_line()
        terminal.print_differences(record.differences())


@app.command()
def regressions(
    whole: Annotated[
        bool, typer.Option("--all", help="The fixed ones, indicators and slow creep too.")
    ] = False,
    is_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    machine: Annotated[
        str | None,
        typer.Option("--machine", "-m", help="Only those at revisions that this machine measured."),
    ] = None,
    post: Annotated[
        bool, typer.Option("--post", help="Keep one issue for each, in a GitHub workflow.")
    ] = False,
) -> None:
    """List the record's open regressions, the most harmful first. It measures nothing."""
    with own_project() as project:
        project.history.stay_offline()
        store = project.store
        if not (results := list(store.results())) or (machine and machine not in store.machines()):
            raise JaxwatchError(
                f"There are no results{f' of the machine {machine!r}' if machine else ''}. "
                "Measure some first, with 'asv run'."
            )
        benchmarks = store.require_benchmarks()
        found = timelines(store, project.history, results, benchmarks, project.is_steady)
        if unknown := unknown_releases(project.history, results):
            raise JaxwatchError(
                f"There are results of jax {', '.join(map(str, unknown))}, which neither the "
                "manifest nor the package index lists, so the list would be incomplete. "
                "Connect to an index that has it, or update jaxwatch."
            )
        own = {result.commit for result in results if machine in (None, result.machine)}
        chosen = [e for e in entries_of(found, own) if whole or post or e[0].is_open]
        if post:
            from jaxwatch.report.github import post_issues
            from jaxwatch.report.site.about import releases_of

            done = post_issues(chosen, releases_of(project))
            print("\n".join(done) or "Every issue is up to date.")
        elif is_json:
            print(json.dumps(as_json.as_json(chosen, found, benchmarks), indent=2))
        else:
            as_text.print_regressions(chosen, found, benchmarks, whole)


@app.command()
def releases(
    update: Annotated[
        bool, typer.Option("--update", help="Append new releases to the manifest.")
    ] = False,
    only_new: Annotated[
        bool,
        typer.Option(
            "--unrecorded", help="Only the tags of those published after the record's last."
        ),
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
        if only_new:
            for revision in unrecorded.on_line(project, Line.RELEASES):
                print(revision.name)
            return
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
