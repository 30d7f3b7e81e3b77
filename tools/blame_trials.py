"""Looks again for the cause of each of the record's timed steps that has none. It stores nothing.

Usage: JAXWATCH_JAX_REPO=CLONE .venv/bin/python tools/blame_trials.py

Each step is first compared on this machine, with today's workload of that name. The answers stay
in .asv/blame-trials.jsonl, so that a second call resumes.
"""

import json
import logging
from collections import Counter, defaultdict
from dataclasses import replace

from jaxwatch.cli.projects import own_project
from jaxwatch.investigate.blame import with_causes
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.runner import Runner
from jaxwatch.store.timelines import timelines
from jaxwatch.workloads.suite import FULL_TIER


def main() -> None:
    with own_project() as project:
        logging.getLogger("jaxwatch.investigate").setLevel(logging.WARNING)
        store, path = project.store, project.state / "blame-trials.jsonl"
        known = (store.results(), store.require_benchmarks(), project.is_steady)
        steps = defaultdict(list)
        for step in timelines(store, project.history, *known)[0].differences():
            # linear_scan's own choice of a method is neither layer's.
            if step.is_step and step.cause.layer == "unknown" and "'auto'" not in step.workload:
                steps[step.base.revision, step.head.revision].append(step)
        path.touch()
        done = {tuple(json.loads(line)[:2]) for line in path.read_text().splitlines()}
        for ends, own in sorted(steps.items(), key=lambda item: -len(item[1])):
            wanted = {s.series.name: s for s in own if (s.head.label, s.series.name) not in done}
            workloads = project.suite.select(None, FULL_TIER).only(wanted.keys()).workloads()
            with Runner(project.builds) as runner:
                for workload in workloads:
                    base, head = runner.install_together(*ends)
                    comparer = Comparer(runner, base, head, most_pairs=16)
                    found = [
                        c
                        if c.verdict == wanted[c.series.name].verdict
                        else replace(c, verdict="unchanged")
                        for c in comparer.compare([workload])
                    ]
                    for each in with_causes(runner, [workload], found):
                        cause = each.cause.layer if each.is_step else "not seen here"
                        row = [
                            each.head.label,
                            each.series.name,
                            cause,
                            each.ratio,
                            each.cause.evidence,
                        ]
                        print(*row, flush=True)
                        with path.open("a") as stream:
                            print(json.dumps(row), file=stream)
        counts = Counter(json.loads(line)[2] for line in path.read_text().splitlines())
        print(f"Of {sum(map(len, steps.values()))} steps: {dict(counts)}")


if __name__ == "__main__":
    main()
