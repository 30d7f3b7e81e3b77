"""Many small programs that one process looks at, one after the other."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from jaxwatch.probe.subjects import Job, Subject
from jaxwatch.probe.tasks import Task

if TYPE_CHECKING:
    from jaxwatch.probe.measuring.loading.code import Code


@dataclass(frozen=True)
class Batch(Subject):
    """Case files that jaxwatch has generated, as their texts. Its `path` is not used."""

    texts: tuple[str, ...]
    seconds_each: float  # After which a program ends the process, as one that hangs.
    turns: int  # In how many each program is timed.

    def load(self, job: Job) -> "Code":
        raise TypeError("a batch is many programs")

    def task_for(self, task: Task) -> Task | None:
        return task if task is Task.SCREEN else None
