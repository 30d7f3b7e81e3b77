"""The tasks on a script. Each is one whole run, in a process that has not imported JAX."""

import time

from jaxwatch.probe.measuring.instruments import memory
from jaxwatch.probe.measuring.instruments.loops import Loops
from jaxwatch.probe.measuring.instruments.own_code import MOST_LINES, OwnCode
from jaxwatch.probe.measuring.instruments.timing import Pause
from jaxwatch.probe.measuring.loading.code import WholeCode, load
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.subjects import Job


def traced(job: Job, pause: Pause) -> Values:
    """Follow every line and every program. That slows the run, so it gives none of its times."""
    code, own = _whole(job), OwnCode(job.libraries, job.subject.path, counts=True)
    loops = Loops(on_loop=lambda begins: setattr(own, "is_counting", not begins))
    with own.following():
        phases = code.run(loops)
    values = own.answer() | {"compilations": phases.compilations()}
    values |= {"functions": sorted(own.functions), "loops": list(loops.best)}
    values["lines_run"] = own.lines_run
    if own.lines_run < MOST_LINES:  # There the counting stops.
        values["python_calls"] = own.python_calls
    if (growth := own.growth_for_each_pass()) is not None:
        values["memory_growth"] = growth
    if watcher := code.watcher:
        values |= watcher.survey() | {"lowering_digest": watcher.lowering_digest()}
        values["recompilations"] = watcher.recompilations()
    from jaxwatch.probe.measuring.instruments import hooks

    hooks.require_events(phases)
    hooks.require_watching(code.watcher)
    return values


def timed(job: Job, pause: Pause) -> Values:
    code, loops = _whole(job), Loops()
    pause()
    start = time.perf_counter()
    phases = code.run(loops, is_timed=True)
    seconds = time.perf_counter() - start - loops.open_ended_seconds
    values: Values = {"peak_rss_bytes": memory.peak_bytes(), **memory.device_peak()}
    pause()
    values |= phases.times() | {"wall_time": seconds, "import_time": code.import_time}
    values |= {f"run_time of {name}": each for name, each in loops.best.items()}
    if watcher := code.watcher:
        values["wall_time"] -= sum(watcher.overhead.values())
        if watcher.programs:
            values["compile_time"] = sum(each.compile_time for each in watcher.programs)
        values |= watcher.timings(pause) | {"lowering_digest": watcher.lowering_digest()}
    return values


def _whole(job: Job) -> WholeCode:
    code = load(job)
    assert isinstance(code, WholeCode)
    return code
