"""A suite benchmark's name in place of a case file."""

import dataclasses
import difflib
import re
from typing import Any

from jaxwatch.asv_plugin import suite
from jaxwatch.asv_plugin.plain import PlainBenchmark
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.subjects import Subject

_SIZE_STEP = 1.9  # Closer sizes add time, and nothing to the fit.


class NamedCases:
    def __init__(self, conf: Any, name: str) -> None:
        everything = suite.subjects_of(suite.discover(conf, tier="full"))
        self._all = [subject for subject in everything if not isinstance(subject, PlainBenchmark)]
        self.subjects = _select(self._all, name)

    def ladders(self, sizes: list[int]) -> dict[str, dict[int, list[Subject]]]:
        """The last parameter is the size. Without `sizes`, it takes the full tier's values too."""
        ladders: dict[str, dict[int, list[Subject]]] = {}
        for subject in self.subjects:
            *others, last = subject.case.params or [None]
            if not isinstance(last, int):
                raise JaxwatchError(f"{subject.name} has no size. Name a benchmark that has one.")
            name = f"{_class_of(subject)}({', '.join([*map(repr, others), 'size'])})"
            for size in sizes or self._grid(_class_of(subject)):
                rung = ladders.setdefault(name, {}).setdefault(size, [])
                if all(known.task != subject.task for known in rung):
                    case = dataclasses.replace(subject.case, params=[*others, size])
                    rung.append(dataclasses.replace(subject, name=name, case=case))
        return ladders

    def _grid(self, class_name: str) -> list[int]:
        family = [s for s in self._all if _class_of(s) in (class_name, f"{class_name}Full")]
        kept: list[int] = []
        for size in sorted({subject.case.params[-1] for subject in family}):
            if not kept or size >= _SIZE_STEP * kept[-1]:
                kept.append(size)
        return kept


def _select(subjects: list[Subject], name: str) -> list[Subject]:
    """By whole parts of a name, and failing that as `-b` would."""
    stem, bracket, params = _plain(name).partition("(")
    rest = re.escape(params.removesuffix(")")) + r"[,)]" if bracket else ""
    by_parts = rf"(^|\.){re.escape(stem)}" + (rf"(\.\w+)?\({rest}" if bracket else r"($|[.(])")
    for pattern, spelling in ((by_parts, _plain), (name, str)):
        try:
            narrowed = [
                s.only(
                    [m for m, n in s.metrics.items() if re.search(pattern, spelling(n.benchmark))]
                )
                for s in subjects
            ]
        except re.error:
            continue
        if found := [subject for subject in narrowed if subject.metrics]:
            return [
                subject for subject in found if not _class_of(subject).endswith("Full")
            ] or found
    nearest = difflib.get_close_matches(stem, {_class_of(subject) for subject in subjects})
    advice = f"Nearest: {', '.join(nearest)}." if nearest else "A case file's name ends in .py."
    raise JaxwatchError(f"'{name}' is neither a file nor a benchmark of the suite. {advice}")


def _plain(name: str) -> str:
    return re.sub(r"""[\s'"]""", "", name)


def _class_of(subject: Subject) -> str:
    return subject.name.partition("(")[0].rpartition(".")[2]
