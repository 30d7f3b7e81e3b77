"""The part of the gate that runs a library's own tests and benchmarks, which a branch may edit."""

import contextlib
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jaxwatch.analysis.conclusion import conclude
from jaxwatch.builds.libraries import wheels
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.members.comparing import Examination
from jaxwatch.metrics import STATUS
from jaxwatch.model import Build, Comparison, Line, Series, Verdict, Workload
from jaxwatch.project import Project
from jaxwatch.workloads import tracked_members
from jaxwatch.workloads.members import Members

_OF_TESTS = re.compile(r"test|bench")  # In the path of a test, its fixtures or its helpers.
_MOST_PROFILED = 2  # Each profile of a test starts pytest anew.
_NEITHER = "neither side's definition runs on the other side"


@dataclass
class OwnTests:
    """Adds to the gate's answer all that "tests" of the configuration selects.

    Both sides run one definition of a test, as they do of a case: the head's, or else the base's.
    """

    project: Project
    comparer: Comparer
    patterns: Sequence[str]
    cleanup: contextlib.ExitStack  # It holds each commit's files, for the profiles that follow.
    answer: Answer = field(default_factory=lambda: Answer("gate", []))
    changed: list[Workload] = field(default_factory=list)
    _done: set[str] = field(default_factory=set)  # Two entries may select the same test.
    _roots: dict[Build, Path] = field(default_factory=dict)

    def compare(self) -> Iterator[Comparison]:
        for entry in self.project.config.tests:
            self._compare(entry)
        yield from (each for each in self.answer.changes if each.metric is STATUS)
        # A suite may have thousands of tests, so each that has nothing to say gets one row.
        quiet = {c.workload: c for c in self.answer.comparisons if _is_quiet(c)}
        yield from (each for each in self.answer.comparisons if not _is_quiet(each))
        yield from quiet.values()

    def _compare(self, entry: str) -> None:
        new = Examination(self.comparer, self._selected(entry, self.comparer.head))
        if not (self.patterns or self._done):
            new.require_members()
        self._add_costs(new)
        old = self._by_the_bases_definition(entry, new)
        if not old:
            new.add_statuses(self.answer, new.others)
            self._done.update(new.others)
            return
        before, after = old.runs[0], new.runs[1]
        added = [name for name in new.others if after.of(name).ran and name not in old.names]
        gone = {n for n in old.names if n not in after.outcomes and not after.of(n).failure}
        self._add("new", added)
        if not added:  # Beside one that only the head can run, it may be that one's earlier name.
            self._add("removed", sorted(gone))
            old.passing = [name for name in old.passing if name not in gone]
        self._add_costs(old)
        # Whether a test worked before is a question for the base's own definition.
        left = [n for n in dict.fromkeys([*new.others, *old.others]) if n not in self._done]
        self._add("lost", [n for n in left if before.of(n).ran and (n in gone or after.of(n).ran)])
        rest = [name for name in left if name not in self._done]
        new.add_statuses(self.answer, rest, on_base=old)
        self._done.update(rest)

    def _by_the_bases_definition(self, entry: str, new: Examination) -> Examination | None:
        """Run what is still open as the base has it, if the branch has edited any test."""
        base, head = self.comparer.base, self.comparer.head
        if not (base.revision.line is head.revision.line is Line.PROJECT):
            return None
        diff = ("diff", "--name-only", "--no-renames", base.commit, head.commit)
        if not _OF_TESTS.search(self.project.history.project.text(*diff)):
            return None
        try:
            return Examination(self.comparer, self._selected(entry, base))
        except JaxwatchError:  # The base lacks them.
            return None

    def _add_costs(self, seen: Examination) -> None:
        known = len(self.answer.changes)
        has_failed = any(each.verdict == "regression" for each in self.answer.changes)
        seen.add_costs(self.answer, seconds=0, needs_a_verdict=not has_failed)
        worst = conclude(self.answer.changes[known:], across_programs=True).changes
        self.changed += seen.workloads_behind(worst)[:_MOST_PROFILED]
        self._done.update(seen.passing)

    def _add(self, verdict: Verdict, names: Sequence[str]) -> None:
        base, head, reason = self.comparer.base, self.comparer.head, _NEITHER * (verdict == "lost")
        for name in names:
            series = Series(name, name, STATUS, "")
            self.answer.changes.append(Comparison(series, base, head, verdict, reason=reason))
        self._done.update(names)

    def _selected(self, entry: str, build: Build) -> Members:
        found = tracked_members.selected(entry, self._root_of(build))
        patterns = tuple(self.patterns) or found.subject.patterns
        subject = replace(found.subject, patterns=patterns, without=frozenset(self._done))
        return replace(found, subject=subject)

    def _root_of(self, build: Build) -> Path:
        """Return the repository as a commit has it. Two revisions of JAX get the working tree."""
        if build.revision.line is not Line.PROJECT:
            return self.project.root.resolve()
        if build not in self._roots:
            root = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory())).resolve()
            wheels.export(self.project.history.project, build.commit, root)
            self._roots[build] = root
        return self._roots[build]


def _is_quiet(found: Comparison) -> bool:
    return found.verdict in ("unchanged", "same_program")
