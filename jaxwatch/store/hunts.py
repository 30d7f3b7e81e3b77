"""What a hunt between two revisions found, as it is written in hunts.jsonl."""

from dataclasses import astuple, dataclass, field
from typing import Annotated

from pydantic import Field, TypeAdapter

from jaxwatch.files import short_digest
from jaxwatch.model import Cause, Explanation, Verdict

HUNTS_FILE = "hunts.jsonl"

_Length = Annotated[int, Field(ge=1)]
_Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]  # It may go into a file's name.


@dataclass(frozen=True)
class Context:
    """Something that a generated program's operations run inside, such as a loop."""

    kind: _Name
    count: _Length = 1  # The steps of a loop, or the size of a batch.
    unroll: _Length = 1


@dataclass(frozen=True)
class Recipe:
    """A generated program. It is stored in place of code, which nobody should take on trust."""

    operations: tuple[_Name, ...]  # Each is applied to the result of the one before.
    shape: tuple[_Length, ...]  # Of the array that the first one takes.
    dtype: _Name
    contexts: tuple[Context, ...] = ()  # The innermost comes first.
    donates: bool = False
    has_constants: bool = False  # Whether it closes over the arrays beside `x`, so XLA knows them.


@dataclass(frozen=True)
class Estimate:
    """A figure about all programs that could have been drawn, with its 95% interval."""

    value: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Shares:
    """How one metric moved over the programs that were drawn blindly."""

    compared: int
    worse: Estimate  # The share that at least doubled.
    better: Estimate  # The share that at least halved.
    typical: Estimate  # The median ratio.


@dataclass(frozen=True)
class Family:
    """Programs that got worse for one reason, and the confirmed change of the one that shows it."""

    recipe: Recipe
    metric: _Name
    verdict: Verdict
    values: tuple[float, float] | None = None  # None for a failure or a result, like the next two.
    ratio: float | None = None  # Also None for growth from 0.
    interval: tuple[float, float] | None = None
    pairs: int = 0
    reason: str = ""  # For a failure or a result.
    operations: tuple[str, ...] = ()  # JAX's primitives in the reproducer.
    is_explained: bool = False  # Whether the time sufficed to look for all that follows.
    last_good: str | None = None  # The two revisions between which it begins, if those were found.
    first_bad: str | None = None
    cause: Cause = field(default_factory=Cause)
    explanation: Explanation = field(default_factory=Explanation)
    hits: tuple[Recipe, ...] = ()  # Variations of the reproducer that have it too.
    spares: tuple[Recipe, ...] = ()
    programs: int = 1  # How many screened programs belong to it.
    sentence: str = ""

    @property
    def name(self) -> str:
        """The name of its reproducer's file, and of its class in the tier `found`."""
        recipe = self.recipe
        words = [*recipe.operations, *(each.kind for each in recipe.contexts), self.metric]
        return "_".join([*words, short_digest(astuple(recipe))[:4]])


@dataclass(frozen=True)
class HuntLine:
    """The summary of one hunt. Of two with the same key, the later counts."""

    base: str
    head: str
    backend: str
    seed: int
    taken_at: int
    hardware: str
    programs: int  # Those that were drawn blindly, and ran on both sides.
    shares: dict[str, Shares]  # By metric.
    families: tuple[Family, ...]  # The most harmful first.
    unsettled: int = 0  # Programs that stood out, and for which the time did not suffice.

    @property
    def key(self) -> tuple[str, str, str, int]:
        return self.base, self.head, self.backend, self.seed


LINE = TypeAdapter(HuntLine)
