"""What comes of one task in one process."""

from dataclasses import dataclass, field
from typing import Any, Literal

Values = dict[str, Any]
# A "bad_case" is a fault of the user's file or command, on every revision.
FailureKind = Literal["error", "bad_case", "wrong_result", "crash", "timeout", "out_of_memory"]


@dataclass(frozen=True)
class Outcome:
    """A task's values, or why it has none: it failed, or this build does not support it."""

    values: Values = field(default_factory=dict)  # After a failure, those of the finished stages.
    failure: FailureKind | None = None
    is_unsupported: bool = False
    reason: str = ""  # One line, which is empty only if it ran.
    details: str = ""  # A traceback, or the end of what the process printed.
    missing_package: str | None = None  # That the user's file imports and the build lacks.
    frequency: tuple[int, int] | None = None  # Of a failure that was checked: in k of n runs.

    @classmethod
    def failed(cls, kind: FailureKind, reason: str, details: str = "") -> "Outcome":
        return cls(failure=kind, reason=reason, details=details)

    @classmethod
    def unsupported(cls, reason: str) -> "Outcome":
        return cls(is_unsupported=True, reason=reason)

    @property
    def ran(self) -> bool:
        return not (self.failure or self.is_unsupported)

    @property
    def is_intermittent(self) -> bool:
        return bool(self.frequency and self.frequency[0] < self.frequency[1])

    def reason_with_advice(self, users_environment: str | None = None) -> str:
        """The reason, and how to get a missing package into a build or the user's environment."""
        if not self.missing_package:
            return self.reason
        if users_environment:
            return (
                f"{self.reason}. Install it in {users_environment}, to which jaxwatch adds nothing."
            )
        return (
            f"{self.reason}. Bring it in with --with {self.missing_package}, or list it in the "
            "file's inline script metadata."
        )

    def get(self, name: str) -> Any:
        """One value, or None."""
        return self.values.get(name)


class ProbeFailure(Exception):
    """A failure as an exception, where there is nothing to go on with."""

    def __init__(self, kind: FailureKind, reason: str, details: str = "") -> None:
        super().__init__(reason)
        self.kind, self.outcome = kind, Outcome.failed(kind, reason, details)
