"""A range cut into parts for several machines, and which of the parts have ended."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Annotated, TypeVar

from pydantic import Field, TypeAdapter

from jaxwatch.errors import JaxwatchError

SHARDS_FILE = "shards.jsonl"
MOST_SHARDS = 1000

_Item = TypeVar("_Item")


@dataclasses.dataclass(frozen=True, order=True)
class Shard:
    """One part of a backfill, as it begins or ends."""

    whole: str  # The same for all shards of one range and one selection of benchmarks.
    count: Annotated[int, Field(ge=1, le=MOST_SHARDS)]
    number: Annotated[int, Field(ge=1, le=MOST_SHARDS)]
    has_ended: bool = False


LINE = TypeAdapter(Shard)


def parse(text: str) -> tuple[int, int]:
    parts = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not (parts and 1 <= int(parts[1]) <= int(parts[2]) <= MOST_SHARDS):
        raise JaxwatchError(
            f"--shard {text} is not K/N with 1 <= K <= N <= {MOST_SHARDS}. "
            "The first of four shards is 1/4."
        )
    return int(parts[1]), int(parts[2])


def part_of(items: Sequence[_Item], number: int, count: int) -> Sequence[_Item]:
    """One shard's items. It shares its ends, so that each two neighbours meet on one machine."""
    start, end = ((len(items) - 1) * k // count for k in (number - 1, number))
    return items[start : end + 1]


def missing(known: Collection[Shard], among: Iterable[Shard]) -> list[str]:
    """A sentence for each shard that has not ended, of the ranges that `among` are parts of."""
    return [
        f"Shard {number}/{count} of {whole} "
        + ("was interrupted." if Shard(whole, count, number) in known else "is missing.")
        for whole, count in sorted({(shard.whole, shard.count) for shard in among})
        for number in range(1, count + 1)
        if Shard(whole, count, number, has_ended=True) not in known
    ]
