"""Decides what the argument CASE names, and which libraries that needs."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from jaxwatch.analysis.conclusion import NotCompared
from jaxwatch.builds.revisions import nightlies
from jaxwatch.cli.options import SharedOptions
from jaxwatch.cli.users_libraries import UsersLibraries, missing_imports
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.investigate import remarks
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.comparison import Comparer
from jaxwatch.investigate.library_moves import with_libraries_that_run
from jaxwatch.investigate.members.comparing import Examination
from jaxwatch.investigate.questions.cases import compare_cases
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Build, Line, Revision, Workload
from jaxwatch.probe import case_text
from jaxwatch.probe.members import Collection
from jaxwatch.probe.redaction import without_secrets
from jaxwatch.probe.subjects import Module, Notebook, Script
from jaxwatch.probe.tasks import BEYOND_ONE_CALL
from jaxwatch.project import Project
from jaxwatch.workloads import members, modules, notebooks
from jaxwatch.workloads.case_files import sizes_of, workload_of_file, workload_of_script
from jaxwatch.workloads.imports import Imports
from jaxwatch.workloads.names import Ladder, ladders_of, workloads_named

_MOST_FOLLOWED = 3  # Members of a collection whose changes are blamed, explained or bisected.
_SECONDS_TO_CONFIRM = 60.0


class Named:
    """What one command measures. Making it checks CASE and --with, before any download."""

    def __init__(self, request: SharedOptions, settings: Mapping[str, str]) -> None:
        self._request, self._settings, self._typed_in = request, settings, Path.cwd()
        self.notebook: notebooks.Cells | None = None
        self._left_out: list[NotCompared] = []
        self._whole = self._subject_that_runs_whole()
        self.runs_whole = bool(self._whole)
        path = Path(self._whole.path) if self._whole else _case_file(request.case)
        self._path, self.is_users_own = path, bool(path)  # And not a benchmark of the suite.
        self.file = path if path and path.is_file() else None
        if request.context.obj.for_the_script and not self._whole:
            raise JaxwatchError(
                f"Arguments after -- are for a script, and {request.case} is a case."
            )
        self._sizes = sizes_of(self.file) if self.file and not self._whole else []
        self.size = request.size or max(self._sizes, default=None)
        self.libraries = UsersLibraries(self._imports(), request.libraries or [], self._typed_in)
        if request.size is not None and not self._sizes:
            raise JaxwatchError("--size is for a case file with SIZES and build(size).")
        if isinstance(self._whole, Collection) and request.context.info_name == "shrink":
            raise JaxwatchError("Only a script or a case can be shrunk. Put the slow call in one.")

    @contextlib.contextmanager
    def runner(self, project: Project) -> Iterator[Runner]:
        """Find the workloads, and yield the runner that has their libraries."""
        found: list[Workload]
        if isinstance(self._whole, Collection):
            found = [members.workload_of_collection(self._request.case, self._whole)]
        elif self._whole:
            found = [workload_of_script(self._whole)]
        elif self.file:
            found = [workload_of_file(self.file, self.size)]
        else:
            found = workloads_named(project.cases, self._request.case)
        if self._path:
            own, library = found[0].requirements, project.root if project.config.library else None
            self._requirements = self.libraries.requirements_of(self._path, own, library)
        self._project, self.workloads = project, list(map(self._limited, found))
        # A revision on which these cannot be installed is no use to any of the workloads.
        shared = set.intersection(*(set(each.requirements) for each in self.workloads))
        builds, overrides = project.working_builds, self.libraries.overrides
        with Runner(builds, [*shared], self._settings, overrides=overrides) as runner:
            yield runner

    def compare(
        self, runner: Runner, workloads: Sequence[Workload], base: Build, head: Build
    ) -> Answer:
        """Compare two builds. Of a collection, the members that changed become the workloads."""
        self.libraries.require_imports(runner.builds, [base, head], self._request.case)
        if not isinstance(collection := workloads[0], members.Members):
            if runner.builds.kept.versions:
                firm = self.libraries.firm
                base, head = with_libraries_that_run(runner, workloads[0], base, head, firm)
            return compare_cases(runner, workloads, base, head)
        seen = self._examined(runner, collection, base, head)
        runner.answers.append(answer := Answer("compare", [base, head]))
        seen.add_statuses(answer, seen.others)
        seen.add_costs(answer, _SECONDS_TO_CONFIRM)
        runner.on_verdict(answer)
        self.workloads = [*seen.workloads_behind(answer.conclusion.changes)[:_MOST_FOLLOWED]]
        return answer

    def to_follow(self, runner: Runner, revisions: Sequence[Revision]) -> list[Workload]:
        """Return what to search these revisions with. Of many tests, it is a few that move."""
        if not isinstance(collection := self.workloads[0], members.Members):
            with contextlib.suppress(BrokenRevision):  # The search deals with that.
                last = [runner.install(revisions[-1])] if self._path else []
                self.libraries.require_imports(runner.builds, last, self._request.case)
            return self.workloads
        ends = runner.install_together(revisions[0], revisions[-1])
        self.libraries.require_imports(runner.builds, ends, self._request.case)
        seen = self._examined(runner, collection, *ends)
        followed, self._left_out = seen.most_moved(_MOST_FOLLOWED)
        self.workloads = [*followed]
        return self.workloads

    def revisions(self, names: Sequence[str]) -> list[Revision]:
        """Return revisions of JAX, or in a library's project its own, whose tags come first."""
        history, library = self._project.history, self._project.config.library
        is_ours = library and any(map(history.is_projects, names))
        found = list(map(history.resolve_any if is_ours else history.resolve_jax, names))
        nightlies.require_ahead(names, found)
        if len({each.line is Line.PROJECT for each in found}) > 1:
            raise JaxwatchError(
                f"{' and '.join(names)} would change both JAX and {library}. "
                "Name two of its commits, or two revisions of JAX, such as jax-v0.6.2."
            )
        if self._path:
            self.libraries.keep_in(self._project.working_builds, found)
        return found

    def ladders(self, sizes: list[int]) -> dict[str, Ladder]:
        """Return the workloads at these sizes, or else at their own."""
        if not self._path:
            found = ladders_of(self._project.cases, self.workloads, sizes)
        elif self.file and self._sizes:
            rungs = {size: workload_of_file(self.file, size) for size in sizes or self._sizes}
            rungs = {
                size: rung.only(s for s in rung.series if s.task not in BEYOND_ONE_CALL)
                for size, rung in rungs.items()
            }
            found = {self.file.stem: rungs}
        else:
            raise JaxwatchError(
                f"{self._path.name} has no SIZES. Add SIZES = [100, 200, 400, 800] and build(size)."
            )
        return {
            name: {size: self._limited(rung) for size, rung in ladder.items()}
            for name, ladder in found.items()
        }

    def remarks(self, runner: Runner, answer: Answer) -> Iterator[str]:
        """Yield what the reader must know of the libraries, and of what was not run."""
        if answer.question != "scale":
            yield from remarks.on_libraries(runner, self.workloads, answer.builds)
        yield from self.libraries.moves(runner.builds.kept, answer.builds)
        if self.notebook and self.notebook.skipped:
            skipped = without_secrets("; ".join(self.notebook.skipped), self._settings)
            yield f"Not run: {skipped}. For a library, use --with."
        if any(b.overrides and b.revision.kind == "environment" for b in answer.builds):
            yield "--with adds nothing to your environment, which ran with its own libraries."

    def left_out(self) -> Iterator[NotCompared]:
        yield from self._left_out
        for line in self.notebook.other_programs if self.notebook else ():
            what = without_secrets(line, self._settings)
            yield NotCompared(what, "a notebook's commands are not run. Compare that script itself")

    def _subject_that_runs_whole(self) -> Script | None:
        """Return the script, notebook, module or collection, unless CASE names a case."""
        request, here = self._request, self._typed_in
        name, arguments = request.case, tuple(request.context.obj.for_the_script)
        if not request.is_module:
            if collection := members.collection_named(name, arguments, here, request.timeout):
                return collection
            if Path(name).expanduser().is_file():
                return self._script_in(Path(name).expanduser().resolve(), arguments)
        is_module = request.is_module or not name.endswith((".py", ".ipynb"))
        module = modules.module_named(name.rstrip("/"), here, arguments) if is_module else None
        if request.is_module and not module:
            raise JaxwatchError(
                f"There is no module {name} in this folder or in its src. Go to the folder that "
                "holds its package, or name its file."
            )
        if request.is_module or not module:
            return module
        # A bare word, and a case such as `cases.adam`, go on naming a benchmark of the suite.
        is_case = case_text.is_case_file(case_text.parse(Path(module.path)))
        return module if ("." in name or Path(name).is_dir()) and not is_case else None

    def _script_in(self, file: Path, arguments: tuple[str, ...]) -> Script | None:
        if file.suffix.lower() == ".ipynb":
            self.notebook = notebooks.read(file)
            return Notebook(str(file), str(file.parent), arguments, self.notebook.python)
        if case_text.is_case_file(case_text.parse(file)):
            return None
        module = modules.module_in(file, self._typed_in, arguments)
        return module or Script(str(file), str(self._typed_in), arguments)

    def _imports(self) -> Imports:
        whole = self._whole
        if isinstance(whole, Collection):
            return members.imports_of(whole)
        if isinstance(whole, Notebook):
            return Imports.of([], [Path(whole.folder)], (code for _, code in whole.cells))
        if not self.file:
            return Imports([])
        folder = Path(whole.root) if isinstance(whole, Module) else self.file.parent
        return Imports.of([self.file], [folder])

    def _examined(
        self, runner: Runner, collection: members.Members, base: Build, head: Build
    ) -> Examination:
        """Only pytest knows which files it collects, so only its run shows what is missing."""
        seen = Examination(Comparer(runner, base, head), collection)
        missing = set.intersection(*(run.missing_modules for run in seen.runs))
        if tops := sorted(name for name in missing if "." not in name):
            raise missing_imports(self._request.case, tops, base)
        seen.require_members()
        return seen

    def _limited(self, workload: Workload) -> Workload:
        request = self._request
        return dataclasses.replace(
            workload,
            timeout=request.timeout or workload.timeout,
            tolerance=math.inf if request.ignores_result else request.tolerance,
            requirements=self._requirements if self._path else workload.requirements,
        )


def _case_file(name: str) -> Path | None:
    """The checked file, or None for what may be a benchmark's name."""
    path = Path(name).expanduser()
    if not path.is_file():
        if name.lower().endswith((".py", ".ipynb")) or os.sep in name or "::" in name:
            problem = "is a folder without tests" if path.is_dir() else "does not exist"
            raise JaxwatchError(
                f"{name} {problem}. Name a Python file with a build function, a script, a "
                "notebook, a module or some tests."
            )
        return None
    return path.resolve()
