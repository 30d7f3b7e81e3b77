"""A backfill's unit of work, which is the same here and on a cluster's worker."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asv import environment, util
from asv.benchmarks import Benchmarks
from asv.console import log as asv_log
from pydantic import TypeAdapter

from jaxwatch.analysis.findings import with_phases
from jaxwatch.asv_plugin import confirmations, project, run, suite
from jaxwatch.asv_plugin.confirmations import Confirmation
from jaxwatch.asv_plugin.machine import Description
from jaxwatch.asv_plugin.repo import JaxRepo
from jaxwatch.asv_plugin.unfinished import SavedAsItGoes
from jaxwatch.builds.backends import chosen_backend
from jaxwatch.errors import BrokenRevision
from jaxwatch.investigate.comparison import compare
from jaxwatch.investigate.subjects import open_side

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Order:
    commits: tuple[str, ...]  # One to measure, or two to measure alternately.
    series: tuple[str, ...]
    machine: Description


ORDER_JSON = TypeAdapter(Order)


def carry_out(conf: Any, benchmarks: Benchmarks, order: Order) -> None:
    """Leaves what it finds in the folder of results."""
    selected = _only(benchmarks, set(order.series))
    with _only_warnings():
        (_measure if len(order.commits) == 1 else _confirm)(conf, selected, order)


def environment_of(conf: Any) -> Any:
    (env,) = environment.get_environments(conf, None)
    return env


def _measure(conf: Any, benchmarks: Benchmarks, order: Order) -> None:
    """One turn of the loop of `asv run`, which would first discover the suite all over again."""
    (commit,), env, repo = order.commits, environment_of(conf), JaxRepo(conf.repo, "")
    params = {**order.machine, "python": env.python}
    date = repo.get_date(commit)
    results = SavedAsItGoes(params, {}, commit, date, env.python, env.name, env.env_vars)
    results.load_data(conf.results_dir)
    try:
        env.install_project(conf, repo, commit)
    except util.ProcessError:
        run.skip_benchmarks(benchmarks, env, results)
        results.save(conf.results_dir)
    else:
        run.run_benchmarks(benchmarks, env, results)


def _confirm(conf: Any, benchmarks: Benchmarks, order: Order) -> None:
    environments = project.environments(conf)
    old, new = map(project.history().resolve, order.commits)
    try:
        with open_side(environments, old) as base, open_side(environments, new) as head:
            findings = compare(suite.subjects_of(benchmarks), base, head, shortcut=False).findings
    except BrokenRevision as error:
        log.warning("%s and %s cannot be compared: %s", old.label, new.label, error)
        return
    versions = {s.name: s.benchmark["version"] for s in suite.selected_series(benchmarks)}
    backend = chosen_backend()
    found = [
        Confirmation(old.commit, new.commit, versions[finding.benchmark], finding, backend=backend)
        for finding in with_phases(findings)
        if finding.ratio is not None  # So that the next run tries again.
    ]
    confirmations.add(Path(conf.results_dir, order.machine["machine"]), found)


@contextlib.contextmanager
def _only_warnings() -> Iterator[None]:
    """A backfill says one line for each order. Downloads and installs still show."""
    talkers = [logging.getLogger(name) for name in (run.__name__, "jaxwatch.investigate")]
    for logger in talkers:
        logger.setLevel(logging.WARNING)
    asv_log.add = asv_log.info  # It would append "ok" to the last line, at any level.
    try:
        with asv_log.set_level(logging.WARNING):
            yield
    finally:
        del asv_log.add
        for logger in talkers:
            logger.setLevel(logging.NOTSET)


def _only(benchmarks: Benchmarks, names: set[str]) -> Benchmarks:
    wanted = [series for series in suite.selected_series(benchmarks) if series.name in names]
    narrowed = benchmarks.filter_out(benchmarks.keys() - {s.benchmark["name"] for s in wanted})
    for name, benchmark in narrowed.items():
        if benchmark["params"]:
            narrowed.benchmark_selection[name] = [
                series.index for series in wanted if series.benchmark is benchmark
            ]
    return narrowed
