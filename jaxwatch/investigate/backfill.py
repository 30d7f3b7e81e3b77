"""Hands a plan's jobs to whoever measures, until the plan or the time is at its end."""

import math
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from jaxwatch.analysis.backfill import Job, Plan, Values, Verdicts
from jaxwatch.errors import JaxwatchError

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class Budget:
    commits: float = math.inf
    seconds: float = math.inf

    @classmethod
    def parse(cls, text: str) -> "Budget":
        parts = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(s|m|min|h|d)?", text.strip(), re.ASCII)
        if parts and float(parts[1]) > 0:
            if parts[2]:
                return cls(seconds=float(parts[1]) * _SECONDS[parts[2]])
            if parts[1].isdigit():
                return cls(commits=int(parts[1]))
        raise JaxwatchError(
            f"--budget {text} is neither a number of commits, such as 200, nor a time, such as "
            "90m, 8h or 2d."
        )


@dataclass(frozen=True)
class Progress:
    job: Job
    done: int
    left: int
    seconds_left: float


class Pool(Protocol):
    def has_room(self) -> bool: ...

    def start(self, job: Job) -> None: ...

    def collect(self) -> Iterable[tuple[Job, Values, Verdicts]]:
        """What has ended and is stored. It may wait a moment."""

    def is_measuring(self) -> bool: ...


def work_off(plan: Plan, pool: Pool, seconds: float, show: Callable[[Progress], None]) -> bool:
    """Whether the plan came to its end in time. A job that has begun is always finished."""
    began, done, running = time.monotonic(), 0, 0
    while True:
        if time.monotonic() - began < seconds:
            while (not running or pool.has_room()) and (job := plan.take()):
                pool.start(job)
                running += 1
            if not running:
                return True
        elif not pool.is_measuring():
            return not plan.jobs_left()
        for job, values, verdicts in pool.collect():
            plan.finish(job, values, verdicts)
            running, done, spent = running - 1, done + 1, time.monotonic() - began
            left = plan.jobs_left()
            show(Progress(job, done, left, max(0, min(left * spent / done, seconds - spent))))
