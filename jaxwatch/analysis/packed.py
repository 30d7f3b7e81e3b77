"""Links in a sixth of the memory, since a long record has a million."""

import functools
import math
from array import array
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from jaxwatch.analysis.links import Link
from jaxwatch.analysis.network import Edge

_NUMBERS = 7  # Of one link.
_Tuple = TypeVar("_Tuple", bound=tuple[Any, ...])


@functools.lru_cache(maxsize=2**17)
def _shared(words: _Tuple) -> _Tuple:
    """Most series have the same revisions, verdicts and hardware."""
    return words


class Links:
    """A list of links, each unpacked when it is asked for."""

    def __init__(self, links: Iterable[Link] = ()) -> None:
        self._words: list[tuple[Any, ...]] = []
        self._numbers = array("d")
        for link in links:
            self.append(link)

    def append(self, link: Link) -> None:
        words = link.base, link.head, link.verdict, link.phase, link.cause, link.hardware
        self._words.append(_shared(words))
        time = math.nan if link.taken_at is None else link.taken_at
        interval = link.interval or (math.nan, math.nan)
        self._numbers.extend((link.before, link.after, link.ratio, *interval, link.pairs, time))

    def __len__(self) -> int:
        return len(self._words)

    def __iter__(self) -> Iterator[Link]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Link:
        base, head, verdict, *others = self._words[index]
        start = index * _NUMBERS
        *values, low, high, pairs, time = self._numbers[start : start + _NUMBERS]
        interval = None if math.isnan(low) else (low, high)
        taken_at = None if math.isnan(time) else int(time)
        fields: list[Any] = [*values, interval, int(pairs), *others, taken_at]
        return Link(base, head, verdict, *fields)


class LinksByEdge(Mapping[Edge, list[Link]]):
    """The direct comparisons of each two points."""

    def __init__(self, placed: Iterable[tuple[Edge, Link]]) -> None:
        self._links = Links()
        self._indexes: dict[Edge, tuple[int, ...]] = {}
        for edge, link in placed:
            self._indexes[_shared(edge)] = _shared((*self._indexes.get(edge, ()), len(self._links)))
            self._links.append(link)

    def __getitem__(self, edge: Edge) -> list[Link]:
        return [self._links[index] for index in self._indexes[edge]]

    def __iter__(self) -> Iterator[Edge]:
        return iter(self._indexes)

    def __len__(self) -> int:
        return len(self._indexes)
