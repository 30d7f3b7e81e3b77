"""Whether two runs computed the same thing, from the probe's summaries of their results."""

import math
from collections.abc import Sequence
from typing import Any

Summary = Sequence[dict[str, Any]]


def difference(before: Summary, after: Summary) -> str | None:
    """How two results differ, in words, or None where rounding explains it."""
    if len(before) != len(after):
        return f"it has {len(after)} arrays, and had {len(before)}"
    for index, (old, new) in enumerate(zip(before, after, strict=True)):
        if old["type"] != new["type"]:
            return f"array {index} is {new['type']}, and was {old['type']}"
        pairs = list(zip(old["values"], new["values"], strict=True))
        scale = max((abs(v) for pair in pairs for v in pair if math.isfinite(v)), default=0.0)
        # Reordered sums may cost half of the digits. Near 0, all of them.
        allowed = 3 * math.sqrt(old["epsilon"]) * scale + 10 * old["epsilon"]
        a, b = max(pairs, key=lambda pair: _distance(*pair), default=(0.0, 0.0))
        if _distance(a, b) > allowed:
            return f"array {index} holds {b:.6g} where it held {a:.6g}"
    return None


def _distance(a: float, b: float) -> float:
    if math.isfinite(a) and math.isfinite(b):
        return abs(a - b)
    return 0.0 if repr(a) == repr(b) else math.inf
