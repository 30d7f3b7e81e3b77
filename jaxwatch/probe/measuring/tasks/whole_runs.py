"""The tasks on a script. Each is one whole run, in a process that has not imported JAX."""

import time
from pathlib import Path

from jaxwatch.probe.measuring.instruments import memory
from jaxwatch.probe.measuring.instruments.load import Load
from jaxwatch.probe.measuring.instruments.loops import Loops
from jaxwatch.probe.measuring.instruments.own_code import MOST_LINES, OwnCode
from jaxwatch.probe.measuring.instruments.steps import covered, seconds_of_steps
from jaxwatch.probe.measuring.instruments.timing import Pause
from jaxwatch.probe.measuring.loading.code import WholeCode, load
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.subjects import Job


def traced(job: Job, pause: Pause) -> Values:
    """Follow every line, and save every program. That slows the run, so it gives no times."""
    code, own = _whole(job), OwnCode(job.libraries, job.subject.path, counts=True)
    loops = Loops(on_loop=lambda begins: setattr(own, "is_counting", not begins))
    start = time.perf_counter()
    with own.following():
        phases = code.run(loops, keeps_all=True)
    values: Values = (
        {"traced_seconds": time.perf_counter() - start} | own.answer() | _of_any_run(code)
    )
    values |= {"compilations": phases.compilations(), "loops": list(loops.best)}
    if own.lines_run < MOST_LINES:  # There the counting stops.
        values["python_calls"] = own.python_calls
    if (growth := own.growth_for_each_pass()) is not None:
        values["memory_growth"] = growth
    from jaxwatch.probe.measuring.instruments import hooks, recording

    if watcher := code.watcher:
        values |= watcher.survey() | {"recompilations": watcher.recompilations()}
        values["saved_as_compiled"] = recording.write(Path(job.saved_in), watcher.programs)
    if not values["compilations"]:
        hooks.require_events(phases)
    if not any(values.get("calls", {}).values()):
        hooks.require_watching(code.watcher)
    pause()  # Python's exit is timed, and takes twice as long beside the other side's work.
    return values


def timed(job: Job, pause: Pause) -> Values:
    code, loops = _whole(job), Loops()
    pause()
    start, others = time.perf_counter(), Load()
    phases = code.run(loops, is_timed=True)
    seconds, was_quiet = time.perf_counter() - start, others.was_quiet()
    values: Values = {"peak_rss_bytes": memory.peak_bytes(), **memory.device_peak()}
    values |= phases.times() | _of_any_run(code)
    pause()
    left_out = loops.open_ended_spans + (code.watcher.own_spans if code.watcher else [])
    if job.stop_after or not code.cutoff.stopped_after:  # Or the two sides did unequal work.
        values["wall_time"] = seconds - covered(left_out)
    values |= {"import_time": code.import_time, "was_quiet": was_quiet}
    values |= {f"run_time of {name}": each for name, each in loops.best.items()}
    if watcher := code.watcher:
        if watcher.programs:
            values["compile_time"] = sum(each.compile_time for each in watcher.programs)
        not_steps = [*left_out, *((begin, end) for _, begin, end in phases.spans())]
        values["step_seconds"] = seconds_of_steps(watcher.programs, not_steps)
        values |= watcher.timings(pause)
    return values


def _of_any_run(code: WholeCode) -> Values:
    values: Values = {}
    if watcher := code.watcher:
        values["lowering_digest"] = watcher.lowering_digest()
        values["calls"] = {each.name: each.calls for each in watcher.programs}
    if (cutoff := code.cutoff).stopped_after:
        values |= {"stopped_after": cutoff.stopped_after, "steady_seconds": cutoff.steady_seconds}
        values["calls_until_steady"] = cutoff.calls_until_steady
    return values


def _whole(job: Job) -> WholeCode:
    code = load(job)
    assert isinstance(code, WholeCode)
    return code
