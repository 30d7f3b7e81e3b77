"""Subjects that hold many named members, which are tests or benchmarks. One process runs them."""

import abc
import dataclasses
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from jaxwatch.probe.subjects import Job, Script

if TYPE_CHECKING:
    from jaxwatch.probe.measuring.loading.code import Code
    from jaxwatch.probe.measuring.loading.session import Session

JOURNAL = "members.jsonl"  # In a job's `saved_in`. It outlasts a process that dies.
HANG = "hang.txt"  # There too. It gets the stacks of a member that ran out of time.


def key_of(metric: str, member: str) -> str:
    """Return what the probe's answer calls one member's value."""
    return f"{metric} in {member}"


@dataclass(frozen=True, kw_only=True)
class Collection(Script):
    """The members in the file or folder `path`. With only one of them, it runs like a script."""

    patterns: tuple[str, ...] = ()  # A member's name must match one, if there are any.
    only: frozenset[str] | None = None
    without: frozenset[str] = frozenset()
    only_lists: bool = False  # Whether it names its members, and runs none.
    seconds_for_each: float = 0.0  # After which a member is taken to hang.
    # How its members are timed: whether they run by turns, and whether their programs are watched.
    takes_turns: bool = dataclasses.field(default=False, compare=False)
    is_watched: bool = dataclasses.field(default=True, compare=False)

    @abc.abstractmethod
    def run(self, session: "Session") -> None:
        """Run each member that it selects, in the measuring process, and tell the session."""

    def load(self, job: Job) -> "Code":
        from jaxwatch.probe.measuring.loading import member_code

        return member_code.MemberCode(job, self)

    def selects(self, name: str) -> bool:
        is_named = name not in self.without and (self.only is None or name in self.only)
        return is_named and any(re.search(each, name) for each in self.patterns or [""])

    def narrowed(self, *names: str) -> "Collection":
        return dataclasses.replace(self, only=frozenset(names))

    @property
    def folders(self) -> tuple[str, ...]:
        return (self.start_in, self.path) if Path(self.path).is_dir() else super().folders


@dataclass(frozen=True, kw_only=True)
class Pytest(Collection):
    """What pytest collects there, by the project's own configuration."""

    node: str = ""  # Such as "::test_y".

    def run(self, session: "Session") -> None:
        from jaxwatch.probe.measuring.loading import pytests

        pytests.run(self, session)


@dataclass(frozen=True, kw_only=True)
class GoogleBenchmarks(Collection):
    """The functions that a file registers with google-benchmark."""

    def run(self, session: "Session") -> None:
        from jaxwatch.probe.measuring.loading import google_benchmarks

        google_benchmarks.run(self, session)


@dataclass(frozen=True, kw_only=True)
class AsvClasses(Collection):
    """The benchmarks of a module that was written for asv."""

    def run(self, session: "Session") -> None:
        from jaxwatch.probe.measuring.loading import asv_classes

        asv_classes.run(self, session)
