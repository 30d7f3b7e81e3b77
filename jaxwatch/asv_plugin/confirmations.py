"""A machine's verdicts from alternating measurement, one on each line of a file."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from jaxwatch.analysis.findings import Blame, Finding
from jaxwatch.asv_plugin import result_files
from jaxwatch.files import write_whole

log = logging.getLogger(__name__)

CONFIRMATIONS_FILE = "confirmations.jsonl"  # asv would take a .json file for a result.


@dataclass(frozen=True)
class Confirmation:
    before: str
    after: str
    version: str
    finding: Finding
    blame: Blame | None = None
    backend: str = "cpu"
    other_hardware: str | None = None  # Where it was measured, if not on the machine's own.

    @property
    def key(self) -> tuple[str, ...]:
        return self.before, self.after, self.finding.benchmark, self.version, self.backend

    @property
    def rank(self) -> tuple[bool, bool]:
        return self.other_hardware is None, self.blame is not None


_LINE = TypeAdapter(Confirmation)


def read(folder: Path) -> list[Confirmation]:
    path = folder / CONFIRMATIONS_FILE
    return list(parse(result_files.read_bytes(path), path)) if path.exists() else []


def parse(content: bytes, source: Path | str) -> Iterator[Confirmation]:
    for number, line in enumerate(content.decode("utf-8-sig", "replace").split("\n"), start=1):
        try:
            if line.strip():
                yield _LINE.validate_json(line)
        except ValidationError:
            log.warning("Line %d of %s is damaged, and is passed over.", number, source)


def add(folder: Path, confirmations: Iterable[Confirmation]) -> int:
    """Returns how many were new. Of two verdicts on one step, the first stays unless outranked.

    Lines are only appended, and a step's last line counts.
    """
    known = {each.key: each for each in read(folder)}
    new = {}
    for each in confirmations:
        if each.key not in known or each.rank > known[each.key].rank:
            known[each.key] = new[each.key] = each
    if new:
        path = folder / CONFIRMATIONS_FILE
        lines = path.read_bytes().splitlines() if path.exists() else []
        write_whole(path, b"\n".join([*lines, *map(_LINE.dump_json, new.values()), b""]))
    return len(new)
