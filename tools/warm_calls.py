"""Checks that asv's own loop and the probe agree on a warm call, by timing them alternately.

Usage: .venv/bin/python tools/warm_calls.py [REVISION]
"""

import statistics
import sys
from dataclasses import replace

from jaxwatch.analysis.paired import estimate
from jaxwatch.asv_plugin.console import end_line
from jaxwatch.cli.projects import own_project
from jaxwatch.investigate.runner import Runner, value_in
from jaxwatch.probe.reference import CaseRef
from jaxwatch.workloads.asv_script import PLAIN
from jaxwatch.workloads.suite import runner_id

PAIRS = 8
CASES = [
    r"\.Polyval\.time_run\((1|16)\)",
    r"\.NaiveScanGrad\.time_run\('lax'",
    r"\.UnrolledReturns\.time_run\('(lax|v2)'",
    r"\.StagedConstant\.time_run",
]


def main(name: str) -> None:
    with own_project() as project, Runner(project.builds) as runner:
        build, ratios = runner.install(project.history.resolve(name)), []
        end_line()
        for workload in project.suite.select(CASES).workloads():
            script = CaseRef(str(project.suite.folder), runner_id(workload.series[0]))
            ways = (replace(workload, case=script, task=PLAIN), workload)
            outcomes = [[runner.measure(way, build)[0] for way in ways] for _ in range(PAIRS)]
            times = [[value_in(each, "run_time") or 0.0 for each in pair] for pair in outcomes]
            found = estimate([(asvs, probes) for asvs, probes in times])
            spreads = [max(side) / min(side) for side in zip(*times, strict=True)]
            ratios.append(found.ratio)
            print(
                f"{workload.name}: the probe reads {found.ratio:.2f} times asv's loop. "
                "From process to process they vary {:.1f}-fold and {:.1f}-fold.".format(
                    *spreads[::-1]
                )
            )
        print(f"Median: {statistics.median(ratios):.2f}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "latest")
