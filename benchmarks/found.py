"""Programs in which `jaxwatch hunt` has confirmed a regression. They form the tier `found`."""

import ast
import inspect
from pathlib import Path
from typing import Any

from jaxwatch.probe.bridge import case_files_in

from ._case_files import SUITE, CaseFile, CaseFileWithFirstCall


def _constant(path: Path, name: str) -> Any:
    """Read a file's constant without running it, which would import JAX."""
    try:
        for statement in ast.parse(path.read_bytes()).body:
            if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == name:
                return ast.literal_eval(statement.value)
    except (SyntaxError, ValueError):  # Measuring it will say what is wrong with it.
        return None


for _path in case_files_in(SUITE / "found_cases"):
    _is_cold = _constant(_path, "METRIC") == "compile_time"  # First calls cost ten processes.
    _members = {"case_file": f"found_cases/{_path.name}", "__module__": __name__}
    _family = type(_path.stem, (CaseFileWithFirstCall if _is_cold else CaseFile,), _members)
    for _, _method in inspect.getmembers(_family, lambda member: hasattr(member, "task")):
        _method.operations = _constant(_path, "OPERATIONS")  # asv's discovery passes it on.
    globals()[_path.stem] = _family
