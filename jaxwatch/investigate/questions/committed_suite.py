"""The suite as a commit has it, and what the gate leaves out of it."""

import contextlib
import posixpath
from collections.abc import Iterator
from pathlib import Path

from jaxwatch.analysis.conclusion import NotCompared
from jaxwatch.builds import sources
from jaxwatch.builds.cache import trees
from jaxwatch.builds.git import Git
from jaxwatch.builds.sources import read_committed
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.model import Revision
from jaxwatch.project import Project
from jaxwatch.workloads import shipped
from jaxwatch.workloads.fingerprint import script_trees
from jaxwatch.workloads.suite import FULL_TIER, Patterns, Suite, tags_of

_LINK_MODE = "120000"


def folder_of_suite(project: Project, revision: Revision) -> Path:
    """A folder with the suite at a commit, and with the cases beside it."""
    git, folder = project.history.project, Path(project.config.benchmark_dir)
    try:
        if str(folder) == shipped.FOR_A_LIBRARY:
            suite, folder = shipped.files_for_cases(), Path(folder.name)
        else:
            suite = _with_linked_files(git, revision, str(folder))
        files = sources.inside(folder.name, suite)
    except BrokenRevision as error:
        raise JaxwatchError(f"Commit {revision.label} has no benchmarks: {error}.") from None
    with contextlib.suppress(BrokenRevision):
        cases = _with_linked_files(git, revision, str(folder.with_name("cases")))
        files |= sources.inside("cases", cases)
    return trees.importable_tree(files) / folder.name


def passed_over(whole: Suite, selected: Suite, patterns: Patterns) -> Iterator[NotCompared]:
    """What its author may take for a benchmark, and this run does not measure."""
    names = {series.name for series in selected.series}
    skipped = (s for s in whole.select(patterns, FULL_TIER).series if s.name not in names)
    owners = {s.benchmark.split(".")[-2] for s in skipped if FULL_TIER in tags_of(s)}
    if owners:
        why = "a class whose name ends in Full runs only with JAXWATCH_TIER=full"
        yield NotCompared(", ".join(sorted(owners)), why, matters=False)
    files = filter(None, (each.get("case_file") for each in whole.benchmarks.values()))
    used = {path.resolve() for file in set(files) for path in script_trees(whole.folder / file)}
    for path in sorted((cases := whole.folder.parent / "cases").rglob("[!._]*.py")):
        if path.resolve() not in used:
            why = (
                "it has no function named build" if path.parent == cases else "it is in a subfolder"
            )
            name = path.relative_to(cases.parent).as_posix()
            yield NotCompared(name, f"{why}, and no case imports it", matters=False)


def _with_linked_files(git: Git, revision: Revision, folder: str) -> dict[str, bytes]:
    """A folder's files at a commit, where each symbolic link has become what it leads to."""
    files = read_committed(git, revision.commit, folder)
    for entry in git.text("ls-tree", "-rz", revision.commit, "--", folder).split("\0"):
        if not entry.startswith(_LINK_MODE):
            continue
        path = entry.partition("\t")[2]
        name, wanted = posixpath.relpath(path, folder), f"{revision.commit}:{git.prefix()}{path}"
        check = ("cat-file", "--batch-check", "--follow-symlinks")
        target, kind, *_ = git.run(*check, stdin=f"{wanted}\n".encode()).decode().split()
        if kind == "blob":
            files[name] = git.run("cat-file", "blob", target)
        elif kind == "tree":
            files |= sources.inside(name, sources.read_tar(git.archive(target)))
        elif name.endswith(".py"):
            raise JaxwatchError(
                f"{path} is a link to something that commit {revision.label} does not hold. Link "
                "it to a file of the repository, or commit a copy."
            )
    return files
