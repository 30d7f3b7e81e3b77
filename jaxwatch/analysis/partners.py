"""Which recorded revisions a new measurement is compared with."""

import bisect
import zlib
from collections.abc import Collection, Sequence

# Each workload gets an anchor at every fourth revision, so each revision anchors a quarter of them.
STRIDE = 4


def neighbours(recorded: Sequence[int], place: int, planned: Collection[int] = ()) -> list[int]:
    """The one before. And the one after, unless the record or the `planned` places lead to it."""
    earlier, later = _sides(recorded, place)
    is_new = len(earlier) + len(later) == len(recorded)
    is_last = bool(later) and not any(place < other < later[0] for other in planned)
    return [*earlier[:1], *later[: (is_new and is_last) or not earlier]]


def anchor(recorded: Sequence[int], place: int, workload: str) -> int | None:
    """One that is 4, 8, 16 or more away, as in a skip list.

    Any two of n revisions are then about log n comparisons apart, so errors do not pile up.
    """
    side = max(_sides(recorded, place), key=len)
    turns, phase = divmod(len(side), STRIDE)
    if not turns or phase != zlib.crc32(workload.encode()) % STRIDE:
        return None
    return side[STRIDE * (turns & -turns) - 1]


def _sides(recorded: Sequence[int], place: int) -> tuple[Sequence[int], Sequence[int]]:
    """The earlier and the later places, each with the nearest first."""
    start, stop = bisect.bisect_left(recorded, place), bisect.bisect_right(recorded, place)
    return recorded[:start][::-1], recorded[stop:]
