"""Everything that one machine measured in one environment, on one line of history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jaxwatch.analysis.changes import Change


@dataclass(frozen=True)
class Column:
    """A measured revision."""

    commit: str
    label: str
    name: str  # A spelling that commands accept.
    subject: str
    time: int  # Of the commit, in seconds since 1970.
    packages: Mapping[str, str]
    install_failure: str | None


@dataclass(frozen=True)
class Row:
    """One parameter combination of one version of a benchmark."""

    name: str  # With its parameters, as `-b` matches it.
    benchmark: str
    version: str
    title: str  # The workload, without its module or metric.
    params: Sequence[tuple[str, str]]  # Each name, with the repr of its value.
    metric: str
    unit: str
    age: int  # 0 for today's version. Frozen ones count up from 1, the last one measured.
    is_in_suite: bool  # Whether today's suite has a series of this name.
    values: Mapping[str, float | None]  # By commit: None for a failure, NaN for a skip.
    failures: Mapping[str, str]  # Reasons, by commit.
    changes: Sequence[tuple[Change, str | None]]  # Each with its phase.


@dataclass(frozen=True)
class Drift:
    """The reference case on one fixed release, timed just before each revision."""

    release: str
    seconds: Mapping[str, Sequence[tuple[str, float]]]  # By metric: each commit, and its reading.


@dataclass(frozen=True)
class Timeline:
    machine: str
    environment: str
    backend: str
    line: str
    is_steady: bool
    hardware: Sequence[Mapping[str, str]]  # Each description that the machine has had.
    columns: Sequence[Column]
    rows: Sequence[Row]
    drift: Drift | None = None
