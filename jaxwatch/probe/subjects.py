"""The kinds of thing that the probe can measure. A new kind of workload is one class here.

A subject is a plain value. It travels to the measuring process, and two that are equal share
their cached outcomes. Its `load` runs in that process, and so imports what it needs only then.
"""

import abc
import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from jaxwatch.probe.tasks import Task

if TYPE_CHECKING:
    from jaxwatch.probe.measuring.loading.code import Code

TRACE_FILE = "trace.json.gz"  # XLA's profile, in a job's `saved_in`.


@dataclass(frozen=True)
class Subject(abc.ABC):
    """Something that can be measured."""

    path: str

    # Whether it is measured as whole runs that import JAX themselves, and not call by call.
    runs_whole: ClassVar[bool] = False

    @abc.abstractmethod
    def load(self, job: "Job") -> "Code":
        """Make it ready for a task, in the measuring process."""

    def task_for(self, task: Task) -> Task | None:
        """The task that gives, for this kind of subject, what `task` gives for a case."""
        return task

    @property
    def own_file(self) -> "UsersFile | None":
        """The user's file behind it, from whose folder each run starts afresh."""
        return None

    def seen_from(self, inside: Callable[[str], str]) -> "Subject":
        """The same subject, with the user's paths as a run in a sandbox finds them."""
        return self


@dataclass(frozen=True)
class Job:
    """All that one process is asked to do."""

    subject: Subject
    task: Task
    programs: tuple[str, ...] = ()  # Those to look at, and whose inputs are kept.
    saved_in: str = ""  # A folder for the files that the task leaves.
    libraries: tuple[str, ...] = ()  # The folders of the build's libraries.
    has_own_variables: bool = False  # Whether the process began with those that its file sets.
    stop_after: tuple[str, int] | None = None  # A program of a script, and a number of its calls.
    timeout: float = dataclasses.field(default=math.inf, compare=False)  # For a whole run.


@dataclass(frozen=True)
class SuiteCase(Subject):
    """A class of the suite in the folder `path`, at one combination of its parameters."""

    owner: str  # Such as "polyval.Polyval".
    params: tuple[Any, ...] = ()

    def load(self, job: Job) -> "Code":
        from jaxwatch.probe.measuring.loading import code, suite

        return code.CaseCode(job, lambda: suite.builder(Path(self.path), self.owner, self.params))


@dataclass(frozen=True)
class UsersFile(Subject):
    """A file that runs in a private view of its folder."""

    # Code that stands in for the file's own, as the versions of `shrink` do.
    text: str = dataclasses.field(default="", kw_only=True)

    @property
    def own_file(self) -> "UsersFile":
        return self

    @property
    def start_in(self) -> str:
        return str(Path(self.path).parent)

    @property
    def folders(self) -> tuple[str, ...]:
        return self.start_in, str(Path(self.path).parent)

    def with_text(self, text: str) -> "UsersFile":
        """The same kind of subject, made of other code."""
        return dataclasses.replace(self, text=text)

    def seen_from(self, inside: Callable[[str], str]) -> "UsersFile":
        return dataclasses.replace(self, path=inside(self.path))


@dataclass(frozen=True)
class CaseFile(UsersFile):
    """A file with a function `build`. Its one parameter, if it has any, is the size."""

    params: tuple[Any, ...] = ()

    def load(self, job: Job) -> "Code":
        from jaxwatch.probe.measuring.loading import case_file, code

        return code.CaseCode(job, lambda: case_file.builder(Path(self.path), self.params))

    def with_text(self, text: str) -> "CaseFile":
        return CaseFile(self.path, text=text)  # That code has its size built in.


@dataclass(frozen=True)
class Script(UsersFile):
    """A Python file that runs to its end as `__main__`, started in `folder`."""

    folder: str
    arguments: tuple[str, ...] = ()

    runs_whole = True

    def load(self, job: Job) -> "Code":
        from jaxwatch.probe.measuring.loading import code, script

        return code.WholeCode(job, lambda loops: script.run_file(self))

    def task_for(self, task: Task) -> Task | None:
        """A run may be long, so one kind of run gives all that is exact, and another the rest."""
        return _FOR_WHOLE_RUNS.get(task, task)

    @property
    def start_in(self) -> str:
        return self.folder

    def seen_from(self, inside: Callable[[str], str]) -> "Script":
        return dataclasses.replace(self, path=inside(self.path), folder=inside(self.folder))


@dataclass(frozen=True)
class Notebook(Script):
    """A notebook, whose cells have been turned into plain Python."""

    cells: tuple[tuple[int, str], ...] = ()  # The number and the code of each.

    def load(self, job: Job) -> "Code":
        from jaxwatch.probe.measuring.loading import code, script

        return code.WholeCode(job, lambda loops: script.run_cells(self, loops))

    def with_text(self, text: str) -> Script:
        path = str(Path(self.path).with_suffix(".py"))
        return Script(path, self.folder, self.arguments, text=text)


@dataclass(frozen=True)
class Module(Script):
    """The module `name` in the folder `root`, which runs as `python -m` would run it."""

    name: str = ""
    root: str = ""

    def load(self, job: Job) -> "Code":
        from jaxwatch.probe.measuring.loading import code, script

        return code.WholeCode(job, lambda loops: script.run_module(self))

    @property
    def folders(self) -> tuple[str, ...]:
        return self.start_in, self.root

    def seen_from(self, inside: Callable[[str], str]) -> "Module":
        path, folder, root = map(inside, (self.path, self.folder, self.root))
        return dataclasses.replace(self, path=path, folder=folder, root=root)


@dataclass(frozen=True)
class Exported(Subject):
    """A case's inputs, with the exported program in the file `path` in place of its function."""

    case: Subject

    def load(self, job: Job) -> "Code":
        from jaxwatch.probe.measuring.loading import exported

        original = self.case.load(dataclasses.replace(job, subject=self.case))
        return exported.in_place_of(original, Path(self.path).read_bytes())

    @property
    def own_file(self) -> UsersFile | None:
        return self.case.own_file

    def seen_from(self, inside: Callable[[str], str]) -> "Exported":
        return dataclasses.replace(self, case=self.case.seen_from(inside))


@dataclass(frozen=True)
class Replay(Subject):
    """Lowered programs that were saved in the folder `path`, which a jaxlib runs by itself."""

    def load(self, job: Job) -> "Code":
        raise TypeError("a replay has no Python code")

    def task_for(self, task: Task) -> Task | None:
        return task if task.function.startswith(("replays.", "saved_results.")) else None


@dataclass(frozen=True)
class AsvBenchmark(Subject):
    """An ordinary benchmark of the suite in the folder `path`, which asv's own script runs."""

    name: str  # As that script calls it.
    has_setup_cache: bool = False

    def load(self, job: Job) -> "Code":
        raise TypeError("asv's script loads it")

    def task_for(self, task: Task) -> Task | None:
        return task if task is Task.ASV else None


def in_suite(folder: Path, owner: str, params: Sequence[Any], case_file: str) -> Subject:
    """What a benchmark measures: the case file that it names, or else its own class."""
    if case_file:
        return CaseFile(str((folder / case_file).resolve()), tuple(params))
    return SuiteCase(str(folder), owner, tuple(params))


_FOR_WHOLE_RUNS: dict[Task, Task | None] = {
    **dict.fromkeys(
        [Task.EXACT, Task.LOWERED, Task.OWN_LINES, Task.PROGRAMS, Task.REPEATED], Task.TRACED_RUN
    ),
    **dict.fromkeys(
        [Task.FIRST_CALL, Task.WARM_CALL, Task.TIMINGS, Task.PROGRAM_TIMINGS], Task.TIMED_RUN
    ),
    **dict.fromkeys([Task.PEAK_MEMORY, Task.IMPORT, Task.LOWERING_DIGEST], Task.TIMED_RUN),
    **dict.fromkeys([Task.FIRST_LOWERING, Task.VALUES_WITHOUT_JIT, Task.EXPORT], None),
    Task.VALUES: None,
}
