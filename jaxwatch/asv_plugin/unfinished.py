"""What lets an interrupted `asv run` go on where it stopped."""

import logging
import time
from pathlib import Path
from typing import Any

from asv import util

from jaxwatch.asv_plugin import result_files
from jaxwatch.asv_plugin.project import history
from jaxwatch.asv_plugin.storage import NotedResults
from jaxwatch.files import require_room, short_digest, write_whole

log = logging.getLogger(__name__)


class SavedAsItGoes(NotedResults):
    """Saves after each benchmark. asv saves after each commit, which is minutes of work."""

    _folder: str | None = None  # Stays None in a run that stores nothing.

    def load_data(self, result_dir: str) -> None:
        folder = Path(result_dir, self._filename).parent
        path, _ = result_files.locate(folder, self.commit_hash, self.env_name)
        self._filename: str = f"{folder.name}/{path.name}"
        super().load_data(result_dir)
        self._folder = result_dir

    def add_result(self, benchmark: Any, result: Any, *args: Any, **options: Any) -> None:
        result = _only_numbers(result)
        if result.errcode:
            require_room()
        super().add_result(benchmark, result, *args, **options)
        # A revision that cannot run fails everything at once, and is saved once.
        if self._folder and not self.install_failure:
            self.save(self._folder)

    def covers(self, name: str, benchmarks: Any) -> bool:
        """Whether this has the benchmark's current version, with every selected parameter."""
        benchmark = benchmarks[name]
        if name not in self.get_result_keys({name: benchmark}):
            return False
        selected = benchmarks.benchmark_selection[name] or ()
        return self.unmeasured_among(benchmark).isdisjoint(selected)


def _only_numbers(result: Any) -> Any:
    """asv stores whatever a benchmark returns, and its whole file would then count as damaged."""
    odd = [value for value in result.result if not isinstance(value, int | float | None)]
    values = [+value if isinstance(value, int | float) else None for value in result.result]
    if odd:
        reason = f"{result.stderr}\nit returned {odd[0]!r}, which is not a number"
        return result._replace(result=values, errcode=1, stderr=reason)
    return result._replace(result=values)  # With True as 1.


class Unfinished:
    """A note that a command has begun, which only its end removes."""

    def __init__(self, *command: object) -> None:
        self._path = history().store / "unfinished" / short_digest(*command)
        self._since = int(time.time() * 1000)
        self.commits: list[str] = []  # Of a range that the run's own results would change.
        words = self._path.read_text("ascii", "replace").split() if self._path.exists() else []
        if words and words[0].isdigit():
            self._since, self.commits = int(words[0]), words[1:]
            began = util.js_timestamp_to_datetime(self._since)
            log.info("Resuming the run that began at %s.", f"{began:%Y-%m-%d %H:%M}")

    def note(self) -> None:
        write_whole(self._path, "\n".join([str(self._since), *self.commits]))

    def end(self) -> None:
        self._path.unlink(missing_ok=True)

    def measured_in(self, results: NotedResults) -> set[str]:
        """The benchmarks that this command has stored there."""
        return {name for name, at in results.started_at.items() if at and at >= self._since}
