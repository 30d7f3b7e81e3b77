"""The tasks that time saved programs, without the script or the tracing that made them.

Importing this imports no JAX.
"""

import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from jaxwatch.probe.case import Unsupported
from jaxwatch.probe.measuring.instruments.load import Load
from jaxwatch.probe.measuring.instruments.timing import (
    LONG_CALL_SECONDS,
    Pause,
    Repeatable,
    warm_call_time,
)
from jaxwatch.probe.measuring.loading.code import load
from jaxwatch.probe.outcome import Values
from jaxwatch.probe.subjects import Job

if TYPE_CHECKING:
    from jaxwatch.probe.measuring.instruments.recording import SavedProgram

_BRIEF_SECONDS = 0.01  # For one program's warm calls. A script may have twenty programs.


def save(job: Job, pause: Pause) -> Values:
    programs = load(job).watched().programs
    from jaxwatch.probe.measuring.instruments import recording

    saved = {each.name for each in programs if each.has_inputs_on_one_device}
    if lacking := set(job.programs) - saved:
        raise Unsupported(f"{min(lacking)} uses several devices, or inputs that cannot be kept")
    recording.write(Path(job.saved_in), programs)
    return {}


def own_runs(job: Job, pause: Pause) -> Values:
    """Time the executables that this build's own run has left."""
    programs = saved_programs(job, is_own=True)
    loaded = {name: each.own_executable() for name, each in programs.items()}
    return {
        f"run_time of {name}": _run_time(programs[name].call_of(executable), pause)
        for name, executable in loaded.items()
    }


def own_compiles(job: Job, pause: Pause) -> Values:
    """Compile this build's own programs as its run did."""
    from jaxwatch.probe.measuring.instruments import recording

    values: Values = {"was_quiet": True}
    for name, each in saved_programs(job, is_own=True).items():
        text, options = each.text, each.own_options()
        pause()
        start, others = time.perf_counter(), Load()
        recording.compiled(text, options)
        values[f"compile_time of {name}"] = time.perf_counter() - start
        values["was_quiet"] &= others.was_quiet()
    pause()
    return values


def run(job: Job, pause: Pause) -> Values:
    """Run texts that any build has lowered, and give the sum of their times."""
    saved = saved_programs(job, is_own=False).values()
    calls = [each.call_of(each.by_this_jaxlib()) for each in saved]
    return {"run_time": sum(_run_time(call, pause) for call in calls)}


def compile_only(job: Job, pause: Pause) -> Values:
    """Compile texts that any build has lowered, and give each metric's sum over them."""
    from jaxwatch.probe.measuring.instruments import executables, recording

    totals = Counter[str]()
    for each in saved_programs(job, is_own=False).values():
        text = each.text
        pause()
        start = time.perf_counter()
        executable = recording.compiled(text)
        found = {"compile_time": time.perf_counter() - start}
        pause()
        found |= executables.sizes(executable)
        del found["hlo_text"]
        totals.update(found)
    return dict(totals)


def saved_programs(job: Job, is_own: bool) -> dict[str, "SavedProgram"]:
    """Start the back end, and give the job's programs. A job that names none gets them all."""
    from jaxwatch.probe.measuring.instruments import recording

    recording.start_as_in(folder := Path(job.subject.path), with_its_flags=is_own)
    saved = recording.read(folder)
    return {name: saved[name] for name in job.programs or saved if name in saved}


def _run_time(call: Repeatable, pause: Pause) -> float:
    call.restock()
    pause()
    start = time.perf_counter()
    call.call()
    seconds = time.perf_counter() - start
    if seconds <= LONG_CALL_SECONDS:
        return warm_call_time(call, pause, _BRIEF_SECONDS)
    pause()
    return seconds
