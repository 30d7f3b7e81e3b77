"""The site's list of regressions, made from the same steps that `jaxwatch confirm` judges.

asv's own detection needs many points: it misses a fortyfold step among four releases.
"""

from typing import Any

from asv.plugins.regressions import Regressions

from jaxwatch.asv_plugin import suite
from jaxwatch.asv_plugin.steps import StoredSteps


def publish_regressions(
    conf: Any, repo: Any, benchmarks: Any, graphs: Any, revisions: dict[str, int]
) -> None:
    all_series = {series.name: series for series in suite.selected_series(benchmarks)}
    varying = {name for name, values in graphs.get_params().items() if len(values) > 1}
    entries: dict[tuple[str, str], list[Any]] = {}
    for machine in sorted(graphs.get_params().get("machine", ())):
        is_steady = machine not in getattr(conf, "unsteady_machines", [])
        for judged in StoredSteps(conf, benchmarks, machine).judged(among=revisions):
            step, series = judged.step, all_series[judged.step.benchmark]
            ends = [revisions[step.before.commit], revisions[step.after.commit]]
            group = graphs.get_graph_group(series.benchmark["name"])
            graph = next((g for g in group if _draws(g, machine, ends)), None)
            if graph and step.ratio > 1 and judged.is_trusted(is_steady):
                key = (graph.path, series.name)
                if key not in entries:
                    entries[key] = _entry(graph, series, varying)
                spec = repo.get_range_spec(step.before.commit, step.after.commit)
                is_one_commit = len(repo.get_hashes_from_range(spec)) == 1
                entries[key][-1].append(
                    [None if is_one_commit else ends[0], ends[1], *judged.values]
                )
    listed = list(entries.values())
    Regressions._save(conf, {"regressions": listed})
    Regressions._save_feed(
        conf, benchmarks, listed, revisions, {r: c for c, r in revisions.items()}
    )


def _draws(graph: Any, machine: str, ends: list[int]) -> bool:
    return graph.params["machine"] == machine and all(end in graph.data_points for end in ends)


def _entry(graph: Any, series: suite.Series, varying: set[str]) -> list[Any]:
    """A row of regressions.json, with no jump yet."""
    points = [
        values[series.index] if series.params else values for _, values, _ in graph.get_data()
    ]
    drawn = [value for value in points if value is not None]
    params = {name: value for name, value in graph.params.items() if name in varying}
    index = series.index if series.params else None
    return [series.name, f"{graph.path}.json", params, index, drawn[-1], min(drawn), []]
