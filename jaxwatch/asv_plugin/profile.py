"""`asv profile`. asv's own would see only the wait for the process that measures."""

import base64
import pstats
from pathlib import Path
from typing import Any

from asv.commands.asv_profiling import Profile, temp_profile

from jaxwatch.asv_plugin.console import end_line
from jaxwatch.asv_plugin.environment import existing_environment
from jaxwatch.asv_plugin.patches import ORIGINAL
from jaxwatch.builds.environments import Builds
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import write_whole
from jaxwatch.metrics import RUN_TIME
from jaxwatch.model import Line, Revision
from jaxwatch.probe.tasks import Task
from jaxwatch.project import Project
from jaxwatch.track.plain_values import PlainMeasurer, Sampling, joined_profile
from jaxwatch.workloads.suite import FULL_TIER, Suite

_LINES_SHOWN = 40


def profile(project: Project, conf: Any, args: Any) -> Any:
    """Profiles what the benchmark measures: the lowering, the first call or the warm ones."""
    Profile.find_guis()
    if args.gui and args.gui not in Profile.guis:  # asv lists them, or refuses the name.
        return ORIGINAL["asv profile"](conf, args)
    suite = project.suite.only([args.benchmark])
    suite = suite if suite.series else project.suite.select(f"^{args.benchmark}($|\\()", FULL_TIER)
    if len(suite.series) != 1:
        such = f", such as {suite.series[0].name}" if suite.series else ". docs/suite.md lists them"
        raise JaxwatchError(
            f"'{args.benchmark}' matches {len(suite.series)} benchmarks. Name one{such}."
        )
    existing = existing_environment(conf, args.env_spec)
    if existing and args.revision:
        raise JaxwatchError("-E existing profiles the JAX that it has. Leave out the revision.")
    name = args.revision or conf.branches[0] or Line.RELEASES.value
    revision = existing.jax if existing else project.history.resolve_any(name)
    try:
        content = _profile_of(
            suite, project.working_builds if existing else project.builds, revision
        )
    except BrokenRevision as error:
        raise JaxwatchError(f"{revision.label} cannot be profiled: {error}") from None
    end_line()
    if args.output and not args.gui:
        return write_whole(Path(args.output), content)
    with temp_profile(content) as path:
        if args.gui:
            return Profile.guis[args.gui].open_profiler_gui(path)
        pstats.Stats(path).strip_dirs().sort_stats("cumulative").print_stats(_LINES_SHOWN)
    print("That is Python's part. For XLA's, use 'jaxwatch explain'.")
    return None


def _profile_of(suite: Suite, builds: Builds, revision: Revision) -> bytes:
    """Return the profile of the suite's one series, in the format of cProfile."""
    (workload,), (series,) = suite.workloads(), suite.series
    with PlainMeasurer(builds, revision, suite, Sampling(is_profiled=True)) as measurer:
        if workload.task is Task.ASV:
            value = measurer.measure(series)
            content, reason = joined_profile([value]), value.failure or "it skipped itself"
        else:
            is_early = series.metric.is_before_xla
            cold = Task.CPROFILE_OF_LOWERING if is_early else Task.CPROFILE_OF_FIRST_CALL
            task = Task.CPROFILE_OF_CALLS if series.metric is RUN_TIME else cold
            (outcome,) = measurer.runner.measure(workload.doing(task), measurer.build)
            content, reason = base64.b64decode(outcome.get("statistics") or ""), outcome.reason
    if not content:
        raise JaxwatchError(f"{workload.name} does not run on {revision.label}: {reason}")
    return content
