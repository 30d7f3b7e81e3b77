"""The metrics of a script. Each task is one whole run, in a process that has not imported JAX."""

import contextlib
import importlib
import sys
import time
from pathlib import Path
from typing import Any

from jaxwatch.probe import memory, other_scan, script, stages
from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.case_text import BadCase
from jaxwatch.probe.loops import Loops
from jaxwatch.probe.own_code import MOST_LINES, OwnCode
from jaxwatch.probe.reference import CaseRef
from jaxwatch.probe.timing import Pause

Answer = dict[str, Any]


def exact(case: CaseRef, pause: Pause) -> Answer:
    own = OwnCode(case.path, counts=True)
    run = Run(case, Loops(on_loop=lambda begins: setattr(own, "is_counting", not begins)))
    start = time.perf_counter()
    with own.following():
        run.to_its_end()
    answer = own.answer() | {"seconds": time.perf_counter() - start}
    answer["compilations"] = run.phases.compilations()
    answer |= {"functions": sorted(own.functions), "loops": list(run.loops.best)}
    if own.lines_run < MOST_LINES:
        answer |= {"lines_run": own.lines_run, "python_calls": own.python_calls}
    if (growth := own.growth_for_each_pass()) is not None:
        answer["memory_growth"] = growth
    if watcher := run.watcher:
        answer |= watcher.survey() | {"lowering_digest": watcher.lowering_digest()}
        answer["recompilations"] = watcher.recompilations()
    return answer


def timings(case: CaseRef, pause: Pause) -> Answer:
    run = Run(case, Loops(), is_timed=True)
    pause()
    start = time.perf_counter()
    run.to_its_end()
    seconds = time.perf_counter() - start - run.loops.open_ended_seconds
    answer: Answer = {"peak_rss_bytes": memory.peak_bytes(), **memory.device_peak()}
    pause()
    answer |= run.phases.times() | {"wall_time": seconds, "import_time": run.import_time}
    answer |= {f"run_time of {name}": each for name, each in run.loops.best.items()}
    if watcher := run.watcher:
        answer["wall_time"] -= sum(watcher.overhead.values())
        if watcher.programs:
            answer["compile_time"] = sum(each.compile_time for each in watcher.programs)
        answer |= watcher.timings(pause) | {"lowering_digest": watcher.lowering_digest()}
    return answer


def saved_programs(case: CaseRef, pause: Pause) -> Answer:
    watcher = Run(case, Loops(), stops_early=True).until_seen_enough()
    return dict(after_jax("replay").save(watcher, case.programs, Path(case.saved_in)))


class Run:
    """A script, and the instruments that start as soon as it has imported JAX."""

    def __init__(self, case: CaseRef, loops: Loops, **watching: Any) -> None:
        self._case, self.loops, self._watching = case, loops, watching
        self._folder = Path(case.saved_in)
        self.phases: Any = None
        self.watcher: Any = None
        self.import_time = 0.0

    def to_its_end(self) -> None:
        script.WhenJaxIsImported(self._start_instruments)
        stages.begin("running")
        script.run(self._case, self.loops)
        if not self.phases:
            raise BadCase(f"{Path(self._case.path).name} never imports JAX. Name a file that does.")
        jax = sys.modules["jax"]
        with contextlib.suppress(AttributeError, RuntimeError):  # Python would not wait, or raise.
            jax.block_until_ready(jax.live_arrays())
        after_jax("identify").confirm_device()

    def until_seen_enough(self) -> Any:
        """Gives the watcher, which may have ended the run."""
        try:
            self.to_its_end()
        except BaseException as end:
            if not (self.watcher and isinstance(end, after_jax("watcher").SeenEnough)):
                raise
        if not self.watcher:
            raise Unsupported("this JAX does not show its programs")
        return self.watcher

    def _start_instruments(self, import_time: float) -> None:
        self.import_time = import_time
        after_jax("identify").confirm_imports()
        other_scan.install_if_asked()
        with contextlib.suppress(AttributeError):  # A script may turn on a cache of its own.
            sys.modules["jax"].config.update("jax_enable_compilation_cache", False)
        self.phases = after_jax("phases").Phases(is_timed=bool(self._watching.get("is_timed")))
        with contextlib.suppress(Unsupported):
            wanted, watcher = self._case.programs, after_jax("watcher")
            self.watcher = watcher.Watcher(wanted, self._folder, **self._watching)


def after_jax(name: str) -> Any:
    return importlib.import_module(f"jaxwatch.probe.{name}")
