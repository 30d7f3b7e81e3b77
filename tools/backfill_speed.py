"""Times a backfill's own work over long histories, and takes its peak memory.

Usage: .venv/bin/python tools/backfill_speed.py

Nothing is measured: the whole suite's series get made-up values, with one step each. "Planning"
is from the range's name to the last job of pinning them all. "Every" hands out each commit, and
"resume" reads a stored result of the whole suite for every tenth.
"""

import math
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from backfill_fixture import build
from backfill_project import Copy

from jaxwatch.analysis.backfill import Plan
from jaxwatch.cli.projects import own_project
from jaxwatch.files import cache_dir
from jaxwatch.model import Build, Comparison
from jaxwatch.store.results import Entry, Result
from jaxwatch.track.backfill import Backfill

MACHINE = {"machine": "made-up", "arch": "none"}
SIZES = (2000, 4000, 8000, 16000)
CULPRITS = 50


def main() -> None:
    print("commits  planning  every  resume  peak memory")
    for count in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            build(Path(folder, "upstream"), count)
            copy = Copy(Path(folder), Path(folder, "upstream"), cache_dir())
            copy.env["JAXWATCH_JAX_REPO"] = str(Path(folder, "upstream"))
            done = subprocess.run(
                [sys.executable, Path(__file__).resolve(), "--here"],
                cwd=copy.root,
                env=copy.env,
                capture_output=True,
                text=True,
            )
            print(done.stderr or done.stdout.splitlines()[-1])


def time_here() -> None:
    with own_project() as project:
        project.suite.select()  # Discovery is not what is timed.
        began = time.monotonic()
        work = Backfill(project, "jax/main", None, every=False, shard=None)
        jobs = play(work.plan(MACHINE, None), work)
        planning = time.monotonic() - began

        work = Backfill(project, "jax/main", None, every=True, shard=None)
        began = time.monotonic()
        play(work.plan(MACHINE, None), work)
        every = time.monotonic() - began

        store(work, [stretch.revisions[0].commit for stretch in work.stretches[::10]])
    with own_project() as project:
        work = Backfill(project, "jax/main", None, every=True, shard=None)
        began = time.monotonic()
        work.plan(MACHINE, None).take()
        resume = time.monotonic() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(
        f"{len(work.stretches):7,} {planning:7.2f} s {every:4.1f} s {resume:5.1f} s {peak:9.0f} MB",
        end="",
    )
    print(f"   ({len(work.suite.series)} series, {jobs} jobs)")


def play(plan: Plan, work: Backfill) -> int:
    rng, jobs = random.Random(0), 0
    culprits = rng.sample(range(1, len(work.stretches)), CULPRITS)
    steps = {series.name: rng.choice(culprits) for series in work.suite.series}
    build = Build(work.stretches[0].revisions[0])
    confirmed = Comparison(work.suite.series[0], build, build, "regression", 1e7, 1e8, 10)
    while job := plan.take():
        values = {name: 1e7 if job.points[-1] < steps[name] else 1e8 for name in job.series}
        spanned = [name for name in job.series if job.points[0] < steps[name] <= job.points[-1]]
        plan.finish(job, values, dict.fromkeys(spanned, confirmed))
        plan.jobs_left()
        jobs += 1
    return jobs


def store(work: Backfill, commits: list[str]) -> None:
    entries = {}
    for name in {series.benchmark for series in work.suite.series}:
        version, params = (work.suite.benchmarks[name][key] for key in ("version", "params"))
        entries[name] = Entry(name, version, params, [1.0] * math.prod(map(len, params)))
    header = {"version": 2, "env_name": "jaxwatch-py3.12", "date": 0, "python": "3.12"}
    header |= {"params": MACHINE, "requirements": {}}
    for commit in commits:
        work.project.store.save(Result({**header, "commit_hash": commit}, entries))


if __name__ == "__main__":
    time_here() if "--here" in sys.argv else main()
