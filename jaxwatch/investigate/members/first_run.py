"""Runs each test or benchmark of a collection once on both sides, and goes on after a crash."""

import json
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Build
from jaxwatch.probe.members import HANG, JOURNAL
from jaxwatch.probe.outcome import Outcome, Values
from jaxwatch.probe.tasks import Task
from jaxwatch.workloads.members import Members


@dataclass
class FirstRun:
    """What became of each member on one build."""

    build: Build
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # By member, in their order.
    unloadable: dict[str, Outcome] = field(default_factory=dict)  # By file. "" stands for all.
    missing_modules: set[str] = field(default_factory=set)

    def of(self, member: str) -> Outcome:
        """Return a member's outcome. One that was not found fails as its file does, if that did."""
        if member in self.outcomes:
            return self.outcomes[member]
        places = (place for place in self.unloadable if member.startswith(place))
        return next(map(self.unloadable.get, places), None) or Outcome.unsupported(
            "it is not there"
        )


def run_once(runner: Runner, sides: Sequence[Members], base: Build, head: Build) -> list[FirstRun]:
    """Run the two sides at once. Each member has its own time limit, and the process has none."""
    runs = [FirstRun(base), FirstRun(head)]
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        parts = [
            replace(members, timeout=math.inf).doing(Task.MEMBERS, saved_in=folder)
            for members, folder in zip(sides, (first, second), strict=True)
        ]
        ends = runner.pair(parts[0], base, head, 0, on_head=parts[1])
        for run, part, end in zip(runs, parts, ends, strict=True):
            while _read_journal(run, part, end):
                left = replace(part.subject, without=part.subject.without.union(run.outcomes))
                (end,) = runner.measure(replace(part, subject=left), run.build)
    return runs


def _read_journal(run: FirstRun, part: Members, end: Outcome) -> bool:
    """Add what one process has noted, and return whether it left members for another."""
    if end.failure == "bad_case" and not end.missing_package:
        raise JaxwatchError(end.reason)
    journal, found, running = Path(part.saved_in, JOURNAL), None, None
    for entry in _entries_in(journal):
        found, running = entry.get("found", found), entry.get("began")
        if "ended" in entry:
            run.outcomes[entry["ended"]] = _outcome_in(entry["values"])
        elif "file" in entry:
            run.unloadable[entry["file"]] = Outcome.failed("error", entry["reason"])
            run.missing_modules.update(filter(None, [entry["missing"]]))
    if running:
        limit = part.subject.seconds_for_each
        is_hanging = Path(part.saved_in, HANG).stat().st_size > 0
        hang = Outcome.failed("timeout", f"it did not finish within {limit:g} s")
        run.outcomes[running] = (
            hang if is_hanging else Outcome.failed(end.failure or "crash", end.reason)
        )
    elif not end.ran and (found is None or not run.outcomes.keys() >= {*found}):
        run.unloadable[""] = end
        run.missing_modules.update(filter(None, [end.missing_package]))
    journal.unlink(missing_ok=True)
    return bool(running and not run.outcomes.keys() >= {*(found or ())})


def _entries_in(journal: Path) -> list[Values]:
    """The last line lacks its end if the process died as it wrote that."""
    lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
    return list(map(json.loads, lines))


def _outcome_in(values: Values) -> Outcome:
    if "failed" in values:
        return Outcome.failed("error", values["failed"])
    return Outcome.unsupported(values["skipped"]) if "skipped" in values else Outcome(values)
