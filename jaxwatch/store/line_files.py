"""Files of JSON lines that only ever grow, kept in parts that stay small enough for any git host.

The parts of `confirmations.jsonl` are that file, then `confirmations-2.jsonl`, and so on.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from jaxwatch.files import append_lines
from jaxwatch.store import formats

PART_BYTES = 16 * 2**20  # GitHub warns of a file over 50 MB, and refuses one over 100 MB.

_Line = TypeVar("_Line")


def part_number(name: str, first_name: str) -> int | None:
    """Return which part of a file this name stands for, or None if it names another file."""
    stem = re.escape(first_name.removesuffix(".jsonl"))
    found = re.fullmatch(rf"{stem}(?:-([2-9]|[1-9][0-9]+))?\.jsonl", name)
    return int(found[1] or 1) if found else None


def read(first: Path, kind: TypeAdapter[_Line]) -> Iterator[_Line]:
    """Yield the good lines of every part, oldest first. `first` is the path of the first part."""
    for number in _part_numbers(first):
        yield from formats.read_lines(_part(first, number), kind)


def append(first: Path, kind: TypeAdapter[_Line], lines: Iterable[_Line]) -> None:
    """Add lines to the last part, and begin a new part whenever that one is full."""
    number = max(_part_numbers(first), default=1)
    size = path.stat().st_size if (path := _part(first, number)).exists() else 0
    by_part: dict[int, list[bytes]] = {}
    for line in lines:
        text = kind.dump_json(line) + b"\n"
        if size and size + len(text) > PART_BYTES:
            number, size = number + 1, 0
        by_part.setdefault(number, []).append(text)
        size += len(text)
    for number, texts in by_part.items():
        append_lines(_part(first, number), b"".join(texts))


def _part_numbers(first: Path) -> list[int]:
    names = (path.name for path in first.parent.glob(f"{first.stem}*.jsonl"))
    return sorted(filter(None, (part_number(name, first.name) for name in names)))


def _part(first: Path, number: int) -> Path:
    return first if number == 1 else first.with_stem(f"{first.stem}-{number}")
