"""What the caller sends to a measuring process."""

import signal
from dataclasses import dataclass

from jaxwatch.probe.sandbox.restrict import Plan
from jaxwatch.probe.subjects import Job
from jaxwatch.probe.tasks import Process

# On this signal a measuring process prints where each of its threads is, even if Python is stuck.
STACK_SIGNAL = signal.SIGUSR2


@dataclass(frozen=True)
class Request:
    """A job, and how the process is to go about it."""

    job: Job
    process: Process
    sandbox: Plan
    answer_file: str
    writes_for_real: bool  # Whether the user has allowed that anywhere.
