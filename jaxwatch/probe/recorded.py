"""Two builds' saved programs, as a subject whose results can be compared."""

from dataclasses import dataclass

from jaxwatch.probe.subjects import Replay


@dataclass(frozen=True)
class BesideAnother(Replay):
    """The programs saved in `path`, to be held against those in the folder `other`."""

    other: str
    may_be_crossed: tuple[str, ...]  # Programs that take the other side's inputs in their order.
    tolerance: float | None
