"""`asv continuous`: a verdict on two revisions. It never touches the stored results."""

import argparse
import copy
import logging
import os
import shlex
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asv import util
from asv.console import log as asv_log

from jaxwatch.analysis.findings import Finding, with_phases
from jaxwatch.analysis.verdict import EXIT_STATUS, Compared, GateReport, decide
from jaxwatch.asv_plugin import project, suite
from jaxwatch.builds import sources
from jaxwatch.builds.revisions import Line, Revision
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import write_whole
from jaxwatch.investigate.comparison import compare
from jaxwatch.investigate.edited_suite import separate_edits
from jaxwatch.investigate.subjects import Side, Subject, open_side
from jaxwatch.report import gate_json, gate_markdown, terminal

log = logging.getLogger(__name__)

_SETTINGS = ("JAXWATCH_TIER", "JAXWATCH_SHORTCUT")


def gate(conf: Any, args: Any) -> int:
    typed = _typed_options()
    base = Compared(args.base or f"{args.branch}^")
    report = GateReport("error", base, Compared(args.branch), shlex.join(["asv", *sys.argv[1:]]))
    folder = project.history().store / "gate"
    for stale in folder.glob("report.*"):
        stale.unlink()
    try:
        _judge(conf, args, typed.factor, report)
    except (JaxwatchError, util.UserError, OSError) as error:
        report.error = str(error)
    except Exception as error:  # Left to Python, it would exit with 1, which means a regression.
        log.error("%s", traceback.format_exc())
        report.verdict, report.error = "error", f"The gate itself failed: {error!r}"
    report.findings = with_phases(sorted(report.findings, key=lambda finding: finding.benchmark))
    write_whole(folder / "report.json", gate_json.dump(report))
    write_whole(folder / "report.md", gate_markdown.render(report))
    asv_log.flush()
    terminal.print_gate_report(report, typed.only_changed)
    print(f"Report: {os.path.relpath(folder)}/report.md and report.json")
    return EXIT_STATUS[report.verdict]


def _typed_options() -> argparse.Namespace:
    """asv fills in its own defaults for these, which hides whether the user gave them."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--factor", "-f", type=float)
    parser.add_argument("--only-changed", action="store_true")
    return parser.parse_known_args()[0]


def _judge(conf: Any, args: Any, factor: float | None, report: GateReport) -> None:
    if args.env_spec:
        raise JaxwatchError("asv continuous installs both sides itself. Leave out -E and --python.")
    if factor is not None and not factor >= 1:
        raise JaxwatchError(f"--factor {factor:g} is not a ratio of at least 1. Try 1.1 for 10%.")
    if args.quick or args.attribute:
        report.notes.append("--quick and --attribute are ignored: the gate chooses its samples.")
    history, environments = project.history(), project.environments(conf)
    old, new = history.resolve(report.base.name), history.resolve(report.head.name)
    report.base.commit, report.head.commit = old.commit, new.commit
    report.command = _command(old, new, args.bench, factor)
    report.notes += _notes(conf, old, new)
    for note in report.notes:
        log.warning("%s", note)

    try:
        report.base.packages = environments.get(old).packages
    except BrokenRevision as error:
        raise JaxwatchError(f"There is nothing to compare with in {old.label}: {error}") from None
    try:
        report.head.packages = environments.get(new).packages
    except BrokenRevision as error:
        report.findings = [Finding("all benchmarks", "", "", "", "crash", reason=str(error))]
    else:
        with open_side(environments, old) as base, open_side(environments, new) as head:
            subjects = _comparable_subjects(conf, args.bench, base, head, report)
            shortcut = os.environ.get("JAXWATCH_SHORTCUT") != "0"
            comparison = compare(subjects, base, head, factor=factor, shortcut=shortcut)
        report.findings += comparison.findings
        report.hlo = comparison.hlo
    report.verdict = decide(report.findings, os.environ.get("JAXWATCH_ACCEPT") == "true")
    if report.verdict == "error":
        raise JaxwatchError(
            "Nothing was measured: each benchmark is skipped, or fails on both sides."
        )


def _comparable_subjects(
    conf: Any, patterns: suite.Patterns, base: Side, head: Side, report: GateReport
) -> list[Subject]:
    both_ours = base.revision.line is head.revision.line is Line.PROJECT
    new_conf = _with_suite_of(head.revision, conf) if both_ours else conf
    new = suite.discover(new_conf, patterns)
    if not new:
        raise JaxwatchError(f"No benchmark matches {' or '.join(patterns or ['anything'])}.")
    try:
        old_conf = _with_suite_of(base.revision, conf) if both_ours else conf
        old = (
            new
            if old_conf.benchmark_dir == new_conf.benchmark_dir
            else suite.discover(old_conf, patterns)
        )
    except (JaxwatchError, util.UserError):
        report.notes.append("The base's own suite does not load, so the head's is used for both.")
        old = new
    edited = {
        series.name
        for series in suite.selected_series(old)
        if series.benchmark["version"] != new.get(series.benchmark["name"], {}).get("version")
    }
    subjects, report.findings = separate_edits(
        suite.subjects_of(old), suite.subjects_of(new), edited, base, head
    )
    return subjects


def _with_suite_of(revision: Revision, conf: Any) -> Any:
    name = Path(conf.benchmark_dir).name
    try:
        files = project.environments(conf).read_folder(revision, conf.benchmark_dir)
    except BrokenRevision as error:
        raise JaxwatchError(f"Commit {revision.label} has no benchmarks: {error}.") from None
    committed = copy.copy(conf)
    committed.benchmark_dir = str(sources.importable_tree(sources.inside(name, files)) / name)
    return committed


def _notes(conf: Any, old: Revision, new: Revision) -> Iterator[str]:
    git = project.history().git(new.line)
    folders = ["scan_impls", conf.benchmark_dir] if new.line is Line.PROJECT else ["jax"]
    is_checkout = git.text("rev-parse", "--is-inside-work-tree") == "true"
    if is_checkout and git.text("status", "--porcelain", "--", *folders):
        yield f"Uncommitted changes in {' or '.join(folders)} are left out."
    if old == new:
        yield "Both sides are the same commit."
    elif old.line is new.line is Line.PROJECT and git.text(
        "diff", "-Gpinned_jax", old.commit, new.commit, "--", "asv.conf.json"
    ):
        yield (
            f"The pinned JAX differs, but both sides ran on {conf.pinned_jax}. To judge that "
            "change, run asv continuous on the two releases."
        )


def _command(old: Revision, new: Revision, patterns: list[str] | None, factor: float | None) -> str:
    words = [f"{name}={os.environ[name]}" for name in _SETTINGS if os.environ.get(name)]
    words += ["asv", "continuous", old.name, new.name]
    for pattern in patterns or []:
        words += ["-b", pattern]
    words += [] if factor is None else ["--factor", f"{factor:g}"]
    git = project.history().project
    if new.line is Line.PROJECT and not git.text(
        "for-each-ref", "--contains", new.commit, "refs/heads"
    ):
        return f"git fetch origin {new.commit} && {shlex.join(words)}"  # GitHub's trial merge.
    return shlex.join(words)
