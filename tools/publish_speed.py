"""Times `asv publish`, and takes its peak memory, on every release and on 1,000 upstream commits.

Usage: .venv/bin/python tools/publish_speed.py [FOLDER]

The result files have the default tier's benchmarks and seeded, made-up values: timings with 10%
noise, and rare steps. With FOLDER the two projects are kept there, to look at or to profile.
"""

import contextlib
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from jaxwatch.builds.git import Git
from jaxwatch.builds.revisions import History
from jaxwatch.metrics import metric_named
from jaxwatch.model import Line
from jaxwatch.store.results import DESCRIBING, FORMAT

ROOT = Path(__file__).parents[1]
ASV = str(Path(sys.executable).with_name("asv"))
UPSTREAM_COMMITS, MEASURED_COMMITS = 15_000, 1_000
NOISE, STEP_CHANCE = 0.10, 0.01
MACHINE = {"machine": "made-up", "cpu": "none", "os": "Linux", "arch": "x86_64"}
STATISTICS = ("ci_99_a", "ci_99_b", "q_25", "q_75", "number", "repeat")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch).resolve()
        for line in (Line.RELEASES, Line.UPSTREAM):
            project = new_project(folder / line.name.lower())
            commits = release_commits(project) if line is Line.RELEASES else upstream(project)
            values = write_results(project, commits)
            seconds, peak = publish(project)
            print(
                f"{line.value}, {len(commits)} files of {values} values: "
                f"{seconds:.1f} s, {peak / 1e6:.0f} MB"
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
    return list(History(project).release_line.releases)


def upstream(project: Path) -> list[str]:
    """A history as long as JAX's, of which only the end is measured."""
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
    return clone.first_parent_commits("main")[:MEASURED_COMMITS][::-1]


def write_results(project: Path, commits: list[str]) -> int:
    """Returns the number of values in a file."""
    listing = json.loads((project / "results/benchmarks.json").read_text())
    suite = {name: each for name, each in listing.items() if "." in name and "Full." not in name}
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
    for commit in commits:
        for name, old in levels.items():
            levels[name] = [v * draw.choice([0.5, 2]) ** (draw.random() < STEP_CHANCE) for v in old]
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


if __name__ == "__main__":
    main()
