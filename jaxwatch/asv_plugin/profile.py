"""`asv profile`. asv's own would see only the wait for the process that measures."""

import base64
import pstats
from dataclasses import replace
from pathlib import Path
from typing import Any

from asv.commands.asv_profiling import Profile, temp_profile

from jaxwatch.asv_plugin.console import end_line
from jaxwatch.asv_plugin.patches import ORIGINAL
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import write_whole
from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import RUN_TIME
from jaxwatch.project import Project
from jaxwatch.workloads.asv_script import PLAIN_TASKS
from jaxwatch.workloads.suite import FULL_TIER

_LINES_SHOWN = 40


def profile(project: Project, conf: Any, args: Any) -> Any:
    """Profiles what the benchmark measures: the lowering, the first call or the warm ones."""
    Profile.find_guis()
    if args.env_spec or (args.gui and args.gui not in Profile.guis):
        return ORIGINAL["asv profile"](conf, args)
    suite = project.suite.only([args.benchmark])
    suite = suite if suite.series else project.suite.select(f"^{args.benchmark}($|\\()", FULL_TIER)
    if len(suite.series) != 1:
        such = f", such as {suite.series[0].name}" if suite.series else ". docs/suite.md lists them"
        raise JaxwatchError(
            f"'{args.benchmark}' matches {len(suite.series)} benchmarks. Name one{such}."
        )
    (workload,), metric = suite.workloads(), suite.series[0].metric
    if workload.task in PLAIN_TASKS:
        return ORIGINAL["asv profile"](conf, args)
    part = "calls" if metric is RUN_TIME else "lowering" if metric.is_before_xla else "first_call"
    with Runner(project.builds) as runner:
        build = runner.install(project.history.resolve_any(args.revision or conf.branches[0]))
        (outcome,) = runner.measure(replace(workload, task=f"statistics_of_{part}"), build)
    if not isinstance(outcome, dict):
        raise JaxwatchError(f"{workload.name} does not run on {build.label}: {outcome}")
    content = base64.b64decode(outcome["statistics"])
    end_line()
    if args.output and not args.gui:
        return write_whole(Path(args.output), content)
    with temp_profile(content) as path:
        if args.gui:
            return Profile.guis[args.gui].open_profiler_gui(path)
        pstats.Stats(path).strip_dirs().sort_stats("cumulative").print_stats(_LINES_SHOWN)
    print("That is Python's part. For XLA's, use 'jaxwatch explain'.")
    return None
