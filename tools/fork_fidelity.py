"""Checks that a forked process times a first call as a new interpreter does.

Usage: .venv/bin/python tools/fork_fidelity.py [REVISION ...]
"""

import sys

from jaxwatch.analysis.paired import estimate
from jaxwatch.asv_plugin.console import end_line
from jaxwatch.cli.projects import own_project
from jaxwatch.probe.client import Probe
from jaxwatch.probe.reference import CaseRef

PAIRS = 20
CASES = [
    r"PolyvalFirstCall.track_first_call_time\((1|128)\)",
    r"StaticIndexing.track_first_call_time\('elements'",
]


def main(names: list[str]) -> None:
    with own_project() as project:
        workloads = project.suite.select(CASES).workloads()
        for name in names:
            environment = project.builds.install(project.builds.of(project.history.resolve(name)))
            end_line()
            with (
                Probe(environment.interpreter, may_fork=False) as new,
                Probe(environment.interpreter) as fork,
            ):
                for workload in workloads:
                    found = estimate(
                        [first_calls(workload.case, new, fork, i) for i in range(PAIRS)]
                    )
                    print(
                        f"{name} {workload.name}: new interpreter {found.before * 1e3:.0f} ms, "
                        f"fork {found.after * 1e3:.0f} ms, paired ratio {found.ratio:.2f}"
                    )


def first_calls(case: CaseRef, new: Probe, fork: Probe, round_number: int) -> tuple[float, float]:
    order = [fork, new] if round_number % 2 else [new, fork]
    times = {probe: probe.measure(case, "first_call")["first_call_time"] for probe in order}
    return times[new], times[fork]


if __name__ == "__main__":
    main(sys.argv[1:] or ["0.4.31", "latest"])
