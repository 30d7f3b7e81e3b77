"""asv's list of regressions, without the timed steps that paired measurement does not back."""

import functools
from pathlib import Path
from typing import Any

from asv.plugins.regressions import Regressions

from jaxwatch.analysis.thresholds import is_exact
from jaxwatch.asv_plugin.steps import CONFIRMATIONS_FILE, read_confirmations

_publish_as_asv_does = Regressions.publish.__func__


def publish_regressions(
    _: type, conf: Any, repo: Any, benchmarks: Any, graphs: Any, revisions: dict[str, int]
) -> None:
    @functools.cache
    def verdicts(machine: str) -> dict[tuple[str, str, int | None], str]:
        stored = read_confirmations(Path(conf.results_dir, machine, CONFIRMATIONS_FILE))
        return {
            (c.finding.benchmark, c.version, revisions.get(c.after)): c.finding.kind for c in stored
        }

    def counts(machine: str, name: str, revision: int) -> bool:
        benchmark = benchmarks[name.partition("(")[0]]
        if verdict := verdicts(machine).get((name, benchmark["version"], revision)):
            return verdict == "regression"
        is_steady = machine not in getattr(conf, "unsteady_machines", [])
        return is_steady or is_exact(benchmark.get("metric", ""))

    class Filtered:
        """Not a subclass, which asv would publish as a page of its own."""

        _save, _save_feed = Regressions._save, Regressions._save_feed

        @staticmethod
        def _process_regression(listed: list[Any], *args: Any) -> None:
            found: list[Any] = []
            Regressions._process_regression(found, *args)
            machine = args[-1].params["machine"]
            for *entry, jumps in found:
                if kept := [jump for jump in jumps if counts(machine, entry[0], jump[1])]:
                    listed.append([*entry, kept])

    _publish_as_asv_does(Filtered, conf, repo, benchmarks, graphs, revisions)
