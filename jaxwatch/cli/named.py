"""Decides what the argument CASE names, and which libraries that needs."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from jaxwatch.analysis.conclusion import NotCompared
from jaxwatch.builds.libraries import requirements
from jaxwatch.builds.revisions import nightlies
from jaxwatch.cli.options import SharedOptions
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate import remarks
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Line, Revision, Workload
from jaxwatch.probe import case_text
from jaxwatch.probe.redaction import without_secrets
from jaxwatch.probe.subjects import Notebook, Script
from jaxwatch.probe.tasks import BEYOND_ONE_CALL
from jaxwatch.project import Project
from jaxwatch.workloads import notebooks
from jaxwatch.workloads.case_files import sizes_of, workload_of_file, workload_of_script
from jaxwatch.workloads.names import Ladder, ladders_of, workloads_named


class Named:
    """What one command measures. Making it checks CASE and --with, before any download."""

    def __init__(self, request: SharedOptions, settings: Mapping[str, str]) -> None:
        self._request, self._settings, self._typed_in = request, settings, Path.cwd()
        self.file = _case_file(request.case)
        self.is_users_own = bool(self.file)  # And not a benchmark of the suite.
        self.notebook, self._script = None, None
        arguments = tuple(request.context.obj.for_the_script)
        if self.file and self.file.suffix.lower() == ".ipynb":
            self.notebook = notebooks.read(self.file)
            place = str(self.file), str(self.file.parent)
            self._script = workload_of_script(Notebook(*place, arguments, self.notebook.python))
        elif self.file and not case_text.is_case_file(case_text.parse(self.file)):
            self._script = workload_of_script(Script(str(self.file), str(Path.cwd()), arguments))
        elif arguments:
            raise JaxwatchError(
                f"Arguments after -- are for a script, and {request.case} is a case."
            )
        self.runs_whole = bool(self._script)
        self._sizes = sizes_of(self.file) if self.file and not self._script else []
        self.size = request.size or max(self._sizes, default=None)
        self._overrides = list(map(self.library, request.libraries or []))
        if request.size is not None and not self._sizes:
            raise JaxwatchError("--size is for a case file with SIZES and build(size).")

    @contextlib.contextmanager
    def runner(self, project: Project) -> Iterator[Runner]:
        """Find the workloads, and yield the runner that has their libraries."""
        if self._script:
            found = [self._script]
        elif self.file:
            found = [workload_of_file(self.file, self.size)]
        else:
            found = workloads_named(project.suite, self._request.case)
        self._project, self.workloads = project, list(map(self._limited, found))
        # A revision on which these cannot be installed is no use to any of the workloads.
        shared = set.intersection(*(set(each.requirements) for each in found))
        builds = project.working_builds
        with Runner(builds, [*shared], self._settings, overrides=self._overrides) as runner:
            yield runner

    def library(self, text: str) -> str:
        with contextlib.chdir(self._typed_in):
            return requirements.from_option(text)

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
        return found

    def ladders(self, sizes: list[int]) -> dict[str, Ladder]:
        """Return the workloads at these sizes, or else at their own."""
        if not self.file:
            found = ladders_of(self._project.suite, self.workloads, sizes)
        elif self._sizes:
            rungs = {size: workload_of_file(self.file, size) for size in sizes or self._sizes}
            rungs = {
                size: rung.only(s for s in rung.series if s.task not in BEYOND_ONE_CALL)
                for size, rung in rungs.items()
            }
            found = {self.file.stem: rungs}
        else:
            raise JaxwatchError(
                f"{self.file.name} has no SIZES. Add SIZES = [100, 200, 400, 800] and build(size)."
            )
        return {
            name: {size: self._limited(rung) for size, rung in ladder.items()}
            for name, ladder in found.items()
        }

    def remarks(self, runner: Runner, answer: Answer) -> Iterator[str]:
        """Yield what the reader must know of the libraries, and of what was not run."""
        if answer.question != "scale":
            yield from remarks.on_libraries(runner, self.workloads, answer.builds)
        if self.notebook and self.notebook.skipped:
            skipped = without_secrets("; ".join(self.notebook.skipped), self._settings)
            yield f"Not run: {skipped}. For a library, use --with."
        if any(b.overrides and b.revision.kind == "environment" for b in answer.builds):
            yield "--with adds nothing to your environment, which ran with its own libraries."

    def left_out(self) -> Iterator[NotCompared]:
        for line in self.notebook.other_programs if self.notebook else ():
            what = without_secrets(line, self._settings)
            yield NotCompared(what, "a notebook's commands are not run. Compare that script itself")

    def _limited(self, workload: Workload) -> Workload:
        request = self._request
        tolerance = math.inf if request.ignores_result else request.tolerance
        return dataclasses.replace(
            workload, timeout=request.timeout or workload.timeout, tolerance=tolerance
        )


def _case_file(name: str) -> Path | None:
    """The checked file, or None for what may be a benchmark's name."""
    path = Path(name).expanduser()
    if not path.is_file():
        if name.lower().endswith((".py", ".ipynb")) or os.sep in name:
            problem = "is a folder" if path.is_dir() else "does not exist"
            raise JaxwatchError(
                f"{name} {problem}. Name a Python file with a build function, a script or a "
                "notebook."
            )
        return None
    return path.resolve()
