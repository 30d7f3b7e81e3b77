"""What differs between two compiled programs."""

import difflib
import re
from collections import Counter

from jaxwatch.model import HloChange

MAX_DIFF_LINES = 30
MAX_LINE_LENGTH = 160
_COMPARED_LINES = 400  # difflib is quadratic, and an unrolled program has 100,000 lines.
_OPERATION = re.compile(r"^\s*(?:ROOT )?\S+ = .*?[\]})] ([a-z][a-z0-9-]*)\(", re.MULTILINE)
_SERIAL_NUMBER = re.compile(r"(?<=[A-Za-z_])(?:[._]\d+)+\b")
_OPERAND_TYPE = re.compile(r"\b\w+\[[\d,]*\](?:\{[\d,]*\})? (?=%)")  # Older releases print it.


def hlo_change(before: str, after: str) -> HloChange | None:
    """The operations that differ and the start of a diff, or None if only the numbering does."""
    old, new = (
        _OPERAND_TYPE.sub("", _SERIAL_NUMBER.sub("", text)).splitlines() for text in (before, after)
    )
    if old == new:
        return None
    old_counts, new_counts = (Counter(_OPERATION.findall(text)) for text in (before, after))
    names = sorted(
        old_counts | new_counts, key=lambda op: (-abs(new_counts[op] - old_counts[op]), op)
    )
    operations = {
        op: (old_counts[op], new_counts[op]) for op in names if old_counts[op] != new_counts[op]
    }

    common = next(
        (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b),
        min(len(old), len(new)),
    )
    window = slice(max(0, common - 1), common + _COMPARED_LINES)
    diff = list(difflib.unified_diff(old[window], new[window], lineterm="", n=1))[2:]
    lines = ["@@" if line.startswith("@@") else line[:MAX_LINE_LENGTH] for line in diff]
    return HloChange(operations, "\n".join(lines[:MAX_DIFF_LINES]))
