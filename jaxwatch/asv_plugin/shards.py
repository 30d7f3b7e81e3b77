"""A range cut into parts for several machines, and the record of which parts have ended."""

import dataclasses
import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from jaxwatch.asv_plugin import result_files
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import write_whole

log = logging.getLogger(__name__)

SHARDS_FILE = "shards.jsonl"  # asv would take a .json file for a result.
MOST_SHARDS = 1000

_Item = TypeVar("_Item")


@dataclasses.dataclass(frozen=True, order=True)
class Shard:
    whole: str  # The same for all shards of one range and one selection of benchmarks.
    count: Annotated[int, Field(ge=1, le=MOST_SHARDS)]
    number: Annotated[int, Field(ge=1, le=MOST_SHARDS)]
    has_ended: bool = False


_LINE = TypeAdapter(Shard)


def parse(text: str) -> tuple[int, int]:
    parts = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not (parts and 1 <= int(parts[1]) <= int(parts[2]) <= MOST_SHARDS):
        raise JaxwatchError(
            f"--shard {text} is not K/N with 1 <= K <= N <= {MOST_SHARDS}. "
            "The first of four shards is 1/4."
        )
    return int(parts[1]), int(parts[2])


def part_of(items: Sequence[_Item], number: int, count: int) -> Sequence[_Item]:
    """Neighbours share an item, so each two neighbouring items meet on one machine."""
    start, end = ((len(items) - 1) * k // count for k in (number - 1, number))
    return items[start : end + 1]


def read(results: Path) -> list[Shard]:
    path, found = results / SHARDS_FILE, []
    if path.is_symlink() or not path.exists():
        return []
    for number, line in enumerate(result_files.read_bytes(path).splitlines(), start=1):
        try:
            found += [_LINE.validate_json(line.decode("utf-8-sig"))] if line.strip() else []
        except (ValidationError, UnicodeError):
            log.warning("Line %d of %s is damaged, and is passed over.", number, path)
    return found


def add(results: Path, shards: Iterable[Shard]) -> set[Shard]:
    """Returns all that are recorded there now."""
    before = set(read(results))
    if (after := before.union(shards)) != before:
        write_whole(
            results / SHARDS_FILE, b"".join(_LINE.dump_json(s) + b"\n" for s in sorted(after))
        )
    return after


def missing(known: set[Shard], among: Iterable[Shard]) -> list[str]:
    """Of the ranges that `among` are parts of."""
    return [
        f"Shard {number}/{count} of {whole} "
        + ("was interrupted." if Shard(whole, count, number) in known else "is missing.")
        for whole, count in sorted({(shard.whole, shard.count) for shard in among})
        for number in range(1, count + 1)
        if Shard(whole, count, number, has_ended=True) not in known
    ]
