"""`asv continuous`: compares two revisions on the suite. It never touches the stored results."""

import contextlib
import logging
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from jaxwatch.analysis.conclusion import NotCompared
from jaxwatch.analysis.judging import GateVerdict, gate_verdict, hidden_from_the_gate
from jaxwatch.builds.revisions import nightlies
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.investigate import remarks
from jaxwatch.investigate.advice.explaining import with_costs
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.questions.committed_suite import folder_of_suite, passed_over
from jaxwatch.investigate.questions.edited_suite import compare_suites
from jaxwatch.investigate.questions.own_tests import OwnTests
from jaxwatch.investigate.results import compare_results
from jaxwatch.investigate.runner import Runner
from jaxwatch.metrics import metric_named
from jaxwatch.model import Build, Comparison, Line, Revision, Series
from jaxwatch.probe.tasks import Task
from jaxwatch.project import CONFIG_FILE, Project
from jaxwatch.workloads.suite import Suite

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 70.0
_SETTINGS = ("JAXWATCH_TIER", "JAXWATCH_SHORTCUT")
_MOST_PROFILED = 5
_EVERYTHING = Series("all benchmarks", "", metric_named(""), "")


@dataclass
class Gate:
    """One run of the gate. Its answer holds what is known so far, also after an error."""

    project: Project
    names: tuple[str, str]  # Of the base and the head.
    command: str  # How to run it again.
    patterns: Sequence[str] | None = None
    factor: float | None = None
    answer: Answer = field(default_factory=lambda: Answer("gate", []))

    def judge(self) -> GateVerdict:
        """Raises where there is no verdict."""
        if self.factor is not None and not self.factor >= 1:
            raise JaxwatchError(
                f"--factor {self.factor:g} is not a ratio of at least 1. Try 1.1 for 10%."
            )
        answer, (old, new) = self.answer, map(self.project.history.resolve_any, self.names)
        nightlies.require_ahead(self.names, (old, new))
        old = self._merge_base(old, new)
        answer.builds, self.command = [Build(old), Build(new)], self._command(old, new)
        answer.notes += self._notes(old, new)
        for note in answer.notes:
            log.warning("%s", note)
        with contextlib.ExitStack() as cleanup, Runner(self.project.working_builds) as runner:
            try:
                answer.builds[0] = runner.install(old)
            except BrokenRevision as error:
                problem = f"There is nothing to compare with in {old.label}: {error}"
                raise JaxwatchError(problem) from None
            try:
                answer.builds[1] = runner.install(new)
            except BrokenRevision as error:
                base, head = answer.builds
                answer.comparisons = [
                    Comparison(_EVERYTHING, base, head, "crash", reason=str(error))
                ]
            else:
                answer.builds = runner.together(*answer.builds)
                self._compare(runner, cleanup, *answer.builds)
        conclusion = answer.conclusion
        verdict = gate_verdict(conclusion, os.environ.get("JAXWATCH_ACCEPT") == "true")
        if verdict == "error":
            raise JaxwatchError(_why_no_verdict(hidden_from_the_gate(conclusion)))
        return verdict

    def _merge_base(self, old: Revision, new: Revision) -> Revision:
        """A branch is not to blame for lacking what its base has gained since."""
        if old.line is not new.line or old.kind != "commit":
            return old
        shared = self.project.history.git(old.line).merge_base(old.commit, new.commit)
        if shared is None or shared in (old.commit, new.commit):
            return old
        base, head = self.names
        self.answer.notes.append(
            f"{base} has moved on, so {head} is compared with their merge-base."
        )
        return Revision(old.line, shared)

    def _compare(
        self, runner: Runner, cleanup: contextlib.ExitStack, base: Build, head: Build
    ) -> None:
        answer, shortcut = self.answer, os.environ.get("JAXWATCH_SHORTCUT") != "0"
        answer.notes += remarks.on_revisions(self.project.history, (base, head))
        if base.jaxlib != head.jaxlib and base.revision.is_source and head.revision.is_source:
            answer.notes.append(
                f"The head needs jaxlib {head.jaxlib}, and the base ran on {base.jaxlib}. A change "
                "may be the jaxlib's, and the wide thresholds apply."
            )
        old, new = self._suites(base.revision, head.revision)
        comparer = Comparer(
            runner, base, head, self.factor, shortcut, ignores_names=True, patience=PATIENCE_SECONDS
        )
        answer.comparisons, shared = compare_suites(comparer, old, new)
        if self._has_edited_the_probe(base.revision, head.revision):
            reason = "it fails on both sides, and both ran the head's edited probe: "
            answer.comparisons = [
                replace(c, verdict="lost", reason=reason + c.reason)
                if c.verdict == "still_failing"
                else c
                for c in answer.comparisons
            ]
        measured = {each.workload for each in answer.comparisons if each.ratio is not None}
        for workload in {each.name: each for each in shared if each.task is Task.EXACT}.values():
            if workload.name in measured:
                result, _ = compare_results(runner, workload, base, head)
                answer.comparisons += [result] * bool(result.direction)
                if not result.is_settled:
                    answer.left_out.append(NotCompared(result.series.name, result.reason, False))
        tests = OwnTests(self.project, comparer, self.patterns or (), cleanup)
        answer.comparisons += tests.compare()
        answer.left_out += tests.answer.left_out
        if not (answer.comparisons or answer.left_out):
            raise JaxwatchError(self._nothing_matches)
        answer.left_out += remarks.on_mishaps(runner)
        answer.notes += (f"Not compared: {each.what}: {each.why}." for each in answer.left_out)
        answer.comparisons = with_costs(
            runner, [*new.workloads(), *tests.changed], answer.comparisons, most=_MOST_PROFILED
        )
        answer.notes += remarks.on_libraries(runner, new.workloads(), (base, head))

    @property
    def _nothing_matches(self) -> str:
        return f"No benchmark matches {' or '.join(self.patterns or ['anything'])}."

    def _has_edited_the_probe(self, old: Revision, new: Revision) -> bool:
        if not (old.line is new.line is Line.PROJECT):
            return False
        git, ends = self.project.history.project, [(old.commit,), (old.commit, new.commit)]
        return any(git.text("diff", "--name-only", *each, "--", "jaxwatch/probe") for each in ends)

    def _suites(self, old: Revision, new: Revision) -> tuple[Suite, Suite]:
        """Two commits of the project each bring their own."""
        project, both_ours = self.project, old.line is new.line is Line.PROJECT
        if (
            both_ours
            and project.config.library
            and not project.history.project.folder_id(new.commit, "cases")
        ):
            note = f"{new.label} has no cases, so those on disk are used."
            self.answer.notes += [note] * any(project.root.glob("cases/*.py"))
            both_ours = False
        whole = project.suite_in(folder_of_suite(project, new)) if both_ours else project.cases
        if not ((head := whole.select(self.patterns)).series or project.config.tests):
            raise JaxwatchError(self._nothing_matches)
        self.answer.left_out += passed_over(whole, head, self.patterns)
        try:
            if both_ours and (folder := folder_of_suite(project, old)) != head.folder:
                return project.suite_in(folder).select(self.patterns), head
        except JaxwatchError:
            note = "The base's own suite does not load, so the head's is used for both."
            self.answer.notes.append(note)
        return head, head

    def _notes(self, old: Revision, new: Revision) -> Iterator[str]:
        git, config = self.project.history.project, self.project.config
        ours = [self.project.working_builds.library.folder.name, config.benchmark_dir, "cases"]
        paths = [".", f":!{config.results_dir}"] if config.library else ours
        if new.line is Line.PROJECT and git.has_edits_in(*paths):
            yield f"Uncommitted changes in {config.library or ' or '.join(ours)} are left out."
        if old == new:
            yield "Both sides are the same commit."
        elif old.line is new.line is Line.PROJECT and git.text(
            "diff", "--diff-filter=M", "-Gpinned_jax", old.commit, new.commit, "--", CONFIG_FILE
        ):
            yield (
                f"The pinned JAX differs, but both sides ran on {config.pinned_jax}. To judge that "
                "change, run asv continuous on the two releases."
            )

    def _command(self, old: Revision, new: Revision) -> str:
        words = [f"{name}={os.environ[name]}" for name in _SETTINGS if os.environ.get(name)]
        words += ["asv", "continuous", old.name, new.name]
        for pattern in self.patterns or []:
            words += ["-b", pattern]
        words += [] if self.factor is None else ["--factor", f"{self.factor:g}"]
        if new.line is Line.PROJECT and not self.project.history.project.text(
            "for-each-ref", "--contains", new.commit, "refs/heads"
        ):
            return f"git fetch origin {new.commit} && {shlex.join(words)}"  # GitHub's trial merge.
        return shlex.join(words)


def _why_no_verdict(gaps: Sequence[NotCompared]) -> str:
    if lost := sum(bool(gap.of and gap.of.verdict == "lost") for gap in gaps):
        return (
            f"{lost} of the base's benchmarks could not be compared. Keep them working for this "
            "one change, or accept that with JAXWATCH_ACCEPT=true."
        )
    if gaps:
        return (
            f"{gaps[0].what} may have got worse: {gaps[0].why}. Run it again on a quieter machine, "
            "or accept that with JAXWATCH_ACCEPT=true."
        )
    return "Nothing was measured: each benchmark is skipped, or fails on both sides."
