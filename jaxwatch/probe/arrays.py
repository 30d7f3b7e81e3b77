"""The one comparison of values: of two builds' results, and of a result with the expected one."""

import base64
import math
from collections.abc import Sequence
from typing import Any

_ENOUGH_TO_BE_TYPICAL = 100
_SMALL_UPDATE, _CLEAR_OF_ROUNDING, _OTHER_UPDATE = 0.01, 100, 0.25
_Named = dict[str, Any]
Arrays = Sequence[_Named]  # As measuring/instruments/outputs.py encodes them.


def rounding(epsilon: float) -> float:
    """The share that reordered sums may cost: half of the digits, but less of a short type."""
    return min(3 * math.sqrt(epsilon), max(2 * epsilon, 0.005))


def difference(before: Arrays, after: Arrays, tolerance: float | None = None) -> str | None:
    """Say where and by how much two results differ. None if that is within the tolerance.

    An array that only the second has, such as under a new key, is no difference.
    """
    if tolerance == math.inf:
        return None
    if (pairs := matched(before, after)) is None:
        return f"it has {len(after)} arrays, and had {len(before)}"
    for index, (old, new) in enumerate(pairs):
        name = f"array {index}" + f" ({new['name'].strip()})" * (
            "'" in new["name"] or "." in new["name"]
        )
        was, now = (f"{each['dtype']}{list(each['shape'])}" for each in (old, new))
        if was != now:
            return f"{name} is {now}, and was {was}"
        if "text" in old:
            if old["text"] != new["text"]:
                return (
                    f"the text{new['name']} is {new['text'][:60]!r}, and was {old['text'][:60]!r}"
                )
            continue
        share = rounding(old["epsilon"]) if tolerance is None or not old["epsilon"] else tolerance
        if found := _worst_value(old, new, share):
            return f"{name} holds {found}"
    return None


def other_update(inputs: Arrays, before: Arrays, after: Arrays) -> str | None:
    """Say so if two results make small updates to their inputs, and those updates differ.

    After one step of an optimizer, even a gradient of the wrong sign stays within the tolerance.
    All such arrays are judged together, since the update of a single one may be all rounding.
    """
    import numpy as np

    waiting = [each for each in inputs if each["epsilon"]]
    updates = apart = rounded = 0.0  # Sums of squares.
    for old, new in matched(before, after) or ():
        layouts = [[each[key] for key in ("dtype", "shape", "stride")] for each in (old, new)]
        for start in waiting if layouts[0] == layouts[1] else ():
            if [start[key] for key in ("dtype", "shape", "stride")] != layouts[0]:
                continue
            x, a, b = (_values(each).astype(np.complex128) for each in (start, old, new))
            size, update, gap = (float(np.linalg.norm(each)) for each in (x, a - x, b - a))
            if update < _SMALL_UPDATE * size:
                updates, apart = updates + update**2, apart + gap**2
                rounded += (old["epsilon"] * size) ** 2
                waiting.remove(start)
                break
    if updates > _CLEAR_OF_ROUNDING**2 * rounded and apart > _OTHER_UPDATE**2 * updates:
        share = math.sqrt(apart / updates)
        return f"the update that it makes to its inputs differs by {share:.0%} of its size"
    return None


def gaps(before: Arrays, after: Arrays, tolerance: float | None = None) -> list[float]:
    """For each array, the largest gap between two of its values, or 0 within the tolerance.

    Between a number and what is none, such as NaN, and between two shapes, the gap is infinite.
    """
    import numpy as np

    found = []
    for old, new in matched(before, after) or ():
        if not difference([old], [new], tolerance):
            found.append(0.0)
        elif (old["dtype"], old["shape"]) != (new["dtype"], new["shape"]):
            found.append(math.inf)
        else:
            a, b = (_values(each).astype(np.complex128) for each in (old, new))
            with np.errstate(all="ignore"):
                apart = np.where((a == b) | ((a != a) & (b != b)), 0, np.abs(a - b))
            found.append(float(np.where(np.isnan(apart), np.inf, apart).max()))
    return found


def unsteady(one: Arrays, again: Arrays, tolerance: float | None = None) -> set[str]:
    """The names of the arrays that differ between two runs of one build."""
    if (pairs := matched(one, again)) is None:
        return {each["name"] for each in (*one, *again)}
    return {old["name"] for old, new in pairs if difference([old], [new], tolerance)}


def matched(
    before: Sequence[_Named], after: Sequence[_Named]
) -> list[tuple[_Named, _Named]] | None:
    """Pair the arrays of two results by name, or else by position. None if neither can be done."""
    by_name = {each["name"]: each for each in after}
    if len(by_name) == len(after) and all(each["name"] in by_name for each in before):
        return [(each, by_name[each["name"]]) for each in before]
    return list(zip(before, after, strict=True)) if len(before) == len(after) else None


def _values(array: _Named) -> Any:
    import numpy as np  # Most commands never need it.

    return np.frombuffer(base64.b64decode(array["values"]), array["stored_as"])


def _worst_value(old: dict[str, Any], new: dict[str, Any], share: float) -> str | None:
    import numpy as np

    stride = math.lcm(old["stride"], new["stride"])
    a, b = (_values(each)[:: stride // each["stride"]] for each in (old, new))
    is_same = (a == b) | ((a != a) & (b != b))
    with np.errstate(all="ignore"):
        x, y = (each.astype(np.result_type(each, np.float64)) for each in (a, b))
        gap, size = np.abs(x - y), np.maximum(np.abs(x), np.abs(y))
        # A value near 0 may be all rounding. So the array's typical size counts too, taken from
        # the values that agree, since those are no such noise.
        is_sized = np.isfinite(size) & (size > 0)
        agreeing = size[is_sized & (gap <= share * size)]
        typical = np.quantile(agreeing, 0.5, method="lower") if agreeing.size else 0.0
        # A few values say little of what is typical, and may each be another quantity.
        typical *= np.clip(agreeing.size / _ENOUGH_TO_BE_TYPICAL, 0.1, 1)
        excess = gap / (size + typical)
        excess = np.where(is_same, 0, np.where(np.isfinite(excess), excess, np.inf))
    wrong = excess > share if old["epsilon"] else ~is_same
    if not wrong.any():
        return None
    at = int(np.argmax(np.where(wrong, excess + 1, 0)))
    if not old["shape"]:
        return " where it held ".join(_contrasted(b[at].item(), a[at].item()))
    place = [int(i) for i in np.unravel_index(at * stride, old["shape"])]
    now, was = _contrasted(b[at].item(), a[at].item())
    among = f"{a.size:,}" + (" sampled" if stride > 1 else "")
    return f"{now} at {place} where it held {was}. Values that differ: {wrong.sum():,} of {among}"


def _contrasted(*values: complex) -> list[str]:
    """With enough digits to tell them apart."""
    texts = [str(v) if isinstance(v, int) else f"{v:.6g}" for v in values]
    return texts if texts[0] != texts[1] else list(map(repr, values))
