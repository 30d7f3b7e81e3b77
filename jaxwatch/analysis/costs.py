"""The difference between two profiles, as a short list of places. No cost counts twice in it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jaxwatch.model import Cost

Stack = tuple[str, ...]  # The outermost name first.

MOST_COSTS = 8
_LEAST_SHARE = 0.04  # Of the difference. Below it, sampling decides the order.
_AS_GOOD = 0.8
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Profile:
    """The cost of each stack's last name itself."""

    stacks: Mapping[Stack, float]
    called: frozenset[str] = frozenset()  # Also names that were too quick to be seen.

    @property
    def total(self) -> float:
        return sum(self.stacks.values())

    def scaled(self, factor: float) -> "Profile":
        return Profile({stack: cost * factor for stack, cost in self.stacks.items()}, self.called)


def summed(costs: Iterable[tuple[Sequence[str], float]], called: Iterable[str] = ()) -> Profile:
    stacks: dict[Stack, float] = defaultdict(float)
    for stack, cost in costs:
        if stack:
            stacks[tuple(stack)] += cost
    return Profile(stacks, frozenset(called))


def ranked(old: Profile, new: Profile, difference: float, unit: str) -> list[Cost]:
    """Where `new` has more, the largest first. `difference` is what has to be explained."""
    known = old.called.union(*old.stacks)
    before, after, found = dict(old.stacks), dict(new.stacks), list[Cost]()
    while len(found) < MOST_COSTS and sum(map(_rise, found)) < (1 - _LEAST_SHARE) * difference:
        if not (cost := _greatest(before, after, known, unit)):
            break
        if _rise(cost) < _LEAST_SHARE * difference:
            break
        found.append(cost)
        before, after = (
            {stack: each for stack, each in side.items() if cost.name not in stack}
            for side in (before, after)
        )
    return sorted(found, key=_rise, reverse=True)


def share_of(costs: Iterable[Cost], difference: float) -> float:
    return min(1.0, sum(map(_rise, costs)) / difference)


def as_trace(profile: Profile, unit: str) -> dict[str, Any]:
    """A flame graph for Perfetto, in which a microsecond stands for any other unit."""
    events, now, last = [], 0.0, Stack()
    for stack, cost in [*sorted(profile.stacks.items()), ((), 0.0)]:
        shared = next((i for i, name in enumerate(last) if stack[i : i + 1] != (name,)), len(last))
        changes = [("E", name) for name in last[shared:][::-1]] + [("B", n) for n in stack[shared:]]
        events += [{"ph": kind, "name": n, "ts": now, "pid": 1, "tid": 1} for kind, n in changes]
        now, last = now + cost * (1e6 if unit == "seconds" else 1), stack
    return {"traceEvents": events}


def _greatest(
    before: Mapping[Stack, float], after: Mapping[Stack, float], known: frozenset[str], unit: str
) -> Cost | None:
    """The innermost name with much of the rise and little else, but a new caller goes first."""
    old, new = _with_callees(before), _with_callees(after)

    def cost_of(name: str) -> Cost:
        if name in known:
            return Cost(name, old[name], new[name], unit)
        # It may just be a new name for the caller of old work.
        below = _with_callees({s[s.index(name) :]: c for s, c in after.items() if name in s})
        moved = (old[n] - new[n] + c for n, c in below.items() if c >= _NEARLY_ALL * new[n])
        return Cost(name, max([0.0, *moved]), new[name], unit)

    rises = sorted((new[name] - old[name], name) for name in new)
    costs = [cost_of(name) for rise, name in rises if rise > _LEAST_SHARE * rises[-1][0] > 0]
    scores = {cost: _rise(cost) ** 2 / cost.after for cost in costs if _rise(cost) > 0}
    if not scores:
        return None
    best = max(scores.values())
    near = [cost for cost, score in scores.items() if score >= _AS_GOOD * best]
    is_new = [
        c for c in near if c.name not in known and c.before <= _LEAST_SHARE * sum(before.values())
    ]

    def depth(cost: Cost) -> float:
        own = [(s.index(cost.name), each) for s, each in after.items() if cost.name in s]
        return sum(place * each for place, each in own) / cost.after

    return min(is_new, key=depth) if is_new else max(near, key=lambda c: (depth(c), scores[c]))


def _with_callees(stacks: Mapping[Stack, float]) -> dict[str, float]:
    found: dict[str, float] = defaultdict(float)
    for stack, cost in stacks.items():
        for name in dict.fromkeys(stack):
            found[name] += cost
    return found


def _rise(cost: Cost) -> float:
    return cost.after - cost.before
