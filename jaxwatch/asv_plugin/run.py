"""`asv run`: asv's own loop, with the revisions, the environment and the records made right."""

import copy
import logging
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asv import environment, runner, util
from asv.commands import run as asv_run
from asv.results import get_existing_hashes

from jaxwatch.asv_plugin import machine, project, result_files
from jaxwatch.asv_plugin.drift import DriftGauge, chosen_reference
from jaxwatch.asv_plugin.environment import JaxEnvironment
from jaxwatch.asv_plugin.project import history
from jaxwatch.asv_plugin.spawner import ProbeSpawner
from jaxwatch.asv_plugin.storage import NotedResults, without_local_paths
from jaxwatch.asv_plugin.unfinished import SavedAsItGoes, Unfinished
from jaxwatch.builds.revisions import Line
from jaxwatch.builds.venvs import identify
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import require_room
from jaxwatch.probe.process import Interpreter

log = logging.getLogger(__name__)

_run_as_asv_does = asv_run.Run.run


@dataclass(frozen=True)
class _Run:
    """What the functions that asv's loop calls back need to know about the command."""

    unfinished: Unfinished
    is_resumable: bool
    skips_whole_commits: bool
    stored: dict[str, list[Path]]  # By 8 digits. asv would list the folder twice for each commit.
    gauge: DriftGauge | None


_current: ContextVar[_Run | None] = ContextVar("run", default=None)


def run(conf: Any, range_spec: Any = None, *, pull: bool = True, **options: Any) -> int | None:
    conf = copy.copy(conf)
    if not pull:
        history().stay_offline()
    unfinished = Unfinished(range_spec, sorted(options.items()))
    environments = list(environment.get_environments(conf, options.get("env_spec")))
    if is_existing := environment.is_existing_only(environments):
        conf.branches = [options.get("set_commit_hash")]
    elif options.get("set_commit_hash"):
        raise JaxwatchError("--set-commit-hash is only for -E existing. Name the revision instead.")
    else:
        range_spec = _commits(conf, range_spec, options, unfinished)
    if range_spec == []:
        log.info("Nothing to measure.")
        return 0
    if options.get("quick"):  # As its help says. asv would store one call as the timing.
        log.info("Nothing is stored after --quick.")
        options["dry_run"] = True
    options["parallel"] = 1  # Or asv would install in other processes, and lose what they learnt.
    options["machine"] = machine.claim(conf, options.get("machine"))["machine"]

    stored: dict[str, list[Path]] = {}
    for path in result_files.in_folder(Path(conf.results_dir, options["machine"])):
        stored.setdefault(path.name[:8], []).append(path)
    # An existing environment may have been edited since the interruption.
    is_resumable = not (is_existing or options.get("dry_run"))
    skips_whole_commits = bool(options.get("skip_existing_commits"))
    reference = chosen_reference()
    gauge = DriftGauge(history(), project.environments(conf), reference) if reference else None
    token = _current.set(_Run(unfinished, is_resumable, skips_whole_commits, stored, gauge))
    try:
        status: int | None = _run_as_asv_does(conf, range_spec, pull=pull, **options)
    finally:
        _current.reset(token)
    unfinished.end()
    return status


def _commits(conf: Any, spec: Any, options: dict[str, Any], unfinished: Unfinished) -> Any:
    if spec in (None, "ALL", "NEW", "TAGS"):
        if history().upstream.git is None:  # Upstream joins only once it has been asked for.
            conf.branches = [name for name in conf.branches if name != Line.UPSTREAM.value]
        names = [Line.RELEASES.value] if spec == "TAGS" else conf.branches
        tips = [history().resolve(name).commit for name in names]  # Brings each up to date.
        if spec == "TAGS":  # asv would name each file by a tag's first 8 characters.
            return Line.RELEASES.value
        if spec == "NEW":
            # On this machine, as asv's help says. asv itself would count every machine's results.
            own = Path(conf.results_dir, machine.resolve_name(options.get("machine"), conf))
            measured = set(get_existing_hashes(str(own)))
            repo = asv_run.get_repo(conf)
            new = repo.get_new_branch_commits(names, measured)
            if period := options.get("date_period"):
                new = repo.filter_date_period(new, period, measured)
            # It goes newest first, so its first result would hide the rest from the next run.
            unfinished.commits = list(dict.fromkeys([*new, *unfinished.commits]))
            return unfinished.commits
        return spec or tips
    if spec == "EXISTING":
        return [
            commit for commit in get_existing_hashes(conf.results_dir) if history().find(commit)
        ]
    if isinstance(spec, str) and spec != "HEAD" and not spec.startswith("HASHFILE:"):
        return [revision.commit for revision in history().resolve_range(spec)]
    return spec


def run_benchmarks(benchmarks: Any, env: Any, results: SavedAsItGoes, **options: Any) -> None:
    if (current := _current.get()) and current.is_resumable:
        current.unfinished.note()
    if current and current.is_resumable and not options.get("run_rounds"):
        begun = current.unfinished.measured_in(results) & benchmarks.keys()
        done = {name for name in begun if results.covers(name, benchmarks)}
        results.errcode.update(dict.fromkeys(done & results.failures.keys(), 1))
        for _ in done:
            asv_run.log.step()
        if not (benchmarks := benchmarks.filter_out(done)):
            return
    if isinstance(env, JaxEnvironment):
        assert env.installed
        interpreter, packages = env.installed.interpreter, env.installed.packages
    else:
        interpreter = Interpreter(env._executable, ())
        try:
            packages = identify(interpreter)
        except BrokenRevision as error:
            raise JaxwatchError(
                f"{env._executable} is not ready for -E existing: {error}\n"
                "Install this project into it, which brings JAX too: pip install -e ."
            ) from None
    log.info("Running on %s", ", ".join(f"{name} {version}" for name, version in packages.items()))
    results.ran_on(packages)
    if current and current.gauge:
        results.drift += current.gauge.read()
    options["launch_method"] = ProbeSpawner(env, benchmarks, interpreter)
    runner.run_benchmarks(benchmarks, env, results=results, **options)
    for name in sorted(results.failures.keys() & benchmarks.keys()):
        log.warning("%s failed: %s", name, results.failures[name])


def skip_benchmarks(benchmarks: Any, env: JaxEnvironment, results: NotedResults) -> None:
    """Record a revision that cannot run, without erasing values from when it could."""
    require_room()
    log.warning("Recorded as failed, because %s", env.failure)
    results.install_failure = without_local_paths(env.failure)
    stored = results.get_result_keys(benchmarks)
    for name, benchmark in benchmarks.items():
        asv_run.log.step()
        if name not in stored:
            results.add_result(benchmark, runner.fail_benchmark(benchmark))
    results.errcode["install"] = 1  # Makes asv exit with 2, as after any failure.


def complete_results(results_dir: str, machine: str, commit: str) -> Iterator["_Complete"]:
    """The results that `-k` and its kin may skip."""
    current = _current.get()
    assert current
    for path in current.stored.get(commit[:8], ()):
        try:
            stored = SavedAsItGoes.load(str(path), machine)
        except util.UserError as error:
            log.warning("%s", error)
            continue
        is_cut_short = current.skips_whole_commits and current.unfinished.measured_in(stored)
        if stored.commit_hash == commit and not is_cut_short:
            yield _Complete(stored)


class _Complete:
    """Leaves out a benchmark with parameters that an earlier `-b` left out."""

    def __init__(self, stored: Any) -> None:
        self._stored = stored
        self.env_name, self.get_result_value = stored.env_name, stored.get_result_value

    def get_result_keys(self, benchmarks: Any) -> set[str]:
        return {name for name in benchmarks if self._stored.covers(name, benchmarks)}
