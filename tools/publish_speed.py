"""Times `asv publish` and the site's entrance, on every release and on 1,000 upstream commits.

Usage: .venv/bin/python tools/publish_speed.py [--commits N] [--programs] [FOLDER]

The result files have the default tier, and with --programs the real programs too. Their values are
seeded and made up: timings with 10% noise, and rare steps. Each revision has the comparisons that
`asv run` would store. With FOLDER the two projects are kept there, to look at or to profile. The
entrance needs Chromium on PATH.
"""

import argparse
import contextlib
import itertools
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
from playwright.sync_api import sync_playwright

from jaxwatch.analysis import partners
from jaxwatch.builds.git import Git
from jaxwatch.builds.revisions.history import History
from jaxwatch.metrics import metric_named
from jaxwatch.model import Build, Comparison, Line, Revision, Series
from jaxwatch.store import confirmations
from jaxwatch.store.results import DESCRIBING, FORMAT
from jaxwatch.workloads.suite import series_of

ROOT = Path(__file__).parents[1]
ASV = str(Path(sys.executable).with_name("asv"))
UPSTREAM_COMMITS = 15_000
VISITS = 5
NOISE, STEP_CHANCE = 0.10, 0.01
MACHINE = {"machine": "made-up", "cpu": "none", "os": "Linux", "arch": "x86_64"}
STATISTICS = ("ci_99_a", "ci_99_b", "q_25", "q_75", "number", "repeat")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--commits", type=int, default=1000)
    parser.add_argument("--programs", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(arguments.folder or scratch).resolve()
        for line in (Line.RELEASES, Line.UPSTREAM):
            project = new_project(folder / line.name.lower())
            commits = (
                release_commits(project)
                if line is Line.RELEASES
                else upstream(project)[-arguments.commits :]
            )
            values = write_results(project, commits, arguments.programs)
            seconds, peak = publish(project)
            print(
                f"{line.value}, {len(commits)} files of {values} values: "
                f"{seconds:.1f} s, {peak / 1e6:.0f} MB. "
                f"The entrance: {open_entrance(project / '.asv/html/index.html'):.2f} s"
            )


def new_project(project: Path) -> Path:
    for part in ("benchmarks", "scan_impls", "jaxwatch"):
        shutil.copytree(ROOT / part, project / part)
    shutil.copy(ROOT / "asv.conf.json", project)
    Git(project).run("init", "--quiet")
    discover = [ASV, "run", "--no-pull", "--bench", "just-discover"]
    subprocess.run(discover, cwd=project, check=True, capture_output=True)
    return project


def release_commits(project: Path) -> list[str]:
    return [revision.commit for revision in History(project).oldest_first(Line.RELEASES)]


def upstream(project: Path) -> list[str]:
    """A history as long as JAX's, oldest first."""
    clone = Git(project / "jax.git")
    clone.path.mkdir()
    clone.init_bare()
    script = "".join(
        f"commit refs/heads/main\ncommitter A <> {1_700_000_000 + 3600 * number} +0000\n"
        f"data <<END\nChange number {number}\nEND\n"
        for number in range(UPSTREAM_COMMITS)
    )
    clone.run("fast-import", "--quiet", stdin=script.encode())
    os.environ["JAXWATCH_JAX_REPO"] = str(clone.path)
    History(project).resolve(Line.UPSTREAM.value)
    return clone.first_parent_commits("main")[::-1]


def write_results(project: Path, commits: list[str], with_programs: bool) -> int:
    """Returns the number of values in a file."""
    listing = json.loads((project / "results/benchmarks.json").read_text())
    suite = {name: each for name, each in listing.items() if "." in name and "Full." not in name}
    if not with_programs:
        suite = {n: each for n, each in suite.items() if not n.startswith("real_programs.")}
    draw = random.Random(0)
    levels = {
        name: [
            draw.uniform(1, 9) * (1e-3 if each["unit"] == "seconds" else 1e6)
            for _ in itertools.product(*each["params"])
        ]
        for name, each in suite.items()
    }
    descriptions = {n: {k: each[k] for k in DESCRIBING if k in each} for n, each in suite.items()}
    folder = project / "results" / MACHINE["machine"]
    folder.mkdir()
    (folder / "machine.json").write_text(json.dumps({**MACHINE, "version": 1}))
    noisy = [s for each in suite.values() for s in series_of(each) if not s.metric.is_exact]
    truth = []
    for commit in commits:
        for name, old in levels.items():
            levels[name] = [v * draw.choice([0.5, 2]) ** (draw.random() < STEP_CHANCE) for v in old]
        truth.append([levels[series.benchmark][series.index] for series in noisy])
        with (folder / confirmations.CONFIRMATIONS_FILE).open("ab") as lines:
            lines.writelines(comparisons(noisy, commits, truth, draw))
        content = {
            "commit_hash": commit,
            "env_name": "jaxwatch-py3.12",
            "date": 0,
            "params": {**MACHINE, "python": "3.12"},
            "python": "3.12",
            "requirements": {"jaxlib": "0"},
            "result_columns": [
                *("result", "params", "version", "started_at"),
                *(f"stats_{name}" for name in STATISTICS),
            ],
            "results": {name: entry(each, levels[name], draw) for name, each in suite.items()},
            "version": 2,
            "jaxwatch": {"format": FORMAT, "descriptions": descriptions},
        }
        (folder / f"{commit[:8]}-jaxwatch-py3.12.json").write_text(json.dumps(content))
    return sum(map(len, levels.values()))


def comparisons(
    noisy: list[Series], commits: list[str], truth: list[list[float]], draw: random.Random
) -> Iterator[bytes]:
    """Of the last commit that has true values, with its neighbour and its anchors."""
    last = len(truth) - 1
    for number, series in enumerate(noisy):
        anchor = partners.anchor(range(last), last, series.workload)
        for base in {*partners.neighbours(range(last), last), anchor} - {None}:
            assert base is not None
            before, after = truth[base][number], truth[last][number]
            ratio = after / before * draw.lognormvariate(0, NOISE / 5)
            ends = (Build(Revision(Line.UPSTREAM, commits[at])) for at in (base, last))
            found = Comparison(
                series,
                next(ends),
                next(ends),
                "unchanged",
                before,
                after,
                ratio,
                (ratio * 0.96, ratio * 1.04),
                5,
            )
            if before != after:
                found = replace(found, verdict="regression" if ratio > 1 else "improvement")
            found = replace(found, samples=((before, after),) * 5, hardware="none")
            yield (
                confirmations.LINE.dump_json(confirmations.ConfirmationLine.of(found, "cpu", last))
                + b"\n"
            )


def entry(benchmark: dict[str, Any], levels: list[float], draw: random.Random) -> list[Any]:
    known = [benchmark["params"], benchmark["version"], 0]
    if metric_named(benchmark.get("metric", "")).is_exact:
        return [[round(level) for level in levels], *known]
    values = [level * draw.lognormvariate(0, NOISE) for level in levels]
    spread = [[round(value * share, 8) for value in values] for share in (0.9, 1.1, 0.95, 1.05)]
    return [values, *known, *spread, [1] * len(values), [10] * len(values)]


def publish(project: Path) -> tuple[float, int]:
    """Memory is summed over all its processes, with shared pages counted once."""
    start, peak = time.monotonic(), 0
    process = psutil.Popen([ASV, "publish"], cwd=project, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            readings = [each.memory_full_info() for each in family]
            peak = max(peak, sum(getattr(reading, "pss", reading.rss) for reading in readings))
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"asv publish failed in {project}.")
    return time.monotonic() - start, peak


def open_entrance(index: Path) -> float:
    """The median time from opening the file until its verdict and its lists have been painted."""
    painted = """async () => {
        const frame = () => new Promise(requestAnimationFrame);
        while (!document.querySelector(".columns .entry a")) await frame();
        await frame();
        await frame();
        return performance.now() / 1000;
    }"""
    seconds = []
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(VISITS):
            with chromium.new_context() as context:  # Nothing is cached.
                page = context.new_page()
                page.goto(index.as_uri(), wait_until="commit")
                seconds.append(page.evaluate(painted))
    return float(statistics.median(seconds))


if __name__ == "__main__":
    main()
