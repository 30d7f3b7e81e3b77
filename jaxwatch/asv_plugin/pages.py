"""Writes asv's own grid and graphs, which show each machine's plain values on each line."""

import importlib.metadata
import importlib.resources
import itertools
import json
import shutil
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from asv import graph
from asv.config import Config
from asv.plugins.summarygrid import SummaryGrid

from jaxwatch.asv_plugin.repo import JaxRepo
from jaxwatch.model import Line
from jaxwatch.project import Project
from jaxwatch.report.site import asv_pages
from jaxwatch.store.formats import Content
from jaxwatch.store.results import Result


def copy_asvs_pages(site: Path) -> None:
    """Begin a site with asv's pages and scripts, adapted to lie behind the overview."""
    source = Path(str(importlib.resources.files("asv") / "www"))
    for path in filter(Path.is_file, source.rglob("*")):
        (copy := site / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)  # Without its mode, since asv may be installed read-only.
    asv_pages.adapt(site)


def write_asvs_data(
    project: Project,
    results: Sequence[Result],
    branches: Mapping[str, Collection[str]],
    site: Path,
) -> None:
    """Write what asv's pages draw. `branches` has the commits to draw on each branch."""
    repo, benchmarks = JaxRepo(project), project.store.require_benchmarks()
    conf = Config.from_json(project.config.model_dump())
    # Release numbers fit on an axis, where whole tags would not.
    tags = {tag.removeprefix("jax-v"): commit for tag, commit in repo.get_tags().items()}
    dates = {result.commit: result.header["date"] for result in results}
    dates |= {commit: repo.get_date(commit) for commit in tags.values()}
    positions = repo.get_revisions(dates.keys())
    graphs = _graphs(results, branches, benchmarks, positions)
    for each in (*graphs, *_small_graphs(graphs)):
        each.save(str(site))
    with_values = {each.benchmark_name for each in graphs if each.get_data()}
    variants = list({json.dumps(each.params): each.params for each in graphs}.values())
    index = {
        **{key: getattr(conf, key) for key in ("project", "project_url", "show_commit_url")},
        "hash_length": conf.hash_length,
        "revision_to_hash": {position: commit for commit, position in positions.items()},
        "revision_to_date": {position: dates[commit] for commit, position in positions.items()},
        "params": _choices(variants) | {"branch": list(branches)},
        "graph_param_list": variants,
        # asv's grid would show an empty box for each of the others, such as the full tier.
        "benchmarks": {name: each for name, each in benchmarks.items() if name in with_values},
        "machines": {name: project.store.machine(name) for name in project.store.machines()},
        "tags": {tag: positions[commit] for tag, commit in tags.items()},
        "pages": [[SummaryGrid.name, SummaryGrid.button_label, SummaryGrid.description]],
    }
    info = {"asv-version": importlib.metadata.version("asv"), "timestamp": int(time.time() * 1000)}
    for name, content in (("index.json", index), ("info.json", info)):
        (site / name).write_text(json.dumps(content), "utf-8")


def _graphs(
    results: Sequence[Result],
    branches: Mapping[str, Collection[str]],
    benchmarks: Mapping[str, Content],
    positions: Mapping[str, int],
) -> list[Any]:
    """Return a graph for each benchmark, branch, machine and environment, in today's versions."""
    unset = dict.fromkeys(key for result in results for key in _described(result))
    graphs: dict[tuple[str, str], Any] = {}
    for result, (branch, commits) in itertools.product(results, branches.items()):
        if result.commit not in commits:
            continue
        params = unset | _described(result) | {"branch": branch}
        variant = json.dumps(params)
        for name, values in _todays_values(result, benchmarks):
            if (name, variant) not in graphs:
                graphs[name, variant] = graph.Graph(name, params)
            graphs[name, variant].add_data_point(positions[result.commit], values)
    releases = sorted(positions[commit] for commit in branches.get(Line.RELEASES.value, ()))
    for each in graphs.values():
        if each.params["branch"] == Line.RELEASES.value:
            _break_at_gaps(each, releases)
    return list(graphs.values())


def _break_at_gaps(line: Any, releases: Sequence[int]) -> None:
    """Give a graph an empty point at each release that its machine left out, to break its line."""
    first, last = min(line.data_points), max(line.data_points)
    for position in (each for each in releases if first < each < last):
        line.add_data_point(position, None)


def _described(result: Result) -> Content:
    """Return what asv tells graphs apart by. Without the environment it would mix CPU and GPU."""
    variables = {f"env-{name}": text for name, text in result.header.get("env_vars", {}).items()}
    found = {**result.header["params"], "environment": result.environment, **variables}
    return {key: "" if value is None else value for key, value in found.items()}


def _todays_values(result: Result, benchmarks: Mapping[str, Content]) -> Iterator[tuple[str, Any]]:
    """Yield each benchmark's values in the order of today's parameters, or its only value."""
    for name, entry in result.entries.items():
        if name in benchmarks and entry.version in (None, benchmarks[name]["version"]):
            stored = dict(zip(itertools.product(*entry.params), entry.values, strict=True))
            axes = benchmarks[name]["params"]
            values = [stored.get(params) for params in itertools.product(*axes)]
            yield name, values if axes else values[0]


def _small_graphs(graphs: Sequence[Any]) -> Iterator[Any]:
    """Yield the graphs of asv's grid. Each shows one line of one machine, and not all in one."""
    order = {line.value: place for place, line in enumerate(Line)}
    by_benchmark = defaultdict(list)
    for each in graphs:
        by_benchmark[each.benchmark_name].append(each)
    for own in by_benchmark.values():
        first = min(own, key=lambda g: (order.get(g.params["branch"], len(order)), -_count(g)))
        yield graph.make_summary_graph([first])


def _count(line: Any) -> int:
    """Return at how many revisions a graph has a value."""
    return sum(map(bool, line.data_points.values()))


def _choices(variants: Sequence[Content]) -> dict[str, list[Any]]:
    """Return the values that a reader can choose among, for each thing that tells graphs apart."""
    keys = dict.fromkeys(key for variant in variants for key in variant)
    return {key: sorted({variant[key] for variant in variants}, key=str) for key in keys}
