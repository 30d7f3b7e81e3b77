"""What the commands on a case share: their options, their workloads, and their output."""

import contextlib
import dataclasses
import functools
import inspect
import math
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxwatch.asv_plugin.console import clear_errors
from jaxwatch.builds import requirements
from jaxwatch.cli.projects import any_project
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import write_whole
from jaxwatch.investigate import remarks
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Line, Revision, Workload
from jaxwatch.probe import case_text
from jaxwatch.report import answer_json, answer_text, plots
from jaxwatch.workloads import notebooks
from jaxwatch.workloads.case_files import workload_of_file, workload_of_script
from jaxwatch.workloads.names import Ladder, ladders_of, workloads_named

_SIZELESS_TASKS = ("import", "repeated", "stability")
_RESERVED_SETTINGS = ("PYTHONPATH", "JAX_PLATFORMS", "JAXWATCH_EXPECTS", "JAXWATCH_SETTINGS")


def repeatable(flag: str, metavar: str, text: str) -> object:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


Case = Annotated[
    str, typer.Argument(help="A script, a notebook, a file with build(), or a benchmark's name.")
]
Env = Annotated[list[str] | None, repeatable("--env", "NAME=VALUE", "Set on every side.")]
With = Annotated[list[str] | None, repeatable("--with", "PACKAGE", "A library or its folder.")]
Size = Annotated[int | None, typer.Option(min=1, help="For build(size).", show_default="largest")]
Timeout = Annotated[float | None, typer.Option(help="Seconds for one process.", show_default="120")]
Memory = Annotated[
    str | None, typer.Option(help="For one process, such as 4GB.", show_default="40% of RAM")
]
Tolerance = Annotated[
    float | None,
    typer.Option(min=0, help="The share by which a result may differ.", show_default="rounding"),
]
AnyResult = Annotated[bool, typer.Option("--ignore-result", help="Do not compare the results.")]
Plot = Annotated[Path | None, typer.Option(help="A .png, .svg or .pdf file to draw in.")]
Report = Annotated[Path | None, typer.Option(help="Write Markdown for a JAX issue to this file.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]


@dataclasses.dataclass
class Typed:
    """A command line, which a report quotes."""

    words: list[str]
    for_the_script: list[str]


@dataclasses.dataclass
class Request:
    """The arguments that these commands share, as they were typed."""

    context: typer.Context
    case: Case
    env: Env = None
    libraries: With = None
    size: Size = None
    timeout: Timeout = None
    memory: Memory = None
    tolerance: Tolerance = None
    ignores_result: AnyResult = False
    plot: Plot = None
    report: Report = None
    as_json: Json = False


def command(
    app: typer.Typer, without: Sequence[str] = ()
) -> Callable[[Callable[..., Answer]], None]:
    """Adds a command that takes a request's arguments, but for some, beside its function's own.

    The function's first two parameters get the question and the runner.
    """

    def add(ask: Callable[..., Answer]) -> None:
        own = list(inspect.signature(ask).parameters.values())[2:]
        context, case, *options = inspect.signature(Request).parameters.values()

        def entry(**typed: Any) -> None:
            arguments = {each.name: typed.pop(each.name) for each in own}
            request = Request(**typed)
            if "plot" not in without and not request.plot:
                stem = re.sub(
                    r"\W+", "_", re.sub(r"\.(py|ipynb)$", "", Path(request.case).name)
                ).strip("_")
                request.plot = Path(f"{stem}-{ask.__name__}.png")
            _run(request, functools.partial(ask, **arguments))

        parameters = [context, case, *own, *(each for each in options if each.name not in without)]
        vars(entry)["__signature__"] = inspect.Signature(parameters)
        entry.__annotations__ = {each.name: each.annotation for each in parameters}
        app.command(ask.__name__, help=ask.__doc__)(entry)

    return add


def parse_settings(texts: Sequence[str] | None) -> dict[str, str]:
    settings = {}
    for text in texts or []:
        name, equals, value = text.partition("=")
        if not (equals and re.fullmatch(r"[A-Za-z_]\w*", name)):
            raise JaxwatchError(f"--env {text!r} is not NAME=VALUE, as in XLA_FLAGS=--a_flag=true.")
        if name in _RESERVED_SETTINGS:
            raise JaxwatchError(
                f"--env cannot set {name}, which jaxwatch chooses. For a library use --with, and "
                "for a device JAXWATCH_BACKEND."
            )
        settings[name] = value
    return settings


class Question:
    """One of these commands. Making it checks all that was typed, before any download."""

    def __init__(self, request: Request) -> None:
        self._request, self._typed_in = request, Path.cwd()
        self._settings = parse_settings(request.env)
        self.file = _case_file(request.case)
        self._script, self._notebook = None, None
        arguments = request.context.obj.for_the_script
        if self.file and self.file.suffix == ".ipynb":
            self._notebook = notebooks.read(self.file)
            cells = self._notebook.cells_file
            self._script = workload_of_script(self.file, self.file.parent, arguments, cells)
        elif self.file and not case_text.is_case_file(case_text.parse(self.file)):
            self._script = workload_of_script(self.file, Path.cwd(), arguments, None)
        elif arguments:
            raise JaxwatchError(
                f"Arguments after -- are for a script, and {request.case} is a case."
            )
        self.sizes = case_text.sizes_in(self.file) if self.file and not self._script else []
        self._requirements = list(map(self.library, request.libraries or []))
        if request.timeout is not None and not request.timeout > 0:
            raise JaxwatchError("--timeout takes a number of seconds above 0.")
        if request.memory:
            os.environ["JAXWATCH_MEMORY_LIMIT"] = request.memory
        if request.size is not None and not self.sizes:
            raise JaxwatchError("--size is for a case file with SIZES and build(size).")
        self._report, self._plot = (_output(path) for path in (request.report, request.plot))
        if self._plot and self._plot.suffix.lower() not in plots.FORMATS:
            raise JaxwatchError(f"--plot takes a name that ends in {' or '.join(plots.FORMATS)}.")
        if self.file and self.file in (self._report, self._plot):
            raise JaxwatchError("The report would replace the case file. Give it another name.")

    @contextlib.contextmanager
    def runner(self) -> Iterator[Runner]:
        """Opens the project, and finds the workloads."""
        with any_project() as project, project.measuring_alone():
            if self._script:
                found = [self._script]
            elif self.file:
                size = self._request.size or max(self.sizes, default=None)
                found = [workload_of_file(self.file, size)]
            else:
                self._suite = project.suite
                found = workloads_named(project.suite, self._request.case)
            self.workloads = list(map(self._limited, found))
            # A revision on which these cannot be installed is no use to any of the workloads.
            shared = set.intersection(*(set(each.requirements) for each in found))
            self.project, builds = project, project.working_builds
            with Runner(builds, [*shared], self._settings, overrides=self._requirements) as runner:
                yield runner

    def library(self, text: str) -> str:
        with contextlib.chdir(self._typed_in):
            return requirements.from_option(text)

    def revisions(self, *names: str) -> list[Revision]:
        """Of JAX, or in a library's project its own commits, whose tags come first."""
        history = self.project.history
        is_ours = self.project.config.library and any(map(history.is_projects, names))
        found = list(map(history.resolve_any if is_ours else history.resolve_jax, names))
        if len({each.line is Line.PROJECT for each in found}) > 1:
            raise JaxwatchError(
                f"{' and '.join(names)} would change both JAX and {self.project.config.library}. "
                "Name two of its commits, or two revisions of JAX, such as jax-v0.6.2."
            )
        return found

    def ladders(self, sizes: list[int]) -> dict[str, Ladder]:
        """The workloads at these sizes, or else at their own."""
        if not self.file:
            found = ladders_of(self._suite, self.workloads, sizes)
        elif self.sizes:
            rungs = {size: workload_of_file(self.file, size) for size in sizes or self.sizes}
            rungs = {
                size: rung.only(s for s in rung.series if s.task not in _SIZELESS_TASKS)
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
        inner = (build for change in answer.changes for build in (change.base, change.head))
        yield from remarks.on_revisions(runner.builds.history, [*answer.builds, *inner])
        if answer.question != "scale":
            yield from remarks.on_libraries(runner, self.workloads, answer.builds)
        if self._notebook and self._notebook.skipped:
            yield f"Not run: {'; '.join(self._notebook.skipped)}. For a library, use --with."
        if any(b.overrides and b.revision.kind == "environment" for b in answer.builds):
            yield "--with adds nothing to your environment, which ran with its own libraries."

    def print(self, answer: Answer) -> None:
        if self._request.as_json:
            print(answer_json.dump(answer, str(self._plot) if self._plot else None))
        else:
            answer_text.print_answer(answer)

    def write_files(self, answer: Answer) -> None:
        if self._report:
            file = self.file
            source = (file.name, file.read_text("utf-8-sig", "replace")) if file else None
            if file and self._notebook:
                source = file.name, self._notebook.source
            write_whole(self._report, answer_text.markdown(answer, self._command(), source))
            print(f"Report: {self._request.report}")
        if self._plot:
            plots.save(answer, self._plot)
            print(f"Plot: {self._request.plot}")

    def _limited(self, workload: Workload) -> Workload:
        request = self._request
        tolerance = math.inf if request.ignores_result else request.tolerance
        return dataclasses.replace(
            workload, timeout=request.timeout or workload.timeout, tolerance=tolerance
        )

    def _command(self) -> str:
        """As typed, without what concerns only this machine."""
        typed, words = self._request.context.obj.words, []
        for before, word in zip(["", *typed], typed, strict=False):
            is_output = word.startswith(("--report", "--plot", "--json"))
            if not (is_output or before in ("--report", "--plot")):
                words.append(self.file.name if self.file and word == self._request.case else word)
        arguments = self._request.context.obj.for_the_script
        return shlex.join(["jaxwatch", *words, *["--"] * bool(arguments), *arguments])


def _run(request: Request, ask: Callable[[Question, Runner], Answer]) -> None:
    """Asks and prints. Exits with 0, with 1 if anything got worse, or with 2 on an error."""
    output = sys.stdout
    # All but the answer goes to standard error, asv's log included.
    with contextlib.redirect_stdout(sys.stderr), clear_errors(2):
        try:
            question = Question(request)
            with question.runner() as runner:
                answer = ask(question, runner)
                answer.notes += question.remarks(runner, answer)
        except Exception as error:
            is_broken = isinstance(error, BrokenRevision)
            message = f"A revision cannot be measured: {error}" if is_broken else str(error)
            if request.as_json:
                print(answer_json.dump_error(message), file=output)
            if not isinstance(error, JaxwatchError | BrokenRevision | case_text.BadCase | OSError):
                raise
            raise JaxwatchError(message) from None
        with contextlib.redirect_stdout(output):
            question.print(answer)  # First, so that a file that cannot be written loses nothing.
        question.write_files(answer)
    sys.exit(int(answer.is_worse))


def _case_file(name: str) -> Path | None:
    """The checked file, or None for what may be a benchmark's name."""
    path = Path(name).expanduser()
    if not path.is_file():
        if name.endswith((".py", ".ipynb")) or os.sep in name:
            problem = "is a folder" if path.is_dir() else "does not exist"
            raise JaxwatchError(
                f"{name} {problem}. Name a Python file with a build function, a script or a "
                "notebook."
            )
        return None
    return path.resolve()


def _output(path: Path | None) -> Path | None:
    if path and (path.is_dir() or not path.absolute().parent.is_dir()):
        raise JaxwatchError(f"Cannot write {path}. Name a file in a folder that exists.")
    return path and path.resolve()
