"""`asv run`: asv's own loop, with the revisions, the environment and the records made right."""

import functools
import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from asv import environment, runner, util
from asv.console import log as asv_log
from asv.machine import Machine

from jaxwatch.asv_plugin.console import only_warnings
from jaxwatch.asv_plugin.environment import JaxEnvironment, libraries_for
from jaxwatch.asv_plugin.patches import ORIGINAL, patched
from jaxwatch.asv_plugin.repo import JaxRepo
from jaxwatch.asv_plugin.results import DoneView, RecordedResults
from jaxwatch.asv_plugin.serving import as_benchmarks, serving
from jaxwatch.asv_plugin.spawner import ProbeSpawner
from jaxwatch.builds.cache.venvs import identify
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import require_room
from jaxwatch.model import Line
from jaxwatch.probe.process import Interpreter
from jaxwatch.project import Project
from jaxwatch.store.results import Result
from jaxwatch.track import machines
from jaxwatch.track.assignments import Assignment
from jaxwatch.track.drift import DriftGauge
from jaxwatch.track.extension import Extension
from jaxwatch.track.neighbours import shared_results
from jaxwatch.track.pairs import Samples
from jaxwatch.track.resume import Unfinished
from jaxwatch.workloads.suite import Suite

log = logging.getLogger(__name__)


def run(
    project: Project,
    range_spec: Any = None,
    *,
    pull: bool = True,
    in_pairs: bool = True,
    **options: Any,
) -> Any:
    """Measures and stores, with the options of asv's `Run.run`. Returns the exit status."""
    if (setting := os.environ.get("JAXWATCH_PAIRS") or "1") not in ("0", "1"):
        raise JaxwatchError(f"JAXWATCH_PAIRS={setting} is unknown. Use 0 for plain values only.")
    if not pull:
        project.history.stay_offline()
    unfinished = Unfinished(project.state, range_spec, sorted(options.items()))
    with serving(project) as conf:
        environments = list(environment.get_environments(conf, options.get("env_spec")))
        if is_existing := environment.is_existing_only(environments):
            conf.branches = [options.get("set_commit_hash")]
        elif options.get("set_commit_hash"):
            raise JaxwatchError(
                "--set-commit-hash is only for -E existing. Name the revision instead."
            )
        else:
            range_spec = _commits(project, conf, range_spec, options, unfinished)
        if range_spec == []:
            log.info("Nothing to measure.")
            return 0
        if options.get("quick"):  # As its help says. asv would store one call as the timing.
            log.info("Nothing is stored after --quick.")
            options["dry_run"] = True
        options["parallel"] = 1  # Or asv would install in other processes, which are lost to us.
        vars(machine := Machine()).update(
            described := machines.claim(project, options.get("machine"))
        )
        reference = os.environ.get("JAXWATCH_REFERENCE")
        gauge = DriftGauge(project.builds, reference) if reference else None
        suite = project.suite.select(options.get("bench"))
        is_stored = not options.get("dry_run") and (
            options.get("set_commit_hash") or not is_existing
        )

        def results_to_skip(_: str, name: str, commit: str) -> Iterator[DoneView]:
            for stored in project.store.results(name, commit):
                if not (options.get("skip_existing_commits") and unfinished.measured_in(stored)):
                    yield DoneView(stored, project)

        # An existing environment may have been edited since the interruption.
        is_resumable = not (is_existing or options.get("dry_run"))
        extension = None
        if in_pairs and setting == "1" and is_resumable:
            extension = Extension(project, suite, described, unfinished.since)
            if isinstance(range_spec, list) and not options.get("steps"):
                range_spec = extension.plan(range_spec)
        measurer = _Measurer(suite, unfinished if is_resumable else None, gauge, extension)
        places = project.history.places() if is_stored else {}

        def measure(*arguments: Any, **options: Any) -> None:
            if is_stored:  # Only now, or a run that measures nothing would use up the warning.
                suite.begin_run()
                project.store.save_benchmarks(suite.benchmarks)
            measurer.measure(*arguments, **options)

        with patched(
            load_machine=lambda **_: machine,
            new_results=functools.partial(RecordedResults, project, places),
            run_benchmarks=measure,
            skip_benchmarks=_record_as_broken,
            results_to_skip=results_to_skip,
        ):
            status = ORIGINAL["run"](conf, range_spec, pull=pull, **options)
        if extension:
            extension.settle(range_spec if isinstance(range_spec, list) else [])
    unfinished.end()
    return status


def record_commit(project: Project, assignment: Assignment, samples: Samples) -> None:
    """One quiet turn of the loop of `asv run`, for a backfill."""
    suite, commit = project.suite.only(set(assignment.series)), str(assignment.commit)
    places = {} if assignment.place is None else {commit: assignment.place}
    with serving(project) as conf, only_warnings():
        (env,), repo = environment.get_environments(conf, None), JaxRepo(project)
        header = (commit, repo.get_date(commit), env.python, env.name, env.env_vars)
        results = RecordedResults(
            project, places, {**assignment.machine, "python": env.python}, {}, *header
        )
        results.load_data()
        try:
            env.install_project(conf, repo, commit)
        except util.ProcessError:
            _record_as_broken(as_benchmarks(conf, suite), env, results)
            results.save()
        else:
            _Measurer(suite).measure(as_benchmarks(conf, suite), env, results, samples)


def _commits(
    project: Project, conf: Any, spec: Any, options: dict[str, Any], unfinished: Unfinished
) -> Any:
    history = project.history
    if spec in (None, "ALL", "NEW", "TAGS"):
        if history.upstream.git is None:  # Upstream joins only once it has been asked for.
            conf.branches = [name for name in conf.branches if name != Line.UPSTREAM.value]
        names = [Line.RELEASES.value] if spec == "TAGS" else conf.branches
        names = [name or Line.RELEASES.value for name in names]
        tips = [history.resolve(name).commit for name in names]  # Brings each up to date.
        if spec == "TAGS":  # asv would name each file by a tag's first 8 characters.
            return Line.RELEASES.value
        if spec == "NEW":
            # By this machine's results, as asv's help says. A newcomer joins the shared record.
            own = machines.own(project, options.get("machine"))
            measured = _installed(project.store.results(own["machine"])) or _installed(
                shared_results(project, own["arch"])
            )
            repo = JaxRepo(project)
            new = repo.get_new_branch_commits(names, measured)
            if period := options.get("date_period"):
                new = repo.filter_date_period(new, period, measured)
            # With --steps, its first result would hide the rest from the next run.
            unfinished.commits = list(dict.fromkeys([*new, *unfinished.commits]))
            return unfinished.commits
        return spec or tips
    if spec == "EXISTING":
        return list(filter(history.find, {result.commit for result in project.store.results()}))
    if isinstance(spec, str) and spec != "HEAD" and not spec.startswith("HASHFILE:"):
        return [revision.commit for revision in history.resolve_range(spec)]
    return spec


def _installed(results: Iterable[Result]) -> set[str]:
    return {each.commit for each in results if not each.notes.get("install_failure")}


@dataclass(frozen=True)
class _Measurer:
    """What happens on each commit that could be installed."""

    suite: Suite
    unfinished: Unfinished | None = None
    gauge: DriftGauge | None = None
    extension: Extension | None = None

    def measure(
        self,
        benchmarks: Any,
        env: Any,
        results: RecordedResults,
        samples: Samples | None = None,
        **options: Any,
    ) -> None:
        if self.unfinished:
            self.unfinished.note()
        if self.unfinished and not options.get("run_rounds"):
            complete = DoneView(results.stored, results.project).get_result_keys(benchmarks)
            for name in (done := complete & self.unfinished.measured_in(results.stored)):
                results.errcode[name] = int(bool(results.stored.entries[name].failure))
                asv_log.step()
            if not (benchmarks := benchmarks.filter_out(done)):
                return
        packages = env.build.packages if isinstance(env, JaxEnvironment) else _identify(env)
        asv_log.info("Running on " + ", ".join(map(" ".join, packages.items())))
        if isinstance(env, JaxEnvironment) and env.build.revision.line is Line.UPSTREAM:
            asv_log.info("That jaxlib is a release, so XLA's later changes go untested.")
        results.ran_on(packages)
        for workload in self.suite.workloads():
            for name in benchmarks.keys() & {series.benchmark for series in workload.series}:
                results.libraries[name] = libraries_for(env, workload)
        if self.gauge:
            results.stored.notes["drift"] += self.gauge.read()
        if self.extension and isinstance(env, JaxEnvironment):
            samples = self.extension.compare(env.build.revision, benchmarks.keys())
        with patched(get_spawner=lambda *_, **__: ProbeSpawner(env, self.suite, samples)):
            runner.run_benchmarks(benchmarks, env, results=results, **options)
        if self.extension:
            self.extension.add(results.stored)
        for name, entry in sorted(results.stored.entries.items()):
            if entry.failure and name in benchmarks:
                log.warning("%s failed: %s", name, entry.failure)


def _identify(existing: Any) -> dict[str, str]:
    try:
        return identify(Interpreter(existing._executable, ()))
    except BrokenRevision as error:
        raise JaxwatchError(
            f"{existing._executable} is not ready for -E existing: {error}\n"
            "Install this project into it, which brings JAX too: pip install -e ."
        ) from None


def _record_as_broken(benchmarks: Any, env: JaxEnvironment, results: RecordedResults) -> None:
    """Records a revision that cannot run, without erasing values from when it could."""
    require_room()
    log.warning("Recorded as failed, because %s", env.failure)
    results.stored.notes["install_failure"] = results.without_local_paths(env.failure)
    stored = results.get_result_keys(benchmarks)
    for name, benchmark in benchmarks.items():
        asv_log.step()
        if name not in stored:
            results.add_result(benchmark, runner.fail_benchmark(benchmark))
    results.errcode["install"] = 1  # Makes asv exit with 2, as after any failure.
