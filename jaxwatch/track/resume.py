"""What lets an interrupted `asv run` go on where it stopped."""

import logging
import time
from datetime import UTC, datetime
from pathlib import Path

from jaxwatch.files import short_digest, write_whole
from jaxwatch.store.results import Result

log = logging.getLogger(__name__)


class Unfinished:
    """A note on disk that a run has begun and when, which only the run's end removes."""

    def __init__(self, state: Path, *command: object) -> None:
        self._path = state / "unfinished" / short_digest(*command)
        self.since = int(time.time() * 1000)
        self.commits: list[str] = []  # Of a range that the run's own results would change.
        words = self._path.read_text("ascii", "replace").split() if self._path.exists() else []
        if words and words[0].isdigit():
            self.since, self.commits = int(words[0]), words[1:]
            began = datetime.fromtimestamp(self.since / 1000, UTC)
            log.info("Resuming the run that began at %s.", f"{began:%Y-%m-%d %H:%M}")

    def note(self) -> None:
        write_whole(self._path, "\n".join([str(self.since), *self.commits]))

    def end(self) -> None:
        self._path.unlink(missing_ok=True)

    def measured_in(self, result: Result) -> set[str]:
        """Return the benchmarks of a result that this run has stored, now or before a break."""
        return {name for name, e in result.entries.items() if (e.started_at or 0) >= self.since}
