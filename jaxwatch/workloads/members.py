"""Tests and files of benchmarks as workloads: what a name selects, and each member's series."""

import ast
import dataclasses
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from jaxwatch.errors import JaxwatchError
from jaxwatch.metrics import METRICS, OF_A_PROGRAM, RUN_TIME, TEST_TIME, Metric, metric_named
from jaxwatch.model import Series, Workload
from jaxwatch.probe import case_text
from jaxwatch.probe.caller.client import DEFAULT_TIMEOUT_SECONDS
from jaxwatch.probe.members import AsvClasses, Collection, GoogleBenchmarks, Pytest, key_of
from jaxwatch.probe.tasks import Task
from jaxwatch.workloads.fingerprint import bare_tree, imported_by
from jaxwatch.workloads.imports import Imports

SIZES = tuple(METRICS[name] for name in ("stablehlo_chars", "hlo_chars", "temp_bytes"))
# Of an ordinary test. All but the last are sums over the programs that it calls.
OF_A_TEST = (*SIZES, METRICS["compile_time"], RUN_TIME, TEST_TIME)
_TEST_FILES = ("test_*.py", "*_test.py")
_SETS_UP = re.compile(r"config\.|environ|warnings\.|sys\.path|importorskip|seed\(")
_FILTERS = ("--benchmark_filter", "--bench", "-b")


@dataclass(frozen=True)
class MemberSeries(Series):
    """One metric of one test or benchmark, which a process gives beside those of others."""

    member: str = ""
    is_benchmark: bool = False

    @classmethod
    def of(cls, member: str, metric: Metric, is_benchmark: bool = False) -> Self:
        task = Task.MEMBERS if metric.is_exact else Task.MEMBER_TIMINGS
        name = f"{member} {metric.name}"
        return cls(
            name, member, metric, metric.unit, task, member=member, is_benchmark=is_benchmark
        )

    @property
    def key(self) -> str:
        return key_of(self.metric.name, self.member)

    @property
    def takes_turns(self) -> bool:
        """Whether it is timed as its member runs. A test's programs are timed afterwards."""
        return self.is_benchmark or not (self.metric.is_exact or self.metric is RUN_TIME)


@dataclass(frozen=True, eq=False)
class Members(Workload):
    """A collection, whose processes run only the members whose series are still wanted."""

    subject: Collection

    def only(self, series: Iterable[Series]) -> Self:
        part = super().only(series)
        if not (own := [each for each in part.series if isinstance(each, MemberSeries)]):
            return part
        subject = dataclasses.replace(
            self.subject.narrowed(*(each.member for each in own)),
            takes_turns=any(each.takes_turns for each in own),
            is_watched=not all(each.is_benchmark for each in own),
        )
        timeout = subject.seconds_for_each * len(subject.only or ())
        return dataclasses.replace(part, subject=subject, timeout=timeout)

    def member(self, name: str, series: Iterable[Series] = ()) -> Self:
        """Return one member as a workload of its own, which runs as a script does."""
        return dataclasses.replace(
            self,
            name=name,
            subject=self.subject.narrowed(name),
            series=tuple(series),
            timeout=self.subject.seconds_for_each,
            task=Task.EXACT,
        )


def series_of_member(name: str, timed: str | None) -> list[MemberSeries]:
    """`timed` is the metric that a benchmark gives, and None for an ordinary test."""
    if timed:
        return [MemberSeries.of(name, metric_named(timed), is_benchmark=True)]
    return [MemberSeries.of(name, metric) for metric in OF_A_TEST]


def workload_of_collection(name: str, subject: Collection) -> Members:
    """Its members, and so its series, are known only once it has run."""
    return Members(name, subject, (), subject.seconds_for_each, program_metrics=OF_A_PROGRAM)


def collection_named(
    name: str, arguments: Sequence[str], folder: Path, timeout: float | None = None
) -> Collection | None:
    """Return the tests or benchmarks that a name such as `tests/test_x.py::test_y` selects.

    A relative path starts in the folder. It returns None for whatever else the name may be.
    """
    place, separator, member = name.partition("::")
    path = (folder / Path(place).expanduser()).resolve()
    if not (kind := kind_of(path, is_meant=bool(separator))):
        return None
    seconds = timeout or DEFAULT_TIMEOUT_SECONDS
    if kind is Pytest:
        node = separator + member
        return Pytest(str(path), str(folder), tuple(arguments), node=node, seconds_for_each=seconds)
    patterns, others = _filters_among(arguments)
    if member:  # It stands for each of its parameters too, and a class for its methods.
        patterns = (rf"(^|\.){re.escape(member.replace('::', '.'))}($|[./(])",)
    return kind(str(path), str(folder), others, patterns=patterns, seconds_for_each=seconds)


def kind_of(path: Path, is_meant: bool = False) -> type[Collection] | None:
    """Return what a file or folder holds. Unless it `is_meant` as tests, it must look like some."""
    if path.is_dir():
        return Pytest if any(any(path.rglob(each)) for each in _TEST_FILES) else None
    if path.suffix != ".py" or not path.is_file():
        return None
    tree = bare_tree(path)
    if "google_benchmark" in imported_by(tree):
        return GoogleBenchmarks
    classes = [each for each in tree.body if isinstance(each, ast.ClassDef)]
    statements = [*tree.body, *(statement for each in classes for statement in each.body)]
    # A script may well have a `test_step` or a `time_it`, which it then calls itself.
    used = case_text.names_in(tree)
    used |= {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    idle = [s.name for s in statements if isinstance(s, ast.FunctionDef) and s.name not in used]
    has_tests = any(name.startswith("test") for name in idle)
    if has_tests and any(map(path.match, _TEST_FILES)):
        return Pytest
    if is_meant or not (case_text.is_case_file(tree) or _does_work_of_its_own(tree)):
        if any(name.startswith(case_text.ASV_PREFIXES) for name in idle):
            return AsvClasses
        is_meant = is_meant or has_tests
    return Pytest if is_meant else None


def imports_of(subject: Collection) -> Imports:
    files, folder = _files_of(subject), Path(subject.folder)
    roots = dict.fromkeys([folder, *(case_text.module_of(file)[0] for file in files)])
    found = Imports.of(files, list(roots))
    if isinstance(subject, Pytest):
        found.modules.add("pytest")
        found.required = {"pytest"}  # It may pass over any file, and says itself what is missing.
    return found


def _files_of(subject: Collection) -> list[Path]:
    """Return the files that a collection's run begins with."""
    path = Path(subject.path)
    if not isinstance(subject, Pytest):
        return [path]
    own = [f for each in (*_TEST_FILES, "conftest.py") for f in path.rglob(each)] or [path]
    inside = [f for f in own if not _is_passed_over(f.relative_to(path))]
    above = (each / "conftest.py" for each in path.parents if each.is_relative_to(subject.folder))
    return sorted({*inside, *filter(Path.is_file, above)})


def _does_work_of_its_own(tree: ast.Module) -> bool:
    """Whether it does more at its top than to define things and configure JAX, as a script does."""
    return any(
        isinstance(each, ast.For | ast.While | ast.With)
        or case_text.runs_only_as_main(each)
        or (isinstance(each, ast.Expr) and not _SETS_UP.search(ast.unparse(each)))
        for each in tree.body
    )


def _is_passed_over(file: Path) -> bool:
    return any(part.startswith(".") or part == "site-packages" for part in file.parts)


def _filters_among(arguments: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Split the patterns for the names of benchmarks from the file's other arguments."""
    patterns, others, words = [], [], iter(arguments)
    for word in words:
        option, _, value = word.partition("=")
        if option not in _FILTERS:
            others.append(word)
            continue
        try:
            patterns.append(re.compile(value or next(words, "")).pattern)
        except re.error as error:
            raise JaxwatchError(f"{option} takes a regular expression ({error.msg}).") from None
    return tuple(patterns), tuple(others)
