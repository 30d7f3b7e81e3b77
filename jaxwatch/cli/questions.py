"""One command on a case: what was typed, the runner for it, and the files that it writes."""

import ast
import contextlib
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxwatch.cli.named import Named
from jaxwatch.cli.options import SharedOptions, parse_settings
from jaxwatch.cli.projects import any_project
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import name_for_unasked, write_unasked, write_whole
from jaxwatch.investigate import remarks
from jaxwatch.investigate.advice.explaining import lowered_text, workload_of, worst_of
from jaxwatch.investigate.answer import Answer
from jaxwatch.investigate.journal import Journal, journal_of, shells_variables
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Revision, Workload
from jaxwatch.probe import case_text
from jaxwatch.probe.redaction import may_be_shown, shown, without_secrets
from jaxwatch.project import chosen_conditions
from jaxwatch.report import answer_json, answer_text, plots
from jaxwatch.workloads import standalone
from jaxwatch.workloads.names import Ladder


class Question:
    """One of these commands. Making it checks all that was typed, before any download."""

    def __init__(self, request: SharedOptions) -> None:
        self._request, self._typed_in = request, Path.cwd()
        self._settings = parse_settings(request.env)
        self._outputs: list[Path] = []
        self._variables = shells_variables()
        self.case = Named(request, self._settings)
        self.file, self.stem, self._notebook = self.case.file, request.stem, self.case.notebook
        self.has_report, self._is_standalone = bool(request.report), False
        if request.timeout is not None and not request.timeout > 0:
            raise JaxwatchError("--timeout takes a number of seconds above 0.")
        self._conditions = chosen_conditions(
            request.memory, tuple(request.allowed or ()), self.case.is_users_own
        )
        self._report, self._plot = (p and self.output(p) for p in (request.report, request.plot))
        if request.default_plot and not request.plot:
            self._plot = name_for_unasked(self._typed_in / request.default_plot)
        if self._plot and self._plot.suffix.lower() not in plots.FORMATS:
            raise JaxwatchError(f"--plot takes a name that ends in {' or '.join(plots.FORMATS)}.")
        if self.file and self.file in (self._report, self._plot):
            raise JaxwatchError("The report would replace the case file. Give it another name.")

    @contextlib.contextmanager
    def runner(self) -> Iterator[Runner]:
        """Opens the project, and finds the workloads."""
        with any_project(self._conditions) as project, project.measuring_alone():
            self.project = project
            with self.case.runner(project) as runner, self._journal() as runner.journal:
                yield runner

    def _journal(self) -> contextlib.AbstractContextManager[Journal]:
        """The suite's benchmarks have none, since the record is where their values are kept."""
        files = [file for each in self.workloads if (file := each.subject.own_file)]
        if not files:
            return contextlib.nullcontext(Journal())
        folders = [folder for file in files for folder in file.folders]
        arguments = (self._typed_in / word for word in self._request.context.obj.for_the_script)
        what = files, self._conditions, self._request.timeout, self._variables
        return journal_of(what, folders, list(map(str, arguments)), self.command, self._outputs)

    @property
    def command(self) -> list[str]:
        """What was typed, without the options that only change how the answer is shown."""
        return [word for word in self._request.context.obj.words if word not in ("--json", "--all")]

    @property
    def workloads(self) -> list[Workload]:
        return self.case.workloads

    @workloads.setter
    def workloads(self, workloads: list[Workload]) -> None:
        self.case.workloads = workloads

    def revisions(self, *names: str) -> list[Revision]:
        return self.case.revisions(names)

    def ladders(self, sizes: list[int]) -> dict[str, Ladder]:
        return self.case.ladders(sizes)

    def remarks(self, runner: Runner, answer: Answer) -> Iterator[str]:
        inner = (build for change in answer.changes for build in (change.base, change.head))
        yield from remarks.on_revisions(runner.builds.history, [*answer.builds, *inner])
        yield from self.case.remarks(runner, answer)

    def print(self, answer: Answer) -> None:
        if self._request.as_json:
            print(answer_json.dump(answer, str(self._plot) if self._plot else None))
        else:
            answer_text.print_answer(answer, self._request.shows_all)

    def output(self, path: Path, is_folder: bool = False) -> Path:
        whole = (self._typed_in / path).resolve()
        if (whole.is_file() if is_folder else whole.is_dir()) or not whole.parent.is_dir():
            kind = "folder" if is_folder else "file"
            raise JaxwatchError(f"Cannot write {path}. Name a {kind} in a folder that exists.")
        self._outputs.append(whole)
        return whole

    def go_on_with(self, file: Path) -> None:
        """From now on a report shows this standalone file."""
        self.file, self._notebook, self._is_standalone = file, None, True

    def retyped(self, command: str, *revisions: str) -> str:
        """Another command on this case, with the options that decide what is measured."""
        request = self._request
        words = ["jaxwatch", command, *["-m"] * request.is_module, request.case, *revisions]
        words += [word for text in request.env or [] for word in ("--env", text)]
        words += [word for text in request.allowed or [] for word in ("--allow-write", text)]
        words += [word for text in request.libraries or [] for word in ("--with", text)]
        for name in ("size", "timeout", "memory", "tolerance"):
            words += [] if (value := getattr(request, name)) is None else [f"--{name}", str(value)]
        words += ["--ignore-result"] * request.ignores_result
        return self._publishable(words)

    def add_stablehlo(self, runner: Runner, answer: Answer) -> None:
        """For a report. XLA's maintainers ask for it."""
        worst = worst_of([c for c in answer.changes if c.cause.layer in ("jaxlib", "both")])
        if self._report and worst and answer.question != "history":
            answer.stablehlo = lowered_text(runner, workload_of(worst, self.workloads), worst)

    def write_files(self, answer: Answer) -> None:
        for title, path in answer.files.items():
            print(f"{title}: {os.path.relpath(path)}")
        if self._report:
            attached = self._report.with_suffix(".stablehlo.txt")
            if answer.stablehlo:
                attached = write_unasked(attached, answer.stablehlo.encode())
            source = self._source(answer)
            is_plain = self._is_standalone and source
            command = shlex.join(["python", source[0]]) if source and is_plain else self._command()
            text = answer_text.markdown(answer, command, source, attached.name)
            for build in answer.builds:  # The file itself may spell one out.
                text = self._without_secrets(text, dict(build.settings))
            write_whole(self._report, text)
            print(f"Report: {self._request.report}")
        if self._plot:
            write = write_whole if self._request.plot else write_unasked
            write(self._plot, plots.picture(answer, self._plot.suffix))
            print(f"Plot: {self._request.plot or self._plot.name}")

    def _source(self, answer: Answer) -> tuple[str, str] | None:
        """The file's name and text. A case gets an ending with which it runs by itself."""
        if not self.file:
            return None
        if self._notebook:
            return self.file.name, self._notebook.source
        text, worst = self.file.read_text("utf-8-sig", "replace"), worst_of(answer.changes)
        if worst and not (self.case.runs_whole or "__main__" in text):
            size = self.case.size
            text = standalone.with_ending(text, worst.metric.name, [size] if size else [])
        return self.file.name, text

    def _command(self) -> str:
        """As typed, without what concerns only this machine."""
        typed, words = self._request.context.obj.words, []
        for before, word in zip(["", *typed], typed, strict=False):
            is_output = word.startswith(("--report", "--plot", "--json", "--all"))
            if not (is_output or before in ("--report", "--plot")):
                words.append(self.file.name if self.file and word == self._request.case else word)
        inherited = shown(dict(self._conditions.inherited))
        shell = "".join(f"{name}={shlex.quote(value)} " for name, value in inherited.items())
        return shell + self._publishable(["jaxwatch", *words])

    def _publishable(self, words: Sequence[str]) -> str:
        """A command line with the script's arguments, in which the shell fills in each secret."""
        arguments, quoted = self._request.context.obj.for_the_script, []
        for before, word in zip(["", *words], words, strict=False):
            setting = re.fullmatch(r"(--env(?:-[ab])?=)?(\w+)=(.*)", word, re.DOTALL)
            is_setting = setting and (setting[1] or before in ("--env", "--env-a", "--env-b"))
            if setting and is_setting and not may_be_shown(setting[2], setting[3]):
                quoted.append(f'{setting[1] or ""}{setting[2]}="${{{setting[2]}:?}}"')
            else:
                quoted.append(shlex.quote(word))
        rest = shlex.join(["--", *arguments]) if arguments else ""
        return self._without_secrets(" ".join([*quoted, rest]).strip(), self._settings)

    def _without_secrets(self, text: str, settings: dict[str, str]) -> str:
        """A value that is part of a name in the code is no secret, and the code needs it."""
        tree = case_text.parse(self.file) if self.file and not self._notebook else None
        nodes = (n for n in ast.walk(tree) if not isinstance(n, ast.Constant)) if tree else ()
        names = [v for node in nodes for _, v in ast.iter_fields(node) if isinstance(v, str)]
        plain = " ".join([self.stem, *names])
        return without_secrets(text, {k: v for k, v in settings.items() if v not in plain})
