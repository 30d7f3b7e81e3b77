"""The operations that programs are made of, which operations.tsv lists, and their shapes."""

import math
import string
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Shape = tuple[int, ...]
Content = Literal["values", "weights", "indices", "key"]

_HALF, _FLOAT = ("bfloat16", "float16"), ("float32", "float64")
_COMPLEX, _INTEGER = ("complex64", "complex128"), ("int32", "int64")
TYPES = {
    "all": _FLOAT + _HALF + _COMPLEX + _INTEGER,
    "ordered": _FLOAT + _HALF + _INTEGER,
    "inexact": _FLOAT + _HALF + _COMPLEX,
    "real": _FLOAT + _HALF,
    "lapack": _FLOAT + _COMPLEX,
    "float": _FLOAT,
    "complex": _COMPLEX,
    "integer": _INTEGER,
}
# The further arrays that an operation may use. Weights are scaled so that a product keeps its size.
OPERANDS: dict[str, tuple[Content, str]] = {
    "y": ("values", "..."),
    "v": ("values", "n"),
    "u": ("values", "m"),
    "w": ("weights", "n n"),
    "left": ("weights", "m m"),
    "narrow": ("weights", "n few"),
    "taps": ("values", "5"),
    "stencil": ("weights", "3 3"),
    "kernel": ("weights", "3 n n"),
    "kernel2d": ("weights", "3 3 n n"),
    "rows": ("indices", "m"),
    "columns": ("indices", "n"),
    "key": ("key", "2"),
}


@dataclass(frozen=True)
class Operation:
    """One row of operations.tsv, whose first lines explain the columns."""

    kind: str
    name: str
    weight: int
    types: tuple[str, ...]
    has_gradient: bool
    takes: str
    gives: str
    cost: str
    code: str

    @property
    def operands(self) -> list[str]:
        fields = (name for _, name, _, _ in string.Formatter().parse(self.code))
        return list(dict.fromkeys(name for name in fields if name and name in OPERANDS))

    def accepts(self, shape: Shape, dtype: str) -> bool:
        axes = self._axes
        has_rank = len(shape) == len(axes) or ("..." in self.takes and len(shape) > len(axes))
        if dtype not in self.types or not has_rank or 1 in shape[len(shape) - len(axes) :]:
            return False
        if axes == ["n", "n"]:
            return shape[-1] == shape[-2]
        return axes != ["even"] or shape[-1] % 2 == 0

    def result_shape(self, shape: Shape) -> Shape:
        return _spelled_out(self.gives, shape[: len(shape) - len(self._axes)], shape)

    def nanoseconds(self, shape: Shape) -> float:
        """A rough guess at its time, the same on every machine."""
        number = self.cost.rstrip("mn")
        factor = lengths_of(shape).get(self.cost.removeprefix(number), 1)
        return max(float(number) * factor, 0.3) * math.prod(shape)

    @property
    def _axes(self) -> list[str]:
        return self.takes.removeprefix("...").split()


def lengths_of(shape: Shape) -> dict[str, int]:
    """Name the lengths that the table speaks of. The last four axes are k, l, m and n."""
    axes = dict(zip("klmn", (1, 1, 1, 1, *shape)[-4:], strict=True))
    m, n = axes["m"], axes["n"]
    return axes | {
        "mn": m * n,
        "few": min(n, 8),
        "half": n // 2,
        "frequencies": n // 2 + 1,
        "shorter": n - 1,
        "padded": n + 2,
        "twice": 2 * n,
        "thrice": 3 * n,
        "thrice_m": 3 * m,
    }


def operand_shape(operand: str, shape: Shape) -> Shape:
    """The shape of an operand that goes with an array of this shape."""
    return _spelled_out(OPERANDS[operand][1], shape, shape)


def _spelled_out(pattern: str, leading: Shape, shape: Shape) -> Shape:
    lengths, found = lengths_of(shape), list[int]()
    for word in pattern.split():
        found += leading if word == "..." else [lengths[word] if word in lengths else int(word)]
    return tuple(found)


def _row(line: str) -> Operation:
    kind, name, weight, types, grad, *rest = line.split("\t")
    return Operation(kind, name, int(weight), TYPES[types], grad == "yes", *rest)


_LINES = Path(__file__).with_suffix(".tsv").read_text().splitlines()
OPERATIONS = {row.name: row for row in (_row(line) for line in _LINES if not line.startswith("#"))}
