"""What the probe contributes to a benchmark's version: a number for each task's method.

Method 1 contributes the shapes of the probe's code in format 1, which method_1.json holds and which
never change. So the probe can be rewritten, and every stored version survives.
tools/methods.py keeps methods.json, and a test fails until it has been told of each edit.
"""

import functools
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxwatch.workloads.fingerprint import Name

NUMBERS_FILE = Path(__file__).with_name("methods.json")
CASE_FILE = "case_file"  # How a plain file becomes a case has a number too.
_PROBE = "jaxwatch.probe"


def contribution(
    imported: Iterable[Name], task: str | None, is_case_file: bool
) -> list[tuple[str, str]]:
    """Names and shapes, for a benchmark that imports these things and runs this task."""
    frozen = _read("method_1.json")
    waiting = [f"{_PROBE}.tasks.{task}"]
    if task and task.startswith("first_"):  # A cold timing depends on how its fork is prepared.
        waiting += [f"{_PROBE}.linux.{name}" for name in ("resident_ranges", "take_own_copy")]
    if is_case_file:
        waiting += [f"{_PROBE}.case_file.{name}" for name in ("load", "build")]
    for path, attribute in imported:
        if path.startswith(_PROBE):
            whole = [key for key in frozen if key.startswith(f"{path}.") and frozen[key]["shape"]]
            waiting += [path, f"{path}.{attribute}"] if attribute else [path, *whole]
    shapes = {}
    while waiting:
        if (key := waiting.pop()) in frozen and key not in shapes:
            shapes[key] = frozen[key]["shape"]
            waiting += frozen[key]["uses"]
    numbers = _read(NUMBERS_FILE.name)["numbers"]
    used = [name for name in (task, CASE_FILE if is_case_file else None) if name]
    raised = [(name, f"method {numbers[name]}") for name in used if numbers.get(name, 1) > 1]
    return [(key.rpartition(".")[2], shape) for key, shape in shapes.items() if shape] + raised


@functools.cache
def _read(name: str) -> dict[str, Any]:
    return dict(json.loads(NUMBERS_FILE.with_name(name).read_bytes()))
