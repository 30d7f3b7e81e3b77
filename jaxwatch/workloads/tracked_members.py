"""A library's own tests and benchmarks: what its configuration selects, and their stored names."""

import ast
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from jaxwatch.builds.libraries.listings import Listing
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import short_digest
from jaxwatch.metrics import METRICS, RUN_TIME
from jaxwatch.probe.members import Pytest
from jaxwatch.workloads import members
from jaxwatch.workloads.fingerprint import bare_tree, shape_of
from jaxwatch.workloads.members import Members
from jaxwatch.workloads.versions import Definition

# Timing every test at every commit would take many runs of them all. The gate does time them.
_OF_A_TEST = (METRICS["hlo_chars"], METRICS["temp_bytes"])


def selected(entry: str, root: Path) -> Members:
    """Return what an entry of "tests" selects in a copy of the repository, with its libraries."""
    try:
        name, *arguments = shlex.split(entry)
    except ValueError:
        name, arguments = "", []
    if not (subject := name and members.collection_named(name, arguments, root)):
        raise JaxwatchError(
            f'{entry!r} under "tests" in asv.conf.json names no tests or benchmarks. Write a path '
            "in the repository, and after it any arguments."
        )
    imports = members.imports_of(subject)
    listed = imports.listed_in(listing, is_built=True) if (listing := Listing.around(root)) else ()
    needed = (*listed, *["pytest"] * isinstance(subject, Pytest))
    return replace(members.workload_of_collection(entry, subject), requirements=needed)


def definitions(
    collection: Members, names: Iterable[str], benchmarks: Collection[str]
) -> Iterator[Definition]:
    """Yield one of asv's benchmarks for each function and metric, with its cases as parameters."""
    families: dict[tuple[str, bool], list[str]] = defaultdict(list)
    is_pytest = isinstance(collection.subject, Pytest)
    for name in names:
        family = re.split(r"\[" if is_pytest else r"[/(]", name, maxsplit=1)[0]
        families[family, name in benchmarks].append(name)
    for (family, is_benchmark), own in families.items():
        file, stem = Path(collection.subject.path), family
        if is_pytest:
            file = Path(collection.subject.folder, family.partition("::")[0])
        elif not family.startswith(f"{file.stem}."):
            stem = f"{file.stem}.{family}"
        owner = re.sub(r"[^\w.]", "_", re.sub(r"(\.py)?::|/", ".", stem))
        ids = [repr(name.removeprefix(family).strip("[]()/")) for name in own]
        has_params = own != [family]
        for metric in [RUN_TIME] if is_benchmark else _OF_A_TEST:
            task = members.MemberSeries.of(family, metric).task
            yield {
                "name": f"{owner}.track_{metric.name}",
                "type": "track",
                "metric": metric.name,
                "unit": metric.unit,
                "task": task.name.lower(),
                "samples": 1 if metric.is_exact else 3,
                "params": [ids] * has_params,
                "param_names": ["case"] * has_params,
                "version": _version(file, family, is_pytest),
                "code": family,
                "requirements": [],
                "collection": collection.name,
                "members": own,
            }


def _version(file: Path, family: str, is_pytest: bool) -> str:
    """A digest of a member's file, without the other tests in it."""
    tree = bare_tree(file) if file.suffix == ".py" and file.is_file() else ast.Module([], [])
    for node in ast.walk(tree) if is_pytest else ():
        if isinstance(node, ast.Module | ast.ClassDef):
            node.body = [each for each in node.body if not _is_another_test(each, family)]
    return short_digest(shape_of(tree))


def _is_another_test(statement: ast.stmt, family: str) -> bool:
    name = statement.name if isinstance(statement, ast.FunctionDef) else ""
    return name.startswith("test") and not family.endswith(f"::{name}")
