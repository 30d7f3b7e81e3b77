"""Measures how fast and how well the record grows, on throw-away clones of HEAD.

Usage: .venv/bin/python tools/record_trials.py next|chain|twice [--every N]

next    The newest release joins the committed record, from a machine that it has never seen.
chain   The last 12 releases, the later half under load and as another machine. Then ten pairs that
        are no neighbours are compared afresh, and held against the record's answer.
twice   One release under two names, as two commits of the project with the same scans.

--every N takes only each Nth timed workload. The clones stay in .asv/record-trials, so that a
second call resumes. Delete that folder to start again.
"""

import argparse
import contextlib
import json
import math
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from jaxwatch.builds.git import Git
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Line
from jaxwatch.project import CONFIG_FILE, Config, Project
from jaxwatch.store.timelines import Timeline, timelines
from jaxwatch.workloads.suite import Suite

ROOT = Path(__file__).resolve().parents[1]
ASV = str(Path(sys.executable).with_name("asv"))
RELEASES, FRESH_PAIRS = 12, 10


def next_release(every: int) -> None:
    root = clone("next", with_record=True)
    start, pairs_ended = time.monotonic(), None
    command = [ASV, "run", "latest^!", "--machine", "newcomer"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as run:
        for line in run.stdout or ():
            if re.search("Finding the cause|Comparing.* in [0-9]+ series", line):
                pairs_ended = pairs_ended or time.monotonic()
    end = time.monotonic()
    joined = (pairs_ended or end) - start
    print(f"Joined after {joined:.0f} s, and settled after {end - start:.0f} s: {run.returncode}")
    subprocess.run([ASV, "publish"], cwd=root, check=True, stdout=subprocess.DEVNULL)
    print("The last columns:", *(build.label for build in timeline_in(root).builds[-3:]))


def chain(every: int) -> None:
    root = clone("chain", with_record=False)
    project = opened(root)
    suite, releases = timed(project, every), project.history.oldest_first(Line.RELEASES)[-RELEASES:]
    for number, release in enumerate(releases):
        is_loaded = number >= RELEASES // 2
        with load() if is_loaded else contextlib.nullcontext():
            record(root, release.name, "loaded" if is_loaded else "quiet", suite)
    edges = [(a, b) for a in range(RELEASES) for b in range(a + 2, RELEASES)]
    timeline, inside, widths, opposite = timeline_in(root), [], [], 0
    for low, high in random.Random(0).sample(edges, FRESH_PAIRS):
        path = root / f"fresh-{low}-{high}.json"
        if not path.exists():
            with Runner(project.builds) as runner:
                base, head = runner.install_together(releases[low], releases[high])
                found = Comparer(runner, base, head, shortcut=False).compare(suite.workloads())
            path.write_text(json.dumps({c.series.name: (c.verdict, c.ratio) for c in found}))
        fresh = json.loads(path.read_text())
        for row in timeline.rows:
            verdict, ratio = fresh[row.series.name]
            stated = row.between(timeline.builds[low], timeline.builds[high])
            if ratio and stated and stated.ratio and stated.interval:
                is_near = max(ratio / stated.ratio, stated.ratio / ratio) <= 1.1
                inside.append(is_near or stated.interval[0] <= ratio <= stated.interval[1])
                widths.append(math.sqrt(stated.interval[1] / stated.interval[0]))
                opposite += {verdict, stated.verdict} == {"regression", "improvement"}
    print(
        f"{len(suite.series)} series. Inside the interval or within 10%: {sum(inside)} of "
        f"{len(inside)}. Median interval: {statistics.median(widths) - 1:.1%} each way. "
        f"Opposite verdicts: {opposite}. Disagreements: {len(timeline.disagreements())}."
    )


def twice(every: int) -> None:
    root = clone("twice", with_record=False)
    git = Git(root)
    if git.subject(git.text("rev-parse", "HEAD")) != "Again":
        identity = ("-c", "user.name=trial", "-c", "user.email=trial@invalid")
        git.run(*identity, "commit", "--quiet", "--allow-empty", "-m", "Again")
    project = opened(root)
    suite = project.suite.select() if every == 1 else timed(project, every)
    record(root, "main~1", "one", suite)
    record(root, "main", "another", suite)
    timeline = timeline_in(root)
    answers = [found for row in timeline.rows if (found := row.between(*timeline.builds))]
    compared = sum(found.evidence != "none" for found in answers)
    print(f"{compared} series compared. Steps: {[c.series.name for c in answers if c.is_step]}")


def clone(name: str, with_record: bool) -> Path:
    if not (root := ROOT / ".asv/record-trials" / name).exists():
        Git(ROOT).run("clone", "--quiet", ".", str(root))
        Git(root).run("checkout", "--quiet", "-B", "main")
        if not with_record:
            shutil.rmtree(root / "results")
    return root


def opened(root: Path) -> Project:
    return Project(root, Config.read(root / CONFIG_FILE))


def timeline_in(root: Path) -> Timeline:
    project = opened(root)
    stored = (project.store.results(), project.store.require_benchmarks())
    return timelines(project.store, project.history, *stored, project.is_steady)[0]


def timed(project: Project, every: int) -> Suite:
    suite = project.suite.select()
    suite = suite.only({series.name for series in suite.series if series.metric.noise == "timed"})
    return suite.only({s.name for workload in suite.workloads()[::every] for s in workload.series})


def record(root: Path, revision: str, machine: str, suite: Suite) -> None:
    names = "|".join(re.escape(series.name) for series in suite.series)
    command = [ASV, "run", "-k", f"{revision}^!", "--machine", machine, "-b", f"^({names})$"]
    start = time.monotonic()
    status = subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL).returncode
    print(f"{revision}: exit {status} after {time.monotonic() - start:.0f} s", flush=True)


@contextlib.contextmanager
def load() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


if __name__ == "__main__":
    trials = {"next": next_release, "chain": chain, "twice": twice}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--every", type=int, default=1)
    arguments = parser.parse_args()
    os.environ["PYTHONUNBUFFERED"] = "1"
    trials[arguments.trial](arguments.every)
