"""`asv run`: asv's own loop, with the revisions, the environment and the records made right."""

import copy
import logging
from collections.abc import Iterator
from typing import Any

from asv import environment, runner
from asv.commands import run as asv_run
from asv.results import get_existing_hashes

from jaxwatch.asv_plugin.environment import JaxEnvironment
from jaxwatch.asv_plugin.project import history
from jaxwatch.asv_plugin.spawner import ProbeSpawner
from jaxwatch.asv_plugin.storage import NotedResults, without_local_paths
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.history.environments import identify
from jaxwatch.history.revisions import Line
from jaxwatch.probe.process import Interpreter

log = logging.getLogger(__name__)

_run_as_asv_does = asv_run.Run.run
_stored_as_asv_reads = asv_run.iter_results_for_machine_and_hash


def run(conf: Any, range_spec: Any = None, *, pull: bool = True, **options: Any) -> int | None:
    conf = copy.copy(conf)
    if not pull:
        history().stay_offline()
    if environment.is_existing_only(
        list(environment.get_environments(conf, options.get("env_spec")))
    ):
        conf.branches = [options.get("set_commit_hash")]
    elif options.get("set_commit_hash"):
        raise JaxwatchError("--set-commit-hash is only for -E existing. Name the revision instead.")
    else:
        range_spec = _commits(conf, range_spec)
    if range_spec == []:
        log.info("Nothing to measure.")
        return 0
    if options.get("quick"):  # As its help says. asv would store one call as the timing.
        log.info("Nothing is stored after --quick.")
        options["dry_run"] = True
    options["parallel"] = 1  # Or asv would install in other processes, and lose what they learnt.
    return _run_as_asv_does(conf, range_spec, pull=pull, **options)


def _commits(conf: Any, spec: Any) -> Any:
    if spec in (None, "ALL", "NEW", "TAGS"):
        if history().upstream.git is None:  # Upstream joins only once it has been asked for.
            conf.branches = [name for name in conf.branches if name != Line.UPSTREAM.value]
        names = [Line.RELEASES.value] if spec == "TAGS" else conf.branches
        tips = [history().resolve(name).commit for name in names]  # Brings each up to date.
        if spec == "TAGS":  # asv would name each file by a tag's first 8 characters.
            return Line.RELEASES.value
        if spec == "NEW":
            measured = get_existing_hashes(conf.results_dir)
            return spec if asv_run.get_repo(conf).get_new_branch_commits(names, measured) else []
        return spec or tips
    if spec == "EXISTING":
        return [
            commit for commit in get_existing_hashes(conf.results_dir) if history().find(commit)
        ]
    if isinstance(spec, str) and spec != "HEAD" and not spec.startswith("HASHFILE:"):
        return [revision.commit for revision in history().resolve_range(spec)]
    return spec


def run_benchmarks(benchmarks: Any, env: Any, results: NotedResults, **options: Any) -> None:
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
    options["launch_method"] = ProbeSpawner(env, benchmarks, interpreter)
    runner.run_benchmarks(benchmarks, env, results=results, **options)
    for name in sorted(results.failures.keys() & benchmarks.keys()):
        log.warning("%s failed: %s", name, results.failures[name])


def skip_benchmarks(benchmarks: Any, env: JaxEnvironment, results: NotedResults) -> None:
    """Record a revision that cannot run, without erasing values from when it could."""
    log.warning("Recorded as failed, because %s", env.failure)
    results.install_failure = without_local_paths(env.failure)
    stored = results.get_result_keys(benchmarks)
    for name, benchmark in benchmarks.items():
        asv_run.log.step()
        if name not in stored:
            results.add_result(benchmark, runner.fail_benchmark(benchmark))
    results.errcode["install"] = 1  # Makes asv exit with 2, as after any failure.


def complete_results(results_dir: str, machine: str, commit: str) -> Iterator["_Complete"]:
    return map(_Complete, _stored_as_asv_reads(results_dir, machine, commit))


class _Complete:
    """What `-k` may skip: not a benchmark with parameters that an earlier `-b` left out."""

    def __init__(self, stored: NotedResults) -> None:
        self._stored = stored
        self.env_name, self.get_result_value = stored.env_name, stored.get_result_value

    def get_result_keys(self, benchmarks: Any) -> set[str]:
        return {
            name
            for name in self._stored.get_result_keys(benchmarks)
            if self._stored.unmeasured_among(benchmarks[name]).isdisjoint(
                benchmarks.benchmark_selection[name] or ()
            )
        }
