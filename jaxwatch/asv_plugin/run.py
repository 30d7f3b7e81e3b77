"""`asv run`: turns asv's options into revisions and settings for jaxwatch's own loop."""

import itertools
import logging
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from asv import util
from asv.commands.run import Run

from jaxwatch.asv_plugin.environment import existing_environment
from jaxwatch.asv_plugin.repo import JaxRepo
from jaxwatch.errors import JaxwatchError
from jaxwatch.model import Line, Revision, Series
from jaxwatch.project import Project
from jaxwatch.report.plain_values import show_value
from jaxwatch.store.results import Result
from jaxwatch.track import machines
from jaxwatch.track.neighbours import shared_results
from jaxwatch.track.plain_values import PlainValue, Sampling
from jaxwatch.track.recorder import ExistingEnvironment
from jaxwatch.track.resume import Unfinished
from jaxwatch.track.run import RunOptions, record_revisions

log = logging.getLogger(__name__)

_SOMETHING_FAILED = 2  # asv's exit status.


def run(project: Project, conf: Any, args: Any) -> int:
    """Measure and store the revisions that the arguments name, and return the exit status."""
    if args.no_pull:
        project.history.stay_offline()
    options = _options(args, existing_environment(conf, args.env_spec))
    unfinished = Unfinished(project.state, args.range, args.steps, args.date_period, options)
    revisions = _revisions(project, args, options.existing, unfinished)
    if args.bench == ["just-discover"]:
        project.store.save_benchmarks(project.suite.benchmarks)
        return 0
    if not revisions:
        log.info("Nothing to measure.")
        return 0
    seconds: dict[str, float] = defaultdict(float)

    def show(series: Series, value: PlainValue) -> None:
        show_value(series, value)
        seconds[series.benchmark] += value.seconds
        if value.output.strip() and (args.show_stderr or value.failure):
            log.warning("%s", value.output.strip())

    all_ran = record_revisions(project, revisions, options, show, unfinished)
    if args.durations:
        log.info("%s", Run.format_durations(seconds, args.durations))
    return 0 if all_ran else _SOMETHING_FAILED


def _options(args: Any, existing: ExistingEnvironment | None) -> RunOptions:
    if args.set_commit_hash and not existing:
        raise JaxwatchError("--set-commit-hash is only for -E existing. Name the revision instead.")
    if args.quick:  # One call is no timing.
        log.info("Nothing is stored after --quick.")
    if args.interleave_rounds:
        log.info("--interleave-rounds adds nothing: revisions are compared in alternating pairs.")
    sampling = Sampling(
        attributes=args.attribute or {},
        is_quick=args.quick,
        is_profiled=args.profile,
        keeps_samples=args.record_samples,
        appends_samples=args.append_samples,
    )
    return RunOptions(
        bench=args.bench,
        machine=args.machine,
        sampling=sampling,
        existing=existing,
        stores=not (args.dry_run or args.quick or (existing and not args.set_commit_hash)),
        skips_successes=args.skip_existing or args.skip_existing_successful,
        skips_failures=args.skip_existing or args.skip_existing_failed,
        skips_revisions=args.skip_existing_commits,
    )


def _revisions(
    project: Project, args: Any, existing: ExistingEnvironment | None, unfinished: Unfinished
) -> list[Revision]:
    """Return the revisions of the range, thinned out as --date-period and --steps ask."""
    history, repo = project.history, JaxRepo(project)
    if existing and args.range:
        raise JaxwatchError(
            "-E existing takes no range. Name its revision with --set-commit-hash instead."
        )
    if existing:
        return [history.resolve(args.set_commit_hash) if args.set_commit_hash else existing.jax]
    measured = _measured_commits(project, args.machine) if args.range == "NEW" else set()
    found = {each.commit: each for each in _named_by(project, args.range, measured)}
    commits = list(found)
    if args.date_period:
        commits = repo.filter_date_period(commits, args.date_period, measured)
    if args.range == "NEW":  # An interrupted run's own results would hide the rest from it.
        commits = unfinished.commits = list(dict.fromkeys([*commits, *unfinished.commits]))
    chosen = util.pick_n(commits, args.steps) if args.steps else commits
    return [found.get(commit) or repo.revision(commit) for commit in chosen]


def _named_by(project: Project, spec: str | None, measured: set[str]) -> list[Revision]:
    """Resolve a range, or one of asv's special words. NEW ends at the `measured` commits."""
    history = project.history
    if spec in (None, "ALL", "NEW", "TAGS"):
        configured = [None] if spec == "TAGS" else project.config.branches
        branches = [name or Line.RELEASES.value for name in configured]
        if history.upstream.git is None:  # Upstream joins only once it has been asked for.
            branches = [name for name in branches if name != Line.UPSTREAM.value]
        tips = [history.resolve(name) for name in branches]  # Brings each up to date.
        if spec is None:
            return tips
        lines = (JaxRepo(project).branch_revisions(name) for name in branches)
        return [
            revision
            for line in lines
            for revision in itertools.takewhile(lambda each: each.commit not in measured, line)
        ]
    assert spec
    if spec == "EXISTING":
        commits = sorted({result.commit for result in project.store.results()})
        return list(filter(None, map(history.find, commits)))
    if spec.startswith("HASHFILE:"):
        name = spec.removeprefix("HASHFILE:")
        listed = sys.stdin.read() if name == "-" else Path(name).read_text("utf-8-sig", "replace")
        return [history.resolve(word) for word in listed.split()]
    return [history.resolve(spec)] if spec == "HEAD" else history.resolve_range(spec)


def _measured_commits(project: Project, machine: str | None) -> set[str]:
    """Return this machine's, as asv's help says. A newcomer goes on from the shared record."""

    def installed(results: Iterable[Result]) -> set[str]:
        return {each.commit for each in results if not each.notes.get("install_failure")}

    own = machines.own(project, machine)
    return installed(project.store.results(own["machine"])) or installed(
        shared_results(project, own["arch"])
    )
