"""A loaded subject, as the tasks see it: a case to call, or a script to run to its end.

A script must import JAX itself, so this module imports what needs JAX only when it is used.
"""

import abc
import contextlib
import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxwatch.probe.case import Case, Unsupported
from jaxwatch.probe.case_text import BadCase
from jaxwatch.probe.measuring import remedies, settings, stages
from jaxwatch.probe.measuring.instruments.cutoff import Cutoff, SeenEnough
from jaxwatch.probe.measuring.instruments.loops import Loops
from jaxwatch.probe.measuring.instruments.phases import Phases
from jaxwatch.probe.measuring.loading.on_import import WhenImported, seed_what_has_no_seed
from jaxwatch.probe.subjects import Job

if TYPE_CHECKING:
    from jaxwatch.probe.measuring.instruments.watcher import Watcher
    from jaxwatch.probe.measuring.loading.program import PreparedCase


_TRACED_SHARE, _TIMED_SHARE = 0.5, 0.8  # Of the time limit. A longer run is sampled.


class Code(abc.ABC):
    """What can be done with any subject that has Python code."""

    def __init__(self, job: Job) -> None:
        self.job = job

    @abc.abstractmethod
    def prepare(self) -> None:
        """Do all that comes before the work that a profile is about."""

    @abc.abstractmethod
    def lower(self) -> Phases | None:
        """Trace and lower its programs. Code that is not jitted as a whole has to run for that.

        It returns the phases of that work where nobody could have listened for them before.
        """

    @abc.abstractmethod
    def watched(self, **options: Any) -> "Watcher":
        """Run it under a watcher, until it has reached the job's programs or else to its end."""

    def build(self) -> Case:
        raise Unsupported("it has no single function to call")

    @functools.cached_property
    def prepared(self) -> "PreparedCase":
        """Its one function, ready for a first call and for any number after it."""
        from jaxwatch.probe.measuring.loading.program import PreparedCase

        program = PreparedCase(self.build())
        program.keep_spare_inputs()
        return program


class CaseCode(Code):
    """A function with its arguments. `find_builder` imports the code that makes them."""

    def __init__(self, job: Job, find_builder: Callable[[], Callable[[], Case]]) -> None:
        super().__init__(job)
        with settings.noticing_late_variables(is_expected=job.has_own_variables):
            self._build = find_builder()

    def build(self) -> Case:
        return self._build()

    def prepare(self) -> None:
        assert self.prepared

    def lower(self) -> None:
        if self.prepared.case.jit:
            self.prepared.fn.lower(*self.prepared.args)
        else:
            self.prepared.call()

    def watched(self, **options: Any) -> "Watcher":
        from jaxwatch.probe.measuring.instruments.watcher import Watcher

        program, wanted = self.prepared, self.job.programs
        options |= {"stops_early": bool(wanted), "libraries": self.job.libraries}
        watcher = Watcher(wanted, Path(self.job.saved_in), **options)
        with contextlib.suppress(SeenEnough):
            program.call()
        return watcher


class WholeCode(Code):
    """Code that runs once, to its end. Its instruments start as soon as it has imported JAX."""

    def __init__(self, job: Job, run: Callable[[Loops], None]) -> None:
        super().__init__(job)
        self._run = run
        self.phases: Phases | None = None
        self.watcher: Watcher | None = None
        self.import_time = 0.0

    def run(self, loops: Loops, **watching: Any) -> Phases:
        """Run it to its end or its cutoff, and wait for the work that it has started."""
        # A run that is timed is let go on for longer, so that it ends if a traced one does.
        share = _TIMED_SHARE if watching.get("is_timed") else _TRACED_SHARE
        self.cutoff = Cutoff(self.job.stop_after, share * self.job.timeout)
        seed_what_has_no_seed()
        WhenImported("jax", functools.partial(self._start_instruments, watching))
        stages.begin("running")
        try:
            self._run(loops)
        except BaseException:  # The script may have made another exception of SeenEnough.
            if not self.cutoff.stopped_after:
                raise
        self.cutoff.is_running = False
        if not self.phases:
            name = Path(self.job.subject.path).name
            raise BadCase(f"{name} never imports JAX. Name a file that does.")
        from jaxwatch.probe.measuring.identify import confirm_device

        jax = sys.modules["jax"]
        with contextlib.suppress(AttributeError, RuntimeError):  # Python would not wait, or raise.
            jax.block_until_ready(jax.live_arrays())
        confirm_device()
        return self.phases

    def prepare(self) -> None:
        """Nothing of a whole run comes before the work."""

    def lower(self) -> Phases:
        return self.run(Loops(), is_timed=True)

    def watched(self, **options: Any) -> "Watcher":
        try:
            self.run(Loops(), stops_early=bool(self.job.programs), **options)
        except BaseException:
            if not (self.watcher and self.watcher.has_seen_enough):
                raise
        if not self.watcher:
            raise Unsupported("this JAX does not show its programs")
        return self.watcher

    def _start_instruments(self, watching: dict[str, Any], import_time: float) -> None:
        from jaxwatch.probe.measuring.identify import confirm_imports
        from jaxwatch.probe.measuring.instruments.watcher import Watcher

        self.import_time = import_time
        confirm_imports()
        remedies.apply_if_asked()
        with contextlib.suppress(AttributeError):  # A script may turn on a cache of its own.
            sys.modules["jax"].config.update("jax_enable_compilation_cache", False)
        self.phases = Phases(is_timed=bool(watching.get("is_timed")))
        watching |= {"after_call": self.cutoff.after_call, "libraries": self.job.libraries}
        with contextlib.suppress(Unsupported):
            self.watcher = Watcher(self.job.programs, Path(self.job.saved_in), **watching)


def load(job: Job) -> Code:
    return job.subject.load(job)
