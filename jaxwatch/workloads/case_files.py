"""A case file, a script or a notebook as a workload, and the libraries that a file needs."""

import dataclasses
import functools
import json
import logging
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from packaging.utils import canonicalize_name

import jaxwatch
from jaxwatch.builds.libraries import requirements
from jaxwatch.errors import JaxwatchError
from jaxwatch.metrics import METRICS, OF_A_PROGRAM, OF_A_SCRIPT
from jaxwatch.model import Series, Workload, library_in
from jaxwatch.probe import case_text
from jaxwatch.probe.caller.client import DEFAULT_TIMEOUT_SECONDS
from jaxwatch.probe.caller.interpreter import Interpreter
from jaxwatch.probe.sandbox.run import Access
from jaxwatch.probe.subjects import CaseFile, Notebook, Script
from jaxwatch.probe.tasks import SHARING_A_COMPILATION, Task
from jaxwatch.workloads.fingerprint import imported_by, script_trees

log = logging.getLogger(__name__)


def workload_of_file(path: Path, size: int | None) -> Workload:
    """A case file at one size, with every metric."""
    name = path.stem if size is None else f"{path.stem}({size})"
    return workload_of_case(
        name, CaseFile(str(path), () if size is None else (size,)), _needed_by(path)
    )


def workload_of_case(name: str, case: CaseFile, needed: tuple[str, ...]) -> Workload:
    tasks = dict.fromkeys(SHARING_A_COMPILATION, Task.TIMINGS)
    series = tuple(
        Series(f"{name} {metric.name}", name, metric, metric.unit, tasks.get(task, task))
        for metric in METRICS.values()
        if (task := metric.task)
    )
    return Workload(
        name, case, series, DEFAULT_TIMEOUT_SECONDS, needed, program_metrics=OF_A_PROGRAM
    )


def sizes_of(path: Path) -> list[int]:
    """A case file's SIZES. The lines that work them out are the user's code, like any other."""
    if "SIZES" not in case_text.names_in(case_text.parse(path)):
        return []
    interpreter = Interpreter(sys.executable, (str(Path(jaxwatch.__file__).parents[1]),))
    done = interpreter.run_users_code(
        *("-m", case_text.__name__, str(path)),
        timeout=DEFAULT_TIMEOUT_SECONDS,
        access=Access([str(path.parent)], copied=[str(path)]),
        start_in=str(path.parent),
    )
    if done.returncode:
        raise JaxwatchError(done.stderr.strip().rpartition("\n")[2])
    return list(json.loads(done.stdout.splitlines()[-1]))


def workload_of_script(script: Script) -> Workload:
    """A script or a notebook, with the metrics of a whole run."""
    path = Path(script.path)
    needed = () if isinstance(script, Notebook) else _needed_by(path)
    bare = Workload(
        path.stem, script, (), DEFAULT_TIMEOUT_SECONDS, needed, program_metrics=OF_A_PROGRAM
    )
    series = (
        Series(
            f"{path.stem} {m.name}",
            path.stem,
            m,
            m.unit,
            bare.task_of_series(m.task or Task.TIMINGS),
        )
        for m in OF_A_SCRIPT
    )
    return dataclasses.replace(bare, series=tuple(series))


def requirements_in(cases: Path) -> Callable[[Path], tuple[str, ...]]:
    """Gives the libraries of one file of a project, whose case files are in this folder.

    They are those in its own metadata and its helpers', and any other that it imports and a case
    file lists.
    """

    @functools.cache  # For one warning.
    def listed_in(path: Path) -> list[str]:
        try:
            return requirements.from_script(path)
        except JaxwatchError as error:
            log.warning("%s", error)
            return []

    @functools.cache
    def needed_by(script: Path) -> tuple[str, ...]:
        trees = script_trees(script)
        own = [text for path in trees for text in listed_in(path)]
        imported = {canonicalize_name(top) for tree in trees.values() for top in imported_by(tree)}
        lacking = imported - _names(own)
        others = [text for path in cases.glob("[!.]*.py") for text in listed_in(path)]
        return requirements.without_fixed([*own, *(t for t in others if _names([t]) & lacking)])

    return needed_by


def _needed_by(path: Path) -> tuple[str, ...]:
    listed = requirements.from_script(path)
    needed = requirements.without_fixed(requirements.located(listed, path.parent))
    return requirements.with_declarers(needed, path)


def _names(texts: Iterable[str]) -> set[str]:
    return set(map(library_in, texts))
