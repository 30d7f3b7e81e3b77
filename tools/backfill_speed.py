"""Times a backfill's own work over long histories, and takes its peak memory.

Usage: .venv/bin/python tools/backfill_speed.py

Nothing is measured: the whole suite's series get made-up values, with one step each. "Planning"
is from the range's name to the last job of pinning them all. "Every" hands out each commit, and
"resume" reads a stored result of the whole suite for every tenth.
"""

import json
import math
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from backfill_fixture import build
from backfill_project import Copy

from jaxwatch.analysis.backfill import Goal, Plan
from jaxwatch.asv_plugin import backfill, machine, orders, project, result_files, suite
from jaxwatch.asv_plugin.start import asv_project
from jaxwatch.builds.variants import Variant, oldest_first, variants_of
from jaxwatch.files import cache_dir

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
    with asv_project() as conf:
        benchmarks = suite.discover(conf)
        here = backfill.ThisMachine(conf, benchmarks, machine.claim(conf, None))
        began = time.monotonic()
        revisions = oldest_first(project.history(), "jax/main", with_start=True)
        variants = variants_of(project.history(), revisions)
        work = backfill.Work(conf, benchmarks, variants, here)
        jobs = play(work.plan(Goal()), list(work.series), len(variants))
        planning = time.monotonic() - began

        each = [Variant([revision], "") for revision in revisions]
        work = backfill.Work(conf, benchmarks, each, here)
        began = time.monotonic()
        play(work.plan(Goal(follows_changes=False, fills=True)), list(work.series), len(each))
        every = time.monotonic() - began

        store(conf, benchmarks, here.machine, [revision.commit for revision in revisions[::10]])
        began = time.monotonic()
        work.plan(Goal()).take()
        resume = time.monotonic() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(
        f"{len(revisions):7,} {planning:7.2f} s {every:4.1f} s {resume:5.1f} s {peak:9.0f} MB",
        end="",
    )
    print(f"   ({len(work.series)} series, {jobs} jobs)")


def play(plan: Plan, names: list[str], points: int) -> int:
    rng, jobs = random.Random(0), 0
    culprits = rng.sample(range(1, points), CULPRITS)
    steps = {name: rng.choice(culprits) for name in names}
    while job := plan.take():
        values = {name: 1e7 if job.points[-1] < steps[name] else 1e8 for name in job.series}
        spanned = [name for name in job.series if job.points[0] < steps[name] <= job.points[-1]]
        plan.finish(job, values, dict.fromkeys(spanned, (1e7, 1e8)))
        plan.jobs_left()
        jobs += 1
    return jobs


def store(conf: Any, benchmarks: Any, described: machine.Description, commits: list[str]) -> None:
    env_name, rows = orders.environment_of(conf).name, {}
    for name, benchmark in benchmarks.items():
        values = [1.0] * math.prod(map(len, benchmark["params"]))
        rows[name] = [values, benchmark["params"], benchmark["version"], 0, 1.0]
    for commit in commits:
        content = {
            **{"version": 2, "commit_hash": commit, "env_name": env_name, "date": 0},
            **{"python": "3.12", "params": described, "requirements": {}},
            **{"result_columns": result_files.COLUMNS, "results": rows},
        }
        folder = Path(conf.results_dir, described["machine"])
        result_files.locate(folder, commit, env_name)[0].write_text(json.dumps(content))


if __name__ == "__main__":
    time_here() if "--here" in sys.argv else main()
